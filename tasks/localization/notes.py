"""List the notes of each sound that is worth locating, best first."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import polars as pl

from dawnchorus.core.geometry import MIN_LOCATING_MICROPHONES, POSITION_COLUMNS
from dawnchorus.core.settings import Settings
from dawnchorus.core.taxonomy import resolve_species_keys
from dawnchorus.tasks.localization.observations import MAX_MICROPHONES, Observation, Selection, select_observations

MIN_THRESHOLD_SHARE = 0.5  # a less confident sound is unlikely to be counted, so its audio is not read
MAX_NOTES = 2  # measured per sound: the first that can be located gives its position


class Note(NamedTuple):
    observations: list[Observation]  # the strongest first
    selection: Selection | None  # None if the current positions and clocks cannot locate it


def select_events(
    settings: Settings, sounds: pl.DataFrame, notes: pl.DataFrame, channels: pl.DataFrame
) -> pl.DataFrame:
    """Return the events of the confident sounds, with the columns of their channels. See MatchResult for the tables."""
    thresholds = resolve_species_keys(settings.thresholds, sounds["scientific_name"].unique().to_list())
    threshold = pl.col("scientific_name").replace_strict(thresholds, default=settings.threshold)
    selected = sounds.filter(pl.col("confidence") >= MIN_THRESHOLD_SHARE * threshold).select("sound", "group_id")
    keys = ["recording_id", "channel"]
    files = channels.select(*keys, "path", "clock_time", "track", "is_synchronized", *POSITION_COLUMNS)
    events = notes.join(selected, on="sound").join(files, on=keys)
    return events.filter(pl.col("microphone").n_unique().over("sound") >= MIN_LOCATING_MICROPHONES)


def iterate_sounds(events: pl.DataFrame) -> Iterator[list[Note]]:
    """Yield each sound's notes: first those with a selection, then by their number of microphones and their level."""
    microphone_count = pl.col("microphone").n_unique().over("sound", "note").clip(0, MAX_MICROPHONES).cast(pl.Int64)
    best_db = pl.col("strength_db").max().over("sound", "note")
    events = events.sort("sound", -microphone_count, -best_db, "note", -pl.col("strength_db"), "event_id")
    for _, rows in groupby(events.iter_rows(named=True), itemgetter("sound")):
        by_note = [list(observations) for _, observations in groupby(rows, itemgetter("note"))]
        notes = [Note(observations, select_observations(observations)) for observations in by_note]
        yield sorted(notes, key=lambda note: note.selection is None)


def list_channels(observations: list[Observation]) -> list[Observation]:
    """Return the first of `observations` on each channel of each file."""
    channels: dict[tuple[str, int], Observation] = {}
    for item in observations:
        channels.setdefault((item["recording_id"], item["channel"]), item)
    return list(channels.values())
