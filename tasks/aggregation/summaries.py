"""Run the SQL that turns facts into counts and rates, for each part and each site. Nothing is committed here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import polars as pl

from dawnchorus.core.audio.constants import NOISE_BAND_EDGES_HZ
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.local_time import UNTIMED
from dawnchorus.core.storage import duckdb_engine
from dawnchorus.core.storage.checksums import verify_files
from dawnchorus.core.storage.duckdb_engine import Connection, format_parquet_scan, quote_sql, write_query
from dawnchorus.core.storage.manifest import FACTS, SUMMARIES, Manifest, Part, get_site_file_names
from dawnchorus.core.storage.relations import fingerprint_queries, get_query
from dawnchorus.core.storage.results import ResultStore
from dawnchorus.tasks.aggregation.clock_check import SONGBIRD_GENERA, find_clock_problems
from dawnchorus.tasks.aggregation.compaction import Source, group_sources, merge_parts
from dawnchorus.tasks.aggregation.rules import Rules

MapJobs = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
PART_STEPS = ("effort_intervals", "accepted_sounds", "recorder_sounds", "bout_members", "bout_vocalizations", "noise")
SITE_STEPS = ("masked_hours", "unmasked_hours", "patterns", "site_species", "diel_activity")
_SITE_INPUTS = (
    *("stored.noise", "stored.recorder_effort", "stored.recorder_counts"),
    *("hourly_effort", "hourly_counts", "hourly_noise"),
)
_BAND_ROWS = ", ".join(f"({n}, {low}, {high})" for n, (low, high) in enumerate(pairwise(NOISE_BAND_EDGES_HZ)))
_SQL_MACROS = f"""
    CREATE VIEW bands(band, low_hz, high_hz) AS VALUES {_BAND_ROWS};
    CREATE MACRO get_band(hz) AS {" + ".join(f"(hz >= {edge})::INTEGER" for edge in NOISE_BAND_EDGES_HZ[1:-1])};
    CREATE MACRO weighted_mean(x, weight) AS sum(x * weight) / sum(CASE WHEN x IS NOT NULL THEN weight END);
"""


@dataclass(frozen=True)
class PartJob:
    store: ResultStore
    sources: list[Source]
    part: Part
    rules: Rules

    def __str__(self) -> str:
        return f"Count {self.part.site or 'untimed files'} {self.part.month}"


@dataclass(frozen=True)
class SiteJob:
    store: ResultStore
    site: str
    covered_sites: list[str]  # the sites whose rows it reads from `parts`
    parts: list[Part]
    rules: Rules

    def __str__(self) -> str:
        return f"Summarise {self.site or 'untimed files'}"

    @cached_property
    def key(self) -> str:
        sources = self.rules.thresholds.drop_nulls("threshold")["source"].to_list()
        parts = [(part.keys, part.rules) for part in self.parts]
        queries = fingerprint_queries(*SITE_STEPS, "songbird_hours")
        return compute_fingerprint(parts, self.covered_sites, sources, self.rules.patterns.rows(), queries)


def summarise_parts(
    store: ResultStore, stored: set[str], rules: Rules, sources: list[Source], map_jobs: MapJobs
) -> list[Part]:
    """Merge `sources` into parts, and write the files of those parts that are not `stored` already."""
    jobs = [
        PartJob(store, group, merge_parts(group, _compute_rules_key(rules, group[0][1])), rules)
        for group in group_sources(sources)
    ]
    list(map_jobs(summarise_part, [job for job in jobs if not stored.issuperset(job.part.get_file_names().values())]))
    return [job.part for job in jobs]


def summarise_sites(
    store: ResultStore, stored: set[str], rules: Rules, parts: list[Part], untimed_sites: set[str], map_jobs: MapJobs
) -> dict[str, str]:
    """Return each site's key. The sites that have only untimed files share the empty name."""
    parts_by_site = {site: list(group) for site, group in groupby(parts, key=lambda part: part.site)}
    jobs = []
    for site, site_parts in parts_by_site.items():
        covered_sites = [site] if site else sorted(untimed_sites - set(parts_by_site))
        untimed_parts = parts_by_site[""] if site in untimed_sites else []
        jobs.append(SiteJob(store, site, covered_sites, site_parts + untimed_parts, rules))
    pending = [job for job in jobs if not stored.issuperset(get_site_file_names(job.site, job.key).values())]
    list(map_jobs(summarise_site, pending))
    return {job.site: job.key for job in jobs}


