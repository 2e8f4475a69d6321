"""Small tables on the terminal."""

from collections.abc import Iterable, Iterator, Sequence


def format_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = [list(headings), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(*format_table(headings, rows), sep="\n")
