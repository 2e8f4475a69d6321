"""The small tables that depend on the large ones: problems, sun times, and the record of runs."""

import json
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.local_time import convert_to_local
from dawnchorus.core.storage.duckdb_engine import create_parquet_views, open_scratch_database
from dawnchorus.core.storage.label_schemas import REJECTED
from dawnchorus.core.storage.manifest import Manifest, Totals, get_published_directory
from dawnchorus.core.storage.relations import get_query
from dawnchorus.core.storage.results import ResultStore, get_published_store
from dawnchorus.core.storage.schemas import PROBLEMS, REAL, TEXT, TIME
from dawnchorus.core.storage.stage_outputs import LabelTables
from dawnchorus.core.storage.survey import FORMAT_VERSION, Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.core.taxonomy import find_classes, find_similar_names
from dawnchorus.tasks.aggregation.fact_jobs import FACTS_VERSION
from dawnchorus.tasks.aggregation.input_tables import Tables
from dawnchorus.tasks.aggregation.position_check import find_position_problems
from dawnchorus.tasks.aggregation.review_tables import build_review_tables
from dawnchorus.tasks.aggregation.sun import SUN_EVENTS, compute_sun_times

SUN = pa.schema(
    {"site": TEXT, "date": pa.date32()}
    | {f"{event}_{clock}": TIME for event in SUN_EVENTS for clock in ("utc", "local")}
)
RUNS = pa.schema(
    {
        "state_id": TEXT,
        "published_utc": TIME,
        "added_s": REAL,
        "added_recordings": pa.int64(),
        "new_species": pa.list_(TEXT),
        "problems": pa.int64(),
    }
)
# A channel has failed if its usable time is less than this fraction of the maximum among its file's channels.
MIN_USABLE_FRACTION = 0.9
_STORED_INPUTS = ("health", "clock_problems", "confident_birds")
_MACHINE_SETTINGS = {"features", "workers", "dask", "device"}


def build_result_tables(
    survey: Survey, manifest: Manifest, inputs: Tables, problems: pl.DataFrame, labels: LabelTables
) -> tuple[Tables, Totals]:
    files, recordings = manifest.group_files_by_table(), inputs["recordings"]
    with open_scratch_database() as connection:
        views = {f"stored.{table}": files[table] for table in _STORED_INPUTS}
        create_parquet_views(connection, get_published_directory(survey), views)
        clock_messages = connection.sql("FROM stored.clock_problems").pl()["message"]
        channels = connection.sql(get_query("usable_channel_time")).pl()
        birds_query = (
            "SELECT site, scientific_name, sum(windows)::BIGINT AS windows FROM stored.confident_birds GROUP BY ALL"
        )
        birds = connection.sql(birds_query).pl()
    usable = channels.group_by("recording_id").agg(pl.col("usable_s").max())
    recordings = recordings.join(usable, on="recording_id", how="left", maintain_order="left")
    recordings = recordings.with_columns(pl.col("usable_s").fill_null(0))
    review_tables = build_review_tables(survey, manifest, recordings, labels)
    counted = review_tables["presence"].filter(pl.col("status") != REJECTED)
    counts = dict(counted.group_by("scientific_name").agg(pl.sum("vocalizations")).iter_rows())
    detected = set(review_tables["presence"]["scientific_name"])
    position_messages = find_position_problems(birds, inputs["sites"], inputs["expected_species"])
    unmatched_exclusions = _describe_unmatched_exclusions(inputs["exclusions"], recordings)
    new_problems = [
        _find_dead_channels(channels, recordings).join(problems.filter(kind="silent"), on="path", how="anti"),
        _create_problems(survey.recorders_file, "clock_suspect", clock_messages),
        _create_problems(survey.recorders_file, "position_suspect", position_messages),
        _create_problems(survey.exclusions_file, "unmatched_exclusion", unmatched_exclusions),
        _create_problems(survey.settings_file, "unknown_species", _describe_unknown_species(survey, detected)),
    ]
    problems = pl.concat([problems, *new_problems]).unique().sort(PROBLEMS.names)
    analysed = recordings["analysed_s"].filter(recordings["analysed_s"] > 0)
    totals = Totals(round(float(analysed.sum()), 3), len(analysed), sum(counts.values()), sorted(counts), len(problems))
    sun = _build_sun_table(survey, inputs["sites"], recordings)
    return {"recordings": recordings, "problems": problems, "sun": sun, **review_tables}, totals


def build_state_tables(survey: Survey, previous: Manifest, current: Manifest, model_id: str) -> Tables:
    state = {"state_id": current.state_id, "published_utc": datetime.now(UTC).replace(tzinfo=None, microsecond=0)}
    run = state | compute_additions(previous.totals, current.totals) | {"problems": current.totals.problems}
    runs = get_published_store(survey).read_results([previous.given.get("runs", "")])
    details = {
        "model_id": model_id,
        "default_threshold": survey.settings.threshold,
        "dawnchorus_version": version("dawnchorus"),
        "format_version": FORMAT_VERSION,
        "settings": format_settings(survey),
    }
    return {"runs": pl.concat([*runs, create_table([run], RUNS)]), "survey_state": pl.DataFrame([state | details])}


