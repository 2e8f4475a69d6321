"""The files that hold a survey's species lists: which one belongs to a site, and where `--species-list` is copied."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from dawnchorus.core.atomic_io import rename_path, write_text_atomically
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.spreadsheets.reading import read_text
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.user_files import TEXT_SUFFIXES, get_file_key
from dawnchorus.tasks.metadata.problems import Problem
from dawnchorus.tasks.metadata.recorders_file import open_sheet, parse_rows

_DIRECTORY_NAME = "species"
_COPY_HEADER = "# Copied by --species-list, which replaces it when this site's cards come with another list.\n"
_MAX_STEM_BYTES = 120
_BACKUP_SUFFIX = r"\.previous(?:-\w+)?"
_UNSAFE_CHARACTER = re.compile(
    r"""[<>:"/\\|?*%\x00-\x1f]"""  # forbidden on Windows, and the escape character
    r"|^[.~]|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$))."  # the start of a hidden or reserved name
    rf"|(?=(?:{'|'.join(map(re.escape, TEXT_SUFFIXES))}|{_BACKUP_SUFFIX}|\.)$)\.",  # would be read as an extension
    re.IGNORECASE,
)
_IGNORED_FILE = re.compile(rf"[.~].*|thumbs\.db|desktop\.ini|.*{_BACKUP_SUFFIX}\.txt", re.IGNORECASE)


def find_site_lists(survey: Survey, sites: Collection[str]) -> dict[str, Path]:
    """Return the list of each site that has its own. Of several files, that named `SITE.txt` has priority."""
    paths = [path for path in _list_entries(survey) if path.suffix.lower() in TEXT_SUFFIXES and path.is_file()]
    paths.sort(key=lambda path: (path.suffix == ".txt", -len(path.name), path.parent.name == _DIRECTORY_NAME))
    # A user may have named the file after the site without escaping it.
    site_by_key = {_normalize_key(encode(site)): site for encode in (str, _encode_site) for site in sites}
    return {site: path for path in paths if (site := site_by_key.get(_normalize_key(get_file_key(path))))}


def find_unused_lists(survey: Survey, site_lists: dict[str, Path], sites: Collection[str]) -> list[Problem]:
    file_names = ", ".join(f"{_encode_site(site)}.txt" for site in sorted(sites)[:10])
    used = {get_file_key(path): path for path in site_lists.values()}
    problems = []
    for path in _list_entries(survey):
        if path in site_lists.values():
            continue
        if path.is_dir():
            message = f"Lists in this directory are not used. Move them into {path.parent}."
        elif path.suffix.lower() not in TEXT_SUFFIXES:
            message = "Only .txt and .csv files are read, so the list is not used. Save it as CSV UTF-8 or as text."
        elif other := used.get(get_file_key(path)):
            message = f"The list is not used, because {other} is for the same site. Merge it into that file."
        else:
            message = f"No site has this name, so the list is not used. Name the file after its site: {file_names}."
        problems.append((str(path), "unused_list", message))
    return problems


def copy_species_list(survey: Survey, path: Path, card_sites: set[str], all_sites: set[str]) -> list[Problem]:
    """Make `path` the list of `card_sites`, and of no other site. Return a problem for each case where it is not."""
    text, site_lists = read_text(path), find_site_lists(survey, all_sites)
    if survey.species_file.exists():
        # `scan` adds sites to recorders.csv before the survey has their recordings, and those use this list too.
        all_sites = all_sites | set(parse_rows(open_sheet(survey.recorders_file))["site"].drop_nulls())
    if card_sites >= all_sites and not _has_text(survey.species_file, text):
        _replace_list(survey.species_file, survey.root / "species.txt", text)
    is_survey_list = _has_text(survey.species_file, text)
    problems = []
    for site in sorted(card_sites):
        site_list = site_lists.get(site)
        if _has_text(site_list or survey.species_file, text):
            continue
        if site_list and is_survey_list and not read_text(site_list).startswith(_COPY_HEADER):
            # A scheduled run repeats the survey's list every night, which must not overwrite a user's exception to it.
            message = f"--species-list does not apply to {site}, which has this list. Delete it to change that."
            problems.append((str(site_list), "unused_list", message))
        else:
            directory = site_list.parent if site_list else survey.root / _DIRECTORY_NAME
            destination = directory / f"{_encode_site(site)}.txt"
            _replace_list(site_list or destination, destination, _COPY_HEADER + text.removeprefix(_COPY_HEADER))
    if not card_sites and not any(_has_text(other, text) for other in (survey.species_file, *site_lists.values())):
        message = "--species-list applies to the sites on the cards, and there is none. Copy the list into the survey."
        problems.append((str(path), "unused_list", message))
    return problems


def _replace_list(current: Path, destination: Path, text: str) -> None:
    """Save `current` as `NAME.previous.txt`. An earlier backup is renamed after its content, so none is lost."""
    if current.exists():
        backup = destination.with_suffix(".previous.txt")
        if backup.exists():
            suffix = f".previous-{compute_fingerprint(backup.read_bytes())[:8]}.txt"
            rename_path(backup, destination.with_suffix(suffix))
        rename_path(current, backup)
    write_text_atomically(destination, text)


def _has_text(path: Path, text: str) -> bool:
    # An invalid file is compared too, because --species-list is one way to replace it.
    content = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else None
    return content is not None and content.removeprefix(_COPY_HEADER) == text.removeprefix(_COPY_HEADER)


def _list_entries(survey: Survey) -> list[Path]:
    directories = (path for path in survey.root.iterdir() if path.name.casefold() == _DIRECTORY_NAME and path.is_dir())
    paths = (path for directory in directories for path in directory.iterdir())
    return sorted(path for path in paths if not _IGNORED_FILE.fullmatch(path.name))


def _encode_site(site: str) -> str:
    """Return a file stem that is valid on every operating system, and differs for each site."""
    stem = _UNSAFE_CHARACTER.sub(lambda match: f"%{ord(match[0]):02X}", site)
    return stem if len(stem.encode()) <= _MAX_STEM_BYTES else f"{stem[:25]}-{compute_fingerprint(site.lower())[:8]}"


def _normalize_key(name: str) -> str:
    # macOS may store file names with decomposed accents.
    return unicodedata.normalize("NFC", name).casefold().strip()
