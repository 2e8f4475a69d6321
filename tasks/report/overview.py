"""Data for the page header: survey totals, and what the last run added."""

from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.tasks.export import Selection

MAX_PROBLEMS = 30

_SITE_FACTS = """
    WITH recorders AS (
        SELECT
            site, recorder, count(*) AS recordings, sum(analysed_s) AS audio_s, max(channels) AS channels,
            count(*) FILTER (NOT is_timed) AS untimed, count(*) FILTER (is_timed AND started_utc IS NULL) AS no_offset,
            list(DISTINCT sample_rate_hz) AS rates, bool_or(contains(path, 'SYNTHETIC_')) AS is_demo
        FROM {recordings} GROUP BY ALL
    ),
    audio AS (
        SELECT
            site, count(*) AS recorders, sum(recordings)::BIGINT AS recordings, coalesce(sum(audio_s), 0) AS audio_s,
            sum(channels)::BIGINT AS microphones, sum(untimed)::BIGINT AS untimed,
            sum(no_offset)::BIGINT AS without_offset, list_sort(list_distinct(flatten(list(rates)))) AS sample_rates_hz,
            bool_or(is_demo) AS is_demo
        FROM recorders GROUP BY site
    ),
    dates AS (
        SELECT site, min(date) AS first_date, max(date) AS last_date
        FROM (SELECT site, date FROM {recorder_health} UNION SELECT site, date FROM {hourly_effort}) GROUP BY site
    ),
    lists AS (SELECT site, count(*) AS expected FROM expected_species GROUP BY site)
    SELECT
        * REPLACE (coalesce(expected, 0) AS expected),
        EXISTS (FROM {exclusions} AS rule WHERE coalesce(lower(rule.site) = lower(audio.site), true)) AS has_exclusions
    FROM audio LEFT JOIN sites USING (site) LEFT JOIN dates USING (site) LEFT JOIN lists USING (site)
    ORDER BY lower(site), site
"""
# `dawnchorus report` also records a run, so prefer the last run that added audio.
_LAST_RUN = "FROM runs ORDER BY added_s > 0 DESC, published_utc DESC LIMIT 1"


def fetch_site_facts(selection: Selection, species: pl.DataFrame) -> pl.DataFrame:
    """Return one row per site with a recording. `species` is the selected rows of site_species."""
    totals = species.group_by("site").agg(pl.col("vocalizations").sum(), species=pl.len())
    facts = selection.fetch_frame(_SITE_FACTS).join(totals, on="site", how="left", maintain_order="left")
    return facts.with_columns(pl.col("vocalizations", "species").fill_null(0))


def build_overview(selection: Selection, facts: pl.DataFrame, species: pl.DataFrame) -> dict[str, Any]:
    problems = selection.fetch_frame("FROM {problems} ORDER BY kind, path, message")
    names = species.select("common_name", "scientific_name").unique().sort("common_name")
    last_run = next(selection.fetch_frame(_LAST_RUN).iter_rows(named=True), None)
    new_species = set(last_run["new_species"] if last_run else ()) & set(names["scientific_name"])
    totals = facts.select(pl.sum("vocalizations", "audio_s"), pl.min("first_date"), pl.max("last_date"))
    return {
        "totals": totals.row(0, named=True),
        "last_run": last_run,
        "new_species": sorted(map(get_common_name, new_species)),
        "problem_count": problems.height,
        "problems": _summarise_problems(problems),
        "species": names.to_dicts(),
        "sites": facts.to_dicts(),
    }


def _summarise_problems(problems: pl.DataFrame) -> list[dict[str, Any]]:
    """Return every problem if there are few, else one per kind. Omit directories, because the page may be shared."""
    problems = problems.with_columns(pl.col("path").fill_null(""), count=1)
    if problems.height > MAX_PROBLEMS // 3:
        problems = problems.group_by("kind", maintain_order=True).agg(pl.exclude("count").first(), count=pl.len())
    rows = problems.head(MAX_PROBLEMS).to_dicts()
    for row in rows:
        row["file"] = PureWindowsPath(row["path"]).name
        row["message"] = row["message"].replace(row["path"], row["file"])
    return rows