def compute_additions(previous: Totals, current: Totals) -> dict[str, Any]:
    return {
        "added_s": round(max(current.analysed_s - previous.analysed_s, 0.0), 3),
        "added_recordings": max(current.recordings - previous.recordings, 0),
        "new_species": tuple(sorted(set(current.species) - set(previous.species))),
    }


def list_new_recorders(survey: Survey, previous: Manifest, recordings: pl.DataFrame) -> tuple[tuple[str, str], ...]:
    """Return the (recorder, site) pairs of recorders that `previous` lacks. A renamed recorder is not new."""
    for published in get_published_store(survey).read_results([previous.given.get("recordings", "")]):
        is_known = pl.any_horizontal(
            pl.col(key).is_in(published[key].implode()) for key in ("recording_id", "recorder")
        )
        recordings = recordings.filter(~is_known.any().over("recorder"))
    return tuple(recordings.select("recorder", "site").unique().sort("site", "recorder").rows())


def format_settings(survey: Survey) -> str:
    return json.dumps(survey.settings.model_dump(exclude=_MACHINE_SETTINGS), sort_keys=True)


def _load_sun_times(survey: Survey, latitude: float, longitude: float, zone: str, month: date) -> pl.DataFrame:
    """Store each month, because computing all dates of a large survey would add seconds to every run."""
    store = ResultStore(survey.data / "sun")
    name = f"{compute_fingerprint(FACTS_VERSION, latitude, longitude, zone, month)}.parquet"
    if not store.is_finished(name):
        dates = pl.date_range(month, pl.lit(month).dt.month_end(), eager=True)
        store.write_result(name, compute_sun_times(latitude, longitude, zone, dates))
    return store.read_results([name])[0]


def _build_sun_table(survey: Survey, sites: pl.DataFrame, recordings: pl.DataFrame) -> pl.DataFrame:
    """Include every date from a site's first recording to its last, so that plotted curves have no gaps."""
    ended = pl.col("started_local") + pl.duration(seconds=pl.col("duration_s").ceil() - 1)
    extents = recordings.drop_nulls("started_utc").group_by("site")
    dates = extents.agg(first=pl.col("started_local").min().dt.date(), last=ended.max().dt.date())
    sites = sites.select("site", "latitude", "longitude", "timezone").drop_nulls().join(dates, on="site").sort("site")
    tables = [create_table([], SUN)]
    for site, latitude, longitude, zone, first, last in sites.iter_rows():
        months = pl.date_range(first.replace(day=1), last, "1mo", eager=True)
        days = pl.concat(_load_sun_times(survey, latitude, longitude, zone, month) for month in months)
        days = days.filter(pl.col("date").is_between(first, last))
        days = days.with_columns(site=pl.lit(site), zone=pl.lit(zone))
        local = (convert_to_local(days, pl.col(f"{event}_utc")).alias(f"{event}_local") for event in SUN_EVENTS)
        tables.append(days.with_columns(local).select(SUN.names))
    return pl.concat(tables)


def _create_problems(path: Path, kind: str, messages: Iterable[str]) -> pl.DataFrame:
    return create_table(({"path": str(path), "kind": kind, "message": message} for message in messages), PROBLEMS)


def _find_dead_channels(channels: pl.DataFrame, recordings: pl.DataFrame) -> pl.DataFrame:
    usable_s = pl.col("usable_s")
    dead = channels.filter((usable_s == 0) | (usable_s < MIN_USABLE_FRACTION * usable_s.max().over("recording_id") - 1))
    partial = pl.format("has signal for only {} s", usable_s.round().cast(pl.Int64))
    extent = pl.when(usable_s == 0).then(pl.lit("has no signal")).otherwise(partial)
    template = "Channel {} {}. Time without signal does not count as effort. Check that microphone and its cable."
    message = pl.format(template, "channel", extent)
    return dead.join(recordings, on="recording_id").select("path", kind=pl.lit("dead_channel"), message=message)


def _describe_unmatched_exclusions(exclusions: pl.DataFrame, recordings: pl.DataFrame) -> Iterator[str]:
    known = {(site.lower(), name.lower()) for site, name in recordings.select("site", "recorder").unique().iter_rows()}
    known |= {(site, "") for site, _ in known} | {("", name) for _, name in known}
    for site, recorder in exclusions.select("site", "recorder").fill_null("").iter_rows():
        if (site.lower(), recorder.lower()) not in known:
            source = " at ".join(f"{kind} '{name}'" for kind, name in (("recorder", recorder), ("site", site)) if name)
            yield f"No recording is from {source}, so that row excludes nothing. Check the spelling."


def _describe_unknown_species(survey: Survey, detected: Collection[str]) -> list[str]:
    return [
        f"'{name}' under [{table}] is not a species of BirdNET or of this survey, so the line has no effect. "
        + (f"Did you mean {' or '.join(similar)}?" if (similar := find_similar_names(name)) else "Check the spelling.")
        for table, names in (("thresholds", survey.settings.thresholds), ("patterns", survey.settings.patterns))
        for name in names
        if not find_classes(name) and name.strip() not in detected
    ]
