"""Apply `recorders.csv` to the recordings. Each value comes from the most specific applicable row that sets it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.geometry import POSITION_COLUMNS
from dawnchorus.core.local_time import convert_to_local
from dawnchorus.tasks.metadata.recorders_file import format_cell

SITE_COLUMNS = ("site", "latitude", "longitude", "timezone")
OUTSIDE_PLACEMENT, TWO_PLACEMENTS = "outside_placement", "two_placements"

_CLOCK_COLUMNS = ("utc_offset", "clock_shift_s", "clock_drift_ppm")
_IS_DATED = pl.col("from").is_not_null() | pl.col("to").is_not_null()
_DATED_RANK_BONUS = 10_000
_MIN_PLAUSIBLE_TIME = datetime(2001, 1, 1)  # a clock that loses power restarts in 1970, 1980 or 2000
_BAR_LT_RESET_TIME = datetime(2010, 1, 1)


def apply_rows(
    recordings: pl.DataFrame, rows: pl.DataFrame, matches: pl.DataFrame, path: Path
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the recordings with the rows' values, and the applicable (recording, row) pairs by descending `rank`.

    `matches` needs `zone`, the time zone of the row's dates. The recordings also gain `started_clock`, and
    `placement_problem`, the reason why the rows leave a recording untimed.
    """
    recordings = recordings.with_columns(was_plausible=_is_plausible(pl.col("clock_time")))
    clocks = recordings.select("recording_id", "recorder", "clock_time", "stated_offset_s", "was_plausible")
    pairs = matches.join(rows.drop("recorder"), on="line").join(clocks, on="recording_id")
    pairs = _select_applicable(_add_date_distance(pairs.sort("specificity", "line", descending=[True, False])))
    _check_conflicts(pairs.filter(~_IS_DATED), path)
    is_top_rank, has_drift = pl.col("rank") == pl.col("rank").max(), pl.col("clock_drift_ppm").is_not_null()
    conflicts = [pl.col(column).filter(is_top_rank).drop_nulls().n_unique() > 1 for column in ("site", *_CLOCK_COLUMNS)]
    conflict_problem = pl.when(pl.any_horizontal(conflicts)).then(pl.lit(TWO_PLACEMENTS))
    values = pairs.group_by("recording_id").agg(
        pl.col(*SITE_COLUMNS, *_CLOCK_COLUMNS, "synchronized", "new_name").drop_nulls().first(),
        placement_problem=pl.coalesce(pl.col("placement_problem").first(), conflict_problem),
        lines=pl.col("line").filter(_IS_DATED).sort(),
        has_start=pl.col("from").is_not_null().any(),
        drift_line=pl.col("line").filter(has_drift).first(),
        clock_set_at=pl.col("from").filter(has_drift).first(),
    )
    recordings = _correct_clocks(recordings.join(values, on="recording_id", how="left", maintain_order="left"))
    recordings = recordings.with_columns(
        is_synchronized=pl.coalesce("synchronized", "is_synchronized"),
        recorder=pl.coalesce("new_name", "recorder"),
        site=pl.coalesce("site", "new_name", "recorder"),
    )
    return recordings, pairs


def convert_to_duration(seconds: pl.Expr) -> pl.Expr:
    return pl.duration(microseconds=(seconds.cast(pl.Float64) * 1e6).round().cast(pl.Int64))


