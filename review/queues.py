"""The two orders in which the Validate page offers a species' sounds.

The random sample is stratified by confidence, in round-robin order, so that calibration covers the whole range. Within
a stratum every sound has the same probability, which keeps the weights simple, yet every prefix of the order is spread
over sites, months and hours. The best-first queue has each site's most confident sounds, to confirm presence.
"""

from typing import Any

import numpy as np
import polars as pl

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.models.calibration_curve import BAND_EDGES
from dawnchorus.review.context import ReviewContext
from dawnchorus.review.requests import QueueRequest

MAX_PER_STRATUM = 512
MAX_BEST_PER_SITE = 50
_STRATUM = f"len(list_filter({list(BAND_EDGES)}, lambda edge: edge <= confidence))::SMALLINT AS stratum"
_FIELDS = "vocalization_id, event_id, recording_id, site, time_local, call_type, confidence, model_id"

# A random sample of each stratum, and the stratum's size, in one pass and little memory.
SAMPLE_SQL = f"""
    SELECT {_STRATUM}, count(*) AS stratum_size,
           unnest(min_by(struct_pack({_FIELDS}), hash(vocalization_id), {MAX_PER_STRATUM}), recursive := true)
    FROM sounds WHERE scientific_name = $species AND {{scope}} GROUP BY stratum, sounds.model_id
"""
# The stored tables include rejected species, so that a later right verdict can restore one. The examples come first,
# because each is from another minute, and because they decide a rejection.
_BEST_SQL = f"""
    WITH examples AS (SELECT event_id, true AS is_example FROM stored.examples WHERE scientific_name = $species)
    SELECT {_FIELDS}, {_STRATUM}, NULL AS stratum_size,
           row_number() OVER (PARTITION BY site ORDER BY is_example NULLS LAST, confidence DESC, event_id) AS rank
    FROM stored.vocalizations LEFT JOIN examples USING (event_id)
    WHERE scientific_name = $species AND {{scope}}
    QUALIFY rank <= {MAX_BEST_PER_SITE} ORDER BY rank, site
"""


def load_queue(context: ReviewContext, request: QueueRequest) -> list[dict[str, Any]]:
    sql = _BEST_SQL if request.is_best_first else SAMPLE_SQL
    sounds = context.run_query(sql.format(scope=request.format_condition("date")), species=request.species)
    return (sounds if request.is_best_first else sort_for_review(sounds, request.species)).to_dicts()


def sort_for_review(sample: pl.DataFrame, species: str) -> pl.DataFrame:
    """Return the rows of SAMPLE_SQL in an order that is seeded by `species`, so that a review can be resumed."""
    if sample.is_empty():
        return sample
    rng = np.random.default_rng(int(compute_fingerprint(species), 16))
    time_local = pl.col("time_local")
    ordered = sample.sort("stratum", "site", time_local.dt.truncate("1mo"), time_local.dt.hour(), "vocalization_id")
    strata = [rows.with_columns(rank=_compute_ranks(rows.height, rng)) for rows in ordered.partition_by("stratum")]
    # The strata are shuffled in each round; otherwise a sound's position would reveal its confidence.
    return pl.concat(strata).with_columns(tie=rng.random(sample.height)).sort("rank", "tie").drop("rank", "tie")


def _compute_ranks(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return each index's rank in the van der Corput sequence, which spreads every prefix, from a random offset."""
    bits = max(count - 1, 1).bit_length()
    fractions = [int(f"{rank:0{bits}b}"[::-1], 2) / 2**bits for rank in range(2**bits)]
    indices = list(dict.fromkeys(int(fraction * count) for fraction in fractions))
    return np.roll(np.argsort(indices), rng.integers(count))
