"""Estimate the true number of vocalizations of each reviewed species and site, without a threshold."""

from typing import Any

import numpy as np
import polars as pl

from dawnchorus.core.storage.label_schemas import CORRECTED_COUNTS
from dawnchorus.core.storage.stage_outputs import LabelTables
from dawnchorus.core.storage.tables import create_table
from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.models.calibration_curve import DRAW_COUNT, CalibrationCurve

MIN_VERDICTS = 10
MIN_MINUTES = 3  # annotated minutes with the species; fewer give no variance
BINS_PER_LOGIT = 4  # as in sql/steps/confidence_counts.sql
_SPECIES_KEY = ["scientific_name", "model_id"]
CONFIDENCE_BIN = (
    (BINS_PER_LOGIT * (pl.col("confidence") / (1 - pl.col("confidence"))).log()).floor().clip(-28, 27).cast(pl.Int32)
)


def build_corrected_counts(histogram: pl.DataFrame, labels: LabelTables) -> pl.DataFrame:
    """`histogram` has the `sounds` and the site's recorded_s for each site, species, model and `bin`."""
    sample = labels.answers.filter(pl.col("effective_count") > 0).filter(pl.len().over(_SPECIES_KEY) >= MIN_VERDICTS)
    bins_by_species = histogram.partition_by(_SPECIES_KEY, as_dict=True)
    rows = []
    for (name, model_id), verdicts in sample.partition_by(_SPECIES_KEY, as_dict=True).items():
        if (bins := bins_by_species.get((name, model_id))) is not None:
            minutes = labels.annotated_minutes.filter(scientific_name=name, model_id=model_id)
            species = {"scientific_name": name, "common_name": get_common_name(name), "model_id": model_id}
            rows += [species | row for row in estimate_counts(bins, verdicts, minutes)]
    return create_table(rows, CORRECTED_COUNTS).sort("site", *_SPECIES_KEY)


def estimate_counts(bins: pl.DataFrame, verdicts: pl.DataFrame, minutes: pl.DataFrame) -> list[dict[str, Any]]:
    """Return a row for each site of one species. A reviewed sound counts as its verdict, and others by the curve."""
    rng, sites = np.random.default_rng(0), sorted({*bins["site"], *verdicts["site"]})
    curve = CalibrationCurve.from_verdicts(verdicts, sites if len(sites) > 1 else ())
    factors = _sample_recall_factors(minutes, rng)
    reviewed = verdicts.group_by("site", bin=CONFIDENCE_BIN).agg(
        reviewed=pl.len(), right_share=pl.col("is_right").mean()
    )
    bins = bins.join(reviewed, on=["site", "bin"], how="left").with_columns(
        pl.col("reviewed", "right_share").fill_null(0),
        confidence=1 / (1 + (-(pl.col("bin") + 0.5) / BINS_PER_LOGIT).exp()),
    )
    rows = []
    for (site,), site_bins in bins.sort("site", "bin").group_by("site", maintain_order=True):
        # A reviewed sound may be outside the counted time.
        known = site_bins.select(pl.min_horizontal("reviewed", "sounds")).to_series()
        unknown = (site_bins["sounds"] - known).to_numpy()[:, None]
        counts = rng.binomial(unknown, curve.sample_probabilities(site_bins)).sum(axis=0)
        counts = (counts + known.to_numpy() @ site_bins["right_share"].to_numpy()) * (1 if factors is None else factors)
        low, estimate, high = np.quantile(counts, [0.025, 0.5, 0.975])
        values = {"": round(estimate, 1), "_low": float(np.floor(low)), "_high": float(np.ceil(high))}
        recorded_s = site_bins["recorded_s"][0]
        rows.append(
            {"site": site, "recorded_s": recorded_s, "sounds": site_bins["sounds"].sum()}
            | {"verdicts": site_bins["reviewed"].sum(), "is_recall_corrected": factors is not None}
            | {f"vocalizations{suffix}": value for suffix, value in values.items()}
            | {f"per_hour{suffix}": value * 3600 / recorded_s for suffix, value in values.items()}
        )
    return rows


def _sample_recall_factors(minutes: pl.DataFrame, rng: np.random.Generator) -> np.ndarray | None:
    """Return draws of the ratio of annotated calls to right sounds, with each minute as one cluster of the sample."""
    calls, sounds = minutes.select("call_count", "right_count").sort(pl.all()).cast(pl.Float64).to_numpy().T
    if len(calls) < MIN_MINUTES or not sounds.sum():
        return None
    ratio = calls.sum() / sounds.sum()
    # The added term stands for one more minute with an error of one call, so that a perfect sample has a variance.
    squared_error = ((calls - ratio * sounds) ** 2).sum() + 1
    log_std = np.sqrt(squared_error * len(calls) / (len(calls) - 1)) / calls.sum()
    return ratio * np.exp(log_std * rng.standard_t(len(calls) - 1, DRAW_COUNT).clip(-10, 10))
