"""Recording effort for each microphone. It excludes padding and dead channels, and counts overlapping files once."""

from datetime import timedelta

import polars as pl

from dawnchorus.core.local_time import MINUTE_US, SECOND_US, UNTIMED, add_time_columns, convert_to_timeline_us
from dawnchorus.tasks.aggregation.blocks import MARGIN_US
from dawnchorus.tasks.aggregation.sun import compute_solar_elevations, compute_sun_times

CHANNEL_KEY = ("recording_id", "channel")
# Headers state whole seconds, so consecutive files can appear to overlap by this much.
MAX_ROUNDING_US = SECOND_US
# A minute needs this much audio, so that a file of 60.001 s does not count as two minutes.
MIN_RECORDED_US = 50_000
_TOLERANCE_S = 0.001
_SOLAR_COLUMNS = {"solar_elevation": pl.Float64, "from_sunrise_ms": pl.Int64, "from_sunset_ms": pl.Int64}


def find_recorded_intervals(windows: pl.DataFrame, pieces: pl.DataFrame, microphones: pl.DataFrame) -> pl.DataFrame:
    """Return one row per piece, channel and run of usable audio, from `start_us` to `stop_us`.

    The audio before `overlap_end_us` duplicates an earlier file of the same microphone.
    """
    intervals = (
        _find_usable_runs(windows)
        .join(pieces, on="recording_id")
        .join(microphones.select(*CHANNEL_KEY, "microphone"), on=CHANNEL_KEY)
        .with_columns(
            start_us=pl.max_horizontal(convert_to_timeline_us(pl.col("start_s")), pl.col("from_us") - MARGIN_US),
            stop_us=pl.min_horizontal(convert_to_timeline_us(pl.col("end_s")), pl.col("to_us") + MARGIN_US),
        )
        .filter(pl.col("stop_us") > pl.col("start_us"))
        .sort("start_us", "origin_us", "recording_id")
    )
    previous_stop_us = pl.col("stop_us").cum_max().shift().over("block", "timeline", "microphone")
    overlap_end_us = pl.when(pl.col("timeline") != UNTIMED).then(previous_stop_us).clip("start_us", "stop_us")
    return intervals.with_columns(overlap_end_us=pl.coalesce(overlap_end_us, "start_us"))


def drop_overlapping_events(events: pl.DataFrame, intervals: pl.DataFrame) -> pl.DataFrame:
    """Drop the `events`, which have `block` and `at_us`, at times that an earlier file covers."""
    overlaps = intervals.filter(pl.col("overlap_end_us") - pl.col("start_us") > MAX_ROUNDING_US)
    if overlaps.is_empty():
        return events
    keys = ["block", *CHANNEL_KEY]
    overlaps = overlaps.select(*keys, "start_us", "overlap_end_us")
    events = events.sort("at_us")
    rows = events.join_asof(overlaps, left_on="at_us", right_on="start_us", by=keys, check_sortedness=False)
    return rows.filter((pl.col("at_us") >= pl.col("overlap_end_us")).fill_null(True)).select(events.columns)


