"""Detect a quotation mark that was left open until a later one, which merges rows into one cell."""

import csv
import re
from collections.abc import Sequence


def has_merged_rows(lines: Sequence[str], cells: Sequence[str], header_line: str, delimiter: str) -> bool:
    """Judge one record, which spans the physical `lines`. An intended multi-line cell is well-formed prose."""
    try:
        next(csv.reader([f"{line}\n" for line in lines], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True  # it was closed by the opening mark of another cell
    return any(
        _is_row(line, cells[:index], header_line, delimiter)
        for index, cell in enumerate(cells)
        for line in cell.split("\n")[1:]
    )


def _is_row(line: str, preceding: Sequence[str], header_line: str, delimiter: str) -> bool:
    """Return True if `line` starts like the `preceding` cells of the record in which it was found."""
    min_count = max(len(preceding), 1)
    if line.count(delimiter) < min_count or (re.search(r"\d", "".join(preceding)) and not re.search(r"\d", line)):
        return False
    # Prose has a space after each comma, and a table only if its header has too.
    if f"{delimiter} " in header_line or line.count(delimiter) - line.count(f"{delimiter} ") >= min_count:
        return True
    first_cell = line.partition(delimiter)[0].strip()
    return bool(preceding) and re.sub(r"\d", "0", first_cell) == re.sub(r"\d", "0", preceding[0].strip())
