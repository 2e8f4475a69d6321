"""Measure the envelopes that are not stored yet. This is the only step of localization that reads audio."""

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache

import polars as pl

from dawnchorus.core.audio.reader import Audio, open_audio
from dawnchorus.core.errors import AudioError
from dawnchorus.core.geometry import EVENT_TIME_TOLERANCE_S, MIN_LOCATING_MICROPHONES, SPEED_OF_SOUND_M_PER_S
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.localization.envelopes import Window, create_window
from dawnchorus.tasks.localization.notes import MAX_NOTES, Note, iterate_sounds, list_channels
from dawnchorus.tasks.localization.observations import Observation, compute_travel_time_s
from dawnchorus.tasks.localization.stores import EnvelopeStore

# A window's radius is this much more than `spacing_m` needs. A larger estimated clock offset moves the window instead.
CLOCK_TOLERANCE_S = 0.2
RADIUS_GRID_S = 0.25  # so that a corrected position seldom changes the window
MAX_RADIUS_S = 4.0  # Envelope.gaps has 16 bits
MAX_CHANNELS = 16  # per note, twice as many as the solver uses, because a correction may select others
MAX_OPEN_FILES = 64

Target = tuple[Observation, Window]


def measure_delays(survey: Survey, events: pl.DataFrame) -> None:
    """Store the envelopes of the best notes of each sound in `events`, as far as their audio can be read."""
    store, pending = EnvelopeStore(survey, events), []
    for note in (note for notes in iterate_sounds(events) for note in notes[:MAX_NOTES]):
        targets = plan_windows(note, survey.settings.spacing_m)
        template = targets[0][0]
        stored = {envelope.window for envelope in store.get_envelopes(template)}
        if len(targets) >= MIN_LOCATING_MICROPHONES and (
            missing := [item for item in targets if item[1] not in stored]
        ):
            pending.append((template, missing))
    pending.sort(key=lambda item: (item[0]["recording_id"], item[0]["start_s"]))
    with ExitStack() as files:
        get_audio = cache(lambda path, recording_id: _open_if_readable(files, path, recording_id))
        for template, targets in pending:
            with suppress(AudioError):
                _measure_note(template, targets, get_audio, store)
            if get_audio.cache_info().currsize > MAX_OPEN_FILES:
                files.close()
                get_audio.cache_clear()
    store.save_rows()


def plan_windows(note: Note, spacing_m: float) -> list[Target]:
    """Return a window for each channel. The first observation is the template, and the note's selection is first."""
    selected = note.selection.observations if note.selection else []
    observations = list_channels(selected + note.observations)[:MAX_CHANNELS]
    template = observations[0]
    travel_s = max((compute_travel_time_s(template, item) for item in selected), default=0)
    radius_s = max(spacing_m / SPEED_OF_SOUND_M_PER_S + CLOCK_TOLERANCE_S, travel_s + 2 * EVENT_TIME_TOLERANCE_S)
    radius_s = min(math.ceil(radius_s / RADIUS_GRID_S) * RADIUS_GRID_S, MAX_RADIUS_S)
    targets = []
    for index, item in enumerate(observations):
        shift_s = (template["aligned_s"] - template["time_s"]) - (item["aligned_s"] - item["time_s"])
        is_shifted = index >= len(selected) and abs(shift_s) > CLOCK_TOLERANCE_S
        targets.append((item, create_window(template, item, radius_s, shift_s if is_shifted else 0)))
    return targets


def _measure_note(
    event: Observation, targets: list[Target], get_audio: Callable[[str, str], Audio | None], store: EnvelopeStore
) -> None:
    if (source := get_audio(event["path"], event["recording_id"])) is None:
        return
    from dawnchorus.tasks.localization.correlation import Template  # defers scipy

    template = Template(event, source, targets[0][1].step_count)
    for target, window in targets:
        with suppress(AudioError):
            if audio := get_audio(target["path"], target["recording_id"]):
                store.add_envelope(event, template.measure_envelope(audio, window))


def _open_if_readable(files: ExitStack, path: str, recording_id: str) -> Audio | None:
    try:
        return files.enter_context(open_audio(path, recording_id))
    except AudioError:
        return None
