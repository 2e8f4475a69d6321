"""Import labels and verdicts from files into the log, each linked to one of the survey's recordings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.label_log import IMPORT, LABEL, SPAN, Entry, append_action, read_entries
from dawnchorus.core.storage.schemas import NOISE
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.labels.log_matching import select_new_entries
from dawnchorus.tasks.labels.names import describe_custom_names
from dawnchorus.tasks.labels.reading import is_birdless_span, read_label_rows


@dataclass(frozen=True)
class ImportResult:
    added_count: int
    duplicate_count: int  # rows that were already in the log
    notes: list[str]


def import_entries(
    survey: Survey, recordings: pl.DataFrame, path: Path, reviewer: str, *, exhaustive: bool
) -> ImportResult:
    """Import all rows or none. `exhaustive` means that every bird in the labelled channels has a label."""
    logged = read_entries(survey).to_dicts()
    custom_names = {name for entry in logged for name in (entry["label"], entry["scientific_name"]) if name}
    rows, notes = read_label_rows(path, custom_names, recordings["path"], exhaustive=exhaustive)
    entries, link_notes = _link_rows(rows, recordings, path)
    if exhaustive:
        spans = _create_whole_file_spans(entries, recordings)
        entries = [entry for entry in entries if not is_birdless_span(entry)] + spans
    new_entries, duplicate_count = select_new_entries(entries, logged)
    if new_entries:
        append_action(survey, reviewer, IMPORT, new_entries)
    notes += describe_custom_names({entry["label"] for entry in new_entries if entry.get("label")} - custom_names)
    return ImportResult(len(new_entries), duplicate_count, link_notes + notes)


def _link_rows(rows: list[dict[str, Any]], recordings: pl.DataFrame, source: Path) -> tuple[list[Entry], list[str]]:
    """Return an entry for each row that lies inside its recording, and a note about the other rows."""
    by_id = recordings.rows_by_key("recording_id", named=True, include_key=True, unique=True)
    by_path = {recording["path"]: recording for recording in by_id.values()}
    entries: list[Entry] = []
    unknown_paths = set()
    for row in rows:
        recording = by_id.get(row.get("recording_id")) or by_path.get(row["path"])
        if recording is None:
            unknown_paths.add(row["path"])
        elif (row.get("start_s") or 0) < recording["duration_s"] and row["channel"] <= recording["channels"]:
            link = {"recording_id": recording["recording_id"], "path": recording["path"]}
            entries.append({"kind": LABEL, **row, **link, **dict.fromkeys(_find_unset_bounds(row, recording))})
    if unknown_paths:
        raise UsageError(
            f"{source} labels {len(unknown_paths)} files that are not in this survey, such as {min(unknown_paths)}. "
            "Nothing was imported. Add them with `dawnchorus run`, or pass the labels to `dawnchorus train --labels`."
        )
    skipped = len(rows) - len(entries)
    note = f"{skipped} rows were left out: they start after their recording ends, or name a channel that it lacks."
    return entries, [note] if skipped else []


def _find_unset_bounds(row: Entry, recording: Entry) -> tuple[str, ...]:
    """Return the bounds that equal the recording's. Raven has no null bounds, so these represent them."""
    if row.get("low_hz") != 0 or row["high_hz"] < recording["sample_rate_hz"] / 2 - 1:
        return ()
    is_whole = row.get("kind") == LABEL and row["start_s"] == 0 and abs(row["end_s"] - recording["duration_s"]) < 1e-3
    return ("low_hz", "high_hz", "start_s", "end_s") if is_whole else ("low_hz", "high_hz")


def _create_whole_file_spans(entries: list[Entry], recordings: pl.DataFrame) -> list[Entry]:
    durations_s = dict(recordings.select("recording_id", "duration_s").iter_rows())
    labels = [entry for entry in entries if entry["kind"] == LABEL or is_birdless_span(entry)]
    if not labels:
        raise UsageError("--exhaustive needs labels, and verdicts say nothing about other birds. Import without it.")
    if untimed := [entry for entry in labels if entry.get("start_s") is None and entry["label"] != NOISE]:
        raise UsageError(f"--exhaustive needs a start and an end for each call, and {untimed[0]['path']} has none.")
    return [
        {"kind": SPAN, "recording_id": key, "path": path, "channel": channel, "start_s": 0.0, "end_s": durations_s[key]}
        for key, path, channel in sorted({(entry["recording_id"], entry["path"], entry["channel"]) for entry in labels})
    ]
