"""The event and detection facts of a job. A detection has its own top species, and the sound that it belongs to."""

import polars as pl

from dawnchorus.core.local_time import add_time_columns, convert_to_timeline_us
from dawnchorus.core.storage.schemas import DETECTION_PREFIX
from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.tasks.aggregation.blocks import MARGIN_US, TIMELINE_COLUMNS
from dawnchorus.tasks.aggregation.effort import CHANNEL_KEY
from dawnchorus.tasks.aggregation.fact_jobs import FactJob


def add_common_names(table: pl.DataFrame) -> pl.DataFrame:
    names = {name: get_common_name(name) for name in table["scientific_name"].unique().drop_nulls()}
    return table.with_columns(common_name=pl.col("scientific_name").replace(names))


def is_in_block(at_us: pl.Expr, margin_us: int = 0) -> pl.Expr:
    return at_us.is_between(pl.col("from_us") - margin_us, pl.col("to_us") + margin_us, closed="left")


def assign_to_blocks(events: pl.DataFrame, pieces: pl.DataFrame) -> pl.DataFrame:
    """Return one row per event, or detection, and block that contains it, including the block's margin."""
    blocks = pieces.select("recording_id", "block", *TIMELINE_COLUMNS, "from_us", "to_us")
    rows = blocks.lazy().join(events.lazy(), on="recording_id", maintain_order="left_right")
    rows = rows.with_columns(at_us=convert_to_timeline_us(pl.col("start_s")))
    return rows.filter(is_in_block(pl.col("at_us"), MARGIN_US)).drop("origin_us", "clock_rate").collect()


def build_event_rows(job: FactJob, events: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Return each event in the block, with the best confidence of its detection."""
    best = names.filter(rank=1).select("confidence", detection_id=DETECTION_PREFIX + pl.col("event_id"))
    rows = events.filter(is_in_block(pl.col("at_us"))).join(best, on="detection_id", how="left", maintain_order="left")
    rows = rows.join(_list_channels(job).drop("model_id"), on=CHANNEL_KEY, maintain_order="left")
    rows = add_time_columns(rows, "at_us", utc="time_utc", local="time_local")
    return rows.drop("timeline", "zone", "from_us", "to_us", "at_us", "time_utc", "recorder")


def _list_channels(job: FactJob) -> pl.DataFrame:
    recordings = job.pieces.select("recording_id", "site", "recorder", "model_id").unique()
    return job.microphones.select(*CHANNEL_KEY, "microphone").join(recordings, on="recording_id")


def build_detection_rows(
    job: FactJob, detections: pl.DataFrame, names: pl.DataFrame, members: pl.DataFrame
) -> pl.DataFrame:
    """Include a detection outside the block only as a member of a sound inside it. Its `is_own` is then false."""
    best = add_common_names(names.filter(rank=1).select("event_id", "scientific_name", "call_type", "confidence"))
    rows = (
        detections.lazy()
        .with_columns(is_own=is_in_block(pl.col("at_us")))
        .join(members.lazy(), on=["block", "event_id"], how="left", maintain_order="left")
        .filter(pl.col("is_own") | pl.col("vocalization_id").is_not_null())
        .join(best.lazy(), on="event_id", how="left", maintain_order="left")
        .join(_list_channels(job).lazy(), on=CHANNEL_KEY, maintain_order="left")
        .collect()
    )
    rows = add_time_columns(rows, "at_us", utc="time_utc", local="time_local")
    rows = add_time_columns(rows, "sound_us", utc="sound_utc", local="sound_local")
    return rows.drop("timeline", "zone", "from_us", "to_us", "at_us", "sound_us")
