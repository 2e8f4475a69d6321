"""The facts from the 3 s windows: BirdNET's scores, speech, hourly background noise, and channel health."""

import polars as pl

from dawnchorus.core.audio.constants import NOISE_BAND_EDGES_HZ, WINDOW_S
from dawnchorus.core.local_time import add_time_columns, convert_to_timeline_us
from dawnchorus.core.taxonomy import list_bird_names
from dawnchorus.tasks.aggregation.blocks import TIMELINE_COLUMNS
from dawnchorus.tasks.aggregation.detection_facts import add_common_names, is_in_block
from dawnchorus.tasks.aggregation.effort import CHANNEL_KEY

SPEECH_FLOOR = 0.1
_BANDS = [str(band) for band in range(len(NOISE_BAND_EDGES_HZ) - 1)]


def add_window_ends(windows: pl.DataFrame, recordings: pl.DataFrame) -> pl.DataFrame:
    lengths = windows.join(recordings.select("recording_id", "duration_s"), on="recording_id")
    return lengths.with_columns(end_s=pl.min_horizontal(pl.col("start_s") + WINDOW_S, "duration_s")).drop("duration_s")


def build_window_facts(
    windows: pl.DataFrame, pieces: pl.DataFrame, microphones: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Return four fact tables. A window belongs to the block and hour in which it starts."""
    blocks = pieces.select("recording_id", "site", "block", *TIMELINE_COLUMNS, "from_us", "to_us")
    rows = windows.lazy().join(blocks.lazy(), on="recording_id")
    rows = rows.with_columns(at_us=convert_to_timeline_us(pl.col("start_s"))).filter(is_in_block(pl.col("at_us")))
    timed = add_time_columns(rows.sort("block", *CHANNEL_KEY, "start_s").collect(), "at_us", utc="utc", local="local")
    levels = pl.col("noise_db").arr
    timed = timed.with_columns(
        *(pl.when(pl.col("usable_s") > 0).then(levels.get(int(band)).fill_nan(None)).alias(band) for band in _BANDS),
        date=pl.col("local").dt.date(),
    )
    has_speech = pl.col("speech").fill_nan(None).fill_null(1) >= SPEECH_FLOOR
    scored = timed.with_columns(start_s="scored_start_s")
    return {
        "window_scores": _build_score_rows(scored),
        "speech": scored.filter(has_speech).select("block", *CHANNEL_KEY, "start_s", "end_s", "speech"),
        "background": _build_background_rows(
            timed.join(microphones.select(*CHANNEL_KEY, "microphone"), on=CHANNEL_KEY)
        ),
        "health": _build_health_rows(timed),
    }


def _build_score_rows(windows: pl.DataFrame) -> pl.DataFrame:
    scored = windows.select("block", "site", *CHANNEL_KEY, "start_s", "end_s", "scores")
    scores = add_common_names(scored.filter(pl.col("scores").list.len() > 0).explode("scores").unnest("scores"))
    return scores.with_columns(is_bird=pl.col("scientific_name").is_in(list_bird_names()))


def _build_background_rows(windows: pl.DataFrame) -> pl.DataFrame:
    hours = (
        windows.drop_nulls("date")
        .group_by("block", "site", "microphone", "date", hour=pl.col("local").dt.hour().cast(pl.Int32))
        .agg(pl.col(_BANDS).median().round(1), listened_ms=(pl.col("usable_s") * 1000).round().cast(pl.Int64).sum())
    )
    keys = hours.columns[:5]
    rows = hours.unpivot(_BANDS, index=[*keys, "listened_ms"], variable_name="band", value_name="noise_db")
    return rows.drop_nulls("noise_db").cast({"band": pl.Int8}).sort(*keys, "band")


def _build_health_rows(windows: pl.DataFrame) -> pl.DataFrame:
    """Sum durations as integers, so that the result does not depend on the order of rows."""
    length_ms = ((pl.col("end_s") - pl.col("start_s")) * 1000).round()
    power = pl.sum_horizontal(10 ** (pl.col(band) / 10) for band in _BANDS)
    return (
        windows.with_columns(level_db=pl.when(power > 0).then(10 * power.log10()))
        .group_by("block", *CHANNEL_KEY, "date", maintain_order=True)
        .agg(
            analysed_ms=length_ms.cast(pl.Int64).sum(),
            usable_ms=pl.min_horizontal((pl.col("usable_s") * 1000).round(), length_ms).cast(pl.Int64).sum(),
            clipped_us=(pl.col("clipped_share") * length_ms * 1000).round().cast(pl.Int64, strict=False).sum(),
            noise_db=pl.col("level_db").median().round(1).cast(pl.Float32),
        )
    )
