"""Read users' labels from a table, a directory of tables, or one directory of recordings per species."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.label_log import ENTRIES, SPAN, WRONG, Entry
from dawnchorus.core.storage.schemas import LABELS
from dawnchorus.core.storage.tables import create_table
from dawnchorus.core.storage.user_files import WORKBOOK_SUFFIXES
from dawnchorus.core.taxonomy import find_species
from dawnchorus.core.window_verdicts import IS_WINDOW_VERDICT
from dawnchorus.tasks.labels.audio_files import AUDIO_SUFFIXES, AudioFinder, walk_files
from dawnchorus.tasks.labels.label_file import LabelFileReader
from dawnchorus.tasks.labels.model_output import ModelOutputError
from dawnchorus.tasks.labels.names import LabelResolver, is_call_type
from dawnchorus.tasks.labels.names_file import NAMES_FILE, is_names_file
from dawnchorus.tasks.labels.table_reader import ResolveLabel

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
MAX_NOTES = 20
_OTHER_LABEL_SUFFIXES = {*WORKBOOK_SUFFIXES, ".textgrid", ".eaf", ".svl", ".parquet", ".tab", ".selections"}
_ROWS = pa.schema([*LABELS, ENTRIES.field("verdict"), ENTRIES.field("stratum")])


class LabelRows(NamedTuple):
    rows: list[dict[str, Any]]  # with the log's columns if a table contains verdicts
    notes: list[str]  # about the files and columns that are not read

    def tabulate_labels(self) -> pl.DataFrame:
        """Return LABELS and `is_window`, which is true for a verdict that confirms a species in a time window."""
        labels = create_table(self.rows, _ROWS).with_columns(is_window=IS_WINDOW_VERDICT)
        # A correction does not say which of a window's sounds it refers to.
        labels = labels.filter(~(pl.col("is_window") & pl.col("verdict").eq_missing(WRONG)))
        # An annotated span, and a "wrong" verdict without a correction, have a null label.
        return labels.select(*LABELS.names, "is_window").drop_nulls("label").unique(maintain_order=True)


def read_labels(path: Path | str, custom_names: Iterable[str] = (), recordings: Iterable[str] = ()) -> pl.DataFrame:
    """Return the LABELS of `read_label_rows`."""
    return read_label_rows(path, custom_names, recordings).tabulate_labels().drop("is_window")


def read_label_rows(
    path: Path | str, custom_names: Iterable[str] = (), recordings: Iterable[str] = (), *, exhaustive: bool = False
) -> LabelRows:
    """Return rows with absolute paths. The audio is not opened, so a label may lie past the end of its file.

    `custom_names` are accepted even if they resemble a BirdNET name. `recordings` are additional audio paths to match.
    With `exhaustive`, an empty file gives a span of NOISE without bounds.
    """
    path = Path(path).expanduser().resolve()
    if not path.exists():
        raise UsageError(f"{path} does not exist. Check the path of the labels.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise UsageError(f"{path} is a workbook. Save its sheet of labels as CSV UTF-8, and pass that file.")
    directory = path if path.is_dir() else path.parent
    resolve = cache(LabelResolver(custom_names, [directory]).resolve_label)
    reader = LabelFileReader(resolve, AudioFinder(directory, recordings), exhaustive, is_explicit=not path.is_dir())
    rows = _read_directory(path, reader) if path.is_dir() else reader.read_file(path)
    notes = reader.notes[:MAX_NOTES]
    if omitted_count := len(reader.notes) - len(notes):
        notes.append(f"{omitted_count} more notes about the files in {path} are not shown.")
    if not rows:
        remedy = (
            "Pass a CSV file, Raven tables, Audacity labels, or a directory with one subdirectory of recordings "
            "per species."
        )
        raise UsageError(f"{path} holds no labels. {' '.join(notes[:3]) or remedy}")
    return LabelRows(rows, notes)


def _read_directory(directory: Path, reader: LabelFileReader) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    errors = []
    for path in walk_files(directory, TABLE_SUFFIXES | _OTHER_LABEL_SUFFIXES):
        if path.suffix.lower() not in TABLE_SUFFIXES:
            reader.notes.append(f"{path} was skipped. If it holds labels, save it as CSV UTF-8.")
        elif not is_names_file(path):
            try:
                rows += reader.read_file(path)
            except ModelOutputError as error:  # BirdNET writes its results next to the audio, as Raven does labels
                errors.append(error)
        elif path.parent != directory:
            reader.notes.append(f"{path} was skipped. Only {directory / NAMES_FILE} maps names to species.")
    reader.notes[:0] = [f"Skipped {len(errors)} files. For example, {error}" for error in errors[:1]]
    # An empty table does not contradict another table for the same recording.
    labelled_paths = {row["path"] for row in rows if not is_birdless_span(row)}
    rows = [row for row in rows if not (is_birdless_span(row) and row["path"] in labelled_paths)]
    paths, has_tables = {row["path"] for row in rows}, bool(rows or errors)
    rows += _read_species_directories(directory, reader.resolve, paths, has_tables=has_tables)
    if errors and not rows:
        raise errors[0]
    return rows


def is_birdless_span(row: Entry) -> bool:
    return row.get("kind") == SPAN and "start_s" not in row


def _read_species_directories(
    root: Path, resolve: ResolveLabel, labelled_paths: set[str], *, has_tables: bool
) -> list[dict[str, Any]]:
    """Return one label per recording. Beside tables, only directories of known species count."""
    rows = []
    for audio in walk_files(root, AUDIO_SUFFIXES):
        parts = audio.relative_to(root.parent if find_species(root.name) else root).parts[:-1]
        if not parts or str(audio.resolve()) in labelled_paths or (has_tables and not find_species(parts[0])):
            continue
        if any(map(find_species, parts[1:])) and not find_species(parts[0]):
            raise UsageError(f"The species directories are in {root / parts[0]}. Pass that directory as the labels.")
        try:
            label, call_type = resolve(parts[0])
        except ValueError as error:
            raise UsageError(f"{root}: the directory '{parts[0]}' {error}.") from None
        call_type = next((part.lower() for part in parts[1:] if is_call_type(part)), call_type)
        rows.append({"path": str(audio.resolve()), "channel": 1, "label": label, "call_type": call_type})
    return rows
