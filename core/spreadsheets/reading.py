"""Read tables that users type, in the dialects that spreadsheet programs save."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.columns import Layout
from dawnchorus.core.spreadsheets.quotes import has_merged_rows
from dawnchorus.core.spreadsheets.sheet import Row, Sheet
from dawnchorus.core.spreadsheets.values import FORMULA_STARTS

DELIMITERS = ",;\t|"
MAX_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 50
_TOTAL_WORDS = ("total", "totals", "grand total")


class Header(NamedTuple):
    delimiter: str
    row_index: int
    columns: set[str]


class _Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def read_text(path: Path) -> str:
    """Read a user's UTF-8 file with normalised line endings. Raise UsageError on failure."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES // 2**20} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, as 'CSV UTF-8').") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def read_sheet(
    path: Path, columns: Layout | Mapping[str, Sequence[str]] | Sequence[str], *, required: Collection[str] = ()
) -> Sheet:
    """Read the rows under the header, which is the row that contains most of `columns`."""
    text, layout = read_text(path), columns if isinstance(columns, Layout) else Layout(columns)
    delimiter, header_index, found = find_header(text, layout)
    records = _read_checked_records(path, text, delimiter, header_index)
    sheet = Sheet(path, delimiter, [record.cells for record in records], header_index, {})
    if not found:
        _require_columns(sheet, required or list(layout.columns))
    sheet.rows = [Row(sheet, line, cells) for line, _, cells in records[header_index + 1 :] if _is_data(cells, sheet)]
    _assign_columns(sheet, layout)
    _require_columns(sheet, required)
    sheet.rows = [row for row in sheet.rows if any(map(row.get_text, sheet.columns))]
    for row in sheet.rows:
        if any(cell.strip() for cell in row.cells[len(sheet.header) :]):
            raise row.create_error(
                f"there are more cells than column names. Put quotes around a value with '{delimiter}', "
                "and close each quote."
            )
    return sheet


def _require_columns(sheet: Sheet, columns: Collection[str]) -> None:
    if missing := [name for name in columns if name not in sheet.columns]:
        header = ", ".join(sheet.header if sheet.grid else [])[:200]
        raise UsageError(f"{sheet.path} has no column named {', '.join(missing)}. Correct its header row: {header}")


def escape_formula(text: str) -> str:
    """Prevent a spreadsheet from evaluating `text` as a formula. `Row` removes the escape."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def find_header(text: str, layout: Layout) -> Header:
    candidates = [
        Header(delimiter, index, {match.column for match in layout.match_header(record.cells).values()})
        for delimiter in DELIMITERS
        for index, record in enumerate(itertools.islice(_read_records(text[:100_000], delimiter), MAX_TITLE_ROWS))
    ]
    return max(candidates, key=lambda candidate: len(candidate.columns), default=Header(",", 0, set()))


def _read_records(text: str, delimiter: str) -> Iterator[_Record]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield _Record(line, reader.line_num, cells)
        line = reader.line_num + 1


def _read_checked_records(path: Path, text: str, delimiter: str, header_index: int) -> list[_Record]:
    """Raise UsageError for an unclosed quote. The parser's strict mode would also reject a cell like `"Big" oak`."""

    def create_error(line: int) -> UsageError:
        return UsageError(
            f"{path}, line {line}: a quotation mark at the start of a cell is not closed, so the following rows would "
            "be lost in that cell. Close the quote on that line, or delete it."
        )

    records: list[_Record] = []
    try:
        # The added empty line is a record of its own, unless a quote is still open.
        records.extend(_read_records(text.removesuffix("\n") + "\n\n", delimiter))
    except csv.Error:  # a cell exceeds the parser's size limit
        raise create_error(records[-1].last_line + 1 if records else 1) from None
    if multiline := [record for record in records if record.last_line > record.first_line]:
        lines = text.split("\n")
        header_line = lines[records[header_index].first_line - 1]
        for first_line, last_line, cells in multiline:
            if has_merged_rows(lines[first_line - 1 : last_line], cells, header_line, delimiter):
                raise create_error(first_line)
    return records[:-1]


def _is_data(cells: list[str], sheet: Sheet) -> bool:
    """Return False for a comment, a code fence, a row of totals or a repeated header."""
    if cells and cells[0].startswith(("# ", "```")) and not any(map(str.strip, cells[1:])):
        return False
    is_total = cells and cells[0].strip(" :").lower() in _TOTAL_WORDS and not re.search(r"[^\W\d]", "".join(cells[1:]))
    return not is_total and cells != sheet.header


def _assign_columns(sheet: Sheet, layout: Layout) -> None:
    ranks: dict[str, int] = {}
    for index, (column, rank, is_fallback, scale) in layout.match_header(sheet.header).items():
        is_unrelated = layout.columns[column].is_unrelated
        if rank and is_unrelated and is_unrelated(sheet.list_cells(index)):
            continue
        sheet.scales[index] = scale
        if column not in sheet.columns:
            sheet.columns[column], ranks[column] = index, rank
        elif not is_fallback or rank == ranks[column]:
            sheet.duplicates.setdefault(column, []).append(index)
