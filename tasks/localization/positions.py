"""Locate sounds from their stored envelopes and the current positions and clocks. This needs no audio."""

from collections.abc import Iterator

import polars as pl

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.geometry import LOCATION_COLUMNS
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.localization.envelopes import Envelope, create_window, find_nearest_envelope
from dawnchorus.tasks.localization.measuring import plan_windows
from dawnchorus.tasks.localization.notes import MAX_NOTES, Note, iterate_sounds, list_channels
from dawnchorus.tasks.localization.observations import Observation, Selection, select_observations
from dawnchorus.tasks.localization.stores import AttemptStore, EnvelopeStore, Row, hash_geometry

MIN_LOCATED_SHARE = 0.5  # of a group's attempts, to accept positions from clocks that only appear to agree

_POSITIONS = {"sound": pl.Int64, "clock": pl.String, **dict.fromkeys(LOCATION_COLUMNS, pl.Float64)}


def locate_sounds(survey: Survey, sounds: pl.DataFrame, events: pl.DataFrame | None) -> pl.DataFrame:
    """Return `sounds` with LOCATION_COLUMNS. `events` is from `select_events`, or None if the site has no array."""
    rows = [] if events is None or not events["x_m"].count() else _Locator(survey, events).locate_sounds()
    is_accepted = pl.col("clock").is_null() | (pl.col("x_m").is_not_null().mean().over("clock") >= MIN_LOCATED_SHARE)
    positions = pl.DataFrame(rows, _POSITIONS).filter(is_accepted).drop("clock")
    return sounds.join(positions, on="sound", how="left", maintain_order="left")


class _Locator:
    def __init__(self, survey: Survey, events: pl.DataFrame) -> None:
        self._events, self._spacing_m = events, survey.settings.spacing_m
        self._envelopes, self._attempts = EnvelopeStore(survey, events), AttemptStore(survey, events)

    def locate_sounds(self) -> list[Row]:
        """Return a row of _POSITIONS for each sound's first success, or else for its last failure."""
        rows: dict[int, Row] = {}
        for notes in iterate_sounds(self._events):
            event = notes[0].observations[0]
            for selection, attempt in self._iterate_attempts(notes):
                clock = None if selection.is_synchronized else event["group_id"]
                location = {column: attempt[column] for column in LOCATION_COLUMNS}
                rows[event["sound"]] = {"sound": event["sound"], "clock": clock} | location
                if attempt["x_m"] is not None:
                    break
        self._attempts.save_rows()
        return list(rows.values())

    def _iterate_attempts(self, notes: list[Note]) -> Iterator[tuple[Selection, Row]]:
        usable = [(note, note.selection) for note in notes if note.selection]
        # A position from a version that stored no envelopes comes first, so that it does not depend on the audio.
        for _, selection in usable:
            if attempt := self._attempts.find_attempt(selection.observations[0], hash_geometry(selection.observations)):
                yield selection, attempt
        # Other envelopes are used only if the planned ones are missing, so that a reverted edit has no effect.
        is_complete = True
        for note, selection in usable[:MAX_NOTES]:
            if envelopes := self._find_planned_envelopes(note, selection):
                yield selection, self._solve_note(selection, envelopes)
            else:
                is_complete = False
        if not is_complete:
            for selection, envelopes in self._iterate_stored_notes(notes):
                yield selection, self._solve_note(selection, envelopes)
        for note, selection in usable:
            if attempt := self._attempts.find_legacy_subset(note.observations):
                yield selection, attempt

    def _find_planned_envelopes(self, note: Note, selection: Selection) -> list[Envelope] | None:
        """Return None unless each selected channel has an envelope."""
        stored = self._envelopes.get_envelopes(selection.observations[0])
        targets = plan_windows(note, self._spacing_m)[: len(selection.observations)]
        envelopes = [envelope for _, window in targets if (envelope := find_nearest_envelope(stored, window))]
        return envelopes if len(envelopes) == len(targets) else None

    def _iterate_stored_notes(self, notes: list[Note]) -> Iterator[tuple[Selection, list[Envelope]]]:
        """Yield what was measured for any event of the sound, before a correction or a late card changed its notes."""
        events = [event for note in notes for event in note.observations]
        channels = list_channels(sorted(events, key=lambda event: -event["strength_db"]))
        for template in (event for event in events if self._envelopes.get_envelopes(event)):
            arrivals = [self._find_arrival(template, item) for item in list_channels([template, *channels])]
            if selection := select_observations([item for item in arrivals if item]):
                yield selection, [item["envelope"] for item in selection.observations]

    def _find_arrival(self, template: Observation, channel: Observation) -> Observation | None:
        """Return the observation of `template` on `channel` that its envelope implies."""
        stored = self._envelopes.get_envelopes(template)
        if (envelope := find_nearest_envelope(stored, create_window(template, channel, 0))) is None:
            return None
        start_s = envelope.find_peak_s()
        end_s, time_s = start_s + template["end_s"] - template["start_s"], start_s * channel["clock_rate"]
        return channel | {
            "start_s": start_s,
            "end_s": end_s,
            "time_s": channel["from_s"] + time_s,
            "envelope": envelope,
        }

    def _solve_note(self, selection: Selection, envelopes: list[Envelope]) -> Row:
        reference = selection.observations[0]
        windows = [(envelope.event_id, envelope.window) for envelope in envelopes]
        geometry = compute_fingerprint(hash_geometry(selection.observations), selection.min_count, windows)
        if attempt := self._attempts.find_attempt(reference, geometry):
            return attempt
        from dawnchorus.tasks.localization.steered_response import locate_note  # defers numba

        return self._attempts.add_attempt(reference, geometry, locate_note(selection, envelopes))
