"""Read the labels for training and evaluation: the user's files, and the verdicts in the survey's log."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.storage.label_log import SPAN, UNSURE, WRONG, read_entries
from dawnchorus.core.storage.schemas import LABELS, NOISE, UNKNOWN
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import unify_labels
from dawnchorus.core.window_verdicts import IS_WINDOW_VERDICT
from dawnchorus.models.registry import CallType
from dawnchorus.models.survey_models import list_models
from dawnchorus.tasks.labels import read_label_rows

FOLD_COUNT = 3
MAX_CLASSES = 2000
_COLUMNS = (*LABELS.names, "recording_id", "is_not", "is_window", "is_exhaustive")
IS_SPECIES = ~pl.col("label").is_in([NOISE, UNKNOWN]) & ~pl.col("is_not")


def read_file_labels(
    path: Path, exhaustive: bool, survey: Survey, recordings: pl.DataFrame, notes: list[str]
) -> pl.DataFrame:
    """Return LABELS with `recording`, the key of every split; `recording_id` where the survey has it; and its flags."""
    custom_names = [name for model in list_models(survey) for name in model.custom_species]
    rows = read_label_rows(path, custom_names, recordings["path"], exhaustive=exhaustive)
    labels = rows.tabulate_labels()
    notes += rows.notes
    if exhaustive and labels["is_window"].any():
        raise UsageError(f"{path} has verdicts on windows, which say nothing about other birds. Omit --exhaustive.")
    labels = labels.join(recordings.select("path", "recording_id").unique("path"), on="path", how="left")
    return _shuffle_labels(labels.with_columns(is_not=False, is_exhaustive=exhaustive).select(_COLUMNS))


def read_logged_labels(survey: Survey) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return LABELS with `recording_id`, `is_not` and `source`; and the spans in which every bird is labelled.

    `is_not` marks a sound whose verdict is only that it is not `label`. An unsure verdict is UNKNOWN.
    """
    entries = read_entries(survey).filter("is_latest")
    # A correction does not say which of a window's sounds it refers to.
    entries = entries.with_columns(is_window=IS_WINDOW_VERDICT, label=pl.when(~IS_WINDOW_VERDICT).then("label"))
    is_not = pl.col("verdict").eq_missing(WRONG) & pl.col("label").is_null()
    label = pl.when(verdict=UNSURE).then(pl.lit(UNKNOWN)).otherwise(pl.coalesce("label", "scientific_name"))
    labels = entries.filter(pl.col("kind") != SPAN).with_columns(is_not=is_not, label=label)
    spans = entries.filter(kind=SPAN).select("recording_id", "channel", "start_s", "end_s")
    return labels.select(*LABELS.names, "recording_id", "is_not", "is_window", "source"), spans


def read_all_labels(
    survey: Survey, recordings: pl.DataFrame, path: Path | None, exhaustive: bool, notes: list[str]
) -> pl.DataFrame:
    logged, spans = read_logged_labels(survey)
    # Within an annotated span, every unlabelled sound is noise.
    spans = spans.with_columns(label=pl.lit(NOISE), is_not=False, is_window=False)
    logged = pl.concat([logged, spans], how="diagonal_relaxed")
    logged = logged.drop("path").join(recordings.select("recording_id", "path"), on="recording_id")
    parts = [logged.with_columns(is_exhaustive=False).select(_COLUMNS)]
    if path is not None:
        parts.append(read_file_labels(path, exhaustive, survey, recordings, notes).select(_COLUMNS))
    return _shuffle_labels(merge_synonyms(pl.concat(parts, how="vertical_relaxed")).unique())


def merge_synonyms(labels: pl.DataFrame, model_labels: Iterable[str] = ()) -> pl.DataFrame:
    """Give each species one label: that of a model with `model_labels` if it has one, or else BirdNET's."""
    return labels.with_columns(pl.col("label").replace(unify_labels(labels["label"].unique(), model_labels)))


def list_call_types(labels: pl.DataFrame) -> tuple[CallType, ...]:
    """Return the classes. Labels without a call type form one only if their species has no other."""
    counts = labels.filter(IS_SPECIES).group_by("label", "call_type").len().sort("label", "call_type")
    untyped = pl.col("len").filter(pl.col("call_type").is_null()).sum().over("label")
    has_types = pl.col("call_type").is_not_null().any().over("label")
    counts = counts.with_columns(untyped=untyped * has_types).filter(pl.col("call_type").is_not_null() | ~has_types)
    counts = counts.with_columns(pl.col("len") + pl.col("untyped") * pl.col("label").is_first_distinct())
    if len(counts) > MAX_CLASSES:
        raise UsageError(
            f"The labels contain {len(counts)} different names and call types, and the limit is {MAX_CLASSES}. "
            "Check that the label and call type columns are the right ones."
        )
    return tuple(CallType(species=label, call_type=kind, labels=count) for label, kind, count, _ in counts.iter_rows())


def assign_folds(labels: pl.DataFrame) -> dict[str, int]:
    """Return each recording's fold. Every species' recordings are distributed over the folds, rarest species first."""
    present = labels.select("recording", "label").unique(maintain_order=True)
    present = present.with_columns(count=pl.len().over("label")).sort("count", "label", maintain_order=True)
    counts = {label: np.zeros(FOLD_COUNT) for label in present["label"]}
    folds, sizes = {}, np.zeros(FOLD_COUNT)
    for recording, names in present.group_by("recording", maintain_order=True).agg("label").iter_rows():
        load = sum(counts[name] / 4**position for position, name in enumerate(names))
        folds[recording] = fold = int(np.argmin(load + 1e-6 * sizes))
        sizes[fold] += 1
        for name in names:
            counts[name][fold] += 1
    return folds


def fingerprint_files(labels: pl.DataFrame) -> list[str]:
    """Return a fingerprint of each recording's file. A model's card stores them, to identify its training files."""
    paths = map(Path, labels.unique("recording")["path"])
    return sorted(compute_fingerprint(path.name, path.stat().st_size) for path in paths if path.exists())


def _shuffle_labels(labels: pl.DataFrame) -> pl.DataFrame:
    """Sort by a hash of the file name, so that the order does not depend on the files' directory."""
    sort_keys = {path: compute_fingerprint(Path(path).name) for path in labels["path"].unique()}
    labels = labels.with_columns(recording=pl.coalesce("recording_id", "path"))
    return labels.sort(pl.col("path").replace(sort_keys), "recording", *LABELS.names[1:])
