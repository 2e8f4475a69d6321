"""Partition a survey into blocks, the unit that is recomputed when any of its inputs changes.

A block is a site's local day, or a few hours of it if a whole day would not fit in memory. Untimed files are assigned
to blocks by id, whatever their site, because a library of clips may have a site for each directory. A block's `owner`
is therefore its site, or empty. A piece is the intersection of one recording with one block.
"""

import os

import polars as pl

from dawnchorus.core import local_time
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.geometry import MIN_LOCATING_MICROPHONES
from dawnchorus.core.local_time import CLOCK, HOUR_US, SECOND_US, TIME, UNTIMED, UTC
from dawnchorus.core.settings import Settings
from dawnchorus.core.storage.manifest import Manifest
from dawnchorus.core.storage.stage_outputs import Metadata
from dawnchorus.tasks.aggregation.hashing import hash_rows

BLOCK_MICROPHONE_HOURS = 18  # of dense chorus, which takes most of a gigabyte to match
# Matching searches this far beyond a block, for the same call on a recorder with a clock error.
MARGIN_US = 180 * SECOND_US
LOCALIZATION_VERSION = 2  # like FACTS_VERSION, but only the blocks of arrays are recomputed
BLOCK_KEY = ("owner", "block")
TIMELINE_COLUMNS = ("timeline", "zone", "origin_us", "clock_rate")
_OVERLAP_US = pl.min_horizontal("end_us", "to_us") - pl.max_horizontal("origin_us", "from_us")
_LOAD_US = _OVERLAP_US.clip(0) * pl.col("channels")
_IS_UNTIMED = pl.col("timeline") == UNTIMED


def add_timelines(recordings: pl.DataFrame) -> pl.DataFrame:
    """Add each recording's timeline, zone, and start and end on that timeline."""
    has_utc = pl.col("is_timed") & pl.col("started_utc").is_not_null()
    has_clock = pl.col("is_timed") & pl.col("started_clock").is_not_null()
    # A site with no time zone uses the UTC offset of its recorders' clocks, the minimum if they differ.
    offset_s = ((pl.col("started_clock") - pl.col("started_utc")).dt.total_seconds() / 900).round() * 900
    fixed_zone = offset_s.filter(has_utc).min().over("site").fill_null(0).cast(pl.Int64).cast(pl.String)
    started = pl.when(has_utc).then("started_utc").when(has_clock).then("started_clock")
    return recordings.with_columns(
        timeline=pl.when(has_utc).then(pl.lit(UTC)).when(has_clock).then(pl.lit(CLOCK)).otherwise(pl.lit(UNTIMED)),
        zone=pl.when(has_utc).then(pl.coalesce("timezone", fixed_zone)).otherwise(pl.lit("0")),
        origin_us=started.cast(pl.Int64).fill_null(0),
        clock_rate=pl.col("clock_rate").fill_null(1.0),
    ).with_columns(end_us=local_time.convert_to_timeline_us(pl.col("duration_s")))


def select_array_recordings(recordings: pl.DataFrame, microphones: pl.DataFrame) -> pl.DataFrame:
    """Return the recordings whose delays are measured: those with a position, or on a clock with enough microphones."""
    is_surveyed = pl.col("recording_id").is_in(microphones.drop_nulls("x_m")["recording_id"].implode())
    clock = pl.when("is_synchronized").then(None).otherwise("recorder")
    is_new_input = pl.struct("site", "clock", "recorder", "track", "channels").is_first_distinct()
    counted = recordings.with_columns(clock=clock).with_columns(count=pl.col("channels") * is_new_input)
    has_shared_clock = pl.col("count").sum().over("site", "clock") >= MIN_LOCATING_MICROPHONES
    return counted.filter(is_surveyed | has_shared_clock).drop("clock", "count")


