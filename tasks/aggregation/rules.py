"""The rules that turn sounds into rates: species lists, thresholds, exclusions, the bout gap and user patterns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import polars as pl
import pyarrow as pa

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.recorder_names import is_qualified_form
from dawnchorus.core.storage.schemas import REAL, TEXT
from dawnchorus.core.storage.stage_outputs import Classification, Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.core.taxonomy import resolve_species_keys
from dawnchorus.tasks.aggregation.exclusions import read_exclusions
from dawnchorus.tasks.aggregation.hashing import compute_digest

THRESHOLDS = pa.schema({"scientific_name": TEXT, "model_id": TEXT, "threshold": REAL, "source": TEXT, "note": TEXT})
PATTERNS = pa.schema({"scientific_name": TEXT, "pattern": TEXT})
SPECIES_LISTS = pa.schema({"site": TEXT, "scientific_name": pa.list_(TEXT)})


@dataclass(frozen=True)
class Rules:
    default_threshold: float
    bout_gap_s: float
    thresholds: pl.DataFrame  # THRESHOLDS; null, with a note, where verdicts could not set one
    patterns: pl.DataFrame
    exclusions: pl.DataFrame
    expected_species: pl.DataFrame  # site and scientific_name

    @cached_property
    def species_list_digests(self) -> dict[str, str]:
        """The digest of each site's list. The empty name, which owns the untimed files, has that of all lists."""
        by_site = {str(site): compute_digest(rows) for (site,), rows in self.expected_species.group_by("site")}
        return {"": compute_digest(self.expected_species)} | by_site

    def compute_key(self, exclusion_filter: pl.Expr | bool = True) -> str:
        """Return a fingerprint of the rules that affect the counts, with the exclusions that pass the filter."""
        thresholds = self.thresholds.drop_nulls("threshold").select("scientific_name", "model_id", "threshold").rows()
        exclusions = self.exclusions.filter(exclusion_filter).drop("reason").rows()
        return compute_fingerprint(self.default_threshold, self.bout_gap_s, thresholds, exclusions)


def read_rules(survey: Survey, metadata: Metadata, classification: Classification, calibrated: pl.DataFrame) -> Rules:
    settings = survey.settings
    # A custom label, which the backbone lacks, is expected at every site.
    custom = classification.custom_species
    patterns = [
        {"scientific_name": name, "pattern": value}
        for name, value in resolve_species_keys(settings.patterns, custom).items()
    ]
    thresholds = resolve_species_keys(settings.thresholds, custom)
    lists = [{"site": site, "scientific_name": [*names, *custom]} for site, names in metadata.expected.items()]
    return Rules(
        settings.threshold,
        settings.bout_gap_s,
        merge_thresholds(thresholds, calibrated, classification.list_model_ids()),
        create_table(patterns, PATTERNS).sort("scientific_name"),
        _expand_shared_names(read_exclusions(survey), metadata.recordings["recorder"].unique().sort().to_list()),
        create_table(lists, SPECIES_LISTS).explode("scientific_name").drop_nulls().unique().sort(pl.all()),
    )


def merge_thresholds(user: Mapping[str, float], calibrated: pl.DataFrame, model_ids: Sequence[str]) -> pl.DataFrame:
    """Return THRESHOLDS. A threshold in `user` overrides the calibrated one, for all of `model_ids`."""
    calibrated = calibrated.with_columns(source=pl.when(pl.col("threshold").is_not_null()).then(pl.lit("calibrated")))
    rows = {(row["scientific_name"], row["model_id"]): row for row in calibrated.iter_rows(named=True)}
    for (name, threshold), model_id in product(user.items(), model_ids):
        override = {"scientific_name": name, "model_id": model_id, "threshold": threshold, "source": "user"}
        rows[name, model_id] = rows.get((name, model_id), {}) | override
    return create_table(rows.values(), THRESHOLDS).sort("scientific_name", "model_id")


def _expand_shared_names(exclusions: pl.DataFrame, recorders: list[str]) -> pl.DataFrame:
    """Repeat a row for `Swift` for each recorder such as `Swift (north)`, so that a second card does not disable it."""
    names = [
        [recorder for recorder in recorders if name and is_qualified_form(recorder, name)] or [name]
        for name in exclusions["recorder"]
    ]
    return exclusions.with_columns(pl.Series("recorder", names, pl.List(pl.String))).explode("recorder")
