"""Detection histories for occupancy models: 1, 0 or NA for each site and occasion, with the matching effort."""

from collections import Counter
from datetime import timedelta
from pathlib import Path

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.reading import escape_formula
from dawnchorus.tasks.export.selection import NOT_REJECTED, Selection, sanitize_name
from dawnchorus.tasks.export.site_covariates import build_site_covariates

_EFFORT = "SELECT site, date, sum(recorded_s) AS recorded_s FROM {hourly_effort} GROUP BY ALL"
_MASKED = """
    SELECT site, date, scientific_name, sum(recorded_s) AS masked_s
    FROM {masked_hours} JOIN hourly_effort USING (site, date, hour) GROUP BY ALL
"""
_PRESENT = f"SELECT DISTINCT site, date, scientific_name FROM {{vocalizations}} WHERE is_counted AND {NOT_REJECTED}"
# A species that is not on a site's list cannot be detected there, so its value is NA and not 0. The same holds for
# one that is there, but whose detections are too unreliable to count.
_LISTED = """
    SELECT site, scientific_name FROM {expected_species} UNION SELECT site, scientific_name FROM site_species
    EXCEPT SELECT site, scientific_name FROM presence WHERE status = 'rejected' AND true_positives > 0
"""


def write_occupancy(selection: Selection, directory: Path, *, occasion_days: int = 1) -> int:
    """Return the species count."""
    if len(selection.model_ids) > 1:
        raise UsageError(
            f"These recordings were classified by {' and '.join(selection.model_ids)}, whose detection rates differ. "
            "Choose one with --model, or analyse the older audio again with `dawnchorus run --reanalyse`."
        )
    effort = selection.fetch_frame(_EFFORT)
    if effort.is_empty():
        raise UsageError("No dated recording matches, so there are no occasions. Check the filters and the clocks.")
    start_date = selection.filters.first_date or effort.select(pl.min("date")).item()
    starts = pl.date_range(start_date, effort.select(pl.max("date")).item(), timedelta(days=occasion_days), eager=True)
    occasion = pl.lit(starts).gather((pl.col("date") - start_date).dt.total_days() // occasion_days).alias("occasion")
    sites = selection.fetch_frame("FROM {sites} ORDER BY site")
    recorded = effort.group_by("site", occasion).agg(pl.sum("recorded_s"))
    grid = sites.select("site").join(starts.to_frame("occasion"), how="cross")
    grid = grid.join(recorded, on=["site", "occasion"], how="left")
    masked = selection.fetch_frame(_MASKED).group_by("site", "scientific_name", occasion).agg(pl.sum("masked_s"))
    present = selection.fetch_frame(_PRESENT).select("site", "scientific_name", occasion, is_present=True).unique()
    listed = selection.fetch_frame(_LISTED)
    species = selection.filters.species or sorted(set(present["scientific_name"]))
    stem_counts = Counter[str]()
    for name in species:
        stem = sanitize_name(name)
        stem_counts[stem.casefold()] += 1
        stem += f"-{stem_count}" if (stem_count := stem_counts[stem.casefold()]) > 1 else ""
        tables = [rows.filter(scientific_name=name).drop("scientific_name") for rows in (masked, present, listed)]
        history = _build_history(grid, *tables)
        _write_table(history.pivot("occasion", index="site", values="detected"), directory / f"{stem}.csv")
        _write_table(history.pivot("occasion", index="site", values="effort_h"), directory / f"{stem}.effort.csv")
    _write_table(sites.hstack(build_site_covariates(selection, sites["site"])), directory / "sites.csv")
    return len(species)


def _build_history(
    grid: pl.DataFrame, masked: pl.DataFrame, present: pl.DataFrame, listed: pl.DataFrame
) -> pl.DataFrame:
    """Count only unmasked time as effort. A detection in masked time still counts as presence."""
    keys = ["site", "occasion"]
    unmasked_h = ((pl.col("recorded_s") - pl.col("masked_s").fill_null(0)) / 3600).round(6).fill_null(0).abs()
    rows = grid.join(masked, on=keys, how="left").join(present, on=keys, how="left")
    rows = rows.with_columns(effort_h=unmasked_h * pl.col("site").is_in(listed["site"].to_list()))
    return rows.with_columns(detected=pl.when("is_present").then(1).when(pl.col("effort_h") > 0).then(0)).sort(keys)


def _write_table(table: pl.DataFrame, path: Path) -> None:
    columns = [
        column.map_elements(escape_formula, pl.String) if column.dtype == pl.String else column for column in table
    ]
    pl.DataFrame(columns).write_csv(path, null_value="NA")
