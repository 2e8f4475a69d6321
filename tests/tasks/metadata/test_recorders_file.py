"""The columns of `recorders.csv`: synonyms, lookalikes and the user's own."""

from datetime import datetime

import pytest
from support.cards import get_problem_kinds

from dawnchorus.core.errors import UsageError
from dawnchorus.tasks.metadata.recorder_columns import check_columns
from dawnchorus.tasks.metadata.recorders_file import open_sheet, parse_rows


@pytest.fixture
def open_table(tmp_path):
    def open_text(header, *rows):
        path = tmp_path / "recorders.csv"
        path.write_text("\n".join([f"recorder;{header}", *(f"R1;{row}" for row in rows)]), encoding="utf-8")
        return open_sheet(path)

    return open_text


@pytest.mark.parametrize(
    ("header", "prefix"),
    [
        *((header, "") for header in ("Deployed;Retrieved", "START;END", "start_date;endDate", "installed;collected")),
        ("Date deployed;Retrieval date", ""),
        ("from;to;Deployed;Retrieved", ";;"),
        ("from;to;start;end", "1.5.2024;;"),
    ],
)
def test_date_synonyms_are_read(open_table, header, prefix):
    rows = parse_rows(open_table(header, f"{prefix}2024-05-01;2024-05-20"))
    assert rows.select("from", "to").row(0) == (datetime(2024, 5, 1), datetime(2024, 5, 21))


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("Aufgestellt;Abgeholt", "01.05.2024;20.05.2024", "Aufgestellt"),
        ("from;Picked up by car on", "2024-05-01;45432", "Picked up by car on"),
        ("from;to;Start (UTC)", ";;2024-05-01", r"Start \(UTC\)"),
        ("Start date;Start time", "2024-05-01;05:30", "Start time"),
        ("Deployed;Time", "2024-05-01;0530", "Time"),
        ("from;Deployed", "2024-05-01;2024-05-02", "Deployed"),
        ("site;Site", "Wood;Marsh", "Site"),
        ("Deployed", "spring", "Deployed"),
        ("Easting;Northing", "371296;5934638", "Easting"),
        ("GPS", "46.5, 6.1", "GPS"),
        ("Clock offset", "+02:00", "Clock offset"),
        ("utc_offset;Drift per day", "2;1.5", "Drift per day"),
    ],
)
def test_a_column_that_matters_is_rejected_with_the_way_to_keep_it(open_table, header, row, column):
    with pytest.raises(UsageError, match=f"rename it 'note_{column}'"):
        parse_rows(open_table(header, row))


@pytest.mark.parametrize("known", [("site", "Wood"), ("site;from;to", "Wood;2024-05-01;2024-05-20")])
def test_unrelated_columns_are_accepted_without_a_note(open_table, known):
    cells = {
        "notes": "2024-05-03",
        "habitat": "beech",
        "altitude": "1240",
        "Service date": "2024-05-10",
        "battery changed": "2024-05-11",
        "firmware": "1.10.12",
        "Retrieved": "yes",
        "Deployed by": "Ann",
        "daily schedule": "04:00",
        "location": "by the gate",
        "note_Easting": "371296",
        "area": "45000",
    }
    sheet = open_table(";".join([known[0], *cells]), ";".join([known[1], *cells.values()]))
    assert check_columns(sheet) == []
    assert parse_rows(sheet).columns[-len(cells) :] == [f"user:{name}" for name in cells]


def test_user_columns_have_types_and_unique_names(open_table):
    sheet = open_table("Line;elevation;Elevation;plot code;;area", "a;372,5;1;007;x;1.200", "b;NA;2;8;;950,5")
    assert parse_rows(sheet).select("^user:.*$").to_dict(as_series=False) == {
        "user:Line_2": ["a", "b"],
        "user:elevation": [372.5, None],
        "user:Elevation_2": [1, 2],
        "user:plot code": ["007", "8"],
        "user:column_6": ["x", None],
        "user:area": [1200, 950.5],
    }


def test_zero_coordinates_are_empty_cells_that_flags_fill(card_setup):
    card_setup.write_file("R1_20240514_053000.wav", 1)
    card_setup.write_recorders_csv("recorder,latitude,longitude,utc_offset,rank,zone", "R1,0,0.0,UTC,high,a")
    assert get_problem_kinds(card_setup.resolve_metadata()) == ["no_place"]
    metadata = card_setup.resolve_metadata(latitude=46.5, longitude=0)
    assert (metadata.sites.row(0)[1:3], get_problem_kinds(metadata)) == ((46.5, 0), [])
