"""Reduce the file index to one row for each recording."""

from datetime import timedelta

import polars as pl

from dawnchorus.core.audio.identity import ID_SEPARATOR
from dawnchorus.tasks.ingest.file_index import RECORDER_COLUMNS
from dawnchorus.tasks.ingest.file_names import SYNC_SUFFIX
from dawnchorus.tasks.ingest.recorders import MIN_VALID_YEAR

_SYNC_TOLERANCE = timedelta(seconds=2)
_CONVERSION_TOLERANCE_S = 1  # split files are named to the second, and lossy encoders add padding
_MIX_TRACK = r"(?i)_Tr(L_?R|Mix|[LR]|\d+(_\d+)?_D)$"
# The columns that a file's name can affect.
_NAME_COLUMNS = ("clock_time", "stated_offset_s", "time_source", "stated_latitude", "stated_longitude", "track", "make")


def assign_recording_ids(index: pl.DataFrame) -> pl.DataFrame:
    """Return the usable files, with `recording_id`."""
    is_distinct = (pl.col("detail").drop_nulls().n_unique().over("content_id") > 1) & pl.col("detail").is_not_null()
    extended_id = pl.concat_str("content_id", "detail", separator=ID_SEPARATOR)
    recording_id = pl.when(is_distinct).then(extended_id).otherwise("content_id")
    return index.drop_nulls("content_id").with_columns(recording_id=recording_id)


def merge_copies(files: pl.DataFrame) -> pl.DataFrame:
    """Take the latest path, and the first recorder so that renaming a directory does not lose its placement."""
    is_untimed = pl.col("clock_time").is_null()
    best_named = files.sort(is_untimed, "is_gone", pl.col("stated_offset_s").is_null(), "clock_time", "path")
    earliest = files.sort(is_untimed, "first_seen", "path")
    merged = files.sort("is_gone", -pl.col("last_seen"), "path").unique("recording_id", keep="first")
    for source in (
        best_named.select("recording_id", "notes", *_NAME_COLUMNS),
        earliest.select("recording_id", *RECORDER_COLUMNS, "is_legacy", first_directory="folder"),
        files.group_by("recording_id").agg(pl.col("is_synchronized").any(), pl.col("first_seen").min()),
    ):
        preferred = source.unique("recording_id", keep="first")
        merged = merged.drop(source.columns[1:], strict=False).join(preferred, on="recording_id")
    return merged.sort("recording_id")


def drop_superseded(recordings: pl.DataFrame) -> pl.DataFrame:
    """Drop raw files that have a GPS-synchronised copy, overwritten files, and partial or converted copies."""
    replaced_ids = {*_find_raw_copies(recordings), *_find_overwritten(recordings)}
    recordings = recordings.filter(~pl.col("recording_id").is_in(replaced_ids))
    for find_copies in (_find_partial_copies, _find_converted_copies):
        recordings = recordings.filter(~pl.col("recording_id").is_in(find_copies(recordings).implode()))
    return recordings


def find_mix_tracks(recordings: pl.DataFrame) -> pl.DataFrame:
    """Return a field mixer's sums and safety copies of microphones that also have separate files."""
    is_mix = pl.col("name").str.contains(_MIX_TRACK)
    return recordings.filter(is_mix & (pl.col("track").is_not_null() & ~is_mix).any().over("folder", "clock_time"))


def shift_continuation_files(recordings: pl.DataFrame) -> pl.DataFrame:
    """Correct the files (numbered _0001 or -0002) that continue a long take and repeat the first file's time."""
    take = pl.struct("folder", "clock_time", "track", pl.col("name").str.replace(r"[-_]\d{4}$", ""))
    elapsed_s = (pl.col("duration_s").cum_sum() - pl.col("duration_s")).over(take, order_by="name")
    shifted = pl.col("clock_time") + pl.duration(microseconds=(elapsed_s * 1e6).round().cast(pl.Int64))
    is_bext = pl.col("time_source") == "bext"
    return recordings.with_columns(clock_time=pl.when(is_bext).then(shifted).otherwise("clock_time"))


