"""Number and date formats, in single values and in tables."""

import csv
import random
from datetime import datetime

import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.reading import read_sheet
from dawnchorus.core.spreadsheets.values import parse_datetime, parse_number


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-14 17:30",
        "2024/5/14T17:30:00",
        "14.05.2024 17h30",
        "5/14/24 5:30 PM",
        "14 May 2024, 17:30",
        "45426.7291667",
    ],
)
def test_datetime_formats(text):
    assert parse_datetime(text) == datetime(2024, 5, 14, 17, 30)


@pytest.mark.parametrize("text", ["-1234.5", "\u22121234,5", "-1,234.5", "-1.234,5", "-1 234,5", "-1.2345E+03"])
def test_number_formats(text):
    assert parse_number(text) == -1234.5


def test_one_unambiguous_cell_sets_the_date_order(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("from,to\n04/05/2024,05/20/2024\n")
    assert read_sheet(path, ["from", "to"]).rows[0].get_datetime("from") == datetime(2024, 4, 5)


def test_unquoted_decimal_commas_are_rejected(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("site,x_m\nJura,46,5\n")
    with pytest.raises(UsageError, match="line 2: there are more cells"):
        read_sheet(path, ["site", "x_m"])


@pytest.mark.parametrize(
    "rows",
    [
        'R1,Wood,"on the oak',
        'R1,Wood,"on the oak\nR2,Marsh,north\n',
        'R1,Wood,"on the oak\nR2,Marsh,"north, low"\n',
        'R1,Wood,"on the oak\nR2,Marsh,pole of 5"\nR3,Col,\n',
        'R1, Wood, "on the oak\nR2, Marsh, pole of 5"\n',
        'R1,"Wood,\nR2,Marsh",\n',
        'R1,Wood,"\nR2,Wood,"\n',
        'R1,Wood,"oak\n' + "R2,Marsh,north\n" * 20_000,
    ],
    ids=range(8),
)
def test_unclosed_quote_is_rejected_with_its_line(tmp_path, rows):
    path = tmp_path / "a.csv"
    path.write_text(f"recorder,site,notes\nR0,Col,\n{rows}")
    with pytest.raises(UsageError, match="line 3: a quotation mark"):
        read_sheet(path, ["recorder", "site"])


def test_multiline_cells_and_inch_marks_are_read(tmp_path):
    path, rng = tmp_path / "a.csv", random.Random(0)
    phrases = ["oak", '5" pole', 'the "old" gate', "wet, windy, 3 visits", "north; low", "", "1,5 m up"]
    for delimiter in ",;\t" * 20:
        rows = [[f"R{index}", "Wood", "\n".join(rng.choices(phrases, k=rng.randint(1, 3)))] for index in range(4)]
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([["recorder", "site", "notes"], *rows])
        assert [row.cells for row in read_sheet(path, ["recorder", "site"]).rows] == rows
    path.write_text('recorder,notes\nR1,5" pole\nR2,"Big" oak\nR3,6" pole\n')
    assert len(read_sheet(path, ["recorder", "notes"]).rows) == 3


def test_code_fences_and_totals_are_not_rows(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("```csv\nsite,x_m\nJura,1.5\nTotal,1.5\n```\n")
    assert [row.line for row in read_sheet(path, ["site", "x_m"]).rows] == [3]
