"""Scores the current model's detections against verdicts and annotated minutes."""

import polars as pl

from dawnchorus.core.boxes import join_notes
from dawnchorus.core.storage.label_log import BEST_FIRST, BOX, DISCOVER, LABEL, SPAN, WRONG
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.core.window_verdicts import IS_WINDOW_VERDICT
from dawnchorus.models.pooling import STRENGTH_DB, pool_names
from dawnchorus.tasks.calibration.reviewed_detections import compute_overlaps

# One row per reviewed sound. `is_right` is null where the reviewer was unsure; `design` identifies the sampling design.
# `weight` is null for a verdict that belongs to no sample.
EVIDENCE = ("recording_id", "start_s", "scientific_name", "confidence", "is_right", "design", "weight")
MINUTE_CORRELATION = 0.1  # between verdicts in one minute; chosen together with the constants of statistics.py
MIN_IOU = 0.3
MIN_COVERAGE = 0.5  # of the smaller box, because a reviewer may box a single note or a series of songs


def add_weights(verdicts: pl.DataFrame) -> pl.DataFrame:
    """Divide each stratum's size equally among its verdicts, since its sounds had equal sampling probability."""
    stratum = ("model_id", "scientific_name", "scope", "stratum")
    is_sampled = pl.col("is_latest") & (pl.col("source") != BEST_FIRST)
    size = pl.when(is_sampled).then("stratum_size").max().over(stratum)  # a stratum grows with each card
    return verdicts.with_columns(
        weight=pl.when(is_sampled).then((size / is_sampled.sum().over(stratum)).fill_null(1.0))
    )


def expand_boxes(entries: pl.DataFrame) -> pl.DataFrame:
    """Return each entry's box (`is_primary`), and the boxes of the same sound on other microphones."""
    others = entries.select("entry_id", "others").explode("others").drop_nulls("others").unnest("others")
    primary = entries.select("entry_id", *BOX, is_primary=True)
    return pl.concat([primary, others.with_columns(is_primary=False)]).with_row_index("box")


