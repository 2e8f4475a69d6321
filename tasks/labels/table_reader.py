"""Read Raven selection tables and CSV files of labels and verdicts. They differ only in their column names.

crowsetta 5.1 cannot replace this reader: it rejects decimal commas, semicolons, title rows and a frequency column of
integers, and its errors name no line.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.columns import normalize_header
from dawnchorus.core.spreadsheets.reading import read_sheet
from dawnchorus.core.spreadsheets.sheet import Row, Sheet
from dawnchorus.core.spreadsheets.values import parse_seconds
from dawnchorus.core.storage.label_log import (
    ANNOTATE,
    BEST_FIRST,
    BOX,
    DISCOVER,
    LABEL,
    RIGHT,
    SPAN,
    VALIDATE,
    VERDICT,
    WRONG,
    Entry,
)
from dawnchorus.core.storage.schemas import UNKNOWN
from dawnchorus.core.taxonomy import find_species
from dawnchorus.tasks.labels.audio_files import AudioFinder
from dawnchorus.tasks.labels.model_output import check_table_reviewed, is_raven_export
from dawnchorus.tasks.labels.table_columns import LAYOUT, VERDICTS_BY_WORD, assign_offset_column, check_columns

MAX_FREQUENCY_HZ = 500_000
MAX_TIME_S = 10_000_000
SPAN_LABEL = "Everything labelled"  # the label column's value for an annotated span
_PAGE_SOURCES = (VALIDATE, BEST_FIRST, ANNOTATE, DISCOVER)

ResolveLabel = Callable[[str], tuple[str, str | None]]


def open_label_table(path: Path) -> Sheet:
    """Raise ModelOutputError for a model's unreviewed results."""
    sheet = read_sheet(path, LAYOUT)
    assign_offset_column(sheet)
    check_table_reviewed(sheet)
    return sheet


