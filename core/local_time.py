"""Local time. A zone is an IANA name, or a fixed number of seconds ahead of UTC where a site has none."""

from collections.abc import Callable
from datetime import timedelta

import polars as pl

SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
TIME = pl.Datetime("us")

# The timeline of a recording's microsecond timestamps: UTC, its recorder's clock, or its own start.
UTC, CLOCK, UNTIMED = "utc", "clock", "untimed"


def convert_to_local(table: pl.DataFrame, at_us: pl.Expr) -> pl.Series:
    """Return the local time of each row, in its `zone`."""
    return _convert_by_zone(table, at_us.cast(TIME), _convert_utc_to_zone)


def convert_from_local(table: pl.DataFrame, local: pl.Expr) -> pl.Series:
    """Return the first instant at which each row's clock shows `local` or later, in microseconds."""
    return _convert_by_zone(table, local.cast(TIME), _convert_zone_to_utc).cast(pl.Int64)


def add_time_columns(table: pl.DataFrame, at_us: str, *, utc: str, local: str) -> pl.DataFrame:
    """Add the columns `utc` and `local`, each null where the row's `timeline` does not determine it."""
    return table.with_columns(
        pl.when(pl.col("timeline") == UTC).then(pl.col(at_us).cast(TIME)).alias(utc),
        pl.when(pl.col("timeline") != UNTIMED).then(convert_to_local(table, pl.col(at_us))).alias(local),
    )


def convert_to_timeline_us(seconds: pl.Expr) -> pl.Expr:
    """Convert seconds in the file to microseconds on its timeline."""
    return pl.col("origin_us") + (seconds * pl.col("clock_rate") * SECOND_US).round().cast(pl.Int64)


def _convert_by_zone(table: pl.DataFrame, time: pl.Expr, convert: Callable[[pl.Expr, str], pl.Expr]) -> pl.Series:
    zones = table["zone"].unique().to_list() or ["0"]
    if len(zones) == 1:
        return table.select(convert(time, zones[0])).to_series()
    groups = table.select("zone", time=time).with_row_index().partition_by("zone")
    converted = [rows.select("index", time=convert(pl.col("time"), rows["zone"][0])) for rows in groups]
    return pl.concat(converted).sort("index")["time"]


def _convert_utc_to_zone(time: pl.Expr, zone: str) -> pl.Expr:
    if _is_fixed_offset(zone):
        return time + timedelta(seconds=int(zone))
    return time.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)


def _convert_zone_to_utc(local: pl.Expr, zone: str) -> pl.Expr:
    if _is_fixed_offset(zone):
        return local - timedelta(seconds=int(zone))
    # Some zones skip midnight when daylight saving begins.
    times = [local + timedelta(minutes=minutes) for minutes in (0, 30, 60, 120, 24 * 60)]
    zoned = pl.coalesce(time.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null") for time in times)
    return zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def _is_fixed_offset(zone: str) -> bool:
    return zone.lstrip("-").isdigit()
