"""Parsing times, prefixes and positions in file names."""

import csv
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from support.cards import (
    SERIAL,
)

from dawnchorus.core.spreadsheets.values import parse_offset_s
from dawnchorus.tasks.ingest.file_names import has_unclear_time, parse_file_name

DAWN = datetime(2024, 5, 14, 5, 30)


@pytest.mark.parametrize(
    ("stem", "time", "offset_s", "prefix"),
    [
        ("SwiftOne_20240514_053000_-0400", DAWN, -14_400, "SwiftOne"),
        ("G024_V1_C2065_U1_20240514_053000Z", DAWN, 0, "G024_V1_C2065_U1"),
        ("audio-solo3-2024-05-14_05-30-00", DAWN, None, "solo3"),
        ("2024-05-14T05_30_00.123Z", DAWN + timedelta(milliseconds=123), 0, None),
        ("55063_2024-05-14_T05-30-00", DAWN, None, "55063"),
        ("SBT-6-76-18_0+1_0_20240514_053000", DAWN, None, "SBT-6-76-18"),
        ("SM301297__1__20240514$053000", DAWN, None, "SM301297"),
        ("202405 7T053000+1000_REC [19.2144 152.8811]", DAWN.replace(day=7), 36_000, None),
        ("-0000001_20240514T053000+1000_Rec_-27.61822+152.78111", DAWN, 36_000, "0000001"),
        (f"{SERIAL}_20240514_053000T", DAWN, None, SERIAL),
        ("20240514_053000-0002", DAWN, None, None),
        ("20240514_053000 (1)", DAWN, None, None),
        ("wood 2024-05-14 05.30", DAWN, None, "wood"),
        ("wood_14-05-2024_05-30-00", DAWN, None, "wood"),
    ],
)
def test_file_name_formats(stem, time, offset_s, prefix):
    facts = parse_file_name(stem)
    assert (facts.clock.time, facts.clock.offset_s, facts.prefix) == (time, offset_s, prefix)


@pytest.mark.parametrize("stem", ["220728_0744", "20240514", "20240514_0001", "XC308507", "04052024_053000", "STE-000"])
def test_counters_and_ambiguous_dates_give_no_time(stem):
    assert parse_file_name(stem).clock is None


def test_real_file_names(shared_data):
    with (shared_data / "recorders" / "file-names.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    unclear = []
    for row in rows:
        stem, expected = Path(row["Filename"]).stem, row["ExpectedDateTime"]
        facts = parse_file_name(stem)
        if facts.clock is None:
            unclear += [(stem, has_unclear_time(stem))] * bool(expected)
            continue
        assert facts.clock.time == datetime.fromisoformat(expected.replace("01T24", "02T00"))
        assert facts.clock.offset_s == (parse_offset_s(row["ExpectedTzOffset"]) if row["ExpectedTzOffset"] else None)
        position = row["ExpectedLatitude"] and (float(row["ExpectedLatitude"]), float(row["ExpectedLongitude"]))
        assert facts.position == (position or None)
    assert unclear == [("short_time_180801_1630_test", True)]
