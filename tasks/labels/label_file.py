"""Decide what one file among a user's labels is, and read it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.lookalikes import create_content_test
from dawnchorus.core.spreadsheets.reading import MAX_TITLE_ROWS, find_header, read_text
from dawnchorus.core.storage.label_log import SPAN
from dawnchorus.core.storage.schemas import NOISE
from dawnchorus.core.taxonomy import find_species
from dawnchorus.tasks.labels import names_file
from dawnchorus.tasks.labels.audacity import detect_audacity_delimiter, parse_audacity, parse_channel
from dawnchorus.tasks.labels.audio_files import AUDIO_SUFFIXES, AudioFinder
from dawnchorus.tasks.labels.model_output import check_audacity_reviewed, has_birdnet_name
from dawnchorus.tasks.labels.table_columns import LAYOUT
from dawnchorus.tasks.labels.table_reader import ResolveLabel, open_label_table, parse_label_table

_FORMAT_REMEDY = (
    "A table needs a header row, such as file, start_s, end_s, label; "
    "Audacity's labels have a start, an end and a name on each line."
)
_has_species = create_content_test(
    lambda line: any(map(find_species, line.replace(";", ",").replace("\t", ",").split(",")))
)
_has_times = create_content_test(r".*\d[,;\t |]+\d.*")
_has_audio_names = create_content_test(lambda line: any(suffix in line.lower() for suffix in AUDIO_SUFFIXES))


@dataclass
class LabelFileReader:
    resolve: ResolveLabel
    finder: AudioFinder
    is_exhaustive: bool
    is_explicit: bool  # the user named the file, and not its directory, which may also hold notes, logs and lists
    notes: list[str] = field(default_factory=list)

    def read_file(self, path: Path) -> list[dict[str, Any]]:
        text = read_text(path)
        columns = find_header(text, LAYOUT).columns
        has_times = "start_s" in columns and columns & {"end_s", "offset"}
        has_labels = columns & {"label", "proposed"} and columns & {"file", "start_s", "end_s", "offset"}
        if has_times or has_labels or (self.is_explicit and len(columns) >= 2):
            return self._read_table(path)
        is_text_file = path.suffix.lower() == ".txt"
        if is_text_file and not text.strip():
            check_audacity_reviewed(path, has_scores=has_birdnet_name(path))
            return self._read_empty_file(path, is_table=False)
        if (self.is_explicit or is_text_file) and (delimiter := detect_audacity_delimiter(text)):
            return parse_audacity(path, text, delimiter, self.finder.find_by_table_name(path), self.resolve)
        if self.is_explicit:
            raise UsageError(f"{path} holds no labels that can be read. {_FORMAT_REMEDY}")
        self._note_skipped_file(path, text, columns)
        return []

    def _read_table(self, path: Path) -> list[dict[str, Any]]:
        sheet = open_label_table(path)
        if not sheet.rows:
            return [] if "verdict" in sheet.columns else self._read_empty_file(path, is_table=True)
        rows, notes = parse_label_table(sheet, self.resolve, self.finder)
        self.notes += [f"{path}: {note}" for note in notes]
        if not rows:
            self.notes.append(f"{path} has no verdict in any row. Write right or wrong in those that you checked.")
        return rows

    def _read_empty_file(self, path: Path, *, is_table: bool) -> list[dict[str, Any]]:
        """Return a span without bounds, which states that the recording has no birds."""
        try:
            audio = self.finder.find_by_table_name(path)
        except UsageError as error:
            self.notes += [f"An empty table was skipped: {error}"] * is_table
            return []
        if self.is_exhaustive:
            return [{"kind": SPAN, "path": str(audio), "channel": parse_channel(path), "label": NOISE}]
        self.notes.append(f"{path} is empty, and was skipped. With --exhaustive it means that there are no birds.")
        return []

    def _note_skipped_file(self, path: Path, text: str, columns: set[str]) -> None:
        lines = text.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS]
        has_species = bool(columns & {"label", "proposed"}) or _has_species(lines)
        if len(find_header(text, names_file.LAYOUT).columns) == len(names_file.LAYOUT.columns):
            self.notes.append(f"{path} was skipped. To map its names to species, rename it {names_file.NAMES_FILE}.")
        elif (has_species and (_has_times(lines) or _has_audio_names(lines))) or self._is_named_after_audio(path):
            self.notes.append(f"{path} looks like labels, but was skipped. {_FORMAT_REMEDY}")

    def _is_named_after_audio(self, path: Path) -> bool:
        try:
            return bool(self.finder.find_by_table_name(path))
        except UsageError:
            return False
