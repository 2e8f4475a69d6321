"""Declare the columns of a user's table, and match a header row against them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import NamedTuple

type ContentTest = Callable[[Sequence[str]], bool]  # receives a column's cells, empty ones included

SECONDS = (
    dict.fromkeys(("s", "sec", "secs", "second", "seconds", "in s", "in seconds", "mm:ss", "hh:mm:ss"), 1.0)
    | dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3)
    | dict.fromkeys(("min", "mins", "minutes"), 60.0)
)
HERTZ = {"hz": 1.0, "khz": 1e3}


@dataclass(frozen=True)
class Column:
    """The headers that mean one column. Case, spaces and punctuation are ignored."""

    synonyms: Sequence[str] = ()  # all are read, and must agree where several cells of a row are filled
    fallbacks: Sequence[str] = ()  # may also mean something else, so the first is read only if no synonym is present
    suffixes: Mapping[str, float] = field(default_factory=dict)  # optional units, with the factor to our unit
    is_unrelated: ContentTest | None = None  # true for content that gives a synonym or a fallback another meaning


class HeaderMatch(NamedTuple):
    column: str
    rank: int  # 0 for the column's own name; the lowest is preferred
    is_fallback: bool
    scale: float


class Layout:
    """The columns that we read from one kind of table, indexed by every header that they can have."""

    def __init__(self, columns: Mapping[str, Column | Sequence[str]] | Sequence[str]) -> None:
        """A plain sequence in place of a `Column` lists its fallbacks."""
        items = columns.items() if isinstance(columns, Mapping) else ((name, ()) for name in columns)
        self.columns = {name: item if isinstance(item, Column) else Column(fallbacks=item) for name, item in items}
        suffixed, exact = {}, {}
        for name, column in self.columns.items():
            for rank, header in reversed(list(enumerate((name, *column.synonyms, *column.fallbacks)))):
                match = HeaderMatch(name, rank, rank > len(column.synonyms), 1.0)
                exact[normalize_header(header)] = match
                for suffix, scale in column.suffixes.items():
                    suffixed[normalize_header(header + suffix)] = match._replace(scale=scale)
        self._matches = suffixed | exact

    def match_header(self, header: Sequence[str]) -> dict[int, HeaderMatch]:
        """Return the match of each recognised cell by its index, the preferred ones first."""
        matches = ((index, self._matches.get(normalize_header(cell))) for index, cell in enumerate(header))
        return dict(sorted(((index, match) for index, match in matches if match), key=lambda item: item[1].rank))


def combine_words(*parts: Iterable[str]) -> tuple[str, ...]:
    """Return every header that takes one word from each of `parts`."""
    return tuple(" ".join(words).strip() for words in product(*parts))


@lru_cache(maxsize=4096)
def normalize_header(header: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header)).casefold()


def split_words(name: str) -> list[str]:
    """Return the lower-case words and numbers of a name such as 'startTime_2'."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).casefold())
