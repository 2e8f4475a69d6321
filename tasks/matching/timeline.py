"""Put recordings on one timeline, and number their microphones in an order that depends only on the data."""

from collections import defaultdict
from pathlib import PurePath

import numpy as np
import polars as pl

from dawnchorus.core import geometry
from dawnchorus.core.geometry import POSITION_COLUMNS

TIME_BASES = UTC, CLOCK = "UTC", "clock time"  # an untimed file uses its recording_id instead
AUDIBLE_RANGE_M = 300.0


def build_timeline(recordings: pl.DataFrame) -> pl.DataFrame:
    """Add `track`, a file sequence on one clock; `time_base`, equal where times are comparable; `from_s`, `to_s`."""
    started = pl.when("is_timed").then(pl.coalesce("started_utc", "started_clock"))
    time_base = pl.when(pl.col("started_utc").is_null()).then(pl.lit(CLOCK)).otherwise(pl.lit(UTC))
    files = recordings.with_columns(
        time_base=pl.when(started.is_null()).then("recording_id").otherwise(time_base),
        from_s=((started.dt.epoch("us") - started.min().dt.truncate("1d").dt.epoch("us")) / 1e6).fill_null(0),
        input=pl.col("track").fill_null(0),  # of a take that is split into mono files
        clock_rate=pl.col("clock_rate").fill_null(1.0),
        is_synchronized=pl.col("is_synchronized").fill_null(False),
        file_name=pl.col("path").map_elements(lambda path: PurePath(path).name, pl.String),
    ).with_columns(to_s=pl.col("from_s") + pl.col("duration_s") * pl.col("clock_rate"))
    files = files.sort("from_s", "file_name", "recording_id")
    return files.with_columns(track=pl.Series(_assign_tracks(files), dtype=pl.String))


def _assign_tracks(files: pl.DataFrame) -> list[str]:
    """Return each file's recorder name, with a suffix for simultaneous files, which cannot share a microphone."""
    lanes: dict[tuple[str, str, int], list[float]] = defaultdict(list)  # the end of each lane's last file
    tracks = []
    for recorder, base, index, from_s, to_s in files.select("recorder", "time_base", "input", "from_s", "to_s").rows():
        ends_s = lanes[recorder, base, index] if base in TIME_BASES else []
        lane = next((lane for lane, ended_s in enumerate(ends_s) if ended_s < (from_s + to_s) / 2), len(ends_s))
        ends_s[lane : lane + 1] = [to_s]
        tracks.append(recorder + f" ({lane + 1})" * (lane > 0) + f" ({base})" * (base != UTC))
    return tracks


def number_microphones(files: pl.DataFrame, microphones: pl.DataFrame) -> pl.DataFrame:
    """Return one row per recording and channel, with the file's columns. A moved microphone gets a new number."""
    keys = ["recording_id", "channel"]
    channels = files.with_columns(channel=pl.int_ranges(1, pl.col("channels") + 1, dtype=pl.Int16)).explode("channel")
    number = pl.struct("track", "input", "channel", *POSITION_COLUMNS).rank("dense").cast(pl.Int64) - 1
    positions = microphones.select(*keys, *POSITION_COLUMNS)
    return channels.join(positions, on=keys, how="left").with_columns(microphone=number)


def compute_max_delays_s(microphones: pl.DataFrame, spacing_m: float) -> np.ndarray:
    """Return the maximum delay between each two rows, negated on the diagonal and for pairs too distant to match."""
    distances_m = geometry.compute_distances_m(microphones.select(POSITION_COLUMNS).to_numpy().astype(float))
    track, is_synchronized = microphones["track"].rank("dense").to_numpy(), microphones["is_synchronized"].to_numpy()
    is_exact = ((track[:, None] == track) | (is_synchronized[:, None] & is_synchronized)) & ~np.isnan(distances_m)
    # An offset estimated from calls is biased towards the microphone that was nearer to the birds.
    path_m = np.where(is_exact, distances_m, np.fmax(1.5 * distances_m, spacing_m))
    is_excluded = (distances_m > max(AUDIBLE_RANGE_M, spacing_m)) | np.eye(len(track), dtype=bool)
    return np.where(is_excluded, -1, 1) * (path_m / geometry.SPEED_OF_SOUND_M_PER_S + geometry.EVENT_TIME_TOLERANCE_S)
