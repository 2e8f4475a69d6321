"""The text of `dawnchorus remove`."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from dawnchorus.cli.text_table import format_table
from dawnchorus.core.progress import format_count, format_duration
from dawnchorus.core.storage.database import connect_database, is_published
from dawnchorus.core.storage.label_log import read_entries
from dawnchorus.core.storage.survey import Survey

MAX_ROWS = 40
_COUNTS_QUERY = """
    SELECT count(DISTINCT vocalization_id), count(DISTINCT scientific_name) FROM detections
    WHERE recording_id IN (SELECT unnest($ids))
"""


def describe_removed(removals: pl.DataFrame) -> str:
    if removals.is_empty():
        return "Nothing is removed. To remove recordings, give --card, --recorder or --site."
    return "\n".join(["These recordings are removed:", *_format_recordings(removals)])


def describe_removal(survey: Survey, rows: pl.DataFrame, *, is_undo: bool) -> str:
    ids = rows["recording_id"].drop_nulls().to_list()
    if not ids:
        return "Those recordings are removed already."
    lines = [f"{format_count(len(ids), 'recording')} will be {'restored' if is_undo else 'removed'}:"]
    lines += _format_recordings(rows)
    if is_published(survey) and not is_undo:
        with connect_database(survey) as database:
            [(count, species_count)] = database.execute(_COUNTS_QUERY, {"ids": ids}).fetchall()
        entry_count = read_entries(survey)["recording_id"].is_in(ids).sum()
        lines.append(
            f"They hold {format_count(count, 'vocalization')} of {species_count:,} species. "
            f"Verdicts and labels: {entry_count:,}."
        )
    return "\n".join(lines)


def _format_recordings(removals: pl.DataFrame) -> Iterator[str]:
    groups = removals.drop_nulls("recording_id").group_by("removed_utc", "site", "recorder")
    totals = groups.agg(pl.len(), pl.col("duration_s").sum(), "path").sort("removed_utc", "site", "recorder")
    rows = [
        (site, recorder, f"{count:,}", format_duration(duration_s), _describe_directory(paths))
        for _, site, recorder, count, duration_s, paths in totals.head(MAX_ROWS).iter_rows()
    ]
    yield from (f"  {line}" for line in format_table(("Site", "Recorder", "Files", "Audio", "Directory"), rows))
    if len(totals) > MAX_ROWS:
        yield f"  and {len(totals) - MAX_ROWS:,} more recorders"


def _describe_directory(paths: list[str]) -> str:
    first, *others = sorted({str(Path(path).parent) for path in paths})
    return f"{first} and {len(others):,} more" if others else first
