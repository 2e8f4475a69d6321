"""Suggest species for a name that does not resolve. A similar string alone is no evidence of a related bird."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from functools import cache, lru_cache

from dawnchorus.core.taxonomy.birdnet_classes import get_common_name
from dawnchorus.core.taxonomy.lookup import find_classes, index_names, list_genera, list_names
from dawnchorus.core.taxonomy.spelling import normalize_name

MAX_SUGGESTIONS = 3
_MIN_SIMILARITY = 0.75  # two transposed letters in a word of four


def find_similar_names(text: str) -> list[str]:
    """Return the classes of an ambiguous name, or else up to MAX_SUGGESTIONS that `text` misspells or abbreviates."""
    if classes := find_classes(text):
        return list(classes)
    query, index = normalize_name(text), index_names()
    keys = [*_find_close_keys(query), *(key for key in index if key.endswith(f" {query}"))]
    return list(dict.fromkeys(class_name for key in keys for class_name in index[key]))[:MAX_SUGGESTIONS]


def find_misspelt_names(text: str, min_similarity: float) -> list[str]:
    """Return the names that `text` probably misspells, the most similar first."""
    query = normalize_name(text)
    keys = [key for key in _find_close_keys(query) if SequenceMatcher(None, query, key).ratio() >= min_similarity]
    return [
        next((name for name in list_names(index_names()[key][0]) if normalize_name(name) == key), key.title())
        for key in keys
    ]


def describe_species(class_names: Iterable[str]) -> str:
    return " or ".join(f"{name} ({get_common_name(name)})" for name in class_names)


@lru_cache(maxsize=256)  # a species list is read once for each site
def _find_close_keys(query: str) -> tuple[str, ...]:
    keys = get_close_matches(query, index_names(), n=10, cutoff=_MIN_SIMILARITY)
    related = [key for key in keys if _is_related(query.split(), key.split())]
    # Beside the closest name, only its genus is plausible: 'Little Bitern' also resembles Little Tern.
    genera = [index_names()[key][0].split()[0] for key in related]
    return tuple(key for key, genus in zip(related, genera, strict=True) if genus == genera[0])


def _is_related(words: list[str], known_words: list[str]) -> bool:
    """Return True for two names in one genus, or if `words` differs only by misspellings of `known_words`."""
    if words[0] == known_words[0] and words[0].capitalize() in list_genera():
        return True
    # A word of another bird's name is no misspelling: Northern Royal Albatross is not Southern Royal Albatross.
    changed = [word for word in words if word not in known_words]
    replaced = [word for word in known_words if word not in words]
    if len(changed) != len(replaced):  # a compound, such as Woodpidgeon for Wood Pigeon
        changed, replaced = ["".join(changed)], ["".join(replaced)]
    return all(
        word not in _list_known_words() and SequenceMatcher(None, word, known_word).ratio() >= _MIN_SIMILARITY
        for word, known_word in zip(changed, replaced, strict=True)
    )


@cache
def _list_known_words() -> set[str]:
    return {word for key in index_names() for word in key.split()}
