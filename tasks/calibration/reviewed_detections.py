"""The detections that overlap reviewed boxes, with their current names. A detection is identified by `event_id`."""

from itertools import batched

import polars as pl
import pyarrow as pa

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.storage.label_log import BOX
from dawnchorus.core.storage.results import ResultStore
from dawnchorus.core.storage.schemas import NAMES, SINGLE, TEXT
from dawnchorus.core.storage.shards import Analysis
from dawnchorus.core.storage.stage_outputs import Classification
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table

RECORDINGS_PER_BATCH = 50
BUCKET_S = 10
EDGES = ("start_s", "end_s", "low_hz", "high_hz")
_EVENT_COLUMNS = {"event_id": TEXT, **BOX, "snr_db": SINGLE}
_NAME_COLUMNS = {field.name: field.type for field in NAMES if field.name != "recording_id"}
_CACHE_SCHEMA = pa.schema({"key": TEXT, **_EVENT_COLUMNS, **_NAME_COLUMNS})


def load_reviewed_detections(
    survey: Survey, boxes: pl.DataFrame, analysis: Analysis, classification: Classification
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the detections that overlap `boxes`, and their names. A training example gets its out-of-fold name."""
    # Cached by recording, so that a nightly run does not read every reviewed recording again.
    store, model_ids = ResultStore(survey.data / "reviewed"), classification.model_ids
    boxes = boxes.filter(pl.col("recording_id").is_in(list(model_ids))).select(*BOX).unique().sort(*BOX)
    keys = {
        recording_id: compute_fingerprint(recording_id, analysis.settings_id, model_ids[recording_id], group.rows())
        for (recording_id,), group in boxes.group_by("recording_id")
    }
    file_names, stored_names = {f"{key}.parquet" for key in keys.values()}, store.list_names()
    pending = [recording_id for recording_id, key in keys.items() if f"{key}.parquet" not in stored_names]
    for ids in batched(pending, RECORDINGS_PER_BATCH, strict=False):
        events = analysis.read_detections(ids).select(*_EVENT_COLUMNS)
        events = events.join(compute_overlaps(boxes.with_row_index("box"), events, "box"), on="event_id", how="semi")
        named = events.join(classification.read_names(ids).select(*_NAME_COLUMNS), on="event_id", how="left")
        batch = pl.DataFrame({"recording_id": ids, "key": [keys[recording_id] for recording_id in ids]})
        for (key,), rows in batch.join(named, on="recording_id", how="left").group_by("key"):
            store.write_result(f"{key}.parquet", rows, _CACHE_SCHEMA)
    store.remove_results(stored_names - file_names)
    cached = pl.concat([create_table([], _CACHE_SCHEMA), *store.read_results(file_names)])
    events = cached.drop_nulls("event_id").select(*_EVENT_COLUMNS).unique("event_id")
    names = cached.drop_nulls("scientific_name").select(*_NAME_COLUMNS)
    return events, _substitute_out_of_fold(names, events, classification.out_of_fold)


def _substitute_out_of_fold(names: pl.DataFrame, events: pl.DataFrame, out_of_fold: pl.DataFrame) -> pl.DataFrame:
    # A model is overconfident on its training examples, so thresholds set on those confidences would be too low.
    if out_of_fold.is_empty():
        return names
    held_out = out_of_fold.join(events, on="event_id", how="semi")
    rank = pl.col("confidence").rank("ordinal", descending=True).over("event_id")
    ranked = held_out.drop_nulls("scientific_name").with_columns(rank=rank)
    remaining = names.join(held_out, on="event_id", how="anti")
    return pl.concat([remaining, ranked], how="diagonal_relaxed").select(*_NAME_COLUMNS)


def compute_overlaps(boxes: pl.DataFrame, events: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return `key`, event_id and the intersection over the union (iou), the smaller area and the box's area."""

    def compute_area(start: pl.Expr, end: pl.Expr, low: pl.Expr, high: pl.Expr) -> pl.Expr:
        # A box without a frequency band is compared in time only.
        return (end - start).clip(0) * pl.when(pl.col("low_hz").is_null()).then(1.0).otherwise((high - low).clip(0))

    pairs = _add_buckets(boxes, key).join(_add_buckets(events, "event_id"), on=["recording_id", "channel", "bucket"])
    intersection = compute_area(
        pl.max_horizontal("start_s", "start_s_right"),
        pl.min_horizontal("end_s", "end_s_right"),
        pl.max_horizontal("low_hz", "low_hz_right"),
        pl.min_horizontal("high_hz", "high_hz_right"),
    )
    box_area, event_area = (compute_area(*(pl.col(edge + suffix) for edge in EDGES)) for suffix in ("", "_right"))
    ratios = {
        "iou": intersection / (box_area + event_area - intersection),
        "smaller_coverage": intersection / pl.min_horizontal(box_area, event_area),
        "box_coverage": intersection / box_area,
    }
    return pairs.filter(intersection > 0).select(key, "event_id", **ratios).unique([key, "event_id"])


def _add_buckets(boxes: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return a row per box and time bucket. Joining on the bucket limits the number of pairs in a long recording."""
    first, last = ((pl.col(edge) // BUCKET_S).cast(pl.Int64) for edge in ("start_s", "end_s"))
    timed = boxes.drop_nulls("start_s").select(key, "recording_id", "channel", pl.col(EDGES).cast(pl.Float64))
    return timed.with_columns(bucket=pl.int_ranges(first, last + 1)).explode("bucket")
