"""Builds the survey's relations from the label log: verdicts, labels, thresholds and the paper's Table 5."""

from typing import Any

import polars as pl
import pyarrow as pa

from dawnchorus.core.settings import Settings
from dawnchorus.core.storage.label_log import DISCOVER, RIGHT, UNSURE, VERDICT, WRONG, get_log_path, read_entries
from dawnchorus.core.storage.label_schemas import COUNT, LABELS, THRESHOLDS, VALIDATION, VERDICTS
from dawnchorus.core.storage.schemas import REAL, SINGLE, TEXT
from dawnchorus.core.storage.shards import Analysis
from dawnchorus.core.storage.stage_outputs import Classification, LabelTables, Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.core.taxonomy import get_common_name, resolve_species_keys, unify_labels
from dawnchorus.tasks.calibration import evidence
from dawnchorus.tasks.calibration.reviewed_detections import load_reviewed_detections
from dawnchorus.tasks.calibration.statistics import calibrate_threshold, estimate_precision, estimate_recall

# A verdict with a `judged_species` is dropped if pooling over microphones gives its sound another species.
EVENT_VERDICTS = pa.schema({"event_id": TEXT, "verdict": TEXT, "judged_species": TEXT})
ANSWERS = pa.schema(
    {
        "site": TEXT,
        "scientific_name": TEXT,
        "model_id": TEXT,
        "confidence": SINGLE,
        "is_right": pa.bool_(),
        "effective_count": REAL,
    }
)
ANNOTATED_MINUTES = pa.schema({"scientific_name": TEXT, "model_id": TEXT, "call_count": COUNT, "right_count": COUNT})
_SCHEMAS = (VERDICTS, LABELS, EVENT_VERDICTS, THRESHOLDS, VALIDATION, ANSWERS, ANNOTATED_MINUTES)


def calibrate_survey(
    survey: Survey, metadata: Metadata, analysis: Analysis, classification: Classification
) -> LabelTables:
    if not get_log_path(survey).exists():
        return LabelTables(*(create_table([], schema) for schema in _SCHEMAS))
    entries = read_entries(survey).update(metadata.recordings.select("recording_id", "path"), on="recording_id")
    synonyms = unify_labels(entries["label"].drop_nulls().unique(), classification.custom_species)
    entries = entries.with_columns(pl.col("label").replace(synonyms))
    verdicts = evidence.add_weights(entries.filter(kind=VERDICT))
    boxes = evidence.expand_boxes(entries.filter(pl.col("source") != DISCOVER))
    events, names = load_reviewed_detections(survey, boxes, analysis, classification)
    box_members = evidence.match_verdict_events(verdicts, events)
    # A verdict on a detection's own box is more specific than one on its window.
    window_members = evidence.match_window_events(verdicts, events.join(box_members, on="event_id", how="anti"), names)
    members = pl.concat([box_members, window_members.filter("is_primary")])
    reviewed = evidence.score_verdicts(verdicts, members, events, names)
    annotated = evidence.score_annotated_events(entries, events, names)
    sampled_members = members.join(reviewed.drop_nulls("weight"), on="entry_id", how="semi")
    unreviewed = annotated.join(sampled_members, on="event_id", how="anti").drop("event_id")
    sounds = pl.concat([reviewed.drop("entry_id"), unreviewed], how="vertical_relaxed")
    calls = evidence.score_annotated_calls(entries, events, names)

    def add_origin(table: pl.DataFrame) -> pl.DataFrame:
        model_id = pl.col("recording_id").replace_strict(classification.model_ids, default=classification.model_id)
        sites = metadata.recordings.select("recording_id", "site")
        return table.with_columns(model_id=model_id).join(sites, on="recording_id", how="left", maintain_order="left")

    # Confidences of two models are not comparable, so each gets thresholds from the recordings that it classifies.
    sample = evidence.balance_weights(add_origin(sounds.drop_nulls("weight")))
    rows = _evaluate_all_species(survey.settings, classification, sample, add_origin(calls), add_origin(verdicts))
    event_verdicts = _build_event_verdicts(verdicts, reviewed, box_members, window_members)
    unsampled = [
        sounds.filter(pl.col("weight").is_null()),
        _list_further_window_sounds(event_verdicts, window_members, events, names),
    ]
    answers = pl.concat([sample, *map(add_origin, unsampled)], how="diagonal_relaxed").drop_nulls(["is_right", "site"])
    verdicts = verdicts.join(members.filter("is_primary"), on="entry_id", how="left", maintain_order="left")
    return LabelTables(
        verdicts=_cast_table(verdicts, VERDICTS),
        labels=_cast_table(entries.filter(pl.col("kind") != VERDICT), LABELS),
        event_verdicts=event_verdicts,
        thresholds=create_table([row | {"threshold": row["calibrated_threshold"]} for row in rows], THRESHOLDS),
        validation=create_table(rows, VALIDATION),
        answers=_cast_table(answers.with_columns(pl.col("effective_count").fill_null(0)), ANSWERS).sort(ANSWERS.names),
        annotated_minutes=_cast_table(add_origin(evidence.count_by_minute(calls, annotated)), ANNOTATED_MINUTES),
    )


