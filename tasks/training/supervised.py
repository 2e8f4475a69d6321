"""Train on the user's labels and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.progress import show_progress
from dawnchorus.core.storage.survey import Survey
from dawnchorus.models.classifier import Classifier
from dawnchorus.models.networks import Networks, load_survey_networks
from dawnchorus.models.registry import CallType, Card
from dawnchorus.models.survey_models import OUT_OF_FOLD, get_current_model, load_classifier
from dawnchorus.tasks.classification import tabulate_ranking
from dawnchorus.tasks.training import sources
from dawnchorus.tasks.training.clips import BOX, Clip, read_clips, read_review_clips
from dawnchorus.tasks.training.examples import UNLABELLED, Examples, assign_labels, get_allowed_classes
from dawnchorus.tasks.training.fitting import FittedClassifiers, fit_classifier
from dawnchorus.tasks.training.labels import assign_folds, fingerprint_files, list_call_types
from dawnchorus.tasks.training.metrics import Outcomes, compute_detection_scores
from dawnchorus.tasks.training.sources import SurveySnapshot
from dawnchorus.tasks.training.suggestions import suggest_labels, tabulate_answers

CLIP_S = 15
MAX_UNLABELLED_CLIPS = 8  # of one file
AUGMENTED_S, MAX_VERSIONS = 3600, 6  # clips get augmented versions until their total duration reaches AUGMENTED_S


class TrainedClassifier(NamedTuple):
    classifier: Classifier
    card: Card
    notes: list[str]
    out_of_fold: pl.DataFrame | None = None


def train_on_labels(snapshot: SurveySnapshot, labels: pl.DataFrame) -> TrainedClassifier:
    networks, classes, folds = load_survey_networks(snapshot.survey), list_call_types(labels), assign_folds(labels)
    notes: list[str] = []
    parts = list(_read_audio_examples(networks, classes, labels, notes))
    parts += snapshot.read_stored_examples(networks.starter, classes, _select_unused_labels(labels, parts))
    for seed, clip in enumerate(read_review_clips(snapshot.survey, _select_unused_labels(labels, parts))):
        parts += (sources.extract_examples(networks, classes, clip, version, seed) for version in range(2))
    if all(part.allowed[:, -1].all() for part in parts):
        raise DawnchorusError(" ".join(["None of the labelled calls has audio or stored features.", *notes[:3]]))

    confusions = sources.list_confusions(networks.starter, Examples.concatenate(parts))
    unlabelled = set(snapshot.metadata.recordings["recording_id"]) - set(labels["recording_id"])
    parts += snapshot.read_background_examples(networks.starter, classes, unlabelled, confusions)
    examples = Examples.concatenate([*parts, sources.read_reference_examples(networks.starter, classes)])
    with show_progress("Training"):
        fitted = fit_classifier(networks.starter, classes, examples, folds, snapshot.get_expected_species())
    data = {"source": "labels", "labels": sum(item.labels for item in classes), "files": fingerprint_files(labels)}
    scores = _compare_models(snapshot.survey, fitted, examples, folds) if fitted.by_fold else {}
    notes += suggest_labels(tabulate_answers(fitted, examples, folds))
    card = Card(kind="trained", classes=classes, data=data, scores=scores)
    return TrainedClassifier(fitted.final, card, notes, _classify_out_of_fold(snapshot, fitted, labels, folds))


def _select_unused_labels(labels: pl.DataFrame, parts: Sequence[Examples]) -> pl.DataFrame:
    return labels.filter(~pl.col("recording").is_in({key for part in parts for key in part.recording}))


def _read_audio_examples(
    networks: Networks, classes: Sequence[CallType], labels: pl.DataFrame, notes: list[str]
) -> Iterator[Examples]:
    def read_all_clips(errors: list[str]) -> Iterator[Clip]:
        # The survey's recordings may be on wiped cards. Their stored features replace them, so that needs no note.
        yield from read_clips(labels.drop_nulls("recording_id"), CLIP_S, [], MAX_UNLABELLED_CLIPS)
        yield from read_clips(labels.filter(pl.col("recording_id").is_null()), CLIP_S, errors, MAX_UNLABELLED_CLIPS)

    durations_s = [clip.duration_s for clip in read_all_clips(notes)]
    versions = range(int(np.clip(AUGMENTED_S / max(sum(durations_s), 1), 1, MAX_VERSIONS)))
    with show_progress("Analysing the labelled audio", len(durations_s)) as advance:
        for seed, clip in enumerate(read_all_clips([])):
            yield from (sources.extract_examples(networks, classes, clip, version, seed) for version in versions)
            advance(1)


def _compare_models(survey: Survey, fitted: FittedClassifiers, examples: Examples, folds: Mapping[str, int]) -> dict:
    """Score the current and the new model on the labelled detections of recordings that the new one held out."""
    current = load_classifier(get_current_model(survey).directory)
    fold = np.array([folds.get(key, -1) for key in examples.recording])
    held_out = {number: examples.take((fold == number) & examples.is_original) for number in fitted.by_fold}
    scores = {}
    for name, models in (("current", dict.fromkeys(held_out, current)), ("new", fitted.by_fold)):
        parts = [_score_predictions(models[number], fitted.final.classes, held_out[number]) for number in held_out]
        accuracy = sum(part.is_correct.sum() for part in parts) / max(sum(part.call_count for part in parts), 1)
        detection_scores = compute_detection_scores(parts, survey.settings.threshold)
        scores[name] = {"named_right": round(float(accuracy), 3)} | detection_scores
    return scores


def _score_predictions(classifier: Classifier, classes: Sequence[CallType], examples: Examples) -> Outcomes:
    """Omit the predictions that the labels neither confirm nor exclude."""
    ranking = classifier.rank_species(examples.features)
    predicted = np.array([get_allowed_classes(classes, name) for name in ranking.species[:, 0]], bool)
    is_possible = (predicted.reshape(examples.allowed.shape) & examples.allowed).any(axis=1)
    is_call = ~examples.allowed[:, -1]
    is_scored = is_call | ~is_possible
    return Outcomes(ranking.confidence[is_scored, 0], (is_call & is_possible)[is_scored], int(is_call.sum()))


def _classify_out_of_fold(
    snapshot: SurveySnapshot, fitted: FittedClassifiers, labels: pl.DataFrame, folds: Mapping[str, int]
) -> pl.DataFrame:
    """Classify each labelled detection of the survey with the classifier that held out its recording."""
    parts = [pl.DataFrame(schema=OUT_OF_FOLD)]
    for detections, features, calls in snapshot.read_labelled_channels(labels):
        if classifier := fitted.by_fold.get(folds[detections["recording_id"][0]]):
            rows = np.flatnonzero(assign_labels(detections.select(BOX).to_numpy(), calls) != UNLABELLED)
            keys = detections[rows].select("event_id")
            names = tabulate_ranking(keys, classifier.rank_species(features.take(rows)))
            parts.append(keys.join(names, on="event_id", how="left").select(*OUT_OF_FOLD))
    return pl.concat(parts)
