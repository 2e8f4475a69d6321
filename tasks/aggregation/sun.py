"""Solar elevation, and the times at which it crosses the horizon and the limit of civil twilight."""

from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl
from astral import Observer, sun

SUNRISE_ELEVATION = -0.833  # the upper limb on the horizon, with refraction
TWILIGHT_ELEVATION = -6.0  # civil
# Each event's elevation in degrees, and whether it is before (-1) or after (1) solar noon.
SUN_EVENTS = {
    "dawn": (TWILIGHT_ELEVATION, -1),
    "sunrise": (SUNRISE_ELEVATION, -1),
    "sunset": (SUNRISE_ELEVATION, 1),
    "dusk": (TWILIGHT_ELEVATION, 1),
}
_HALF_DAY_S = 43_200


def compute_solar_elevations(latitude: float, longitude: float, times_utc: Iterable[datetime]) -> pl.Series:
    """Return degrees above the horizon, without refraction."""
    observer = Observer(latitude, longitude)
    return pl.Series([sun.elevation(observer, instant, False) for instant in times_utc], dtype=pl.Float64)


def compute_sun_times(
    latitude: float, longitude: float, zone: str, dates: Iterable[date], events: Iterable[str] = SUN_EVENTS
) -> pl.DataFrame:
    """Return `date` and `<event>_utc` for each local date. An event that does not occur, as in polar day, is null."""
    observer, table = Observer(latitude, longitude), pl.DataFrame({"date": pl.Series(dates, dtype=pl.Date)})
    # Near the date line, the civil date differs from the date in solar time, which `sun.noon` takes.
    middays = (datetime.combine(day, time(12), ZoneInfo(zone)).astimezone(UTC) for day in table["date"])
    solar_dates = ((midday + timedelta(hours=longitude / 15)).date() for midday in middays)
    noons = [sun.noon(observer, day).replace(tzinfo=None) for day in solar_dates]
    times = {f"{event}_utc": [_find_crossing(observer, noon, *SUN_EVENTS[event]) for noon in noons] for event in events}
    return table.with_columns(pl.Series(name, values, pl.Datetime("us")) for name, values in times.items())


def _find_crossing(observer: Observer, noon: datetime, elevation: float, direction: int) -> datetime | None:
    """Search by bisection, because `sun.sunrise` and its siblings skip a day when the event passes 00:00 UTC."""

    def is_below(offset_s: int) -> bool:
        return sun.elevation(observer, noon + timedelta(seconds=direction * offset_s), False) < elevation

    offset_s = bisect_left(range(_HALF_DAY_S), True, key=is_below)
    return noon + timedelta(seconds=direction * offset_s) if 0 < offset_s < _HALF_DAY_S else None
