"""Find the indexed files of a card, which may since have been erased, moved or replaced by another."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.ingest.deduplication import assign_recording_ids
from dawnchorus.tasks.ingest.file_index import read_file_index

_MAX_LISTED = 5


def is_on_cards(paths: pl.Series, cards: Sequence[Path]) -> pl.Series:
    return pl.Series([any(map(Path(path).is_relative_to, cards)) for path in paths], dtype=pl.Boolean)


def find_card_recordings(survey: Survey, cards: Sequence[Path], *, include_replaced: bool) -> set[str]:
    """Return the ids of the recordings that the survey has only from `cards`.

    Many cards may have been mounted at one path. Only the last counts, unless `include_replaced` is true.
    """
    files = assign_recording_ids(read_file_index(survey).filter("is_taken"))
    ids: set[str] = set()
    for card in cards:
        selected = files.filter(is_on_cards(files["path"], [card]))
        if selected.is_empty():
            directories = files.sort("last_seen", "folder", descending=True)["folder"].unique(maintain_order=True)
            raise UsageError(
                f"No recording in {survey.root} came from {card}. Give the path that it had during the run. "
                f"The latest were: {', '.join(directories[:_MAX_LISTED]) or 'none'}."
            )
        is_current = ~pl.col("is_gone") | (pl.col("last_seen") == pl.col("last_seen").max())
        is_replaced = pl.col("last_seen") < pl.col("first_seen").filter(is_current).min()
        ids.update(selected.filter(include_replaced | ~is_replaced)["recording_id"])
    copies = files.filter(pl.col("recording_id").is_in(ids), ~pl.col("is_gone"))
    copies = copies.filter(~is_on_cards(copies["path"], cards))
    if not (exclusive_ids := ids.difference(copies["recording_id"])):
        raise UsageError(
            f"Every recording from {', '.join(map(str, cards))} is also in {copies['folder'].sort()[0]}, and counts "
            "once. To remove them, give that directory as a further --card."
        )
    return exclusive_ids
