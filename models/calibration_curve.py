"""A Bayesian logistic regression of a species' verdicts on the logit of the confidence, after Wood and Kahl (2024).

Each confidence band may deviate from the line, as in the binned estimate of Navine et al. (2024), and so may each site.
scikit-learn's LogisticRegression has neither a prior with a nonzero mean nor a posterior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from dawnchorus.models.probability import sigmoid

BAND_EDGES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9)  # also the strata that the review samples
DRAW_COUNT = 1000
# The weak priors keep the fit finite when all verdicts are right, or the classes are separable.
_SLOPE_MEAN = 1.0
_INTERCEPT_STD, _SLOPE_STD, _BAND_STD, _SITE_STD = 2.5, 0.5, 0.25, 1.0
_MAX_CONFIDENCE = 0.999
_MAX_STEP, _TOLERANCE, _MAX_ITERATIONS = 1.0, 1e-10, 200


@dataclass(frozen=True)
class CalibrationCurve:
    sites: list[str]
    draws: np.ndarray  # [coefficients, DRAW_COUNT], from the Laplace approximation of the posterior

    @classmethod
    def from_verdicts(cls, verdicts: pl.DataFrame, sites: Sequence[str] = ()) -> Self:
        """`verdicts` has confidence, is_right and effective_count, and `site` if `sites` are given.

        Sampling by confidence or by site needs no weights, because the model conditions on both.
        """
        sites = list(sites)
        design = _build_design(verdicts, sites)
        is_right, counts = (verdicts[name].cast(pl.Float64).to_numpy() for name in ("is_right", "effective_count"))
        stds = [_INTERCEPT_STD, _SLOPE_STD, *[_BAND_STD] * (len(BAND_EDGES) + 1), *[_SITE_STD] * len(sites)]
        precision, prior_mean = np.diag(np.array(stds) ** -2.0), np.eye(len(stds))[1] * _SLOPE_MEAN
        mode = np.zeros(len(stds))
        for _ in range(_MAX_ITERATIONS):  # Newton's method, with a limited step
            probability = sigmoid(design @ mode)
            hessian = (design.T * (counts * probability * (1 - probability))) @ design + precision
            step = np.linalg.solve(
                hessian, design.T @ (counts * (is_right - probability)) - precision @ (mode - prior_mean)
            )
            mode += step / max(np.abs(step).max() / _MAX_STEP, 1)
            if np.abs(step).max() < _TOLERANCE:
                break
        noise = np.random.default_rng(0).standard_normal((len(stds), DRAW_COUNT // 2))
        return cls(sites, mode[:, None] + np.linalg.cholesky(np.linalg.inv(hessian)) @ np.hstack([noise, -noise]))

    def sample_probabilities(self, sounds: pl.DataFrame) -> np.ndarray:
        """Return [sounds, DRAW_COUNT]: posterior draws of the probability that each sound is right."""
        return sigmoid(_build_design(sounds, self.sites) @ self.draws)


def _build_design(sounds: pl.DataFrame, sites: list[str]) -> np.ndarray:
    confidence = sounds["confidence"].cast(pl.Float64).to_numpy().clip(1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE)
    bands = np.eye(len(BAND_EDGES) + 1)[np.searchsorted(BAND_EDGES, confidence, side="right")]
    indicators = [(sounds["site"] == site).to_numpy() for site in sites]
    return np.column_stack([np.ones(len(confidence)), np.log(confidence / (1 - confidence)), bands, *indicators])