def add_signatures(
    metadata: Metadata, chunks: pl.DataFrame, model_ids: dict[str, str], settings: Settings
) -> pl.DataFrame:
    """Return the analysed recordings, which must have timelines, each with a `signature` of all inputs of its facts."""

    def sum_hashes(table: pl.DataFrame, name: str, *columns: str | pl.Expr) -> pl.DataFrame:
        return table.select("recording_id", hash_rows(table.select(columns)).alias(name)).group_by("recording_id").sum()

    # Only sounds near or above their threshold are measured, so an array's facts depend on the thresholds.
    thresholds = compute_fingerprint(LOCALIZATION_VERSION, settings.threshold, settings.thresholds)
    array_ids = select_array_recordings(metadata.recordings, metadata.microphones)["recording_id"]
    localization_key = pl.when(pl.col("recording_id").is_in(array_ids.implode())).then(pl.lit(thresholds))
    inputs = sum_hashes(metadata.microphones, "inputs", "channel", "microphone", "x_m", "y_m", "z_m", localization_key)
    recordings = (
        metadata.recordings.join(sum_hashes(chunks, "spans", "start_s", "end_s"), on="recording_id")
        .join(inputs, on="recording_id")
        .with_columns(model_id=pl.col("recording_id").replace_strict(model_ids, default=None, return_dtype=pl.String))
    )
    hashed = ("site", "recorder", *TIMELINE_COLUMNS, "latitude", "longitude", "is_synchronized", "spans", "inputs")
    return recordings.select(
        *("site", "recording_id", "recorder", *TIMELINE_COLUMNS, "end_us", "duration_s", "channels", "model_id"),
        signature=hash_rows(recordings.select(*hashed, "model_id")),
    )


def plan_pieces(recordings: pl.DataFrame) -> pl.DataFrame:
    """Return one row per block and recording that overlaps it or its margin. `recordings` have signatures."""
    owner = pl.when(_IS_UNTIMED).then(pl.lit("")).otherwise("site")
    pieces = _split_large_days(_split_by_day(recordings.with_columns(prefix=_get_block_prefix(), owner=owner)))
    has_one_recorder = pl.col("recorder").n_unique().over(*BLOCK_KEY, "timeline") == 1
    is_inside = _OVERLAP_US > 0
    return (
        pieces.filter(_OVERLAP_US > -MARGIN_US)
        .with_columns(is_independent=has_one_recorder | _IS_UNTIMED, load_us=_LOAD_US)
        .filter(is_inside.any().over(*BLOCK_KEY, "timeline"), is_inside | ~pl.col("is_independent"))
        .drop("channels", "prefix", "date", "hour", "hours", "is_large")
        .sort(*BLOCK_KEY, "recording_id")
    )


def compute_block_keys(pieces: pl.DataFrame, common_key: str, metadata: Metadata, previous: Manifest) -> pl.DataFrame:
    """Return one row per block, with its load and a key that changes whenever its facts would."""
    arrays = select_array_recordings(metadata.recordings, metadata.microphones)
    blocks = (
        pieces.with_columns(hash=hash_rows(pieces.select("signature", "from_us", "to_us", "is_independent")))
        .join(arrays.select("recording_id", "path"), on="recording_id", how="left", maintain_order="left")
        .group_by("owner", "month", "block", maintain_order=True)
        .agg(pl.col("load_us", "hash").sum(), pl.col("recording_id").str.join(), pl.col("path").drop_nulls())
    )
    stored_keys = {(part.site, block): key for part in previous.parts for block, key in part.keys.items()}
    keys = [
        _append_missing_count(compute_fingerprint(common_key, *inputs), stored_keys.get((owner, block), ""), paths)
        for owner, block, paths, *inputs in blocks.select(*BLOCK_KEY, "path", "hash", "recording_id").iter_rows()
    ]
    return blocks.select("owner", "month", "block", "load_us", key=pl.Series(keys, dtype=pl.String))


def _append_missing_count(key: str, stored_key: str, paths: list[str]) -> str:
    """Append the number of unreadable `paths`. Measuring delays needs audio, so a block is recomputed if more returns.

    Audio that is removed changes nothing, and a block that was computed with all its audio is not checked again.
    """
    if stored_key == key:
        return key
    missing_count = sum(not os.access(path, os.R_OK) for path in paths)
    stored_base, _, stored_count = stored_key.partition("-")
    if stored_base == key and missing_count >= int(stored_count):
        return stored_key
    return f"{key}-{missing_count}" if missing_count else key