def _build_event_verdicts(
    verdicts: pl.DataFrame, reviewed: pl.DataFrame, box_members: pl.DataFrame, window_members: pl.DataFrame
) -> pl.DataFrame:
    verdict = pl.col("is_right").replace_strict({True: RIGHT, False: WRONG}, default=UNSURE, return_dtype=pl.String)
    box_verdicts = reviewed.join(box_members, on="entry_id", maintain_order="left").select("event_id", verdict=verdict)
    window_verdicts = window_members.join(verdicts.filter("is_latest"), on="entry_id", maintain_order="left")
    window_verdicts = window_verdicts.select("event_id", "verdict", judged_species="scientific_name")
    return pl.concat([window_verdicts, box_verdicts], how="diagonal").unique("event_id", keep="last").sort("event_id")


def _list_further_window_sounds(
    event_verdicts: pl.DataFrame, window_members: pl.DataFrame, events: pl.DataFrame, names: pl.DataFrame
) -> pl.DataFrame:
    """A window is one observation in a sample, but its verdict also decides its other detections."""
    further = window_members.filter(~pl.col("is_primary").any().over("event_id"))
    sounds = event_verdicts.join(further, on="event_id", how="semi").join(events, on="event_id")
    is_right = pl.col("verdict").replace_strict({RIGHT: True, WRONG: False}, default=None, return_dtype=pl.Boolean)
    sounds = sounds.join(names.filter(rank=1), on="event_id")
    return sounds.select("recording_id", "scientific_name", "confidence", is_right=is_right)


def _evaluate_all_species(
    settings: Settings, classification: Classification, *tables: pl.DataFrame
) -> list[dict[str, Any]]:
    """`tables` are the sample, the annotated calls and the verdicts."""
    rows = []
    for model_id in classification.list_model_ids():
        sample, calls, verdicts = (table.filter(model_id=model_id) for table in tables)
        sample_counts = classification.training_samples if model_id == classification.model_id else {}
        names = {
            *sample["scientific_name"],
            *calls["scientific_name"],
            *verdicts.drop_nulls("weight")["scientific_name"],
        }
        for name in sorted(names):
            row = _evaluate_species(name, sample, calls, settings)
            rows.append(row | {"model_id": model_id, "training_samples": sample_counts.get(name, 0)})
    return rows


def _evaluate_species(name: str, sounds: pl.DataFrame, calls: pl.DataFrame, settings: Settings) -> dict[str, Any]:
    sounds, calls = sounds.filter(scientific_name=name), calls.filter(scientific_name=name)
    decided = sounds.drop_nulls("is_right")
    calibrated_threshold, note, is_rejected = calibrate_threshold(
        decided, settings.target_precision, settings.threshold
    )
    if user_threshold := resolve_species_keys(settings.thresholds, [name]).get(name):
        result = note if calibrated_threshold is None else f"The verdicts would give {calibrated_threshold:g}."
        note, is_rejected = f"Your threshold in survey.toml applies. {result}", False
    threshold = user_threshold or calibrated_threshold or settings.threshold
    is_detected = pl.col("confidence") >= threshold
    detections = decided.filter(is_detected)
    minutes = calls.group_by("recording_id", pl.col("start_s") // 60).agg(detected=is_detected.sum(), total=pl.len())
    recall = estimate_recall(*minutes.select("detected", "total").sort("detected", "total").to_numpy().T)
    return {
        "scientific_name": name,
        "common_name": get_common_name(name),
        "calibrated_threshold": calibrated_threshold,
        "threshold": threshold,
        "note": note,
        "is_rejected": is_rejected,
        "verdicts": decided.height,
        "unsure": sounds.height - decided.height,
        "detections": detections.height,
        "true_positives": detections["is_right"].sum(),
        "annotated_calls": calls.height,
        **dict(zip(("precision", "precision_low", "precision_high"), estimate_precision(detections), strict=True)),
        **dict(zip(("recall", "recall_low", "recall_high"), recall, strict=True)),
    }


def _cast_table(table: pl.DataFrame, schema: pa.Schema) -> pl.DataFrame:
    return table.select(schema.names).cast(create_table([], schema).schema)
