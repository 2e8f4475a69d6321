"""Wrong coordinates are detected from the confident birds."""

import polars as pl
import pytest
from tzfpy import get_tz

from dawnchorus.tasks.aggregation.position_check import find_position_problems

# The confident windows of one day at 46.5, 6.1.
JURA_BIRDS = {
    "Phylloscopus collybita": 18,
    "Turdus merula": 6,
    "Erithacus rubecula": 4,
    "Strix aluco": 3,
    "Regulus regulus": 3,
    "Aegolius funereus": 3,
    "Scolopax rusticola": 2,
    "Lophophanes cristatus": 1,
}


def check_position(latitude, longitude, windows=JURA_BIRDS, zone=None, listed=("Strix aluco",)):
    birds = pl.DataFrame({"site": "Jura", "scientific_name": list(windows), "windows": list(windows.values())})
    site = {
        "site": "Jura",
        "latitude": latitude,
        "longitude": longitude,
        "timezone": zone or get_tz(longitude, latitude),
    }
    expected = pl.DataFrame({"site": "Jura", "scientific_name": listed})
    return list(find_position_problems(birds, pl.DataFrame([site]), expected))


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        ((-46.5, 6.1), "the latitude may have the wrong sign"),
        ((46.5, -6.1), "the longitude may have the wrong sign"),
        ((6.1, 46.5), "swapped"),
        ((-6.1, 46.5), "swapped, and the longitude"),
    ],
)
def test_correction_is_named(position, cause):
    (message,) = check_position(*position)
    assert cause in message
    assert "latitude 46.5 and longitude 6.1" in message


def test_wrong_position_with_no_correction():
    (message,) = check_position(-33.9, 151.2)
    assert "Check its latitude" in message


def test_right_positions_are_not_reported():
    assert check_position(46.5, 6.1) == []  # with a list of one target species
    assert check_position(46.5, -6.1, zone="Europe/Paris") == []
    assert check_position(46.5, 6.1, {"Dacelo novaeguineae": 50}) == []
    assert check_position(-33.9, 151.2, listed=list(JURA_BIRDS)) == []
