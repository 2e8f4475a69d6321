"""Compare detections and their species with labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix_at_thresholds

from dawnchorus.core.storage.schemas import UNKNOWN
from dawnchorus.tasks.training.clips import Calls

RESAMPLE_COUNT = 1000
WHOLE_IOU = 0.3


class Outcomes(NamedTuple):
    """The confidence and correctness of each scored detection, and the number of labelled calls."""

    confidence: np.ndarray
    is_correct: np.ndarray
    call_count: int


def compare_boxes(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair's intersection and its two areas, all [n, m]. Without a band, durations replace areas."""
    first, second = boxes[:, None].astype(float), others[None]
    shared = (np.minimum(first[..., 1::2], second[..., 1::2]) - np.maximum(first[..., ::2], second[..., ::2])).clip(0)
    extents = shared, first[..., 1::2] - first[..., ::2], second[..., 1::2] - second[..., ::2]
    areas = (extent[..., 0] * np.where(np.isnan(shared[..., 1]), 1, extent[..., 1]) for extent in extents)
    return next(areas), next(areas), next(areas)


def compute_iou(shared: np.ndarray, areas: np.ndarray, other_areas: np.ndarray) -> np.ndarray:
    return shared / np.maximum(areas + other_areas - shared, 1e-12)


def match_boxes(fit: np.ndarray) -> np.ndarray:
    """Return each row's column, or -1. The best fits above zero come first, and each row and column is used once."""
    matches, is_matched = np.full(len(fit), -1), np.zeros(fit.shape[1], bool)
    rows, columns = np.nonzero(fit > 0)
    for index in np.argsort(-fit[rows, columns], kind="stable"):
        if matches[rows[index]] < 0 and not is_matched[columns[index]]:
            matches[rows[index]], is_matched[columns[index]] = columns[index], True
    return matches


def match_detections(boxes: np.ndarray, species: np.ndarray, confidence: np.ndarray, calls: Calls) -> Outcomes:
    """Match each detection, most confident first, to an unmatched call of its species with an IoU of WHOLE_IOU.

    Calls without a band are compared in time alone. An incorrect detection inside an unknown sound is not scored.
    """
    shared, areas, label_areas = compare_boxes(boxes, calls.boxes)
    iou = compute_iou(shared, areas, label_areas)
    fit = iou * (iou >= WHOLE_IOU) * (species[:, None] == calls.species)
    is_correct = np.zeros(len(boxes), bool)
    for row in np.argsort(-confidence, kind="stable"):
        if fit[row].any():
            is_correct[row], fit[:, fit[row].argmax()] = True, 0
    is_scored = is_correct | ~((shared > areas / 2) & (calls.species == UNKNOWN)).any(axis=1)
    return Outcomes(confidence[is_scored], is_correct[is_scored], int(calls.has_species.sum()))


def compute_detection_scores(parts: Sequence[Outcomes], threshold: float) -> dict[str, float]:
    confidence = np.concatenate([np.zeros(0), *(part.confidence for part in parts)])
    is_correct = np.concatenate([np.zeros(0), *(part.is_correct for part in parts)])
    call_count, is_retained = sum(part.call_count for part in parts), confidence >= threshold
    # Recall also counts the calls without a detection, which scikit-learn's average precision cannot.
    counts = confusion_matrix_at_thresholds(is_correct, confidence) if len(confidence) else np.zeros((5, 0))
    _, false, _, true, _ = counts
    scores = {
        "average_precision": (np.diff(true, prepend=0) * true / (true + false)).sum() / max(call_count, 1),
        "best_f1": (2 * true / (true + false + call_count)).max(initial=0),
        "precision": is_correct[is_retained].sum() / max(is_retained.sum(), 1),
        "recall": is_correct[is_retained].sum() / max(call_count, 1),
    }
    return {name: round(float(value), 3) for name, value in scores.items()} | {"calls": call_count}


def compute_f1_scores(labels: np.ndarray, predictions: np.ndarray, recording: np.ndarray) -> dict[str, dict]:
    """Return micro and macro F1 with 95% intervals. Recordings are resampled, because their calls are correlated."""
    classes, codes = np.unique(np.concatenate([labels, predictions]).astype(str), return_inverse=True)
    true, predicted = np.split(codes, 2)
    recordings, indices = np.unique(recording, return_inverse=True)
    counts = np.zeros((3, size := len(recordings), len(classes)))
    for layer, (column, weight) in enumerate([(true, true == predicted), (true, 1), (predicted, 1)]):
        np.add.at(counts[layer], (indices, column), weight)
    resamples = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLE_COUNT)
    correct, support, prediction_counts = np.vstack([np.ones(size), resamples]) @ counts
    by_class = 2 * correct / np.maximum(support + prediction_counts, 1)
    samples = {"micro": correct.sum(1) / support.sum(1), "macro": by_class.sum(1) / (support > 0).sum(1)}
    scores = {name: np.round([f1[0], *np.quantile(f1[1:], [0.025, 0.975])], 3).tolist() for name, f1 in samples.items()}
    return {name: {"f1": f1, "low": low, "high": high} for name, (f1, low, high) in scores.items()}
