"""List the files on cards. Directories are listed concurrently, because network drives have high latency."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

from dawnchorus.core.storage.survey import Survey

_SYSTEM_NAMES = {"system volume information", "$recycle.bin", "recycler", "#recycle", "#snapshot", "@eadir"}
_SYSTEM_NAMES |= {"__macosx", "lost+found"}


class FileEntry(NamedTuple):
    path: str
    size: int
    stamp: str  # changes whenever the file does


def list_cards(cards: Sequence[Path], pool: Executor) -> tuple[dict[str, list[FileEntry]], dict[str, OSError]]:
    """Return the files by directory, and the errors by path."""
    files: dict[str, list[FileEntry]] = {}
    errors: dict[str, OSError] = {}
    pending = [str(card) for card in cards if card.is_dir()]
    # These are real paths, so a symbolic link back into the tree is followed once.
    while directories := sorted(set(pending) - files.keys()):
        pending = []
        for directory, listing in zip(directories, pool.map(_list_directory, directories), strict=True):
            files[directory], subdirectories, directory_errors = listing
            pending += subdirectories
            errors |= directory_errors
    for card in [card for card in dict.fromkeys(cards) if card.is_file() and str(card.parent) not in files]:
        files.setdefault(str(card.parent), []).append(create_entry(str(card), card.stat()))
    return files, errors


def create_entry(path: str, stat: os.stat_result) -> FileEntry:
    # Recorders on one schedule write files with equal name, size and mtime, so the stamp includes ctime.
    return FileEntry(path, stat.st_size, f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}")


def _list_directory(directory: str) -> tuple[list[FileEntry], list[str], dict[str, OSError]]:
    entries, subdirectories, errors = [], [], {}
    try:
        with os.scandir(directory) as listing:
            children = [child for child in listing if child.name[0] != "." and child.name.lower() not in _SYSTEM_NAMES]
    except OSError as error:
        return [], [], {directory: error}
    # Clips that a survey has written are not field recordings.
    survey = Survey(Path(directory))
    if any(child.name == survey.data.name for child in children) and survey.format_file.is_file():
        outputs = {survey.data, survey.reports, survey.labels, survey.models, survey.clips, survey.exports}
        outputs.add(survey.root / "features")
        children = [child for child in children if Path(child.path) not in outputs]
    for child in children:
        try:
            if child.is_dir():
                subdirectories.append(os.path.realpath(child.path) if child.is_symlink() else child.path)
            elif (stat := child.stat()) and child.is_file():
                entries.append(create_entry(child.path, stat))
        except OSError as error:
            errors[child.path] = error
    return sorted(entries), subdirectories, errors
