"""Write delimited files and Raven selection tables, and name the files that belong to one recording each."""

import csv
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from dawnchorus.core.spreadsheets.reading import escape_formula

RAVEN_SUFFIX = ".Table.1.selections.txt"
_RAVEN_BOX_HEADER = ("Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)", "Begin Path")

Rows = Iterable[Iterable[Any]]


def write_delimited(path: Path, header: Iterable[str], rows: Rows, delimiter: str = ",", line_end: str = "\n") -> int:
    """Return the row count. Text cells are escaped so that a spreadsheet does not evaluate them."""
    escaped_rows = [[escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=line_end).writerows([header, *escaped_rows])
    return len(escaped_rows)


def write_raven_table(path: Path, extra_header: Iterable[str], rows: Rows, line_end: str = "\n") -> int:
    """Each row holds channel, start_s, end_s, low_hz, high_hz, the audio path, then the `extra_header` columns."""
    selections = ((number, "Spectrogram 1", *row) for number, row in enumerate(rows, 1))
    return write_delimited(path, ["Selection", "View", *_RAVEN_BOX_HEADER, *extra_header], selections, "\t", line_end)


def assign_file_stems(audio_paths: Mapping[str, str]) -> dict[str, str]:
    """Map each recording_id to its audio file's stem. Recorders on one schedule share stems, so those get the id."""
    stems = {recording_id: PureWindowsPath(path).stem for recording_id, path in audio_paths.items()}
    counts = Counter(stem.casefold() for stem in stems.values())
    return {key: stem if counts[stem.casefold()] == 1 else f"{stem}.{key}" for key, stem in stems.items()}
