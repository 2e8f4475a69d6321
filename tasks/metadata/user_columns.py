"""The user's own columns of `recorders.csv`, such as habitat or elevation, as typed columns with unique names."""

import re
from collections.abc import Sequence
from itertools import count

import polars as pl

from dawnchorus.core.spreadsheets.reading import escape_formula
from dawnchorus.core.spreadsheets.sheet import Sheet
from dawnchorus.core.spreadsheets.values import detect_decimal_mark, parse_number
from dawnchorus.core.storage.relations import load_relations

# Keeps these columns apart from the working columns of this stage. `sql/placements.sql` removes it.
PREFIX = "user:"
_FILTERED_COLUMNS = ("confidence", "started_local")  # exports filter any relation on these, and on the glossary's
_CODE = re.compile(r"[+-]?0\d.*|\d{16,}|\d+[eE]\d+")  # would change as a number


def parse_user_columns(sheet: Sheet) -> list[pl.Series]:
    # SQL names ignore letter case.
    used_names = {*load_relations()["placements"].columns, *_FILTERED_COLUMNS}
    columns = []
    for index in sheet.list_unused_indices():
        header, cells = re.sub(r"[\s\0]+", " ", sheet.header[index]).strip(), sheet.list_cells(index)
        if header or any(cells):
            stem = escape_formula(header) or f"column_{index + 1}"
            names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            name = next(name for name in names if name.lower() not in used_names)
            used_names.add(name.lower())
            columns.append(_parse_cells(cells, sheet).alias(PREFIX + name))
    return columns


def _parse_cells(cells: Sequence[str], sheet: Sheet) -> pl.Series:
    """Return numbers if every filled cell is one, and otherwise text."""
    texts = pl.Series([cell or None for cell in cells], dtype=pl.String)
    if not any(cells) or any(map(_CODE.fullmatch, cells)):
        return texts
    marks = set(filter(None, map(detect_decimal_mark, cells))) or sheet.decimal_marks
    mark = min(marks) if len(marks) == 1 else sheet.decimal_mark
    if len(marks) == 1:  # then the other mark can only group digits
        group_mark = "," if mark == "." else "."
        cells = [re.sub(rf"(?<=\d)[{group_mark}](?=\d{{3}}(\D|$))", "", cell) for cell in cells]
    try:
        numbers = pl.Series([parse_number(cell, mark=mark) if cell else None for cell in cells], dtype=pl.Float64)
    except ValueError:
        return texts
    return numbers.cast(pl.Int64) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers
