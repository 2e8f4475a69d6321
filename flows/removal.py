"""Select the files that `dawnchorus remove` excludes or restores. The caller holds the survey's lock."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.removals import REMOVALS, read_removals
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.ingest import scan_cards
from dawnchorus.tasks.ingest.card_files import find_card_recordings, is_on_cards
from dawnchorus.tasks.metadata import resolve_metadata

_MAX_LISTED = 20
_DIRECTORY = pl.col("path").str.replace(r"[\\/][^\\/]*$", "")


@dataclass(frozen=True)
class Selector:
    """A recording must match one value of each field that is not empty."""

    cards: tuple[Path, ...] = ()
    recorders: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.cards or self.recorders or self.sites)


def plan_removal(survey: Survey, selector: Selector) -> pl.DataFrame:
    """Return the new rows of REMOVALS, which are none if all that matches is removed already."""
    inventory, removed = scan_cards(survey, ()), read_removals(survey).drop_nulls("recording_id")
    recordings = resolve_metadata(survey, inventory).recordings
    selected = _filter_by_names(pl.concat([recordings, removed], how="diagonal").select(REMOVALS.names), selector)
    if selector.cards:
        has_names = bool(selector.recorders or selector.sites)
        ids = find_card_recordings(survey, selector.cards, include_replaced=has_names)
        selected = selected.filter(pl.col("recording_id").is_in(ids))
    if selected.is_empty():
        raise UsageError("No recording matches all of --card, --recorder and --site. Give fewer of them.")
    selected = selected.filter(pl.col("removed_utc").is_null())
    # An unusable file has no recorder, so it goes if all the recordings in its directory do.
    problems = inventory.problems.select("path").unique().join(recordings, on="path", how="anti")
    remaining = recordings.join(selected, on="recording_id", how="anti")
    problems = problems.filter(
        _DIRECTORY.is_in(selected.select(_DIRECTORY).to_series().implode())
        | is_on_cards(problems["path"], selector.cards),
        ~_DIRECTORY.is_in(remaining.select(_DIRECTORY).to_series().implode()),
    )
    rows = pl.concat([selected, problems], how="diagonal") if len(selected) else selected
    return rows.with_columns(removed_utc=datetime.now(UTC).replace(tzinfo=None))


def plan_undo(survey: Survey, selector: Selector) -> pl.DataFrame:
    """Return the rows of REMOVALS that match, or those of the last removal if `selector` is empty."""
    removals = read_removals(survey)
    if not selector:
        selected = removals.filter(pl.col("removed_utc") == pl.col("removed_utc").max())
    else:
        selected = _filter_by_names(removals.drop_nulls("recording_id"), selector)
        selected = selected.filter(is_on_cards(selected["path"], selector.cards)) if selector.cards else selected
        problems = removals.filter(pl.col("recording_id").is_null()).join(selected, on="removed_utc", how="semi")
        selected = pl.concat([selected, problems])
    if selected.is_empty():
        raise UsageError(
            f"No such recording is removed. `dawnchorus remove --survey {survey.root}` lists those that are."
        )
    return selected


def _filter_by_names(recordings: pl.DataFrame, selector: Selector) -> pl.DataFrame:
    conditions = [pl.lit(True)]
    for column, names in (("recorder", selector.recorders), ("site", selector.sites)):
        known, keys = recordings[column].unique().sort(), [name.strip().lower() for name in names]
        for name in (name for name, key in zip(names, keys, strict=True) if key not in known.str.to_lowercase()):
            raise UsageError(
                f"--{column} '{name}' matches nothing. Choose from: {', '.join(known[:_MAX_LISTED]) or 'none'}."
            )
        conditions += [pl.col(column).str.to_lowercase().is_in(keys)] * bool(names)
    return recordings.filter(conditions)
