"""A site's counts and effort by period and hour, from which the page computes every rate.

A period is a day or, if that exceeds the site's row budget, the shortest subdivision of a month that fits.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import polars as pl

# Periods never cross a month's end, so that filtering by month is exact. The last period takes the remaining days.
PERIOD_NAMES = {1: "day", 5: "five-day period", 10: "ten-day period", 31: "month"}
UNITS = ("vocalizations", "bouts", "active_minutes")
EFFORT = ("recorded_s", "recorded_minutes")


@dataclass(frozen=True)
class Periods:
    days: int
    starts: pl.Series  # followed by the end of the last period

    @classmethod
    def from_dates(cls, first: date, last: date, days: int) -> Periods:
        dates = pl.date_range(first.replace(day=1), last + timedelta(days=32), eager=True)
        day = dates.dt.day()
        starts = dates if days == 1 else dates.filter(((day - 1) % days == 0) & (day < 31))
        covered = slice(starts.search_sorted(first, side="right") - 1, starts.search_sorted(last, side="right") + 1)
        return cls(days, starts[covered])

    def assign_periods(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(period=self.starts.search_sorted(rows["date"], side="right").cast(pl.Int32) - 1)

    def assign_cells(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.assign_periods(rows).with_columns(cell=pl.col("period") * 24 + pl.col("hour"))


def pool_activity(
    tables: dict[str, pl.DataFrame], dates: tuple[date, date], max_rows: int
) -> tuple[Periods, dict[str, Any]]:
    """Pool one site's hourly `counts`, `masked` and `effort` tables into about `max_rows` rows or fewer."""
    hourly_counts = tables["counts"].join(tables["masked"], on=["date", "hour", "scientific_name"], how="anti")
    hourly_masked = tables["masked"].join(tables["effort"].select("date", "hour", *EFFORT), on=["date", "hour"])
    sun_offsets = pl.col("hours_from_sunrise", "hours_from_sunset").quantile(0.5, "lower").round(2)
    for days in PERIOD_NAMES:
        periods = Periods.from_dates(*dates, days)
        counts = periods.assign_cells(hourly_counts).group_by("scientific_name", "cell").agg(pl.col(UNITS).sum())
        masked = periods.assign_cells(hourly_masked).group_by("scientific_name", "cell").agg(pl.col(EFFORT).sum())
        effort = periods.assign_cells(tables["effort"]).group_by("cell").agg(pl.col(EFFORT).sum(), sun_offsets)
        if (row_count := counts.height + masked.height + 2 * effort.height) <= max_rows:
            break
    else:
        species = _select_top_species(counts, max_rows / row_count)
        counts, masked = (rows.join(species, on="scientific_name", how="semi") for rows in (counts, masked))
    return periods, {
        "periods": periods.starts.to_list(),
        "period_name": PERIOD_NAMES[periods.days],
        "effort": _encode_cells(effort),
        "counts": _encode_by_species(counts),
        "masked": _encode_by_species(masked),
    }


def compute_sun_times(sun: pl.DataFrame, effort: pl.DataFrame, periods: Periods) -> dict[str, list[float | None]]:
    """Return the clock hours of sunrise and sunset, and the night length, on each period's middle day."""
    sunrise, sunset = (pl.col(name).dt.time().cast(pl.Int64) / 3.6e12 for name in ("sunrise_local", "sunset_local"))
    # Where the sun neither rises nor sets, its elevation distinguishes polar day from polar night.
    elevations = effort.group_by("date").agg(pl.col("solar_elevation").mean())
    polar_h = (pl.col("solar_elevation") < 0) * 24.0
    midpoints = (periods.starts[:-1] + timedelta(days=periods.days // 2)).to_frame("date")
    days = sun.join(elevations, on="date", how="left").select(
        "date", sunrise=sunrise, sunset=sunset, night_h=pl.coalesce((sunrise - sunset) % 24, polar_h)
    )
    nearest = midpoints.join_asof(days.sort("date"), on="date", strategy="nearest")
    return nearest.select(pl.exclude("date").round(3)).to_dict(as_series=False)


def _select_top_species(counts: pl.DataFrame, fraction: float) -> pl.DataFrame:
    """Return the species with the most vocalizations, until they fill `fraction` of the rows of `counts`."""
    species = counts.group_by("scientific_name").agg(pl.col("vocalizations").sum(), row_count=pl.len())
    species = species.sort("vocalizations", "scientific_name", descending=True)
    return species.filter(pl.col("row_count").cum_sum() - pl.col("row_count") <= fraction * counts.height)


def _encode_by_species(rows: pl.DataFrame) -> dict[str, dict[str, list[Any]]]:
    parts = rows.sort("scientific_name").partition_by("scientific_name", as_dict=True, include_key=False)
    return {name: _encode_cells(part) for (name,), part in parts.items()}


def _encode_cells(rows: pl.DataFrame) -> dict[str, list[Any]]:
    """Return the columns with delta-encoded cell indices, which compress well."""
    step = pl.col("cell") - pl.col("cell").shift(fill_value=0)
    rounded = pl.col(pl.Float64).round(4)
    return rows.sort("cell").with_columns(rounded, step=step).drop("cell").to_dict(as_series=False)
