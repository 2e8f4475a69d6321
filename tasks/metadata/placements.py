"""Resolve each recording's site, corrected time and microphones. No audio is read."""

from pathlib import Path

import polars as pl
from tzfpy import get_tz

from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.geometry import POSITION_COLUMNS
from dawnchorus.core.metadata_flags import MetadataFlags
from dawnchorus.core.storage.schemas import MICROPHONES, PROBLEMS, RECORDINGS_WITH_METADATA
from dawnchorus.core.storage.stage_outputs import Inventory, Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.metadata.precedence import SITE_COLUMNS, apply_rows, convert_to_duration
from dawnchorus.tasks.metadata.problems import (
    Problem,
    find_shared_names,
    find_site_problems,
    find_time_problems,
    find_unused_rows,
)
from dawnchorus.tasks.metadata.recorders_file import open_sheet, parse_rows, write_sheet
from dawnchorus.tasks.metadata.row_drafting import draft_changes
from dawnchorus.tasks.metadata.row_matching import match_rows
from dawnchorus.tasks.metadata.species_lists import install_species_list, resolve_expected_species
from dawnchorus.tasks.metadata.unused_files import find_unused_files

_NO_FLAGS = MetadataFlags()
_ZERO_POSITION_MESSAGE = (
    "--lat 0 --lon 0 is what a GPS receiver with no fix gives, so it was not used. Give the site's coordinates."
)


class _Placements:
    """The current content of `recorders.csv`, applied to the recordings."""

    def __init__(self, path: Path, inventory: Inventory) -> None:
        self.sheet, recordings = open_sheet(path), inventory.recordings
        self.rows = parse_rows(self.sheet)
        self.matches = match_rows(recordings, self.rows)
        if len(inventory.removed):
            obsolete = match_rows(inventory.removed, self.rows).join(self.matches, on="line", how="anti")
            self.rows = self.rows.filter(~pl.col("line").is_in(obsolete["line"].implode()))
        self._apply_matches(recordings, self.matches.with_columns(zone=pl.lit(None, pl.String)))
        if self.rows["from"].count() or self.rows["to"].count():
            # Dates are in the site's zone, and the site depends on the dates, so the first pass only finds the zones.
            matches = self.matches.join(self.rows.select("line", "site"), on="line")
            matches = matches.join(self.recordings.select("recording_id", default_site="site"), on="recording_id")
            matches = matches.with_columns(site=pl.coalesce("site", "default_site")).join(self.sites, on="site")
            self._apply_matches(recordings, matches.select(*self.matches.columns, zone="timezone"))

    def _apply_matches(self, recordings: pl.DataFrame, matches: pl.DataFrame) -> None:
        self.recordings, self.pairs = apply_rows(recordings, self.rows, matches, self.sheet.path)
        self.sites = _build_sites(self.recordings, self.rows, self.sheet.path)


def resolve_metadata(survey: Survey, inventory: Inventory, flags: MetadataFlags = _NO_FLAGS) -> Metadata:
    placements, problems = _update_recorders_file(survey.recorders_file, inventory, flags)
    recordings = _join_sites(placements.recordings, placements.sites)
    sites = placements.sites.join(recordings, on="site", how="semi").sort("site")
    if flags.species_list:
        card_sites = set(recordings.filter(pl.col("recording_id").is_in(inventory.available_ids))["site"])
        problems += install_species_list(survey, Path(flags.species_list).expanduser(), card_sites, set(sites["site"]))
    expected, list_problems = resolve_expected_species(survey, sites)
    problems += [
        *find_time_problems(recordings, inventory.problems),
        *find_site_problems(recordings, str(survey.recorders_file)),
        *find_shared_names(recordings, str(survey.recorders_file)),
        *find_unused_rows(placements.rows, placements.matches, str(survey.recorders_file)),
        *list_problems,
        *find_unused_files(survey),
    ]
    return Metadata(
        recordings=recordings.select(RECORDINGS_WITH_METADATA.names),
        microphones=_build_microphones(placements.recordings, placements.pairs),
        problems=pl.DataFrame(problems, pl.Schema(PROBLEMS), orient="row").sort(PROBLEMS.names),
        placements=placements.rows,
        sites=sites,
        expected=expected,
    )


