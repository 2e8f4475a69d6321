"""Report the files in a survey directory, and the columns of `recorders.csv`, that look meant for us but are unread."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.columns import split_words
from dawnchorus.core.spreadsheets.reading import find_header, read_text
from dawnchorus.core.storage.relations import load_relations
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.user_files import (
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    find_user_file,
    get_file_key,
    list_visible_files,
)
from dawnchorus.core.taxonomy import find_species
from dawnchorus.tasks.metadata.problems import Problem
from dawnchorus.tasks.metadata.recorder_columns import LAYOUT, check_columns
from dawnchorus.tasks.metadata.recorders_file import open_sheet

_SUFFIXES = {"", *TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, ".rtf", ".doc", ".docx", ".odt", ".tab", ".cvs", ".text", ".lst"}
_SETTINGS_SUFFIXES = {".toml", ".tml", ".ini", ".yaml", ".yml", ".cfg", ".conf"}
_BACKUP_WORDS = {"previous", "old", "backup", "bak", "orig", "original"}
_FILLER = re.compile(
    r"\d+|v|my|the|of|copy|new|final|edited|updated|list|table|sheet|file|info|metadata|target|expected|"
    + "|".join(suffix[1:] for suffix in _SUFFIXES | _SETTINGS_SUFFIXES)
)
_MIN_TYPO_SIMILARITY = 0.85
_SAMPLE_LINE_COUNT = 20


def _is_recorders_table(text: str) -> bool:
    columns = find_header(text, LAYOUT).columns
    return bool(columns & {"recorder", "folder"} and columns & {"site", "latitude", "from", "utc_offset", "x_m"})


def _is_species_list(text: str) -> bool:
    lines = [line for line in text.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT] if line.strip()]
    names = [re.split(r"[,;\t]", line)[0].strip('" ') for line in lines if not re.search(r"\d", line)]
    return 2 * sum(bool(find_species(name)) for name in names) >= max(len(lines), 1)


class _Input(NamedTuple):
    path: str  # relative to the survey directory
    keywords: tuple[str, ...]
    is_content: Callable[[str], bool] | None  # decides for a text file whose name has other words too


_INPUTS = (
    _Input("exclusions.csv", ("exclusions", "exclude", "excluded", "exclusionlist"), bool),
    _Input("recorders.csv", ("recorders", "recorderlist", "deployments", "placements", "devices"), _is_recorders_table),
    _Input("species.txt", ("species", "specieslist", "checklist", "birdlist", "birds"), _is_species_list),
    _Input("labels/names.csv", ("names",), None),
)


def find_unused_files(survey: Survey) -> Iterator[Problem]:
    used = {survey.recorders_file, survey.exclusions_file, survey.species_file, survey.settings_file}
    for path in list_visible_files(survey.root):
        if path not in used and (name := _find_intended_name(path)):
            yield str(path), "unused_file", _describe_unused_file(path, find_user_file(survey.root / name), name)
    for note in check_columns(open_sheet(survey.recorders_file)):
        yield str(survey.recorders_file), "unused_column", note


def _find_intended_name(path: Path) -> str | None:
    words = [word for word in split_words(path.name) if not _FILLER.fullmatch(word)]
    if _BACKUP_WORDS.intersection(words) or path.name.endswith("~"):
        return None
    if _SETTINGS_SUFFIXES.intersection(map(str.lower, path.suffixes)):
        return "survey.toml" if any(_is_keyword(word, ("survey", "settings", "config")) for word in words) else None
    is_exported_relation = len(words) > 1 and get_file_key(path) in load_relations()
    if path.suffix.lower() not in _SUFFIXES or is_exported_relation:
        return None
    for name, keywords, is_content in _INPUTS:
        has_keyword = any(_is_keyword(word, keywords) for word in words)
        if has_keyword and (len(words) == 1 or (is_content and _has_content(path, is_content))):
            return name
    return None


def _is_keyword(word: str, keywords: tuple[str, ...]) -> bool:
    return bool(get_close_matches(word, keywords, n=1, cutoff=_MIN_TYPO_SIMILARITY))


def _has_content(path: Path, is_content: Callable[[str], bool]) -> bool:
    try:
        return is_content(read_text(path))
    except UsageError:  # not text, so only its name is known
        return path.suffix.lower() in (*WORKBOOK_SUFFIXES, *TEXT_SUFFIXES)


def _describe_unused_file(path: Path, target: Path, name: str) -> str:
    if target.exists():
        remedy = f"Copy its content into {target.name}, which is read, and move it out of the survey directory."
    elif path.suffix.lower() in TEXT_SUFFIXES:
        remedy = f"To use it, rename it {name}. Otherwise move it out of the survey directory."
    else:
        remedy = f"To use it, save it as {name} in UTF-8 text. Then move it out of the survey directory."
    return f"{path.name} is not read, but looks like {name}. {remedy}"