def _add_date_distance(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `distance_s`: how far a recording starts outside a dated row's interval, with that row's clock settings."""
    shift_s, offset_s = (
        pl.coalesce(column, pl.col(column).filter(~_IS_DATED).drop_nulls().first().over("recording_id"))
        for column in ("clock_shift_s", "utc_offset")
    )
    pairs = pairs.with_columns(clock=_shift_clock(shift_s), offset_s=pl.coalesce("stated_offset_s", offset_s))
    utc = pl.when(pl.col("zone").is_not_null()).then(pl.col("clock") - convert_to_duration(pl.col("offset_s")))
    local = convert_to_local(pairs.select(pl.col("zone").fill_null("UTC"), utc=utc), pl.col("utc"))
    start = pl.lit(local.fill_null(pairs["clock"]))
    early_ms, late_ms = (pl.col("from") - start).dt.total_milliseconds(), (start - pl.col("to")).dt.total_milliseconds()
    return pairs.with_columns(distance_s=pl.when(_IS_DATED).then(pl.max_horizontal(early_ms, late_ms + 1, 0) / 1000))


def _select_applicable(pairs: pl.DataFrame) -> pl.DataFrame:
    """Apply the nearest dated row to a recording outside all of them, unless an undated row sets a fallback site."""
    has_site = pl.col("site").is_not_null()
    is_outside = (pl.col("distance_s").min() > 0).over("recording_id").fill_null(False)
    has_fallback = ((has_site & ~_IS_DATED).any() & (has_site | ~_IS_DATED).all()).over("recording_id")
    is_nearest = pl.col("distance_s") == pl.col("distance_s").min().over("recording_id")
    pairs = pairs.with_columns(placement_problem=pl.when(is_outside & ~has_fallback).then(pl.lit(OUTSIDE_PLACEMENT)))
    pairs = pairs.filter(~_IS_DATED | (is_nearest & ~(is_outside & has_fallback)))
    pairs = pairs.with_columns(rank=pl.col("specificity") + _DATED_RANK_BONUS * _IS_DATED.cast(pl.Int32))
    pairs = pairs.sort("rank", "line", descending=[True, False])
    # A lower-ranked row for another site must not supply its location.
    is_other_site = (pl.col("site") != pl.col("site").drop_nulls().first().over("recording_id")).fill_null(False)
    is_outranked = pl.col("rank") < pl.col("rank").filter(has_site).max().over("recording_id")
    return pairs.with_columns(pl.when(~(is_other_site & is_outranked)).then(pl.col(*SITE_COLUMNS, *POSITION_COLUMNS)))


def _check_conflicts(undated_pairs: pl.DataFrame, path: Path) -> None:
    tied = undated_pairs.filter(pl.struct("recording_id", "rank").is_duplicated())
    for column in ("site", *_CLOCK_COLUMNS, "latitude", "longitude", *POSITION_COLUMNS):
        # Coordinates may differ between channels.
        key = ["recording_id", "rank", *([] if column in ("site", *_CLOCK_COLUMNS) else ["channel"])]
        if len(conflicts := tied.drop_nulls(column).filter(pl.col(column).n_unique().over(key) > 1)):
            first, second = conflicts.sort(*key, "line").unique(column, maintain_order=True).head(2).to_dicts()
            raise UsageError(
                f"{path}, lines {first['line']} and {second['line']}: recorder {first['recorder']} has {column} "
                f"{format_cell(column, first[column])} and {format_cell(column, second[column])} at once. "
                "Give each row its from and to dates, or delete one."
            )


def _correct_clocks(recordings: pl.DataFrame) -> pl.DataFrame:
    recordings = recordings.with_columns(started_clock=_shift_clock(pl.col("clock_shift_s")))
    time, drift_ppm = pl.col("started_clock"), pl.col("clock_drift_ppm").fill_null(0)
    # A `from` date confirms any past time after it, as in an archive of tapes.
    is_confirmed = pl.col("has_start") & pl.col("placement_problem").is_null() & (time < datetime.now())
    recordings = recordings.with_columns(pl.when(_is_plausible(time) | is_confirmed.fill_null(False)).then(time))
    set_at = pl.coalesce("clock_set_at", time.min().over("recorder", "drift_line"))
    drift_s = ((time - set_at).dt.total_milliseconds() / 1000 * drift_ppm / (1e6 + drift_ppm)).fill_null(0)
    return recordings.with_columns(time - convert_to_duration(drift_s), clock_rate=1e6 / (1e6 + drift_ppm))


def _is_plausible(time: pl.Expr) -> pl.Expr:
    # Clocks in the easternmost zones are up to 14 hours ahead of UTC.
    max_time = datetime.now(UTC).replace(tzinfo=None) + timedelta(days=2)
    restarts_in_2010 = (time.dt.date() == _BAR_LT_RESET_TIME.date()).any() & ~(time.dt.year() == 2009).any()
    is_reset = (time.dt.year() == _BAR_LT_RESET_TIME.year) & restarts_in_2010.over("recorder")
    return time.is_between(_MIN_PLAUSIBLE_TIME, max_time) & ~is_reset


def _shift_clock(shift_s: pl.Expr) -> pl.Expr:
    """Return `clock_time` shifted. A shift of years fixes a reset clock, so files before the reset are exempt."""
    shifted = pl.col("clock_time") + convert_to_duration(shift_s.fill_null(0))
    is_exempt = pl.col("was_plausible") & (shift_s.abs() > 9 * 365 * 86_400) & (shifted > datetime.now())
    return pl.when(is_exempt).then("clock_time").otherwise(shifted)