def _update_recorders_file(path: Path, inventory: Inventory, flags: MetadataFlags) -> tuple[_Placements, list[Problem]]:
    placements, values = _Placements(path, inventory), flags.get_cell_values()
    updates, new_rows, problems = draft_changes(
        placements.recordings,
        placements.rows,
        placements.pairs,
        placements.matches,
        inventory.available_ids,
        values,
        path,
    )
    if flags.has_zero_position:
        problems.append((str(path), "flag_ignored", _ZERO_POSITION_MESSAGE))
    if path.exists() and not (updates or new_rows):
        return placements, problems
    try:
        write_sheet(placements.sheet, updates, new_rows)
    except PermissionError:  # as on Windows while the file is open in Excel
        cause = "cannot be written. Close it in your spreadsheet program"
        if values:
            raise DawnchorusError(f"{path} {cause}, then run the same command again.") from None
        message = f"New recorders were not added, because this file {cause}, and the next run will add them."
        return placements, [(str(path), "not_saved", message)]
    return _Placements(path, inventory) if values else placements, problems


def _build_sites(recordings: pl.DataFrame, rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Locate each site at the median of its coordinates in `recorders.csv`, or else of those in its audio files."""
    configured = pl.concat([recordings.select(SITE_COLUMNS), rows.drop_nulls("site").select(SITE_COLUMNS)]).unique()
    stated = recordings.select("site", latitude="stated_latitude", longitude="stated_longitude")
    locations = _compute_medians(stated) | _compute_medians(configured.select(stated.columns).unique())
    zones = configured.group_by("site").agg(pl.col("timezone").drop_nulls().unique().sort()).sort("site")
    sites = []
    for site, names in zones.iter_rows():
        if len(names) > 1:
            raise UsageError(f"{path}: site {site} has the time zones {' and '.join(names)}. Use one in all its rows.")
        latitude, longitude = locations.get(site, (None, None))
        zone = names[0] if names else None
        if not zone and latitude is not None and longitude is not None:
            zone = get_tz(longitude, latitude) or None
        sites.append((site, latitude, longitude, zone))
    return pl.DataFrame(sites, schema=configured.schema, orient="row")


def _compute_medians(points: pl.DataFrame) -> dict[str, tuple[float, float]]:
    # Do not interpolate: the mean of two longitudes across the date line is on the other side of the Earth.
    medians = points.drop_nulls().group_by("site").agg(pl.all().quantile(0.5, interpolation="lower"))
    return {site: (latitude, longitude) for site, latitude, longitude in medians.iter_rows()}


def _join_sites(recordings: pl.DataFrame, sites: pl.DataFrame) -> pl.DataFrame:
    sites = sites.rename({"latitude": "site_latitude", "longitude": "site_longitude"})
    recordings = recordings.drop("timezone").join(sites, on="site", how="left", maintain_order="left")
    return recordings.with_columns(
        has_configured_location=pl.col("latitude").is_not_null(),
        latitude=pl.coalesce("latitude", "stated_latitude", "site_latitude"),
        longitude=pl.coalesce("longitude", "stated_longitude", "site_longitude"),
        started_utc=pl.col("started_clock") - convert_to_duration(pl.coalesce("stated_offset_s", "utc_offset")),
        is_timed=pl.col("started_clock").is_not_null() & pl.col("placement_problem").is_null(),
    )


def _build_microphones(recordings: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Match a row's `channel` to the recorder's input, so the file of track 3 gets the position of channel 3."""
    channel = pl.int_ranges(1, pl.col("channels") + 1, dtype=pl.Int16)
    channels = recordings.select("recording_id", "recorder", "track", channel=channel).explode("channel")
    channels = channels.with_columns(input=pl.col("channel") + pl.col("track").fill_null(1) - 1)
    rows = pairs.drop_nulls("x_m").select("recording_id", "rank", "line", *POSITION_COLUMNS, row_input="channel")
    positions = (
        channels.join(rows, on="recording_id")
        .filter(pl.col("row_input").is_null() | (pl.col("row_input") == pl.col("input")))
        .sort(pl.col("row_input").is_null(), -pl.col("rank"), "line")
        .unique(["recording_id", "channel"], keep="first")
        .select("recording_id", "channel", *POSITION_COLUMNS)
    )
    channels = channels.join(positions, on=["recording_id", "channel"], how="left", maintain_order="left")
    return channels.with_columns(microphone=pl.format("{}:{}", "recorder", "input")).select(MICROPHONES.names)
