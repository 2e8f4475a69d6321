"""Read `recorders.csv`, and add to it without changing the user's content."""

import codecs
import csv
import io
import re
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from dawnchorus.core.atomic_io import write_text_atomically
from dawnchorus.core.audio.stream import MAX_CHANNELS
from dawnchorus.core.errors import UsageError
from dawnchorus.core.geometry import POSITION_COLUMNS
from dawnchorus.core.spreadsheets.geography import parse_degrees, parse_timezone
from dawnchorus.core.spreadsheets.periods import parse_period
from dawnchorus.core.spreadsheets.reading import escape_formula, read_sheet
from dawnchorus.core.spreadsheets.recorder_names import parse_name, parse_site
from dawnchorus.core.spreadsheets.sheet import MISSING_VALUES, Row, Sheet
from dawnchorus.core.spreadsheets.values import format_offset, parse_offset_s
from dawnchorus.core.storage.schemas import REAL, TEXT, TIME
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.metadata.recorder_columns import LAYOUT, check_columns
from dawnchorus.tasks.metadata.user_columns import parse_user_columns

type Cells = dict[str, Any]  # by column

PLACEMENTS = pa.schema(
    {
        "line": pa.int32(),
        "recorder": TEXT,
        "folder": TEXT,
        "site": TEXT,
        "latitude": REAL,
        "longitude": REAL,
        "timezone": TEXT,
        "from": TIME,  # local time at the site
        "to": TIME,  # exclusive
        "utc_offset": pa.int32(),  # seconds
        "clock_shift_s": REAL,
        "clock_drift_ppm": REAL,
        "channel": pa.int16(),
        "x_m": REAL,
        "y_m": REAL,
        "z_m": REAL,
        "synchronized": pa.bool_(),  # read if the user adds it, but not written to a new file
    }
)

_TRUE_VALUES, _FALSE_VALUES = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")
_MAX_SHIFT_S = 4e9  # 127 years
_MAX_DRIFT_PPM = 1e4
_MAX_POSITION_M = 2e7  # large enough for UTM coordinates
# Names that a spreadsheet would round, or read as scientific notation.
_NUMERIC_NAME = re.compile(r"\d{12,}|\d+[Ee]\d+")


def open_sheet(path: Path) -> Sheet:
    if not path.exists() or not path.stat().st_size:
        header = [name for name in PLACEMENTS.names[1:] if name != "synchronized"]
        return Sheet(path, ",", [header], 0, {name: index for index, name in enumerate(header)})
    sheet = read_sheet(path, LAYOUT)
    check_columns(sheet)
    if not {"recorder", "folder"} & set(sheet.columns):
        raise UsageError(f"{path} has no column named recorder or folder. Check its header row.")
    return sheet


def parse_rows(sheet: Sheet) -> pl.DataFrame:
    """Return PLACEMENTS, followed by the user's own columns."""
    rows = create_table(map(_parse_row, sheet.rows), PLACEMENTS).hstack(parse_user_columns(sheet))
    # 'Jura' and 'jura' are one site.
    return rows.with_columns(pl.col("site").first().over(pl.col("site").str.to_lowercase()))


def write_sheet(sheet: Sheet, updates: dict[int, Cells], new_rows: list[Cells]) -> None:
    """Apply `updates` by line and append `new_rows`, preserving titles, row order, delimiter and custom columns."""
    for row in sheet.rows:
        _set_cells(sheet, row.cells, updates.get(row.line, {}))
    end = max(index for index, cells in enumerate(sheet.grid) if any(map(str.strip, cells))) + 1
    sheet.grid[end:end] = [_set_cells(sheet, [], values) for values in new_rows]
    for cells in filter(None, sheet.grid[sheet.header_index :]):
        cells += [""] * (len(sheet.header) - len(cells))
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=sheet.delimiter, lineterminator="\n").writerows(sheet.grid)
    # Without a byte order mark, Excel decodes UTF-8 with the local code page.
    had_bom = sheet.path.exists() and sheet.path.read_bytes().startswith(codecs.BOM_UTF8)
    text = buffer.getvalue()
    write_text_atomically(sheet.path.resolve(), "\ufeff" + text if had_bom or not text.isascii() else text)


def _parse_row(row: Row) -> Cells:
    values = {
        "line": row.line,
        **{column: row.parse_cell(column, parse_name) for column in ("recorder", "folder")},
        "site": row.parse_cell("site", parse_site),
        "latitude": row.parse_cell("latitude", lambda text: parse_degrees(text, "NS")),
        "longitude": row.parse_cell("longitude", lambda text: parse_degrees(text, "EW")),
        "timezone": row.parse_cell("timezone", parse_timezone),
        **dict(zip(("from", "to"), parse_period(row), strict=True)),
        "utc_offset": row.parse_cell("utc_offset", parse_offset_s),
        "clock_shift_s": row.get_number("clock_shift_s", -_MAX_SHIFT_S, _MAX_SHIFT_S),
        "clock_drift_ppm": row.get_number("clock_drift_ppm", -_MAX_DRIFT_PPM, _MAX_DRIFT_PPM),
        "channel": row.get_integer("channel", 1, MAX_CHANNELS),
        **{axis: row.get_number(axis, -_MAX_POSITION_M, _MAX_POSITION_M) for axis in POSITION_COLUMNS},
        "synchronized": row.parse_cell("synchronized", _parse_boolean),
    }
    if not (values["recorder"] or values["folder"]):
        raise row.create_error("it names neither a recorder nor a folder. Fill in one of them, or delete the row.")
    for first, second in (("latitude", "longitude"), ("x_m", "y_m")):
        if (values[first] is None) != (values[second] is None):
            raise row.create_error(f"only one of {first} and {second} is given. Fill in both, or neither.")
    if values["latitude"] == values["longitude"] == 0:  # what a GPS receiver without a fix reports
        values["latitude"] = values["longitude"] = None
    return values


def _parse_boolean(text: str) -> bool:
    if text.lower() not in (*_TRUE_VALUES, *_FALSE_VALUES):
        raise ValueError("is not yes or no")
    return text.lower() in _TRUE_VALUES


def _set_cells(sheet: Sheet, cells: list[str], values: Cells) -> list[str]:
    for column, value in values.items():
        if column not in sheet.columns:
            sheet.columns[column] = len(sheet.header)
            sheet.header.append(column)
        cells += [""] * (len(sheet.header) - len(cells))
        for index in sheet.get_indices(column):
            cells[index] = format_cell(column, value, sheet.decimal_mark)
    return cells


def format_cell(column: str, value: Any, decimal_mark: str = ".") -> str:
    if column == "utc_offset":
        return format_offset(value)
    if not isinstance(value, str):
        return f"{value:.10g}".replace(".", decimal_mark)
    return f"'{value}" if value in MISSING_VALUES or _NUMERIC_NAME.fullmatch(value) else escape_formula(value)