def match_verdict_events(verdicts: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Return (entry_id, event_id, is_primary): the event that fits each box best, or contains it as a note."""
    boxes = expand_boxes(verdicts.filter(~IS_WINDOW_VERDICT))
    is_match = (pl.col("iou") >= MIN_IOU) | (pl.col("box_coverage") >= MIN_COVERAGE)
    pairs = compute_overlaps(boxes, events, "box").filter(is_match).sort("iou", "event_id", descending=True)
    return boxes.join(pairs.unique("box", keep="first"), on="box").select("entry_id", "event_id", "is_primary")


def match_window_events(verdicts: pl.DataFrame, events: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Return (entry_id, event_id, is_primary) for each event of a window's own species, in the order of `verdicts`.

    The most confident is primary, because the verdict is one observation.
    """
    windows = verdicts.filter(IS_WINDOW_VERDICT).with_row_index()
    pairs = compute_overlaps(windows, events, "entry_id").filter(pl.col("smaller_coverage") >= MIN_COVERAGE)
    pairs = pairs.join(windows.select("index", "entry_id", "scientific_name"), on="entry_id")
    pairs = pairs.join(names.filter(rank=1), on=["event_id", "scientific_name"])
    pairs = pairs.sort("index", "confidence", "event_id", descending=[False, True, False])
    return pairs.select("entry_id", "event_id", is_primary=pl.col("entry_id").is_first_distinct())


def score_verdicts(
    verdicts: pl.DataFrame, members: pl.DataFrame, events: pl.DataFrame, names: pl.DataFrame
) -> pl.DataFrame:
    """Return EVIDENCE with `entry_id`. Names are pooled again, so that the same verdicts can evaluate any model."""
    observations = members.join(events, on="event_id").select(
        "event_id", sound="entry_id", microphone=pl.format("{}/{}", "recording_id", "channel"), strength_db=STRENGTH_DB
    )
    pooled = pool_names(observations, names).select("scientific_name", "confidence", entry_id="sound")
    latest = verdicts.filter("is_latest").rename({"scientific_name": "proposed"}).drop("confidence").with_row_index()
    sounds = latest.join(pooled, on="entry_id").join(members.filter("is_primary"), on="entry_id", how="left")
    sounds = sounds.sort("index").filter(pl.coalesce("event_id", "entry_id").is_last_distinct())
    label, name = pl.col("label"), pl.col("scientific_name")
    is_refuted = (pl.col("verdict") == WRONG) & (pl.col("proposed") == name)
    is_right = pl.when(is_refuted).then(False).when(label != UNKNOWN).then(label == name)
    design = pl.when(pl.col("stratum_size").is_not_null()).then(pl.concat_str("model_id", "scope", ignore_nulls=True))
    return sounds.with_columns(is_right=is_right, design=design.fill_null("unsampled")).select("entry_id", *EVIDENCE)


def score_annotated_events(entries: pl.DataFrame, events: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Return EVIDENCE for the named events of annotated spans: right in a box of their species, otherwise wrong."""
    detections = _select_in_spans(events, entries).join(names.filter(rank=1), on="event_id")
    event_labels = _match_calls(_select_calls(entries), events).group_by("event_id").agg("label")
    has_label = pl.col("label").list.contains
    is_right = pl.when(has_label(pl.col("scientific_name"))).then(True).when(has_label(UNKNOWN)).then(None)
    return (
        detections.join(event_labels, on="event_id", how="left")
        .with_columns(is_right=is_right.otherwise(False), design=pl.lit("annotated"), weight=1.0)
        .select("event_id", *EVIDENCE)
    )


def score_annotated_calls(entries: pl.DataFrame, events: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """Return recording_id, start_s, scientific_name and the highest confidence, or 0, of each boxed vocalization."""
    calls = _select_in_spans(_select_calls(entries).filter(~pl.col("label").is_in([NOISE, UNKNOWN])), entries)
    calls = join_notes(calls, ["recording_id", "channel", "label"])
    top_names = names.filter(rank=1).select("event_id", "confidence", label="scientific_name")
    detected = _match_calls(calls, events).join(top_names, on=["event_id", "label"])
    best = detected.group_by("entry_id").agg(max_confidence=pl.col("confidence").max())
    return calls.join(best, on="entry_id", how="left").select(
        "recording_id", "start_s", scientific_name="label", confidence=pl.col("max_confidence").fill_null(0.0)
    )


def count_by_minute(calls: pl.DataFrame, annotated: pl.DataFrame) -> pl.DataFrame:
    """Return each species and minute's `call_count` and `right_count`, from `score_annotated_calls` and `_events`."""
    key = ["recording_id", "scientific_name", "minute"]
    counts = [
        rows.with_columns(minute=pl.col("start_s") // 60).group_by(key).len(name)
        for rows, name in ((calls, "call_count"), (annotated.filter("is_right"), "right_count"))
    ]
    return counts[0].join(counts[1], on=key, how="full", coalesce=True).fill_null(0).sort(key)


def balance_weights(evidence: pl.DataFrame) -> pl.DataFrame:
    """Add `effective_count`: 1 for the only verdict of a minute, and less for several, which are mostly one bird's.

    Each design represents all of a species' detections, so its weights are scaled to sum to its effective count.
    """
    minute_size = pl.col("is_right").count().over("scientific_name", "recording_id", pl.col("start_s") // 60).clip(1)
    evidence = evidence.with_columns(effective_count=1 / (1 + (minute_size - 1) * MINUTE_CORRELATION))
    scale = (pl.col("effective_count").sum() / pl.col("weight").sum()).over("scientific_name", "model_id", "design")
    return evidence.with_columns(weight=pl.col("weight") * scale).sort(*EVIDENCE)


def _select_calls(entries: pl.DataFrame) -> pl.DataFrame:
    # Discover labels only events that the extractor found, which would inflate recall.
    return entries.filter(pl.col("source") != DISCOVER, kind=LABEL, is_latest=True).drop_nulls("start_s")


def _match_calls(calls: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    pairs = compute_overlaps(calls, events, "entry_id").filter(pl.col("smaller_coverage") >= MIN_COVERAGE)
    return pairs.join(calls.select("entry_id", "label"), on="entry_id")


def _select_in_spans(boxes: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """Return the boxes whose midpoint is in an annotated span."""
    spans = entries.filter(kind=SPAN).select("recording_id", "channel", from_s="start_s", to_s="end_s")
    middle_s = (pl.col("start_s") + pl.col("end_s")) / 2
    pairs = boxes.with_row_index("row").join(spans, on=["recording_id", "channel"])
    return pairs.filter(middle_s.is_between("from_s", "to_s")).unique("row").select(boxes.columns)
