"""Find the audio file that a label refers to, even if it was labelled on another machine."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath

from dawnchorus.core.errors import UsageError

AUDIO_SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff", ".w64", ".rf64"}
AUDIO_DIRECTORY_NAMES = {"audio", "data", "recordings", "sounds", "wav", "wavs", "flac"}


def walk_files(directory: Path, suffixes: set[str]) -> Iterator[Path]:
    """Yield matching files in sorted order, skipping hidden files, macOS resource forks and Excel's lock files."""
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith((".", "__MACOSX")))
        for name in sorted(names):
            if not name.startswith((".", "~$")) and Path(name).suffix.lower() in suffixes:
                yield Path(parent, name)


class AudioFinder:
    """Search the labels' directory tree, its parent, sibling audio directories and a survey's `recordings`."""

    def __init__(self, directory: Path, recordings: Iterable[str] = ()) -> None:
        self._directory = directory
        self._recordings = list(map(Path, recordings))

    def find_by_cell(self, text: str, table: Path) -> Path:
        """Return the file that a cell names. A ValueError's message completes a sentence that starts with `text`."""
        reference = PureWindowsPath(text)  # accepts both path separators
        direct_path = (table.parent / Path(reference.as_posix()).expanduser()).resolve()
        if direct_path.is_file():
            return direct_path
        stem = reference.stem if reference.suffix.lower() in AUDIO_SUFFIXES else reference.name
        if match := self._find_by_stem(stem, table, reference):
            return match
        raise ValueError(f"is not found from {table.parent}. Use a path relative to it, or move the audio there")

    def find_by_table_name(self, table: Path) -> Path:
        """Return the file that a table is named after: `x.wav` for `x.Table.1.selections.txt` or `x_labels.txt`."""
        name = table.name
        try:
            for end in reversed([index for index, character in enumerate(name) if character in "._ -"]):
                is_whole_stem = name[end] == "." or not any(map(str.isdigit, name[end:].split(".")[0]))
                if is_whole_stem and (match := self._find_by_stem(name[:end], table, PureWindowsPath())):
                    return match
        except ValueError as error:
            raise UsageError(f"{table} {error}.") from None
        raise UsageError(
            f"{table} names no audio file, and none has its name. Name it after its recording, and put it next to that."
        )

    def _find_by_stem(self, stem: str, table: Path, reference: PureWindowsPath) -> Path | None:
        ranks = {path: _rank_candidate(path, table, reference) for path in self._paths_by_stem[stem.casefold()]}
        best = sorted(path for path, rank in ranks.items() if rank == max(ranks.values()))
        if len(best) > 1:
            raise ValueError(f"could mean {best[0]} or {best[1]}. Put the path in a column named file")
        return best[0] if best else None

    @cached_property
    def _paths_by_stem(self) -> defaultdict[str, list[Path]]:
        siblings = list(self._directory.parent.iterdir())
        nearby_paths = [path for path in siblings if path.suffix.lower() in AUDIO_SUFFIXES]
        for directory in {self._directory, *(path for path in siblings if path.name.lower() in AUDIO_DIRECTORY_NAMES)}:
            nearby_paths += walk_files(directory, AUDIO_SUFFIXES)
        index = defaultdict(list)
        for path in [*(path.resolve() for path in nearby_paths), *self._recordings]:
            index[path.stem.casefold()].append(path)
        return index


def _rank_candidate(path: Path, table: Path, reference: PureWindowsPath) -> tuple[int, bool, bool, bool]:
    """Rank first by the number of trailing directories shared with `reference`, because cards repeat file names."""
    shared_count = 0
    for actual, expected in zip(reversed(path.parent.parts), reversed(reference.parent.parts), strict=False):
        if actual.casefold() != expected.casefold():
            break
        shared_count += 1
    return shared_count, path.suffix.lower() == reference.suffix.lower(), path.parent == table.parent, path.is_file()
