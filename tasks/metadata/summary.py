"""Summarise each recorder for `dawnchorus scan`, from headers alone."""

import duckdb
import polars as pl

from dawnchorus.core.storage.relations import get_query

_PLACEMENT_KEY = ("site", "recorder")


def summarise_recorders(recordings: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each site and recorder in the metadata `recordings`. Times are on the corrected clock."""
    start_time = pl.col("started_clock").filter("is_timed")
    offset_s = (pl.col("started_clock") - pl.col("started_utc")).dt.total_seconds().filter("is_timed")
    table = recordings.group_by(_PLACEMENT_KEY).agg(
        pl.col("make").drop_nulls().min(),
        pl.col("latitude", "longitude").quantile(0.5, interpolation="lower"),
        pl.col("channels").max(),
        files=pl.len(),
        untimed=(~pl.col("is_timed")).sum(),
        duration_s=pl.col("duration_s").sum(),
        first=start_time.min(),
        last=start_time.max(),
        offsets_s=offset_s.unique().sort(),
    )
    return table.sort(_PLACEMENT_KEY)


def find_gaps(recordings: pl.DataFrame) -> pl.DataFrame:
    """Return the gaps relation as it will be after analysis, but on the recorders' clocks."""
    with duckdb.connect() as database:
        database.register("recordings", recordings.with_columns(started_local="started_clock").to_arrow())
        return database.sql(get_query("gaps")).pl().sort(*_PLACEMENT_KEY, "from_local")
