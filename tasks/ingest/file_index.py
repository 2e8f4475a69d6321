"""The index of every file that the survey has seen, with one row for each path and content."""

import polars as pl
import pyarrow as pa

from dawnchorus.core.storage.schemas import RECORDINGS, TEXT, TIME
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table, read_table, write_table

RECORDER_COLUMNS = ("recorder", "serial", "prefix")
FILE_INDEX = pa.schema(
    [
        *(column for column in RECORDINGS if column.name != "recording_id"),
        ("name", TEXT),  # without the extension
        ("folder", TEXT),
        ("size", pa.int64()),
        ("stamp", TEXT),  # while the file on disk has this stamp, it is not opened again
        ("first_seen", pa.int64()),  # this and last_seen are scan numbers
        ("last_seen", pa.int64()),
        ("is_gone", pa.bool_()),  # a later scan of its directory did not find it
        ("is_taken", pa.bool_()),  # false while only `dawnchorus scan` has seen it
        ("content_id", TEXT),  # null for a file that cannot be used
        ("sound", TEXT),  # Identity.audio_id
        ("opening", TEXT),  # Identity.opening_id
        ("detail", TEXT),  # from compute_detail_hash
        ("serial", TEXT),
        ("prefix", TEXT),  # from the file name
        ("header_time", TIME),  # the time in `content_id`, so null where it comes from a converted file's comment
        ("is_legacy", pa.bool_()),  # indexed by a release that merged the cards of one recorder name
        ("is_incomplete", pa.bool_()),
        ("notes", pa.list_(pa.struct({"kind": TEXT, "message": TEXT}))),
    ]
)


def read_file_index(survey: Survey) -> pl.DataFrame:
    index = read_table(survey.file_index) if survey.file_index.exists() else create_table([], FILE_INDEX)
    # The index of survey format 1 lacks this column.
    is_legacy = pl.col("is_legacy").fill_null(True) if "is_legacy" in index.columns else pl.lit(True)
    return index.with_columns(is_legacy=is_legacy)


def write_file_index(survey: Survey, index: pl.DataFrame) -> None:
    write_table(survey.file_index, index, FILE_INDEX)


def merge_scanned_files(index: pl.DataFrame, scanned: pl.DataFrame) -> pl.DataFrame:
    """Retain the previous audio of a path, with `is_gone` set, because cards are erased and reused."""
    key = ["path", "content_id", "sound"]
    history = ("first_seen", "is_taken", "is_legacy")
    previous = index.select(*key, *history, *RECORDER_COLUMNS).unique(key)
    # recorders.csv refers to the recorder's name, so a better parser must not change it. A new CONFIG.TXT may.
    has_config_serial = pl.col("serial").is_not_null() & (pl.col("time_source") == "file_name")
    keeps_name = pl.col("recorder_right").is_not_null() & ~has_config_serial
    scanned = scanned.with_columns(is_taken=False).join(previous, on=key, how="left")
    scanned = scanned.with_columns(
        *(pl.coalesce(f"{column}_right", column).alias(column) for column in history),
        *(pl.when(keeps_name).then(f"{column}_right").otherwise(column).alias(column) for column in RECORDER_COLUMNS),
    )
    is_replaced = pl.col("path").is_in(scanned["path"].implode())
    retained = index.join(scanned, on=key, how="anti").filter(~is_replaced | pl.col("opening").is_not_null())
    return pl.concat([retained.with_columns(is_gone=pl.col("is_gone") | is_replaced), scanned.select(index.columns)])