def parse_label_table(
    sheet: Sheet, resolve: ResolveLabel, finder: AudioFinder
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the labels and verdicts, and notes about the columns that are not read."""
    notes = check_columns(sheet)
    _validate_columns(sheet)
    notes += _compare_species_columns(sheet)
    find_audio = cache(lambda directory, text: finder.find_by_cell(_join_path(directory, text), sheet.path))
    table_audio = None if "file" in sheet.columns else finder.find_by_table_name(sheet.path)
    labels = []
    for row in _deduplicate_views(sheet):
        audio = table_audio or row.parse_cell("file", partial(find_audio, row.get_text("folder")))
        if audio is None:
            raise row.create_error("file is empty. Name the recording in every row.")
        if table_audio and not row.get_text("start_s") and not row.get_text("end_s"):
            raise row.create_error("there is no start and no end. Add them, or remove the row.")
        if entry := _parse_entry(row, resolve):
            channel = row.get_integer("channel", 1, 1024) or 1
            labels.append({"path": str(audio), "channel": channel, **_parse_box(row), **entry})
    return labels, notes


def validate_box(
    start_s: float | None, end_s: float | None, low_hz: float | None, high_hz: float | None
) -> dict[str, float | None]:
    """Return the bounds, or raise ValueError. A zero-width band, as in a Raven waveform selection, becomes null."""
    if (start_s is None) != (end_s is None):
        raise ValueError("there is only one of the start and the end. Give both, or neither to label the whole file.")
    if start_s is not None and end_s is not None and end_s < start_s:
        raise ValueError(f"the end ({end_s:g} s) is before the start ({start_s:g} s). Correct them.")
    if (low_hz is None) != (high_hz is None):
        raise ValueError("there is only one of the low and the high frequency. Give both or neither.")
    if low_hz is not None and high_hz is not None and high_hz < low_hz:
        raise ValueError(f"the high frequency ({high_hz:g} Hz) is below the low ({low_hz:g} Hz). Correct them.")
    if low_hz == high_hz:
        low_hz = high_hz = None
    elif high_hz is not None and high_hz < 25:
        raise ValueError(f"the high frequency is {high_hz:g} Hz. Give hertz, or name the columns low_khz and high_khz.")
    return {"start_s": start_s, "end_s": end_s, "low_hz": low_hz, "high_hz": high_hz}


def _validate_columns(sheet: Sheet) -> None:
    if not {"label", "proposed"} & set(sheet.columns):
        raise UsageError(f"{sheet.path} has no column named label, species or annotation. Check its header row.")
    if not (sheet.has_values("label") or sheet.has_values("proposed")):
        name = sheet.header[sheet.columns.get("label", sheet.columns.get("proposed", 0))]
        raise UsageError(f"The column {name} of {sheet.path} is empty. Put the species there, or remove that column.")
    has_end = "end_s" in sheet.columns or "duration_s" in sheet.columns
    if "start_s" not in sheet.columns and ("end_s" in sheet.columns or "file" not in sheet.columns):
        raise UsageError(f"{sheet.path} has no column named start_s or Begin Time (s). Check its header row.")
    if "start_s" in sheet.columns and not has_end:
        raise UsageError(f"{sheet.path} has no column named end_s or End Time (s). Check its header row.")
    is_sequence = "view" in sheet.columns and len({row.get_text("file") for row in sheet.rows}) > 1
    if is_sequence and "file_offset_s" not in sheet.columns:
        raise UsageError(
            f"{sheet.path} spans several files, and its times are cumulative. "
            "In Raven, add the measurement File Offset (s) and save it again."
        )


def _compare_species_columns(sheet: Sheet) -> list[str]:
    """Raise UsageError if an unread column names another species, unless the one that is read is called label."""
    matches, index = LAYOUT.match_header(sheet.header), sheet.columns.get("label")
    if index is None or "proposed" in sheet.columns or is_raven_export(sheet):
        return []
    find, notes = cache(find_species), []
    for other in (other for other, match in matches.items() if match.column == "label" and other != index):
        species = ((row, find(row.get_cell(index)), find(row.get_cell(other))) for row in sheet.rows)
        for row, first, second in species:
            if second and (first not in (None, second) or not row.get_cell(index)):
                if matches[index].rank:
                    raise row.create_conflict_error("the species", index, other)
                notes.append(
                    f"The column '{sheet.header[other]}' is not read, and differs from label in line {row.line}."
                )
                break
    return notes


def _join_path(directory: str, text: str) -> str:
    return f"{directory}/{text}" if directory and len(PureWindowsPath(text).parts) == 1 else text


def _deduplicate_views(sheet: Sheet) -> list[Row]:
    """Keep the spectrogram row of each selection, because Raven writes one row per view."""
    if not {"view", "selection"} <= set(sheet.columns):
        return sheet.rows
    unique_rows: dict[tuple[str, ...], Row] = {}
    for row in sheet.rows:
        key = tuple(row.get_text(column) for column in ("selection", "channel", "file", "start_s"))
        if key not in unique_rows or unique_rows[key].get_text("view").lower().startswith("waveform"):
            unique_rows[key] = row
    return list(unique_rows.values())


def _parse_box(row: Row) -> dict[str, float | None]:
    start_s, end_s, offset_s = (_parse_seconds(row, column) for column in ("start_s", "end_s", "file_offset_s"))
    if start_s is not None and end_s is None and (duration_s := _parse_seconds(row, "duration_s")) is not None:
        end_s = start_s + duration_s
    if offset_s is not None and start_s is not None and end_s is not None:
        start_s, end_s = offset_s, round(offset_s + end_s - start_s, 9)
    try:
        return validate_box(start_s, end_s, _parse_frequency(row, "low"), _parse_frequency(row, "high"))
    except ValueError as error:
        raise row.create_error(str(error)) from None


def _parse_seconds(row: Row, column: str) -> float | None:
    return row.get_number(column, 0, MAX_TIME_S, parse_seconds)


def _parse_frequency(row: Row, bound: str) -> float | None:
    kilohertz = row.get_number({"low": "bottom.freq", "high": "top.freq"}[bound], 0, MAX_FREQUENCY_HZ / 1000)
    return row.get_number(f"{bound}_hz", 0, MAX_FREQUENCY_HZ) if kilohertz is None else kilohertz * 1000


def _parse_entry(row: Row, resolve: ResolveLabel) -> dict[str, Any] | None:
    """Return the row's label or verdict as log fields, or None for a detection that is not yet reviewed."""
    if row.get_text("label").casefold() == SPAN_LABEL.casefold():
        return {"kind": SPAN, **_parse_provenance(row)}
    label, call_type = row.parse_cell("label", resolve) or (None, None)
    fields = {"call_type": row.get_text("call_type").lower() or call_type, **_parse_provenance(row)}
    has_proposed = "proposed" in row.sheet.columns
    if not (verdict := row.parse_cell("verdict", _parse_verdict)):
        is_unreviewed = not label if has_proposed else "verdict" in row.sheet.columns
        return None if is_unreviewed else {"kind": LABEL, "label": label or UNKNOWN, **fields}
    proposed = (row.parse_cell("proposed", resolve) or (label,))[0]
    if not proposed:
        raise row.create_error("there is a verdict but no species. Add the species.")
    if verdict == RIGHT and label not in (None, proposed):
        raise row.create_error(
            f"the verdict says that {proposed} is right, but the label is {label}. Correct one of them."
        )
    label = {RIGHT: proposed, WRONG: None if label == proposed else label}.get(verdict)
    if row.get_text("stratum_size") or fields["source"] == BEST_FIRST:
        fields["confidence"] = row.get_number("confidence", 0, 1)
        fields["model_id"] = row.get_text("model_id")
        fields["stratum"] = row.get_integer("stratum", 0, 1000)
        fields["stratum_size"] = row.get_integer("stratum_size", 1, 1e15)
        fields["scope"] = row.get_text("scope") or None
        fields["others"] = row.parse_cell("other_boxes", _parse_boxes)
    return {"kind": VERDICT, "verdict": verdict, "scientific_name": proposed, "label": label, **fields}


def format_boxes(boxes: list[Entry] | None) -> str | None:
    """Return the boxes of a sound on other microphones as one cell, which a spreadsheet leaves unchanged."""
    return " / ".join(" ".join(str(box[key]) for key in BOX) for box in boxes) if boxes else None


def _parse_boxes(text: str) -> list[dict[str, Any]]:
    try:
        boxes = [part.split() for part in text.split("/")]
        return [
            dict(zip(BOX, (key, int(channel), *map(float, bounds)), strict=True)) for key, channel, *bounds in boxes
        ]
    except ValueError:
        raise ValueError("is not as `dawnchorus review --export` wrote it. Restore the cell, or empty it") from None


def _parse_verdict(text: str) -> str:
    if verdict := VERDICTS_BY_WORD.get(text.casefold()):
        return verdict
    raise ValueError("is not a verdict. Write right, wrong or unsure")


def _parse_given_time(row: Row) -> datetime | None:
    """Return None, which means the time of the import, for what Excel leaves of a timestamp, such as 08:16.1."""
    with suppress(UsageError):
        return row.get_datetime("given_utc")
    return None


def _parse_provenance(row: Row) -> dict[str, Any]:
    source = normalize_header(row.get_text("source"))
    return {
        "reviewer": row.get_text("reviewer") or None,
        "given_utc": _parse_given_time(row),
        "source": next((name for name in _PAGE_SOURCES if normalize_header(name) == source), None),
        "recording_id": row.get_text("recording_id") or None,
        "entry_id": row.get_text("entry_id") or None,
        "is_exported": "recording_id" in row.sheet.columns and "verdict" in row.sheet.columns,
    }
