"""The detection of wrong clocks from the onset of the dawn chorus."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from dawnchorus.tasks.aggregation.clock_check import find_clock_problems


def create_hours(shift_h, days, recorded=range(24)):
    """Sunrise is at 06:00. Song peaks at dawn, continues until dusk, and is rare at night."""
    songs = [1, 0, 0, 1, 0, 80, 100, 70, 50, 40, 30, 20, 20, 20, 20, 20, 20, 30, 40, 3, 0, 0, 0, 0]
    rows = [
        {
            "date": date(2024, 4, 1) + timedelta(days=day),
            "songs": songs[(hour - shift_h) % 24],
            "hours_from_sunrise": hour - 5.5,
            "solar_elevation": 40 * np.sin((hour - 5.5) * np.pi / 12),
        }
        for day in days
        for hour in recorded
    ]
    return pl.DataFrame(rows).with_columns(site=pl.lit("Jura"), recorder=pl.lit("R1"), recorded_s=600.0)


@pytest.mark.parametrize(
    ("hours", "expected_text"),
    [
        (create_hours(0, range(30)), None),
        (create_hours(1, range(30)), None),
        (create_hours(0, range(30), recorded=range(10, 20)), None),
        (create_hours(-5, range(2)), None),
        (pl.concat([create_hours(0, range(30)), create_hours(-5, range(30, 33))]), None),
        (create_hours(-2, range(3)), "3 h before"),
        (create_hours(-5, range(3)), "6 h before"),
        (create_hours(4, range(3)), "3 h after"),
        (create_hours(10, range(3)), "9 h after"),
        (pl.concat([create_hours(0, range(30)), create_hours(-5, range(30, 40))]), "On 10 of 40 days from 2024-05-01"),
    ],
)
def test_clock_check(hours, expected_text):
    messages = find_clock_problems(hours)["message"].to_list()
    assert [expected_text in message for message in messages] == [True] * bool(expected_text)
