"""Label the cards of a recorder name that is not a serial, so that each card is a separate recorder."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from itertools import count
from pathlib import Path

import polars as pl

from dawnchorus.tasks.ingest.sidecars import find_card_directory

_DATED_DIRECTORY = re.compile(r"(.+)_\d{4}-\d\d-\d\d")


def label_cards(recorder: str, copies: pl.DataFrame, *, is_overlapping: bool) -> dict[str, str]:
    """Return a label for each `first_directory`, which is empty where the name needs none.

    `copies` pairs the `first_directory` of the recorder's recordings with each `folder` that has held a copy.
    `is_overlapping` means that some directories recorded simultaneously, which proves that the name is shared.
    """
    legacy_directories = set(copies.filter("is_legacy")["first_directory"])

    @cache
    def get_card(directory: str) -> Path:
        is_unchanged = is_overlapping and directory in legacy_directories
        return find_card_directory(Path(directory)) if is_unchanged else _find_card(Path(directory), recorder)

    cards = {
        directory: get_card(directory) for directory in copies.sort("first_seen", "first_directory")["first_directory"]
    }
    legacy_cards = set()
    if not is_overlapping:
        # Directories that share a recording are one card, which was copied twice, moved, or not erased between visits.
        pairs = copies.select("first_directory", "folder").iter_rows()
        first_cards = _merge_linked_cards(cards.values(), {(get_card(first), get_card(copy)) for first, copy in pairs})
        cards = {directory: first_cards[card] for directory, card in cards.items()}
        # The cards that an earlier release merged keep their name, and with it their site and rates.
        legacy_cards = {cards[directory] for directory in legacy_directories}
    labels = _find_distinct_components(set(cards.values()))
    return {directory: "" if card in legacy_cards else labels[card] for directory, card in cards.items()}


def _find_card(directory: Path, recorder: str) -> Path:
    """Treat `north_2024-05-14` as the card `north`. A Swift's daily directories have that form with its prefix."""
    card = find_card_directory(directory)
    for name in directory.relative_to(card).parts:
        if (match := _DATED_DIRECTORY.fullmatch(name)) and not recorder.casefold().startswith(match[1].casefold()):
            return card / match[1]
    return card


def _merge_linked_cards(cards: Iterable[Path], links: Iterable[tuple[Path, Path]]) -> dict[Path, Path]:
    """Map each card to the first of `cards` that a chain of `links` connects it to."""
    order = {card: index for index, card in enumerate(dict.fromkeys(cards))}
    groups = {card: {card} for card in order}
    for first, second in links:
        merged = groups.get(first, {first}) | groups.get(second, {second})
        groups |= dict.fromkeys(merged, merged)
    return {card: min(groups[card] & order.keys(), key=order.__getitem__) for card in order}


def _find_distinct_components(cards: Collection[Path]) -> dict[Path, str]:
    """Return the last components of each path that distinguish it from the others."""
    if len(cards) == 1:
        return dict.fromkeys(cards, "")
    components = {card: card.parts[::-1] for card in cards}
    start = next(depth for depth in count() if len({parts[depth : depth + 1] for parts in components.values()}) > 1)
    end = next(depth for depth in count() if len({parts[:depth] for parts in components.values()}) == len(cards))
    return {card: "/".join(reversed(parts[start:end])) for card, parts in components.items()}
