"""Build the data that the page needs to show each site."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import polars as pl

from dawnchorus.core.taxonomy import CURRENT_COLUMNS, get_taxon
from dawnchorus.tasks.export import Selection, SiteSpecies
from dawnchorus.tasks.report import text
from dawnchorus.tasks.report.activity import compute_sun_times, pool_activity
from dawnchorus.tasks.report.recorders import build_maps, summarise_health

MAX_ROWS = 1_500_000  # of counts on the whole page, which then occupy up to 8 MB
MAX_UNEXPECTED_SPECIES = 25

SPECIES_QUERY = """
    SELECT
        site, scientific_name, common_name, vocalizations, pattern, first_date, last_date, best_confidence,
        species.threshold, is_validated, coalesce(source, 'default') AS source,
        precision, precision_low, precision_high, recall, recall_low, recall_high, verdicts, status
    FROM {site_species} AS species
    LEFT JOIN {thresholds} USING (scientific_name)
    LEFT JOIN (SELECT * EXCLUDE (common_name, threshold) FROM {validation}) USING (scientific_name)
    LEFT JOIN (SELECT site, scientific_name, status FROM presence) USING (site, scientific_name)
    ORDER BY site, vocalizations DESC, scientific_name
"""
_SMALL_TABLES = {
    "effort": "FROM {hourly_effort}",
    "sun": "FROM {sun}",
    "health": "FROM {recorder_health}",
    "gaps": "FROM {gaps}",
    "unexpected": "FROM {unexpected_species} ORDER BY vocalizations DESC, windows DESC, scientific_name",
    "rejected": "FROM {presence} WHERE status = 'rejected' ORDER BY vocalizations DESC, scientific_name",
    "corrected": "FROM {corrected_counts} ORDER BY per_hour DESC, scientific_name",
}
_LARGE_TABLES = {
    "counts": """
        SELECT site, date, hour, scientific_name, vocalizations, bouts, active_minutes FROM {hourly_counts}
        WHERE site IN {sites}
    """,
    "masked": "SELECT site, date, hour, scientific_name FROM {masked_hours} WHERE site IN {sites}",
}
_VALIDATION = "FROM {validation} ORDER BY verdicts DESC, scientific_name"
_BATCH_HOURS = 60_000


def build_site_data(
    selection: Selection, facts: pl.DataFrame, species: pl.DataFrame, reasons: dict[SiteSpecies, str]
) -> Iterator[dict[str, Any]]:
    tables = {name: selection.fetch_frame(query) for name, query in _SMALL_TABLES.items()} | {"species": species}
    maps, validation = build_maps(selection), selection.fetch_frame(_VALIDATION).to_dicts()
    for site, subset in _split_by_site(selection, facts, tables):
        name = site["site"]
        # The budget is proportional to recorded hours, so that all sites get periods of similar length.
        row_budget = MAX_ROWS * subset["effort"].height // max(tables["effort"].height, 1)
        dates = (site["first_date"] or date.today(), site["last_date"] or date.today())
        periods, activity = pool_activity(subset, dates, row_budget)
        has_sun = subset["effort"]["solar_elevation"].is_not_null().any()
        species_rows = _add_current_names(subset["species"])
        yield {
            "name": name,
            "facts": text.describe_site(site),
            "notes": text.list_warnings(site, subset["species"], len(activity["counts"]), activity["period_name"]),
            "methods": text.render_methods(site, subset, selection.state, has_sun),
            "has_sun": has_sun,
            "hour_label": "Local time" if has_sun or not site["without_offset"] else "Time on the recorder's clock",
            "sun": compute_sun_times(subset["sun"] if has_sun else subset["sun"].clear(), subset["effort"], periods),
            "species": [row | {"no_example": reasons.get((name, row["scientific_name"]))} for row in species_rows],
            "unexpected": _add_current_names(subset["unexpected"].head(MAX_UNEXPECTED_SPECIES)),
            "validation": validation,
            "rejected": subset["rejected"].to_dicts(),
            # They cover all dates, so they would be misread in a report on some.
            "corrected": [] if selection.filters.has_dates else subset["corrected"].to_dicts(),
            "map": maps.get(name),
            **activity,
            **summarise_health(subset["health"], subset["gaps"], periods),
        }


def _add_current_names(species: pl.DataFrame) -> list[dict[str, Any]]:
    """They come from the package, because a snapshot of an earlier release has none."""
    rows = species.to_dicts()
    return [row | {name: getattr(get_taxon(row["scientific_name"]), name) for name in CURRENT_COLUMNS} for row in rows]


def _split_by_site(
    selection: Selection, facts: pl.DataFrame, tables: dict[str, pl.DataFrame]
) -> Iterator[tuple[dict[str, Any], dict[str, pl.DataFrame]]]:
    """Read large tables in batches of sites: all at once would exhaust memory, and each query opens every file."""
    hours = facts.join(tables["effort"]["site"].value_counts(), on="site", how="left", maintain_order="left")["count"]
    for batch in facts.with_columns(batch=hours.fill_null(0).cum_sum() // _BATCH_HOURS).partition_by("batch"):
        frames = {
            name: selection.fetch_frame(query, sites=batch["site"].to_list()) for name, query in _LARGE_TABLES.items()
        }
        for site in batch.iter_rows(named=True):
            yield site, {name: rows.filter(site=site["site"]).drop("site") for name, rows in (tables | frames).items()}
