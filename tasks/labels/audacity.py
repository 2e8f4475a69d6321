"""Read Audacity labels: start, end and text, each optionally followed by a line with its frequency band.

crowsetta 5.1 cannot replace this parser: it fails on decimal commas and on semicolons, without naming the line.
"""

import csv
import re
from pathlib import Path
from typing import Any

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.reading import MAX_TITLE_ROWS
from dawnchorus.core.spreadsheets.values import parse_number
from dawnchorus.tasks.labels.model_output import check_audacity_reviewed
from dawnchorus.tasks.labels.table_reader import MAX_FREQUENCY_HZ, MAX_TIME_S, ResolveLabel, validate_box

# Audacity writes tabs and its locale's decimal mark. A spreadsheet may save the file again with another delimiter.
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")
_LABEL_LINE = rf'^ *"?{_NUMBER.pattern}"? *{{0}} *"?{_NUMBER.pattern}"? *(?:{{0}}(?!\d).*)?$'
# BirdNET adds the confidence as a fourth cell, which Audacity then keeps at the end of the label's text.
_SCORED_LINE = re.compile(r'[^\W\d_][.)]?"?[\t;, ]+"?(?:0[.,]\d{2,}|1[.,]0{2,})"?[\t;, ]*$', re.MULTILINE)
_CHANNEL = re.compile(r"\.channel([1-9]\d{0,2})\.", re.IGNORECASE)  # in the file name; the format has no such column


def detect_audacity_delimiter(text: str) -> str | None:
    """Return None if none of the first MAX_TITLE_ROWS lines is a label."""
    head = "\n".join(text.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS])
    return next((delimiter for delimiter in "\t;," if re.search(_LABEL_LINE.format(delimiter), head, re.M)), None)


def parse_channel(path: Path) -> int:
    return int(match[1]) if (match := _CHANNEL.search(path.name)) else 1


def parse_audacity(path: Path, text: str, delimiter: str, audio: Path, resolve: ResolveLabel) -> list[dict[str, Any]]:
    check_audacity_reviewed(path, has_scores=bool(_SCORED_LINE.search(text)))
    source = {"path": str(audio), "channel": parse_channel(path)}
    mark = "," if re.search(rf'^"?\d+,\d+"?{delimiter}', text, re.MULTILINE) and delimiter != "," else "."
    labels: list[dict[str, Any]] = []
    for line_number, line in enumerate(text.split("\n"), 1):
        cells = next(csv.reader([line[:1000]], delimiter=delimiter), [])
        first, second, third, *_ = [*map(str.strip, cells), "", "", ""]
        is_title = not labels and not _NUMBER.fullmatch(first) and not (third and _NUMBER.fullmatch(second))
        try:
            if first == "\\" and labels:
                low_hz, high_hz = (_parse_bound(cell, mark, MAX_FREQUENCY_HZ) for cell in (second, third))
                if high_hz >= 0:  # Audacity writes -1 for an unset bound
                    labels[-1] |= validate_box(labels[-1]["start_s"], labels[-1]["end_s"], max(low_hz, 0), high_hz)
            elif (first or second) and not is_title:
                start_s, end_s = (_parse_bound(cell, mark, MAX_TIME_S) for cell in (first, second))
                labels.append(source | validate_box(max(start_s, 0), end_s, None, None) | _parse_label(third, resolve))
        except ValueError as error:
            raise UsageError(f"{path}, line {line_number}: {error}") from None
    return labels


def _parse_label(text: str, resolve: ResolveLabel) -> dict[str, str | None]:
    try:
        return dict(zip(("label", "call_type"), resolve(text), strict=True))
    except ValueError as error:
        raise ValueError(f"label '{text}' {error}.") from None


def _parse_bound(text: str, mark: str, max_value: float) -> float:
    try:
        return parse_number(text, mark=mark, low=-1, high=max_value)
    except ValueError as error:
        raise ValueError(f"'{text}' {error}. An Audacity label line has a start, an end and a label.") from None
