"""Validate the card paths of a command."""

from collections.abc import Iterable
from pathlib import Path

from dawnchorus.core.errors import UsageError


class MissingCardError(UsageError):
    """A card path does not exist: it is misspelled, or its drive is not mounted yet."""


def resolve_card_paths(cards: Iterable[Path]) -> list[Path]:
    paths = [Path(card).expanduser().resolve() for card in cards]
    if missing := [str(path) for path in paths if not path.exists()]:
        raise MissingCardError(
            f"{', '.join(missing)} does not exist. Check its spelling, and that its card or drive is connected."
        )
    return paths
