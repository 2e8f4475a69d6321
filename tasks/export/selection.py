"""The subset of a survey that a report or an export covers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Self

import duckdb
import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.spreadsheets.values import parse_datetime
from dawnchorus.core.storage.duckdb_engine import quote_sql
from dawnchorus.core.taxonomy import (
    Taxon,
    find_classes,
    find_similar_names,
    get_class_indices,
    get_class_name,
    get_taxon,
)

# SQL condition for exports that assert a species' presence.
NOT_REJECTED = "vocalization_id NOT IN (SELECT vocalization_id FROM detections WHERE verdict = 'wrong')"
# These relations aggregate over all dates, so a date or model filter has to recompute them.
_DATE_AGGREGATES = {
    "site_species": """
        SELECT totals.* REPLACE (
            row_count AS vocalizations, min_date AS first_date, max_date AS last_date, max_confidence AS best_confidence
        )
        FROM site_species AS totals JOIN (
            SELECT site, scientific_name, count(*) AS row_count, min(date) AS min_date, max(date) AS max_date,
                   max(confidence) AS max_confidence
            FROM {vocalizations} GROUP BY ALL
        ) USING (site, scientific_name)
    """,
    "diel_activity": """
        SELECT site, hour, scientific_name, hours.common_name,
               sum(hours.vocalizations) * 3600 / sum(recorded_s) AS per_hour,
               sum(bouts) * 3600 / sum(recorded_s) AS bouts_per_hour,
               sum(active_minutes) / sum(recorded_minutes) AS active_share, pattern, count(*) AS days,
               sum(recorded_s) AS recorded_s, sum(hours.vocalizations)::BIGINT AS vocalizations,
               hours.* SIMILAR TO 'model_id|current_.+'
        FROM {hourly_activity} AS hours JOIN site_species USING (site, scientific_name)
        WHERE NOT is_masked GROUP BY ALL
    """,
}


@dataclass(frozen=True)
class Filters:
    """An unset field matches every row. Dates are local and inclusive."""

    sites: tuple[str, ...] = ()
    species: tuple[str, ...] = ()
    first_date: date | None = None
    last_date: date | None = None
    min_confidence: float | None = None
    model_id: str | None = None

    @classmethod
    def from_options(cls, sites: Iterable[str], species: Iterable[str], first: str | None, last: str | None) -> Self:
        first_date, last_date = _parse_date_flag("--from", first), _parse_date_flag("--to", last)
        if first_date and last_date and first_date > last_date:
            raise UsageError(f"--from {first_date} is after --to {last_date}. Swap them.")
        return cls(tuple(sites), tuple(species), first_date, last_date)

    @property
    def has_dates(self) -> bool:
        return bool(self.first_date or self.last_date)

    @property
    def slug(self) -> str:
        """A readable directory name that is unique to these filters. Empty without filters."""
        return f"{sanitize_name(str(self))[:40]}-{compute_fingerprint(str(self))[:6]}" if str(self) else ""

    def __str__(self) -> str:
        limits = {
            "from": self.first_date,
            "to": self.last_date,
            "confidence from": self.min_confidence,
            "model": self.model_id,
        }
        dates = " ".join(f"{label} {limit}" for label, limit in limits.items() if limit is not None)
        return "; ".join(filter(None, [", ".join(self.sites), ", ".join(self.species), dates]))


class Selection:
    """A filtered view of a database. In a query, `{name}` expands to the selected rows of that relation.

    `{current_names}` expands to the current names of the survey's species.
    """

    def __init__(self, database: duckdb.DuckDBPyConnection, filters: Filters | None = None) -> None:
        self.database = database
        filters = filters or Filters()
        sites = tuple(sorted({self._resolve_site(name) for name in filters.sites}))
        self.filters = replace(filters, sites=sites, species=self.resolve_species(filters.species))
        if filters.model_id and filters.model_id not in (available := Selection(database).model_ids):
            raise UsageError(f"No recording was classified by '{filters.model_id}'. Models: {', '.join(available)}.")

    @cached_property
    def model_ids(self) -> list[str]:
        """The models that classified the selected recordings, with the survey's current model first."""
        if "model_id" not in self.columns["recordings"]:
            raise UsageError("This snapshot has survey format 1. Export it again from its survey.")
        rows = self.fetch_frame("SELECT DISTINCT model_id FROM {recordings} WHERE model_id IS NOT NULL")
        return sorted(rows["model_id"], key=lambda model_id: (model_id != self._stored_state["model_id"], model_id))

    def render_sql(self, query: str, **values: Any) -> str:
        """Substitute `values` as literals, which DuckDB can push down into Parquet scans, and expand relations."""
        literals = {name: format_literal(value) for name, value in values.items()}
        return re.sub(r"\{(\w+)\}", lambda match: literals.get(match[1]) or self.filter_relation(match[1]), query)

    def fetch_frame(self, query: str, **values: Any) -> pl.DataFrame:
        return self.database.sql(self.render_sql(query, **values)).pl()

    @cached_property
    def state(self) -> dict[str, Any]:
        """The survey_state row, with the `model_id` of the selected recordings if they share one."""
        return self._stored_state | ({"model_id": self.model_ids[0]} if len(self.model_ids) == 1 else {})

    @cached_property
    def _stored_state(self) -> dict[str, Any]:
        return self.fetch_frame("FROM survey_state").row(0, named=True)

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The column names of each public relation."""
        query = """
            SELECT table_name, list(column_name ORDER BY column_index) FROM duckdb_columns()
            WHERE database_name = current_database() AND schema_name = 'main' GROUP BY ALL ORDER BY ALL
        """
        return dict(self.database.sql(query).fetchall())

    @cached_property
    def _current_names_query(self) -> str:
        """The survey's species with CURRENT_COLUMNS and is_split. A database of an earlier release has no `taxa`."""
        species = self.database.sql("SELECT DISTINCT scientific_name FROM site_species").fetchall()
        rows = ", ".join(format_literal(get_taxon(name)) for (name,) in species or [("",)])
        return f"(SELECT * EXCLUDE (common_name) FROM (VALUES {rows}) AS taxa({', '.join(Taxon._fields)}))"

    def resolve_species(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return every class that one of `names` may mean, so that --blur misses no part of a lumped species."""
        return tuple(sorted({species for name in names for species in self._resolve_species_name(name)}))

    def filter_relation(self, relation: str) -> str:
        """Return a subquery for the selected rows of `relation`."""
        if relation == "current_names":
            return self._current_names_query
        filters = self.filters
        if filters == Filters():
            return f"(FROM {relation})"
        if (filters.has_dates or filters.model_id) and relation in _DATE_AGGREGATES:
            return f"({self.render_sql(_DATE_AGGREGATES[relation])})"
        columns = self.columns[relation]
        conditions = ["true"]
        if filters.sites and "site" in columns:
            conditions.append(
                f"(site IN {format_literal(filters.sites)}{' OR site IS NULL' * (relation == 'exclusions')})"
            )
        if filters.species and "scientific_name" in columns:
            conditions.append(f"scientific_name IN {format_literal(filters.species)}")
        if filters.model_id and "model_id" in columns and relation not in ("survey_state", "verdicts"):
            conditions.append(f"model_id = {format_literal(filters.model_id)}")
        if filters.min_confidence is not None and "confidence" in columns:
            conditions.append(f"confidence >= {filters.min_confidence}::FLOAT")
        if filters.has_dates and (span := _get_date_span(columns)):
            conditions.append(f"{span[0]} <= {format_literal(filters.last_date or date.max)}")
            conditions.append(f"{span[1]} >= {format_literal(filters.first_date or date.min)}")
        if (filters.sites and "site" not in columns) or (filters.has_dates and not _get_date_span(columns)):
            key = next((key for key in ("recording_id", "path") if key in columns), None)
            conditions.append(f"{key} IN (SELECT {key} FROM {self.filter_relation('recordings')})" if key else "true")
        return f"(FROM {relation} WHERE {' AND '.join(conditions)})"

    def _resolve_site(self, name: str) -> str:
        sites = self.fetch_frame("SELECT site FROM sites ORDER BY site")["site"].to_list()
        if site := (name if name in sites else _match_name(name, sites)):
            return site
        raise UsageError(f"The survey has no site '{name}'. Its sites are: {', '.join(sites) or 'none yet'}.")

    def _resolve_species_name(self, name: str) -> set[str]:
        labels = self.fetch_frame("SELECT DISTINCT scientific_name FROM thresholds")["scientific_name"]
        label = _match_name(name, labels)
        # A custom label, such as a subspecies that a model was trained on, is not widened to its species.
        is_custom = label is not None and get_class_name(label) not in get_class_indices()
        if classes := {label} if label and is_custom else set(find_classes(name)):
            return classes | {other for other in labels if get_class_name(other) in classes}
        similar = find_similar_names(name)
        hint = f"Did you mean {' or '.join(similar)}?" if similar else "Use its scientific name."
        raise UsageError(f"No species is called '{name}'. {hint}")


def _match_name(name: str, candidates: Iterable[str]) -> str | None:
    return next((candidate for candidate in candidates if candidate.casefold() == name.strip().casefold()), None)


def format_literal(value: Any) -> str:
    """Extend `quote_sql` to numbers and IN lists."""
    if isinstance(value, tuple | list):
        return f"({', '.join(map(format_literal, value)) or 'NULL'})"
    return str(value) if isinstance(value, int | float) else quote_sql(value)


def sanitize_name(text: str) -> str:
    """Convert user text to a file name component that is valid on every operating system."""
    name = re.sub(r"[^\w+$-]+", "_", text).strip("_")[:60] or "_"
    return f"{name}_" if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", name, re.IGNORECASE) else name


def _get_date_span(columns: list[str]) -> tuple[str, str] | None:
    """Return SQL for the first and last date that a row overlaps."""
    if "date" in columns:
        return "date", "date"
    if "started_local" in columns:
        return "started_local::DATE", "(started_local + to_seconds(duration_s - 0.001))::DATE"
    if "from_local" in columns:
        return "coalesce(from_local::DATE, '-infinity')", "coalesce(to_local::DATE, 'infinity')"
    return None


def _parse_date_flag(flag: str, text: str | None) -> date | None:
    try:
        return parse_datetime(text).date() if text else None
    except ValueError as error:
        raise UsageError(f"{flag} '{text}' {error}.") from None
