"""Suggest which species need more labels, from their counts and their errors on held-out recordings."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from dawnchorus.core.progress import format_count
from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.tasks.training.examples import Examples
from dawnchorus.tasks.training.fitting import FittedClassifiers

# In cross-validation on NIPS4B, accuracy stopped rising at about this many recordings of a call type.
TARGET_RECORDINGS = 4
TARGET_CALLS = 10
MIN_ACCURACY = 0.7
MAX_SUGGESTIONS = 5


def tabulate_answers(fitted: FittedClassifiers, examples: Examples, folds: Mapping[str, int]) -> pl.DataFrame:
    """Return each labelled call's species and recording, and its `prediction` by the fold that held it out, if any."""
    calls = examples.take(examples.is_original & ~examples.allowed[:, -1])
    fold, predictions = np.array([folds[key] for key in calls.recording]), np.full(len(calls.recording), None)
    for number, classifier in fitted.by_fold.items():
        predictions[fold == number] = classifier.rank_species(calls.features.take(fold == number)).species[:, 0]
    species = [fitted.final.classes[index].species for index in calls.allowed.argmax(axis=1)]
    columns = {"species": species, "recording": calls.recording.tolist(), "prediction": predictions.tolist()}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def suggest_labels(answers: pl.DataFrame) -> list[str]:
    """Return lines of text, for the least accurate species first."""
    is_right = pl.col("prediction") == pl.col("species")
    table = answers.group_by("species").agg(
        call_count=pl.len(),
        recording_count=pl.col("recording").n_unique(),
        accuracy=is_right.mean(),
        confusion=pl.col("prediction").filter(~is_right).mode().sort().first(),
    )
    has_few = (pl.col("recording_count") < TARGET_RECORDINGS) | (pl.col("call_count") < TARGET_CALLS)
    table = table.filter(has_few | (pl.col("accuracy") < MIN_ACCURACY)).sort("accuracy", "call_count", "species")
    lines = []
    for species, call_count, recording_count, accuracy, confusion in table.head(MAX_SUGGESTIONS).iter_rows():
        counts = f"{format_count(call_count, 'call')} from {format_count(recording_count, 'recording')}"
        if recording_count < TARGET_RECORDINGS:
            advice = "Label it in more recordings"
        elif accuracy < MIN_ACCURACY:
            advice = f"{1 - accuracy:.0%} were misnamed, most often as {get_common_name(confusion)}. Label both"
        else:
            advice = "Label more calls"
        lines.append(f"  {get_common_name(species)}: {counts}. {advice}.")
    if len(table) > MAX_SUGGESTIONS:
        lines.append(f"  and {len(table) - MAX_SUGGESTIONS} more species.")
    return ["To label next, in `dawnchorus review`:", *lines] if lines else []
