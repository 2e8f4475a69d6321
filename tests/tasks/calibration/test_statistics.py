"""Weights, intervals and thresholds, on a population whose truth is known."""

import numpy as np
import polars as pl
import pytest

from dawnchorus.tasks.calibration.statistics import calibrate_threshold, estimate_precision, estimate_recall


def test_weighted_precision_is_unbiased_and_its_interval_covers(simulated_sounds, simulated_reviews):
    truth = simulated_sounds["is_right"].mean()
    estimates = [estimate_precision(review) for review in simulated_reviews]
    assert np.mean([value for value, _, _ in estimates]) == pytest.approx(truth, abs=0.02)
    assert np.mean([review["is_right"].mean() for review in simulated_reviews]) > truth + 0.1  # the unweighted estimate
    assert np.mean([low <= truth <= high for _, low, high in estimates]) >= 0.9


def test_thresholds_reach_their_target_without_discarding_most_calls(simulated_sounds, simulated_reviews):
    retained = [
        simulated_sounds.filter(pl.col("confidence") >= calibrate_threshold(review, 0.9, 0.5)[0])
        for review in simulated_reviews
    ]
    precisions = np.array([detections["is_right"].mean() for detections in retained])
    assert precisions.mean() == pytest.approx(0.94, abs=0.03)
    assert np.mean(precisions >= 0.85) >= 0.95
    assert np.mean([detections["is_right"].sum() for detections in retained]) > 0.4 * simulated_sounds["is_right"].sum()


def test_the_note_explains_a_missing_threshold(simulated_reviews):
    few_threshold, few_note, is_few_rejected = calibrate_threshold(simulated_reviews[0].head(9), 0.9, 0.5)
    mostly_wrong = simulated_reviews[0].with_columns(is_right=pl.int_range(pl.len()) % 3 == 0)
    wrong_threshold, wrong_note, is_wrong_rejected = calibrate_threshold(mostly_wrong, 0.9, 0.5)
    assert (few_threshold, wrong_threshold) == (None, None)
    assert "Too few verdicts" in few_note
    assert "No threshold can reach" in wrong_note
    assert (is_few_rejected, is_wrong_rejected) == (False, True)


def test_a_threshold_is_never_below_the_lowest_reviewed_confidence(simulated_reviews):
    reviewed = simulated_reviews[0].filter(pl.col("confidence") > 0.5).with_columns(is_right=True)
    assert calibrate_threshold(reviewed, 0.9, 0.5)[0] == pytest.approx(reviewed["confidence"].min(), abs=2e-4)


def test_the_recall_interval_is_wider_when_whole_minutes_are_missed():
    calls = np.full(10, 20)
    even_recall, even_low, even_high = estimate_recall(np.tile([8, 12], 5), calls)
    clustered_recall, clustered_low, clustered_high = estimate_recall(np.tile([0, 20], 5), calls)
    assert even_recall == clustered_recall == 0.5
    assert clustered_high - clustered_low > 3 * (even_high - even_low)


def test_a_reliable_species_is_not_rejected_by_chance(simulated_reviews):
    assert not any(calibrate_threshold(review.head(20), 0.9, 0.5).is_rejected for review in simulated_reviews)