def _get_block_prefix() -> pl.Expr:
    """Return enough leading digits of recording_id to keep untimed blocks small; empty for timed files."""
    hours = (pl.col("duration_s") * pl.col("channels")).filter(_IS_UNTIMED).sum() / 3600
    length = (hours / (BLOCK_MICROPHONE_HOURS / 2)).clip(1).log(16).ceil().cast(pl.Int64)
    return pl.when(_IS_UNTIMED).then("u" + pl.col("recording_id").str.slice(0, length) + "-").otherwise(pl.lit(""))


def _split_by_day(recordings: pl.DataFrame) -> pl.DataFrame:
    days = recordings.with_columns(
        first=local_time.convert_to_local(recordings, pl.col("origin_us") - MARGIN_US).dt.date(),
        last=local_time.convert_to_local(recordings, pl.col("end_us") + MARGIN_US).dt.date(),
    )
    days = days.with_columns(date=pl.date_ranges("first", "last")).drop("first", "last").explode("date")
    return _add_block_bounds(days.with_columns(hour=0, hours=24))


def _split_large_days(days: pl.DataFrame) -> pl.DataFrame:
    """Split each day that exceeds BLOCK_MICROPHONE_HOURS into the longest slices that its busiest hour allows."""
    load_hours = _LOAD_US.sum() / HOUR_US
    days = days.with_columns(is_large=load_hours.over(BLOCK_KEY) > BLOCK_MICROPHONE_HOURS)
    large_days, day = days.filter("is_large"), ["owner", "prefix", "date"]
    hourly = _split_into_slices(large_days.with_columns(hours=1)).group_by(*day, "hour").agg(load=load_hours)
    candidates = [pl.when(pl.col("load").max() * n <= BLOCK_MICROPHONE_HOURS).then(n) for n in (12, 8, 6, 4, 3, 2)]
    lengths = hourly.group_by(day).agg(hours=pl.coalesce(*candidates, 1).cast(pl.Int32))
    slices = _split_into_slices(large_days.drop("hours").join(lengths, on=day))
    return pl.concat([days.filter(~pl.col("is_large")), slices.select(days.columns)])


def _split_into_slices(days: pl.DataFrame) -> pl.DataFrame:
    """Return one row per slice of `hours` that a recording may overlap, with slack for margins and daylight saving."""

    def get_slice_index(time_us: str, slack_hours: int) -> pl.Expr:
        return ((pl.col(time_us) - pl.col("from_us")) // HOUR_US + slack_hours).clip(0, 23) // pl.col("hours")

    indices = pl.int_ranges(get_slice_index("origin_us", -2), get_slice_index("end_us", 2) + 1)
    slices = days.with_columns(hour=indices).explode("hour").drop("from_us", "to_us", "month", "block")
    return _add_block_bounds(slices.with_columns((pl.col("hour") * pl.col("hours")).cast(pl.Int32)))


def _add_block_bounds(pieces: pl.DataFrame) -> pl.DataFrame:
    """Add the name and the bounds of the block that begins at each row's `date` and `hour`."""
    keys = ["prefix", "zone", "date", "hour", "hours"]
    blocks = pieces.select(keys).unique()
    start = pl.col("date").cast(TIME) + pl.duration(hours="hour")
    blocks = blocks.with_columns(
        from_us=local_time.convert_from_local(blocks, start),
        to_us=local_time.convert_from_local(blocks, start + pl.duration(hours="hours")),
        month=pl.when(pl.col("prefix") == "").then(start.dt.strftime("%Y-%m")).otherwise(pl.lit(UNTIMED)),
        block=pl.col("prefix") + start.dt.strftime("%Y%m%dT%H"),
    )
    return pieces.join(blocks, on=keys)
