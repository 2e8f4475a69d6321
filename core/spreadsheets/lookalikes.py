"""Judge the columns that we do not recognise, by name and content, so that none meant for us is ignored in silence."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.columns import ContentTest, normalize_header, split_words
from dawnchorus.core.spreadsheets.sheet import Sheet

NEVER = math.inf  # as `refusal_count`
_FREE_TEXT = r"^(note|comment|remark)"
_MIN_TYPO_SIMILARITY = 0.85
_SAMPLE_SIZE = 200  # distinct cells; enough to tell what kind of value a column holds


def create_content_test(is_match: str | Callable[[str], object]) -> ContentTest:
    """Return a test that most filled cells pass `is_match`, a predicate or a pattern for the whole cell."""
    test = re.compile(is_match, re.IGNORECASE).fullmatch if isinstance(is_match, str) else is_match

    def has_content(cells: Sequence[str]) -> bool:
        sample = list(dict.fromkeys(filter(None, cells)))[:_SAMPLE_SIZE]
        return bool(sample) and 2 * sum(bool(test(cell)) for cell in sample) >= len(sample)

    return has_content


has_numbers = create_content_test(r"[-+\u2212]?[\d.,' ]*\d(e[-+]?\d+)?")


@dataclass(frozen=True)
class Lookalike:
    """A kind of unrecognised column. Patterns are searched in the header's lower-case words, joined by spaces."""

    meaning: str  # completes "seems to hold ..."
    remedy: str
    name: str = ""
    content: ContentTest = any
    except_name: str | None = None
    if_missing: Sequence[str] = ()  # it applies only if one of these columns has no values
    if_present: Sequence[str] = ()  # and only if one of these has values
    unless_present: Sequence[str] = ()  # and only if none of these has values
    refusal_count: float = 1  # with fewer such columns the evidence is weak or the harm small, so they are only named

    def find_indices(self, sheet: Sheet, indices: Iterable[int]) -> list[int]:
        named = [index for index in indices if self._matches_name(" ".join(split_words(sheet.header[index])))]
        if not named or not self._is_applicable(sheet):
            return []
        return [index for index in named if self.content(sheet.list_cells(index))]

    def _matches_name(self, name: str) -> bool:
        return bool(re.search(self.name, name)) and not (self.except_name and re.search(self.except_name, name))

    def _is_applicable(self, sheet: Sheet) -> bool:
        return (
            not (self.if_missing and all(map(sheet.has_values, self.if_missing)))
            and (not self.if_present or any(map(sheet.has_values, self.if_present)))
            and not any(map(sheet.has_values, self.unless_present))
        )


def check_unused_columns(sheet: Sheet, lookalikes: Iterable[Lookalike], spell_checked: Iterable[str] = ()) -> list[str]:
    """Raise UsageError for a column whose omission would give a wrong result. Return a note for each doubtful one."""
    indices = [index for index in sheet.list_unused_indices() if not re.search(_FREE_TEXT, sheet.header[index].lower())]
    _check_spelling(sheet, indices, [column for column in spell_checked if column not in sheet.columns])
    notes: dict[int, str] = {}
    for lookalike in lookalikes:
        if matches := lookalike.find_indices(sheet, indices):
            if len(matches) >= lookalike.refusal_count:
                raise UsageError(f"{sheet.path}: {_describe_columns(sheet, matches, lookalike)}")
            notes.setdefault(matches[0], _describe_columns(sheet, matches, lookalike))
    return list(notes.values())


def _check_spelling(sheet: Sheet, indices: Iterable[int], missing: Sequence[str]) -> None:
    for index in indices:
        key = normalize_header(sheet.header[index])
        # A typo seldom changes the first letter, and 'altitude' is not 'latitude'.
        names = {normalize_header(column): column for column in missing if column[0] == key[:1]}
        if similar := get_close_matches(key, names, n=1, cutoff=_MIN_TYPO_SIMILARITY):
            raise UsageError(
                f"{sheet.path} has a column '{sheet.header[index]}'. Rename it {names[similar[0]]}. "
                f"{sheet.describe_opt_out(index)}"
            )


def _describe_columns(sheet: Sheet, indices: Sequence[int], lookalike: Lookalike) -> str:
    names = " and ".join(f"'{sheet.header[index].strip() or f'number {index + 1}'}'" for index in indices)
    subject = (
        f"The column {names} is not read, but seems"
        if len(indices) == 1
        else f"The columns {names} are not read, but seem"
    )
    return f"{subject} to hold {lookalike.meaning}. {lookalike.remedy}. {sheet.describe_opt_out(indices[0])}"
