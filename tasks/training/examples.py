"""Training examples: detections, and the classes that their labels allow."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dawnchorus.core.storage.features import Features
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.models.registry import CallType
from dawnchorus.tasks.training.clips import Calls
from dawnchorus.tasks.training.metrics import WHOLE_IOU, compare_boxes, compute_iou, match_boxes

MIN_INSIDE_SHARE = 0.5
UNLABELLED, NO_LABEL_APPLIES = -1, -2


class Examples(NamedTuple):
    features: Features
    allowed: np.ndarray  # bool [n, classes + 1]; the last column is every other sound
    recording: np.ndarray  # the key of every split; empty for background examples, which are in no split
    is_original: np.ndarray  # false for augmented versions

    @classmethod
    def from_features(cls, features: Features, allowed: np.ndarray, recording: str, is_original: bool = True) -> Self:
        """Retain the rows whose labels exclude at least one class."""
        rows = np.flatnonzero(allowed.any(axis=1) & ~allowed.all(axis=1))
        recordings = np.full(len(rows), recording, object)
        return cls(features.take(rows), allowed[rows], recordings, np.full(len(rows), is_original))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.features.take(rows), self.allowed[rows], self.recording[rows], self.is_original[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        features, *columns = zip(*parts, strict=True)
        return cls(Features.concatenate(features), *map(np.concatenate, columns))


def assign_labels(boxes: np.ndarray, calls: Calls, species: np.ndarray | None = None) -> np.ndarray:
    """Return each box's label in `calls`, UNLABELLED if it overlaps none, or NO_LABEL_APPLIES if it is unclear.

    A label is assigned to the box that fits it best, whether it marks a whole vocalization or only one of its notes.
    A verdict on a window applies only to a box whose predicted `species` is its own.
    """
    shared, areas, label_areas = compare_boxes(boxes, calls.boxes)
    iou = compute_iou(shared, areas, label_areas)
    is_noise = calls.species == NOISE
    fits = (iou >= WHOLE_IOU) | (shared >= MIN_INSIDE_SHARE * np.minimum(areas, label_areas))
    if species is not None:
        fits &= ~calls.is_window | (species[:, None] == calls.species)
    in_time = compare_boxes(boxes, calls.boxes * [1, 1, np.nan, np.nan])[0] > 0
    labels = np.where((in_time & ~is_noise).any(axis=1), NO_LABEL_APPLIES, UNLABELLED)
    for column in np.flatnonzero(is_noise):
        # A span of noise may contain boxes of birds, but a box of noise is a verdict on that one sound.
        labels[fits[:, column] & ((labels == UNLABELLED) | (iou[:, column] >= WHOLE_IOU))] = column
    matches = match_boxes(iou * (fits & ~is_noise))
    return np.where(matches >= 0, matches, labels)


def get_allowed_classes(
    classes: Sequence[CallType], species: str, call_type: str | None = None, is_not: bool = False
) -> np.ndarray:
    """Return bool [classes + 1] for one label. A species without a class is one of the other sounds."""
    matches = [item.species == species and (is_not or call_type in (None, item.call_type)) for item in classes]
    is_match = np.array([*matches, False])
    if species == UNKNOWN or is_not:
        return ~is_match
    return is_match if is_match.any() else np.arange(len(is_match)) == len(classes)


def label_calls(classes: Sequence[CallType], calls: Calls) -> list[np.ndarray]:
    labels = zip(calls.species, calls.call_type, calls.is_not, strict=True)
    return [get_allowed_classes(classes, *label) for label in labels]


def label_boxes(
    classes: Sequence[CallType], boxes: np.ndarray, calls: Calls, is_exhaustive: bool, species: np.ndarray | None = None
) -> np.ndarray:
    """Return `allowed` for each box."""
    rows = label_calls(classes, calls)
    rows += [get_allowed_classes(classes, UNKNOWN), get_allowed_classes(classes, NOISE if is_exhaustive else UNKNOWN)]
    return np.array(rows)[assign_labels(boxes, calls, species)]
