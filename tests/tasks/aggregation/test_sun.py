"""Solar elevation, sunrise, sunset and twilight."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest
from astral import Observer, sun

from dawnchorus.tasks.aggregation.sun import compute_solar_elevations, compute_sun_times


def test_elevation_agrees_with_astral():
    rng = np.random.default_rng(0)
    latitudes, longitudes = rng.uniform(-85, 85, 200), rng.uniform(-180, 180, 200)
    times = [datetime(2000, 1, 1) + timedelta(seconds=int(s)) for s in rng.integers(0, 1.2e9, 200)]
    expected = [
        sun.elevation(Observer(*location), time, False)
        for *location, time in zip(latitudes, longitudes, times, strict=True)
    ]
    actual = [
        compute_solar_elevations(*location, [time])[0]
        for *location, time in zip(latitudes, longitudes, times, strict=True)
    ]
    np.testing.assert_allclose(actual, expected, atol=0.03)


@pytest.mark.parametrize(
    ("latitude", "longitude", "zone"),
    [
        (46.5, 6.1, "Europe/Paris"),
        (-13.8, -171.8, "Pacific/Apia"),
        (-16.8, 179.9, "Pacific/Fiji"),
        (19.7, -155.1, "Pacific/Honolulu"),
    ],
)
def test_times_agree_with_astral_on_the_local_date(latitude, longitude, zone):
    for row in compute_sun_times(latitude, longitude, zone, [date(2024, 3, 31), date(2024, 12, 21)]).iter_rows(
        named=True
    ):
        for name in ("dawn", "sunrise", "sunset", "dusk"):
            expected = getattr(sun, name)(Observer(latitude, longitude), row["date"], tzinfo=zone)
            assert abs(row[f"{name}_utc"] + expected.utcoffset() - expected.replace(tzinfo=None)) < timedelta(minutes=1)


def test_polar_day_and_night_have_null_times():
    table = compute_sun_times(78.2, 15.6, "Arctic/Longyearbyen", [date(2024, 6, 21), date(2024, 12, 21)])
    assert table.null_count().row(0) == (0, 2, 2, 2, 2)


def test_no_day_is_skipped_when_sunrise_passes_midnight_utc():
    dates = [date(2024, 1, 1) + timedelta(days) for days in range(366)]
    sunrises = compute_sun_times(23.0, 90.0, "Asia/Dhaka", dates)["sunrise_utc"]
    assert sunrises.null_count() == 0
    assert (sunrises.diff().dt.total_seconds() - 86_400).abs().max() < 90
