"""Report wrong or missing times and locations as rows of `problems`. A cause that many files share gets one row."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from dawnchorus.core.audio.stream import UNCLEAR_TIME
from dawnchorus.core.geometry import compute_distance_km
from dawnchorus.core.recorder_names import get_base_name
from dawnchorus.tasks.metadata.precedence import OUTSIDE_PLACEMENT
from dawnchorus.tasks.metadata.site_distance import MAX_SITE_DISTANCE_KM

type Problem = tuple[str, str, str]  # path, kind and message

_MAX_LISTED = 10
_UNTIMED_EFFECT = "It is analysed, and excluded from the hourly tables."
_NO_TIME_REMEDY = "To give {} a time, put it in the name, as 20240514_053000."


def find_time_problems(recordings: pl.DataFrame, ingest_problems: pl.DataFrame) -> Iterator[Problem]:
    has_clock = pl.col("clock_time").is_not_null()
    is_reported = pl.col("path").is_in(ingest_problems.filter(kind=UNCLEAR_TIME)["path"].implode())
    undated = recordings.with_columns(has_dated_sibling=has_clock.any().over("recorder"))
    yield from _report_undated(undated.filter(~has_clock, ~is_reported))
    for row in recordings.filter(has_clock, ~pl.col("is_timed")).iter_rows(named=True):
        kind, lines = row["placement_problem"], " and ".join(map(str, row["lines"] or []))
        if row["started_clock"] is None:
            kind, qualifier = "impossible_time", " with clock_shift_s" if row["clock_shift_s"] else ""
            cause = f"The clock of {row['recorder']} reads {row['clock_time']:%Y-%m-%d %H:%M}, "
            cause += f"which{qualifier} is impossible; it was probably reset."
            remedy = "If you know when it really started, put the difference in clock_shift_s in recorders.csv."
        elif kind == OUTSIDE_PLACEMENT:
            cause = f"It starts outside the dates that recorders.csv gives for {row['recorder']} (line {lines})."
            remedy = "If the recorder was in the field then, correct from and to, or clock_shift_s."
        else:
            cause = f"Lines {lines} of recorders.csv both cover its start, and they differ."
            remedy = "Add the time of day at which the recorder moved, as 2024-05-14 11:30, to both rows."
        yield row["path"], kind, f"{cause} {_UNTIMED_EFFECT} {remedy}"


def find_site_problems(recordings: pl.DataFrame, sheet_path: str) -> Iterator[Problem]:
    timed = recordings.filter("is_timed")
    if names := _format_names(timed.filter(pl.col("started_utc").is_null())["recorder"]):
        message = (
            f"The files of {names} state no UTC offset, so hours are those of the recorder's clock, and day and night "
            "are unknown. Give --utc-offset, such as +02:00, or fill in utc_offset here."
        )
        yield sheet_path, "no_utc_offset", message
    if names := _format_names(timed.filter(pl.col("latitude").is_null())["site"]):
        message = (
            f"There are no coordinates for {names}, so day and night are unknown and, without a species list, any "
            "bird in the world may be reported. Give --lat and --lon, or fill in latitude and longitude here."
        )
        yield sheet_path, "no_place", message
    positions = (f"{source}_{axis}" for source in ("stated", "site") for axis in ("latitude", "longitude"))
    is_far = compute_distance_km(*map(pl.col, positions)) > MAX_SITE_DISTANCE_KM
    # Coordinates in recorders.csv override a stale position, but a position that changes within one row is a move.
    has_moved = (~is_far).any().over("site", "recorder", pl.col("lines").list.first())
    if names := _format_names(timed.filter(is_far, has_moved | ~pl.col("has_configured_location"))["recorder"]):
        message = (
            f"Some files of {names} state a position over {MAX_SITE_DISTANCE_KM} km from the rest of their site, and "
            "are counted with it. If the recorder moved, give it one row for each placement, with site, from and to."
        )
        yield sheet_path, "far_from_site", message


def find_shared_names(recordings: pl.DataFrame, sheet_path: str) -> Iterator[Problem]:
    """Report recorders with no site that may be successive cards of one recorder."""
    unassigned = recordings.filter("is_timed", pl.col("site") == pl.col("recorder"))
    spans = unassigned.group_by("recorder").agg(first=pl.min("started_clock"), last=pl.max("started_clock"))
    for (name,), cards in spans.sort("first").group_by(get_base_name(pl.col("recorder")), maintain_order=True):
        if len(cards) > 1 and (cards["first"] > cards["last"].shift()).all():
            message = (
                f"{_format_names(cards['recorder'])} have no serial number and are in different directories, so each "
                f"is its own recorder and site. If they share a site, give it in a row for {name}. If they are one "
                "recorder, add a row with a new name in recorder and the directory that has its cards in folder."
            )
            yield sheet_path, "shared_name", message


def find_unused_rows(rows: pl.DataFrame, matches: pl.DataFrame, sheet_path: str) -> Iterator[Problem]:
    has_values = pl.any_horizontal(pl.exclude("line", "recorder", "folder").is_not_null())
    label = pl.format("{} (line {})", pl.coalesce("recorder", "folder"), "line")
    if names := _format_names(rows.join(matches, on="line", how="anti").filter(has_values).select(label).to_series()):
        message = f"No recording matches {names}. If its card was scanned, use the name that `dawnchorus scan` shows."
        yield sheet_path, "unused_row", message


def _report_undated(undated: pl.DataFrame) -> Iterator[Problem]:
    """Report each file, except that a large collection with no dates at all is normal and gets one row."""
    paths = undated.filter(~pl.col("has_dated_sibling"))["path"].to_list()
    if len(paths) > _MAX_LISTED:
        undated = undated.filter("has_dated_sibling")
        try:
            directory = os.path.commonpath(paths)
        except ValueError:  # they are on different drives
            directory = str(Path(min(paths)).parent)
        cause = f"{len(paths):,} files here have no time. They are analysed, and excluded from the hourly tables."
        yield directory, "no_time", f"{cause} {_NO_TIME_REMEDY.format('a file')}"
    message = f"Neither its header nor its name has a time. {_UNTIMED_EFFECT} {_NO_TIME_REMEDY.format('it')}"
    yield from ((path, "no_time", message) for path in undated["path"])


def _format_names(names: pl.Series) -> str:
    distinct = names.unique().sort().to_list()
    omitted_count = len(distinct) - _MAX_LISTED
    return ", ".join(distinct[:_MAX_LISTED]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
