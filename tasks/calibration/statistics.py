"""A species' threshold, precision and recall, from its verdicts and annotations."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dawnchorus.models.calibration_curve import CalibrationCurve

MIN_VERDICTS = 20
MIN_TRUE_POSITIVES = 5  # right verdicts at or above a threshold, so that it is never set by extrapolation
# Confident detections could offset many doubtful ones, and precision would then fall wherever the bird is fainter. So a
# detection at the threshold needs this fraction of the target's odds.
MIN_ODDS_RATIO = 0.5
# The lowest threshold that reaches the target in a sample does so partly by chance, so it needs this posterior
# probability. In simulated reviews, more than 0.7 gave under 0.01 of precision for each tenth of the detections.
# A rejection removes a species from the rates, so it needs more.
THRESHOLD_PROBABILITY, REJECTION_PROBABILITY = 0.7, 0.95
Z_95 = 1.96
Estimate = tuple[float, float, float] | tuple[None, None, None]  # a proportion and the ends of its 95% interval


class Calibration(NamedTuple):
    threshold: float | None
    note: str
    is_rejected: bool = False


def calibrate_threshold(verdicts: pl.DataFrame, target: float, default_threshold: float) -> Calibration:
    """Return the lowest threshold at which the retained detections reach `target`.

    `verdicts` has confidence, is_right, weight and effective_count.
    """
    count = verdicts.height
    if count < MIN_VERDICTS:
        return Calibration(None, f"Too few verdicts for a threshold: {count} of the {MIN_VERDICTS} needed.")
    ranked = verdicts.sort("confidence", descending=True, maintain_order=True)
    confidence, is_right, weight = (ranked[name].to_numpy() for name in ("confidence", "is_right", "weight"))
    probability = CalibrationCurve.from_verdicts(ranked).sample_probabilities(ranked)
    precision = np.cumsum(probability * weight[:, None], axis=0) / np.cumsum(weight)[:, None]
    reaching_probability = (precision >= target).mean(axis=1)
    min_odds = MIN_ODDS_RATIO * target / (1 - target)
    candidates = np.flatnonzero(
        np.append(np.diff(confidence) < 0, True)  # the last of a tie
        & (reaching_probability >= THRESHOLD_PROBABILITY)
        & (np.median(probability, axis=1) >= min_odds / (1 + min_odds))
    )
    if len(candidates):
        if is_right[: candidates[-1] + 1].sum() < MIN_TRUE_POSITIVES:
            return Calibration(
                None, f"Too few verdicts for a threshold: under {MIN_TRUE_POSITIVES} at the scores that look safe."
            )
        threshold = float(np.floor(float(confidence[candidates[-1]]) * 1e4) / 1e4)
        return Calibration(threshold, f"Calibrated for a precision of {target:g} from {count} verdicts.")
    detected = is_right[confidence >= default_threshold]
    if len(detected) >= MIN_TRUE_POSITIVES and reaching_probability.max() < 1 - REJECTION_PROBABILITY:
        evidence = f"{detected.sum()} of {len(detected)} reviewed detections were right"
        return Calibration(None, f"No threshold can reach a precision of {target:g}: {evidence}.", is_rejected=True)
    return Calibration(None, f"No threshold reaches a precision of {target:g} in {count} verdicts. More may find one.")


def estimate_precision(verdicts: pl.DataFrame) -> Estimate:
    """Use Kish's effective sample size, because unequal weights carry less information than their count suggests."""
    if verdicts.is_empty():
        return None, None, None
    is_right, weight, counts = (verdicts[name].to_numpy() for name in ("is_right", "weight", "effective_count"))
    sample_size = weight.sum() ** 2 / (weight**2 / counts).sum()
    return _compute_wilson_interval(float(np.average(is_right, weights=weight)), float(sample_size))


def estimate_recall(detected_counts: np.ndarray, call_counts: np.ndarray) -> Estimate:
    """Treat each element, one minute, as a cluster of the sample, because its calls are mostly from one bird."""
    minute_count, total = len(call_counts), call_counts.sum()
    if not total:
        return None, None, None
    recall = float(detected_counts.sum() / total)
    squared_error = ((detected_counts - recall * call_counts) ** 2).sum()
    variance = squared_error / total**2 * minute_count / max(minute_count - 1, 1)
    sample_size = recall * (1 - recall) / variance if variance > 1e-12 else minute_count
    return _compute_wilson_interval(recall, float(np.clip(sample_size, 1, total)))


def _compute_wilson_interval(proportion: float, size: float) -> Estimate:
    # scipy.stats.binomtest accepts only integer counts, and an effective sample size is fractional.
    centre = (proportion + Z_95**2 / (2 * size)) / (1 + Z_95**2 / size)
    radius = Z_95 * (proportion * (1 - proportion) / size + Z_95**2 / (4 * size**2)) ** 0.5 / (1 + Z_95**2 / size)
    return proportion, max(0.0, min(proportion, centre - radius)), min(1.0, max(proportion, centre + radius))
