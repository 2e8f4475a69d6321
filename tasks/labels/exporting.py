"""Export verdicts and labels as one CSV file, or as one Raven table per recording. Both can be imported again."""

from pathlib import Path

import polars as pl

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.writing import RAVEN_SUFFIX, assign_file_stems, write_delimited, write_raven_table
from dawnchorus.core.storage.label_log import SPAN, read_entries
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.labels.table_reader import SPAN_LABEL, format_boxes

_BOX_COLUMNS = ("channel", "start_s", "end_s", "low_hz", "high_hz")
# CSV column -> Raven column. `proposed` is the model's species, and `label` the reviewer's.
_ENTRY_COLUMNS = {
    "label": "Label",
    "call_type": "Call Type",
    "proposed": "Proposed",
    "verdict": "Verdict",
    "reviewer": "Reviewer",
    "given_utc": "Given UTC",
    "source": "Source",
    "recording_id": "Recording ID",
    "confidence": "Confidence",
    "model_id": "Model ID",
    "stratum": "Stratum",
    "stratum_size": "Stratum Size",
    "entry_id": "Entry ID",
    "scope": "Scope",
    "other_boxes": "Other Boxes",
}


def export_entries(survey: Survey, recordings: pl.DataFrame, target: Path) -> int:
    """Write the log's latest entries to `target`, a .csv file or a directory. Return the row count."""
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise UsageError(f"{target} already exists, and may contain labels. Choose a new name.")
    entries = read_entries(survey).filter("is_latest")
    if entries.is_empty():
        raise UsageError(f"{survey.root} has no verdicts or labels yet. Add some with `dawnchorus review`.")
    entries = entries.update(recordings.select("recording_id", "path"), on="recording_id")
    table = entries.with_columns(
        file="path",
        other_boxes=pl.Series(map(format_boxes, entries["others"].to_list()), dtype=pl.String),
        proposed="scientific_name",
        label=pl.when(pl.col("kind") == SPAN).then(pl.lit(SPAN_LABEL)).otherwise("label"),
        # With the T, Excel keeps the text. It would otherwise save only the minutes and seconds.
        given_utc=pl.col("given_utc").dt.to_string("%Y-%m-%dT%H:%M:%S%.3f"),
    ).sort("file", "start_s", "channel", maintain_order=True)
    if target.suffix.lower() == ".csv":
        header = ("file", *_BOX_COLUMNS, *_ENTRY_COLUMNS)
        with write_file_atomically(target) as temporary:
            write_delimited(temporary, header, table.select(header).rows(), line_end="\r\n")
    else:
        _write_raven_tables(target, table, recordings)
    return table.height


def _write_raven_tables(directory: Path, table: pl.DataFrame, recordings: pl.DataFrame) -> None:
    """Replace null box bounds with the recording's bounds, because Raven requires all four."""
    bounds = recordings.select("recording_id", "duration_s", "sample_rate_hz")
    table = table.join(bounds, on="recording_id", how="left", maintain_order="left").with_columns(
        pl.col("start_s", "low_hz").fill_null(0),
        pl.col("end_s").fill_null(pl.col("duration_s")),
        pl.col("high_hz").fill_null(pl.col("sample_rate_hz") / 2),
    )
    stems = assign_file_stems(dict(table.select("recording_id", "file").iter_rows()))
    for (recording_id,), group in table.select(*_BOX_COLUMNS, "file", *_ENTRY_COLUMNS).group_by("recording_id"):
        with write_file_atomically(directory / (stems[recording_id] + RAVEN_SUFFIX)) as temporary:
            write_raven_table(temporary, _ENTRY_COLUMNS.values(), group.rows(), line_end="\r\n")
