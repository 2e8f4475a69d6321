"""Find the recorders that are too far from the site that the flags describe. A schedule repeats its flags nightly."""

from typing import NamedTuple

import polars as pl

from dawnchorus.core.geometry import Position, compute_distance_km, format_position
from dawnchorus.core.recorder_names import get_base_name
from dawnchorus.tasks.metadata.recorders_file import Cells

MAX_SITE_DISTANCE_KM = 11
_POSITION = ("latitude", "longitude")
# Do not interpolate: the mean of two longitudes across the date line is on the other side of the Earth.
_MEDIAN_POSITION = pl.col(_POSITION).quantile(0.5, interpolation="lower")
_BASE_NAME = get_base_name(pl.col("recorder"))
_KNOWN_POSITION = [pl.coalesce(column, f"stated_{column}").alias(column) for column in _POSITION]


class DistantRecorder(NamedTuple):
    cause: str
    inherits_site: bool  # a row for its shared name puts it at the site


def find_distant_recorders(
    recordings: pl.DataFrame, targets: pl.DataFrame, rows: pl.DataFrame, flags: Cells
) -> dict[str, DistantRecorder]:
    """`targets` are the `recordings` that the flags apply to, with `own_site` from their own rows."""
    site = flags.get("site", "")
    is_inherited = _is_site("site", site) & pl.col("own_site").is_null()
    recorders = targets.with_columns(pl.when(~is_inherited).then(pl.col(_POSITION)))
    recorders = recorders.with_columns(_KNOWN_POSITION).drop_nulls("latitude")
    recorders = recorders.group_by("recorder").agg(
        _MEDIAN_POSITION, is_member=_is_site("site", site).all(), is_confirmed=_is_site("own_site", site).all()
    )
    if recorders.is_empty() or not (site or "latitude" in flags):
        return {}
    position = _locate_site(recordings, rows, flags) or _find_majority_position(recorders)
    centre = [pl.lit(degrees, pl.Float64) for degrees in position or (None, None)]
    recorders = recorders.with_columns(distance_km=compute_distance_km(*map(pl.col, _POSITION), *centre))
    is_near = (pl.col("distance_km") <= MAX_SITE_DISTANCE_KM).fill_null(False)
    # A row for a shared name overrides stale positions, unless another recorder of that name does state the site's.
    stated_km = compute_distance_km(pl.col("stated_latitude"), pl.col("stated_longitude"), *centre)
    near_names = recordings.filter(stated_km <= MAX_SITE_DISTANCE_KM).select(_BASE_NAME.unique()).to_series()
    is_confirmed = pl.col("is_confirmed") | (pl.col("is_member") & ~_BASE_NAME.is_in(near_names.implode()))
    distant = recorders.filter(~is_near, ~is_confirmed)
    return {
        row["recorder"]: DistantRecorder(_describe_distance(row, site, position), row["is_member"])
        for row in distant.sort("recorder").iter_rows(named=True)
    }


def _is_site(column: str, site: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().eq_missing(site.lower())


def _locate_site(recordings: pl.DataFrame, rows: pl.DataFrame, flags: Cells) -> Position | None:
    if "latitude" in flags:
        return flags["latitude"], flags["longitude"]
    members, site_rows = (table.filter(_is_site("site", flags["site"])) for table in (recordings, rows))
    for points in (site_rows, members.select(_KNOWN_POSITION)):
        if points["latitude"].count():
            latitude, longitude = points.select(_MEDIAN_POSITION).row(0)
            return latitude, longitude
    return None


def _find_majority_position(recorders: pl.DataFrame) -> Position | None:
    """Return the position of the recorder with the most neighbours, or None if they are no majority."""
    points = recorders.select(_POSITION)
    distance_km = compute_distance_km(*map(pl.col, (*_POSITION, "latitude_right", "longitude_right")))
    pairs = points.unique().join(points, how="cross").filter(distance_km <= MAX_SITE_DISTANCE_KM)
    latitude, longitude, neighbour_count = pairs.group_by(_POSITION).len().sort("len", *_POSITION).row(-1)
    return (latitude, longitude) if neighbour_count > len(points) / 2 else None


def _describe_distance(row: Cells, site: str, position: Position | None) -> str:
    cause = f"{row['recorder']} states the position {format_position((row['latitude'], row['longitude']))}"
    if position is None:
        return f"{cause}, over {MAX_SITE_DISTANCE_KM} km from other recorders, and {site} has no coordinates yet"
    return (
        f"{cause}, {row['distance_km']:,.0f} km from {site or '--lat and --lon'} ({format_position(position)}), "
        f"and the limit is {MAX_SITE_DISTANCE_KM} km"
    )
