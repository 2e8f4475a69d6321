"""Resolve the species expected at each site, all year: from the user's list, or else from BirdNET's range model."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.reading import read_text
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import (
    find_classes,
    find_misspelt_names,
    find_similar_names,
    find_species,
    is_short_name,
    list_bird_names,
)
from dawnchorus.models.backbones.birdnet_v2.range_model import list_expected_birds
from dawnchorus.models.survey_models import list_labelled_species
from dawnchorus.tasks.metadata.problems import Problem
from dawnchorus.tasks.metadata.species_files import copy_species_list, find_site_lists, find_unused_lists

type ListLocalBirds = Callable[[], Collection[str]]  # deferred, because most lists do not need the range model

_MAX_LINES = 50_000
_MAX_SUGGESTIONS = 10  # each one searches all names
_MIN_TYPO_SIMILARITY = 0.9  # two real species of one genus seldom reach it
_MIN_ENUMERATED_SPECIES = 3  # a row's two name columns may follow different taxonomies
_HEADING = re.compile(r"species|name|list|birds|taxon|label|^sep=", re.IGNORECASE)
_DELIMITER = re.compile(r"[,;\t|()]| [-\u2013\u2014] ")
_PADDING = re.compile(r"""^(?:[\s"'\u2018\u201c*\u2022-]|\d+[.)]?\s)+|[\s"'\u2019\u201d*]+$""")  # or a bullet or number


def install_species_list(survey: Survey, path: Path, card_sites: set[str], all_sites: set[str]) -> list[Problem]:
    """Validate `path` and copy it into the survey, as the list of `card_sites`."""
    read_species_list(path)
    return copy_species_list(survey, path, card_sites, all_sites)


def resolve_expected_species(survey: Survey, sites: pl.DataFrame) -> tuple[dict[str, tuple[str, ...]], list[Problem]]:
    default_list = survey.species_file if survey.species_file.exists() else None
    site_lists = find_site_lists(survey, set(sites["site"]))
    problems = find_unused_lists(survey, site_lists, set(sites["site"]))
    problems += read_species_list(default_list)[1] if default_list else []
    expected = {}
    for site, latitude, longitude in sites.select("site", "latitude", "longitude").iter_rows():
        list_local_birds = partial(_list_local_birds, survey, latitude, longitude)
        if path := site_lists.get(site, default_list):
            expected[site], list_problems = read_species_list(path, list_local_birds)
            problems += list_problems
        else:
            expected[site] = tuple(sorted(list_local_birds())) or list_bird_names()
    return expected, list(dict.fromkeys(problems))


def _list_local_birds(survey: Survey, latitude: float | None, longitude: float | None) -> set[str]:
    if latitude is None or longitude is None:
        return set()
    return {*list_expected_birds(latitude, longitude, survey.settings.range_threshold), *list_labelled_species(survey)}


def read_species_list(path: Path, list_local_birds: ListLocalBirds = set) -> tuple[tuple[str, ...], list[Problem]]:
    """Report names that BirdNET lacks, but raise UsageError for a probable typo, which would hide a species."""
    lines = read_text(path).splitlines()
    if len(lines) > _MAX_LINES:
        raise UsageError(f"{path} has more than {_MAX_LINES:,} lines. Check that it is a species list.")
    species: set[str] = set()
    unknown = []
    is_table = False
    for line_number, cells in _iterate_entries(lines):
        if matches := _match_cells(cells, list_local_birds, is_table=is_table):
            species |= matches
        elif not species and _HEADING.search(" ".join(cells)):
            is_table = len(cells) > 1
        else:
            unknown.append((line_number, next((cell for cell in cells if not cell.isdecimal()), cells[0])[:80]))
    descriptions = [_describe_unknown_name(path, *entry) for entry in unknown[:_MAX_SUGGESTIONS]]
    descriptions += [name for _, name in unknown[_MAX_SUGGESTIONS:]]
    if not species:
        raise UsageError(f"{path} names no species that BirdNET knows. Write one a line, as Strix aluco or Tawny Owl.")
    message = (
        f"BirdNET does not know {'; '.join(descriptions)}. The rest of the list is used. "
        "Use BirdNET's name where it has another, or train a model on your own labels."
    )
    return tuple(sorted(species)), [(str(path), "unknown_species", message)] if unknown else []


def _iterate_entries(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each line's number and cells. A line that enumerates species gives an entry for each cell."""
    for line_number, line in enumerate(lines, 1):
        cells = [cell for part in _DELIMITER.split(line.partition("#")[0]) if (cell := _PADDING.sub("", part))]
        if len(set(filter(None, map(find_species, cells)))) >= _MIN_ENUMERATED_SPECIES:
            yield from ((line_number, [cell]) for cell in cells)
        elif cells:
            yield line_number, cells


def _match_cells(cells: list[str], list_local_birds: ListLocalBirds, *, is_table: bool) -> set[str]:
    """Return the classes that one entry names."""
    matches = {cell: classes for cell in cells if (classes := set(find_classes(cell)))}
    if not matches:  # the comma between an author and a year is also a delimiter
        return {name for pair in pairwise(cells) for name in find_classes(", ".join(pair))}
    if is_table:  # beside a full name, 'Robin' or 'Jay' may be the observer
        matches = {cell: classes for cell, classes in matches.items() if not is_short_name(cell)} or matches
    for cell, classes in matches.items():
        if len(classes) > 1 and is_short_name(cell):
            matches[cell] = classes.intersection(list_local_birds()) or classes
    return set().union(*matches.values())


def _describe_unknown_name(path: Path, line_number: int, name: str) -> str:
    query = name.partition("_")[0]
    if corrections := find_misspelt_names(query, _MIN_TYPO_SIMILARITY):
        raise UsageError(
            f"{path}, line {line_number}: BirdNET has no '{name}'. Did you mean {corrections[0]}? "
            "Correct it, or start the line with # to exclude it."
        )
    similar = find_similar_names(query)
    return f"{name} (line {line_number}{f', perhaps {similar[0]}' if similar else ''})"