def _compute_rules_key(rules: Rules, part: Part) -> str:
    is_applicable = pl.lit(False)
    if part.month != UNTIMED:
        month = datetime.strptime(part.month, "%Y-%m")
        is_applicable = pl.all_horizontal(
            (pl.col("site").str.to_lowercase() == part.site.lower()).fill_null(True),
            (pl.col("from_local") < month + timedelta(days=31)).fill_null(True),
            (pl.col("to_local") > month).fill_null(True),
        )
    queries = fingerprint_queries(*PART_STEPS, *SUMMARIES)
    return compute_fingerprint(rules.compute_key(is_applicable), rules.species_list_digests.get(part.site), queries)


def summarise_part(job: PartJob) -> None:
    directory, fact_files = job.store.directory, job.part.get_file_names(FACTS)
    with duckdb_engine.open_scratch_database() as connection:
        for table, name in fact_files.items():
            if not job.store.is_finished(name):
                write_query(connection, _format_merge_query(directory, job.sources, table), directory / name)
        views = {f"stored.{table}": [name] for table, name in fact_files.items()}
        _run_steps(connection, directory, views, job.rules, PART_STEPS)
        for table, name in job.part.get_file_names(SUMMARIES).items():
            write_query(connection, f"FROM {table}" if table in PART_STEPS else get_query(table), directory / name)


def _format_merge_query(directory: Path, sources: list[Source], table: str) -> str:
    verify_files(directory / stored.get_file_names([table])[table] for stored, _ in sources)
    return " UNION ALL BY NAME ".join(
        f"FROM {format_parquet_scan(directory, stored.get_file_names([table]).values())} "
        f"WHERE block IN ({', '.join(map(quote_sql, current.keys))})"
        for stored, current in sources
    )


def summarise_site(job: SiteJob) -> None:
    directory, files = job.store.directory, Manifest(parts=job.parts).group_files_by_table()
    views = {view: files[view.removeprefix("stored.")] for view in _SITE_INPUTS}
    verify_files(directory / name for name in files["species_bands"])
    bands, sites = format_parquet_scan(directory, files["species_bands"]), ", ".join(map(quote_sql, job.covered_sites))
    with duckdb_engine.open_scratch_database() as connection:
        connection.execute(f"CREATE TABLE stored.species_bands AS FROM {bands} WHERE site IN ({sites or 'NULL'})")
        _run_steps(connection, directory, views, job.rules, SITE_STEPS)
        connection.register("songbird_genera", pl.DataFrame({"genus": SONGBIRD_GENERA}).to_arrow())
        clock_problems = find_clock_problems(connection.sql(get_query("songbird_hours")).pl())
        connection.register("clock_problems", clock_problems.to_arrow())
        for table, name in get_site_file_names(job.site, job.key).items():
            write_query(connection, f"FROM {table}", directory / name)


def _run_steps(
    connection: Connection, directory: Path, views: Mapping[str, list[str]], rules: Rules, steps: tuple[str, ...]
) -> None:
    verify_files(directory / name for names in views.values() for name in names)
    duckdb_engine.create_parquet_views(connection, directory, views)
    connection.execute(
        f"{_SQL_MACROS} SET VARIABLE default_threshold = {rules.default_threshold}::DOUBLE;"
        f"SET VARIABLE bout_gap_s = {rules.bout_gap_s}::DOUBLE"
    )
    connection.register("species_thresholds", rules.thresholds.to_arrow())
    connection.register("user_patterns", rules.patterns.to_arrow())
    connection.register("exclusions", rules.exclusions.to_arrow())
    connection.register("expected_species", rules.expected_species.to_arrow())
    for step in steps:
        connection.execute(f"CREATE TABLE {step} AS {get_query(step)}")
