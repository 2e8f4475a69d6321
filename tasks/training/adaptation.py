"""Adapt to a survey with no labels: learn from the detections that the starter classifies confidently."""

import zlib
from collections import Counter, defaultdict

import numpy as np

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.progress import show_progress
from dawnchorus.core.storage.features import Features
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.models.classifier import Classifier
from dawnchorus.models.registry import CallType, Card
from dawnchorus.models.survey_models import get_current_model, load_classifier
from dawnchorus.tasks.training.examples import Examples, get_allowed_classes
from dawnchorus.tasks.training.fitting import fit_classifier
from dawnchorus.tasks.training.labels import FOLD_COUNT
from dawnchorus.tasks.training.sources import HIGH_CONFIDENCE, SurveySnapshot, read_reference_examples
from dawnchorus.tasks.training.supervised import TrainedClassifier

MAX_DETECTIONS = 30_000  # a sample of this size is read from a larger survey
MAX_PER_SPECIES = 500
MIN_DETECTIONS, MIN_RECORDINGS = 4, 2  # for a species to get a class
BACKGROUND_CONFIDENCE = 0.01


def adapt_to_survey(snapshot: SurveySnapshot, starter: Classifier) -> TrainedClassifier:
    with show_progress("Finding confident calls"):
        sample = _label_sample(snapshot, starter)
    counts = Counter(name for _, _, names in sample for name in names)
    occupancy = Counter(name for name, _ in {(name, key) for key, _, names in sample for name in names})
    expected = snapshot.get_expected_species()
    frequent = {name for name in expected if counts[name] >= MIN_DETECTIONS and occupancy[name] >= MIN_RECORDINGS}
    if not frequent:
        raise DawnchorusError(
            f"{snapshot.survey.root} has too few confident calls with stored features to adapt to. "
            "Run on more cards first, or give labels with --labels."
        )
    classes = tuple(CallType(species=name, labels=counts[name]) for name in sorted(frequent))
    parts = [
        Examples.from_features(features, np.array([get_allowed_classes(classes, name) for name in names]), key)
        for key, features, names in sample
    ]
    folds = {key: zlib.crc32(key.encode()) % FOLD_COUNT for key, _, _ in sample}
    parts.append(read_reference_examples(starter, classes))
    with show_progress("Training"):
        fitted = fit_classifier(starter, classes, Examples.concatenate(parts), folds, expected)

    current, threshold = (
        load_classifier(get_current_model(snapshot.survey).directory),
        snapshot.survey.settings.threshold,
    )
    scores: dict[str, Counter[str]] = defaultdict(Counter)
    for key, features, _ in sample:
        if held_out := fitted.by_fold.get(folds[key]):
            for name, model in (("current", current), ("new", held_out)):
                scores[name]["detections"] += int((model.rank_species(features).confidence[:, 0] >= threshold).sum())
    data = {"source": "model-labelled", "labels": sum(item.labels for item in classes)}
    note = "Its examples are model-labelled, so more detections need not be more correct ones. Review a sample."
    return TrainedClassifier(fitted.final, Card(kind="adapted", classes=classes, data=data, scores=scores), [note])


def _label_sample(snapshot: SurveySnapshot, starter: Classifier) -> list[tuple[str, Features, list[str]]]:
    """Return each channel's recording, features and predicted labels: UNKNOWN at an intermediate confidence."""
    sample, counts = [], Counter[str]()
    for detections, features in snapshot.read_detections(snapshot.metadata.recordings["recording_id"]):
        ranking, names = starter.rank_species(features), []
        for species, score in zip(ranking.species[:, 0], ranking.confidence[:, 0], strict=True):
            name = species if score >= HIGH_CONFIDENCE else NOISE if score < BACKGROUND_CONFIDENCE else UNKNOWN
            counts[name] += 1
            names.append(name if counts[name] <= MAX_PER_SPECIES else UNKNOWN)
        sample.append((detections["recording_id"][0], features, names))
        if counts.total() > MAX_DETECTIONS:
            break
    return sample
