"""Formats with one file per recording: Raven, Audacity and BirdNET-Analyzer.

crowsetta only reads them back in tests: importing it takes 1.2 s, and it would add pandas and pandera to the install.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from dawnchorus.core.spreadsheets.reading import escape_formula
from dawnchorus.core.spreadsheets.writing import RAVEN_SUFFIX, assign_file_stems, write_delimited, write_raven_table
from dawnchorus.tasks.export.selection import Selection

BIRDNET_MIN_CONFIDENCE = 0.25  # BirdNET-Analyzer's default
_BATCH_ROWS = 20_000
_BOXES = """
    SELECT
        recording_id, channel, round(start_s, 6) AS start_s, round(end_s, 6) AS end_s,
        round(low_hz::DOUBLE, 1) AS low_hz, round(least(high_hz::DOUBLE, sample_rate_hz / 2), 1) AS high_hz,
        scientific_name, common_name, call_type, round(confidence::DOUBLE, 4) AS confidence, detections.path,
        channels, event_id, vocalization_id
    FROM {detections} AS detections JOIN recordings USING (recording_id)
"""
_RAVEN_COLUMNS = {
    "File Offset (s)": "start_s",
    "Annotation": "scientific_name",  # Raven's default annotation column
    "Scientific Name": "scientific_name",
    "Common Name": "common_name",
    "Call Type": "call_type",
    "Confidence": "confidence",
    "Event ID": "event_id",
    "Vocalization ID": "vocalization_id",
    "Current Scientific Name": "current_scientific_name",
    "Current Common Name": "current_common_name",
}
_BIRDNET_HEADER = ("Start (s)", "End (s)", "Scientific name", "Common name", "Confidence", "File")


def write_raven(selection: Selection, directory: Path) -> int:
    query = f"""
        SELECT recording_id, channel, start_s, end_s, low_hz, high_hz, path, {", ".join(_RAVEN_COLUMNS.values())}
        FROM ({_BOXES}) LEFT JOIN {{current_names}} USING (scientific_name)
        ORDER BY recording_id, start_s, channel, low_hz, event_id
    """
    stems, groups = _fetch_stems(selection), _stream_groups(selection, query)
    return sum(write_raven_table(directory / (stems[key] + RAVEN_SUFFIX), _RAVEN_COLUMNS, rows) for key, rows in groups)


def write_audacity(selection: Selection, directory: Path) -> int:
    """Write one file per channel, because a label track has no channel column."""
    stems, label_count = _fetch_stems(selection), 0
    query = f"""
        SELECT (recording_id, channel, channels), start_s, end_s, scientific_name, low_hz, high_hz FROM ({_BOXES})
        ORDER BY recording_id, channel, start_s, low_hz
    """
    for (recording_id, channel, channel_count), rows in _stream_groups(selection, query):
        labels = [
            f"{start_s:.6f}\t{end_s:.6f}\t{escape_formula(' '.join(name.split()))}\n\\\t{low_hz:.6f}\t{high_hz:.6f}\n"
            for start_s, end_s, name, low_hz, high_hz in rows
        ]
        path = directory / f"{stems[recording_id]}{f'.channel{channel}' if channel_count > 1 else ''}.txt"
        path.write_text("".join(labels), encoding="utf-8", newline="")
        label_count += len(labels)
    return label_count


def write_birdnet(selection: Selection, directory: Path, *, all_species: bool = False) -> int:
    """Write each window's maximum confidence over the channels, because the format has no channel column."""
    paths = {key: directory / f"{stem}.BirdNET.results.csv" for key, stem in _fetch_stems(selection).items()}
    threshold = BIRDNET_MIN_CONFIDENCE if selection.filters.min_confidence is None else selection.filters.min_confidence
    query = f"""
        SELECT recording_id, ceil(start_s / 3) * 3 AS step_s, round(end_s, 2), scientific_name, common_name,
               printf('%.4f', max(confidence)) AS max_confidence, path
        FROM {{window_scores}} WHERE confidence >= {threshold}::FLOAT AND (is_expected OR {all_species})
        GROUP BY ALL ORDER BY recording_id, step_s, max_confidence DESC, scientific_name
    """
    groups = _stream_groups(selection, query)
    row_count = sum(write_delimited(paths[key], _BIRDNET_HEADER, rows) for key, rows in groups)
    # Recordings without detections get a file too, because users derive effort from the files present.
    for (recording_id,) in selection.fetch_frame("SELECT recording_id FROM {recordings} WHERE analysed_s > 0").rows():
        if not paths[recording_id].exists():
            write_delimited(paths[recording_id], _BIRDNET_HEADER, [])
    return row_count


def _fetch_stems(selection: Selection) -> dict[str, str]:
    return assign_file_stems(dict(selection.fetch_frame("SELECT recording_id, path FROM recordings").iter_rows()))


def _stream_groups(selection: Selection, query: str) -> Iterator[tuple[Any, Iterator[tuple[Any, ...]]]]:
    """Group the rows by their first column and yield the other columns, without loading the whole result."""
    result = selection.database.execute(selection.render_sql(query))
    rows = (row for batch in iter(lambda: result.fetchmany(_BATCH_ROWS), []) for row in batch)
    for key, group in groupby(rows, itemgetter(0)):
        yield key, (row[1:] for row in group)