def build_effort_minutes(intervals: pl.DataFrame, groups: pl.DataFrame, recordings: pl.DataFrame) -> pl.DataFrame:
    """Return one row per microphone and recorded interval of a minute, on its group's clock, with solar position."""
    timed = intervals.filter(pl.col("timeline") != UNTIMED).join(groups, on=["block", "recording_id"])
    minutes = (
        _shift_to_group_clock(timed)
        .with_columns(minute=pl.int_ranges(pl.col("start") // MINUTE_US, (pl.col("stop") - 1) // MINUTE_US + 1))
        .explode("minute")
        .with_columns(minute_us=pl.col("minute") * MINUTE_US)
        .with_columns(
            from_us=(pl.col("start") - pl.col("minute_us")).clip(0),
            to_us=(pl.col("stop") - pl.col("minute_us")).clip(upper_bound=MINUTE_US),
        )
        .filter((pl.col("to_us") - pl.col("from_us")).sum().over("timeline", "microphone", "minute") >= MIN_RECORDED_US)
    )
    minutes = add_time_columns(minutes, "minute_us", utc="minute_utc", local="minute_local")
    minutes = minutes.join(recordings.select("recording_id", "latitude", "longitude"), on="recording_id")
    return _add_solar_columns(minutes).select(
        *("block", "site", "recorder", "microphone", "group_id", "model_id", "minute_utc", "minute_local"),
        *("from_us", "to_us", *_SOLAR_COLUMNS),
    )


def _find_usable_runs(windows: pl.DataFrame) -> pl.DataFrame:
    """Merge windows into runs. A window's usable audio is at its start, or at its end if it follows a dead window."""
    start, end = pl.col("start_s"), pl.col("end_s")
    is_new_channel = pl.any_horizontal(pl.col(name) != pl.col(name).shift() for name in CHANNEL_KEY)
    usable = pl.min_horizontal(pl.col("usable_s").cast(pl.Float64).round(4), end - start)
    is_whole = usable >= end - start - _TOLERANCE_S
    follows_dead = (~is_new_channel & (pl.col("usable_s").shift() == 0)).fill_null(False)
    return (
        windows.sort(*CHANNEL_KEY, "start_s")
        .select(
            *CHANNEL_KEY,
            start_s=pl.when(follows_dead & ~is_whole).then(end - usable).otherwise(start),
            end_s=pl.when(follows_dead | is_whole).then(end).otherwise(start + usable),
        )
        .filter(end > start)
        .with_columns(run=(is_new_channel | (start > end.shift() + _TOLERANCE_S)).fill_null(True).cum_sum())
        .group_by(*CHANNEL_KEY, "run")
        .agg(start.min(), end.max())
    )


def _shift_to_group_clock(intervals: pl.DataFrame) -> pl.DataFrame:
    """Shift intervals by `offset_us`. Audio that would leave the block is not shifted, and nor are its sounds."""
    start, stop = pl.max_horizontal("overlap_end_us", "from_us"), pl.min_horizontal("stop_us", "to_us")
    offset, first, last = pl.col("offset_us"), pl.col("from_us"), pl.col("to_us")
    segments = [
        (pl.max_horizontal(start + offset, first), pl.min_horizontal(stop + offset, last)),
        (start, pl.min_horizontal(stop, first - offset)),
        (pl.max_horizontal(start, last - offset), stop),
    ]
    shifted = pl.concat(intervals.with_columns(start=begin, stop=end) for begin, end in segments)
    return shifted.filter(pl.col("stop") > pl.col("start"))


def _add_solar_columns(minutes: pl.DataFrame) -> pl.DataFrame:
    location = ("latitude", "longitude", "zone")
    known = minutes.select(*location, "minute_utc", date=pl.col("minute_local").dt.date()).drop_nulls().unique()
    tables = [pl.DataFrame(schema={**known.schema, **_SOLAR_COLUMNS})]
    tables += map(_compute_solar_columns, known.partition_by(location))
    return minutes.join(pl.concat(tables), on=[*location, "minute_utc"], how="left")


def _compute_solar_columns(minutes: pl.DataFrame) -> pl.DataFrame:
    latitude, longitude, zone = minutes.row(0)[:3]
    elevations = compute_solar_elevations(latitude, longitude, minutes["minute_utc"] + timedelta(seconds=30))
    days = compute_sun_times(latitude, longitude, zone, minutes["date"].unique(), ("sunrise", "sunset"))
    return minutes.join(days, on="date", how="left", maintain_order="left").select(
        *minutes.columns,
        solar_elevation=elevations.round(3),
        from_sunrise_ms=(pl.col("minute_utc") - pl.col("sunrise_utc")).dt.total_milliseconds(),
        from_sunset_ms=(pl.col("minute_utc") - pl.col("sunset_utc")).dt.total_milliseconds(),
    )
