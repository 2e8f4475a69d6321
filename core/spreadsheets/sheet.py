"""A user's table in memory, and typed access to its cells."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.columns import normalize_header
from dawnchorus.core.spreadsheets.values import (
    FORMULA_STARTS,
    DateOrder,
    detect_date_order,
    detect_decimal_mark,
    parse_datetime,
    parse_number,
)

MISSING_VALUES = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-"}
NOTE_PREFIX = "note_"  # marks a column as the user's own
_MAX_ROUNDING_ERROR = 1e-3  # between two columns for one number


@dataclass
class Sheet:
    path: Path
    delimiter: str
    grid: list[list[str]]  # every row as typed, titles and empty rows included
    header_index: int
    columns: dict[str, int]  # the index of each requested column that is present
    duplicates: dict[str, list[int]] = field(default_factory=dict)  # further indices with the same meaning
    scales: dict[int, float] = field(default_factory=dict)  # by index, the factor from the header's unit to ours
    rows: list[Row] = field(default_factory=list)

    @property
    def header(self) -> list[str]:
        return self.grid[self.header_index]

    def get_indices(self, column: str) -> list[int]:
        return [self.columns[column], *self.duplicates.get(column, ())] if column in self.columns else []

    def list_unused_indices(self) -> list[int]:
        used = {index for column in self.columns for index in self.get_indices(column)}
        return [index for index in range(len(self.header)) if index not in used]

    def list_cells(self, index: int) -> list[str]:
        return [row.get_cell(index) for row in self.rows]

    def has_values(self, column: str) -> bool:
        return column in self.columns and any(row.get_text(column) for row in self.rows)

    def describe_opt_out(self, index: int) -> str:
        header = " ".join(self.header[index].split())
        return f"If '{header}' is only for your own use, rename it '{NOTE_PREFIX}{header}'."

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the cells show unambiguously."""
        return self._detect_formats(detect_decimal_mark)

    @cached_property
    def decimal_mark(self) -> str:
        if len(self.decimal_marks) == 1:
            return min(self.decimal_marks)
        return "," if self.delimiter == ";" and not self.decimal_marks else "."

    @cached_property
    def date_order(self) -> DateOrder | None:
        orders = self._detect_formats(detect_date_order)
        return orders.pop() if len(orders) == 1 else None

    def _detect_formats[Value](self, detect: Callable[[str], Value | None]) -> set[Value]:
        indices = [index for column in self.columns for index in self.get_indices(column)]
        return set(filter(None, map(detect, {cell for index in indices for cell in self.list_cells(index)})))


@dataclass(frozen=True)
class Row:
    """An empty cell or a missing column is '' as text and None as any other type. An invalid cell raises UsageError."""

    sheet: Sheet = field(repr=False, compare=False)
    line: int
    cells: list[str]

    def get_cell(self, index: int) -> str:
        text = self.cells[index].strip() if index < len(self.cells) else ""
        if text.startswith("'") and text[1:].startswith(FORMULA_STARTS):
            return text[1:]
        return "" if text in MISSING_VALUES else text

    def get_text(self, column: str) -> str:
        """Return the first filled cell for `column`. Unlike `parse_cell`, this does not compare duplicates."""
        if (index := self.sheet.columns.get(column)) is None:
            return ""
        return self.get_cell(index) or next(filter(None, map(self.get_cell, self.sheet.duplicates.get(column, ()))), "")

    def parse_cell[Value](self, column: str, parser: Callable[[str], Value]) -> Value | None:
        """`parser` raises ValueError with a message that completes the sentence "'value' ..."."""
        return self._parse_value(column, lambda text, _: parser(text))

    def get_number(
        self, column: str, low: float = -math.inf, high: float = math.inf, parser: Callable[..., float] = parse_number
    ) -> float | None:
        """Return the value in our unit. `parser` has the signature of `parse_number`."""

        def parse_scaled(text: str, index: int) -> float:
            scale = 1.0 if ":" in text else self.sheet.scales.get(index, 1.0)  # minutes:seconds has its own units
            number = parser(text, mark=self.sheet.decimal_mark, low=low / scale, high=high / scale)
            return number if scale == 1 else round(number * scale, 9)

        return self._parse_value(column, parse_scaled)

    def get_integer(self, column: str, low: float = -math.inf, high: float = math.inf) -> int | None:
        number = self.get_number(column, low, high)
        if number is not None and not number.is_integer():
            raise self.create_error(f"{column} '{self.get_text(column)}' is not a whole number.")
        return None if number is None else int(number)

    def get_datetime(self, column: str, *, end_of_day: bool = False) -> datetime | None:
        return self.parse_cell(
            column, lambda text: parse_datetime(text, order=self.sheet.date_order, end_of_day=end_of_day)
        )

    def create_error(self, message: str) -> UsageError:
        return UsageError(f"{self.sheet.path}, line {self.line}: {message}")

    def create_conflict_error(self, column: str, first: int, second: int) -> UsageError:
        cells = " and ".join(f"{self.sheet.header[index]} '{self.get_cell(index)}'" for index in (first, second))
        return self.create_error(
            f"{cells} both give {column}, and they differ. Correct or delete one. {self.sheet.describe_opt_out(second)}"
        )

    def _parse_value[Value](self, column: str, parser: Callable[[str, int], Value]) -> Value | None:
        if (index := self.sheet.columns.get(column)) is None:
            return None
        value = self._parse_index(column, index, parser)
        for other_index in self.sheet.duplicates.get(column, ()):
            other = self._parse_index(column, other_index, parser)
            if value is None:
                index, value = other_index, other
            elif other is not None and not _is_same_value(value, other):
                raise self.create_conflict_error(column, index, other_index)
        return value

    def _parse_index[Value](self, column: str, index: int, parser: Callable[[str, int], Value]) -> Value | None:
        text = self.get_cell(index)
        try:
            return parser(text, index) if text else None
        except ValueError as error:
            message = f"{column} '{text}' {error}."
        if normalize_header(header := self.sheet.header[index]) != normalize_header(column):
            message += f" The column '{header}' is read as {column}. {self.sheet.describe_opt_out(index)}"
        raise self.create_error(message)


def _is_same_value(first: object, second: object) -> bool:
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= _MAX_ROUNDING_ERROR
    return first == second