def _find_partial_copies(recordings: pl.DataFrame) -> pl.Series:
    """Find files that start like a more complete file, and have its name, its time, or no time at all."""
    # A preallocated copy has its full length from the start, so the state that is no longer on disk is the earlier.
    completeness = pl.struct(
        "duration_s",
        is_complete=~pl.col("is_incomplete"),
        has_header=pl.col("header_time").is_not_null(),
        is_latest=~(pl.col("is_incomplete") & pl.col("is_gone")),
    )
    name = pl.col("name").str.replace(r"(?i)\.(wav|flac|mp3|ogg)$", "")  # as in `a.wav.part`
    files = recordings.drop_nulls("opening").with_columns(name, completeness=completeness.rank("dense"))
    candidates = files.filter(pl.col("completeness") < pl.col("completeness").max().over("opening"))
    untimed = candidates.filter(pl.col("clock_time").is_null(), "is_incomplete")
    # Recorders write the header last, so a partial copy may lack it.
    header_columns = ("header_time", "serial", "track")
    conditions = [pl.col(column).is_null() | (pl.col(column) == pl.col(f"{column}_right")) for column in header_columns]
    # Another recorder's file may start with the same silence. A shorter file that looks complete is not part of it.
    is_same_source = (pl.col("recorder") == pl.col("recorder_right")) | (pl.col("sound") == pl.col("sound_right"))
    conditions += [pl.col("is_incomplete") | is_same_source, pl.col("completeness") < pl.col("completeness_right")]
    return pl.concat(
        subset.join(files, on=["opening", *keys]).filter(conditions)["recording_id"]
        for subset, keys in ((candidates, ["name"]), (candidates, ["clock_time"]), (untimed, []))
    )


def _find_converted_copies(recordings: pl.DataFrame) -> pl.Series:
    """Find an AudioMoth's expanded, split or transcoded files whose whole interval is in a more original file."""
    is_native = (pl.col("time_source") == "audiomoth") & pl.col("header_time").is_not_null()
    is_lossy = pl.col("path").str.contains(r"(?i)\.(mp3|og[ga]|opus)$")
    start_s = pl.col("clock_time").dt.epoch("ms") / 1000
    files = recordings.filter(
        pl.col("make") == "AudioMoth", pl.col("serial").is_not_null(), pl.col("clock_time").dt.year() >= MIN_VALID_YEAR
    ).select(
        "recording_id",
        "serial",
        start_s=start_s,
        end_s=start_s + pl.col("duration_s"),
        rank=pl.when(is_lossy).then(0).when(is_native).then(2 + pl.col("name").str.contains(r"\dT$")).otherwise(1),
    )
    files, copy_ids = files.sort("start_s", "end_s"), [files["recording_id"].clear()]
    for rank in files["rank"].unique().sort()[:-1]:
        originals = files.filter(pl.col("rank") > rank).select("serial", "start_s", original_end_s="end_s")
        pairs = files.filter(rank=rank).join_asof(originals, on="start_s", by="serial", check_sortedness=False)
        is_inside = pl.col("end_s") <= pl.col("original_end_s") + _CONVERSION_TOLERANCE_S
        copy_ids.append(pairs.filter(is_inside, pl.col("start_s") < pl.col("original_end_s"))["recording_id"])
    return pl.concat(copy_ids)


def _find_overwritten(recordings: pl.DataFrame) -> pl.Series:
    """Find files whose path now has different audio, at least as long, with the same serial and start time."""
    files = recordings.drop_nulls(["serial", "header_time"])
    pairs = files.filter("is_gone").join(files.filter(~pl.col("is_gone")), on=["path", "serial", "header_time"])
    return pairs.filter(pl.col("duration_s") <= pl.col("duration_s_right"))["recording_id"]


def _find_raw_copies(recordings: pl.DataFrame) -> pl.Series:
    timed = recordings.drop_nulls("clock_time").sort("clock_time")
    synced = timed.filter(pl.col("name").str.contains(SYNC_SUFFIX)).select("recorder", "clock_time", copy="path")
    pairs = timed.filter(~pl.col("is_synchronized")).join_asof(
        synced, on="clock_time", by="recorder", strategy="nearest", tolerance=_SYNC_TOLERANCE, check_sortedness=False
    )
    return pairs.drop_nulls("copy")["recording_id"]
