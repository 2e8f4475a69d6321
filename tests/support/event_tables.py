"""Synthetic event tables, so that a day of many recorders needs no audio."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from support.synthetic import convert_to_events

from dawnchorus.core.storage.ridge_layout import SLICE_COUNT
from dawnchorus.core.storage.schemas import DETECTIONS, EVENTS, MICROPHONES, NAMES, RECORDINGS_WITH_METADATA
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.batches.sounds import match_and_locate_sounds

START = datetime(2024, 5, 1)


def create_note(kind):
    """Return (length_s, low_hz, high_hz, shape) of a sweep seeded by `kind`."""
    rng = np.random.default_rng(kind)
    centre = np.interp(np.linspace(0, 3, SLICE_COUNT), range(4), rng.uniform(70, 190) + rng.uniform(-20, 20, 4))
    level = 20 + 30 * np.sin(np.linspace(0.2, 2.9, SLICE_COUNT))
    shape = np.array([level, centre, np.full(SLICE_COUNT, 2)], np.uint8).tobytes()
    return rng.uniform(0.08, 0.3), 30 * centre.min(), 30 * centre.max() + 300, shape


KINDS = [create_note(kind) for kind in range(12)]


def create_chorus(seed, duration_s, period_s=8):
    """Return (true time, kind) of each note. A song repeats one note three times, and all birds use the same kinds."""
    rng = np.random.default_rng(seed)
    starts_s = np.cumsum(2 + rng.exponential(period_s - 2, 2 * int(duration_s / period_s) + 9))
    songs = zip(starts_s[starts_s < duration_s - 3], rng.integers(len(KINDS), size=len(starts_s)), strict=False)
    return [(start_s + 0.4 * repeat, kind) for start_s, kind in songs for repeat in range(3)]


def record_notes(recorder, notes, files_s, clock=lambda true_s: true_s, **columns):
    """Return one microphone's recording and event rows. `files_s` are on its clock. Ids end with the note's index."""
    rng = np.random.default_rng(list(recorder.encode()))
    delays_s = rng.uniform(0, 0.12, len(KINDS))
    arrivals_s = np.array([clock(true_s + delays_s[kind]) for true_s, kind in notes])
    recordings, events = [], []
    for from_s, to_s in files_s:
        name, started = f"{recorder}@{from_s}", START + timedelta(seconds=from_s)
        recordings.append(
            {"recording_id": name, "path": name, "recorder": recorder, "duration_s": to_s - from_s, "channels": 1}
            | {"started_clock": started, "started_utc": started, "is_timed": True, **columns}
        )
        for index in np.flatnonzero((arrivals_s >= from_s) & (arrivals_s < to_s)):
            length_s, low_hz, high_hz, shape = KINDS[notes[index][1]]
            start_s = arrivals_s[index] - from_s + rng.normal(0, 0.004)
            identity = {"event_id": f"{name}#{index}", "recording_id": name, "channel": 1}
            box = {"start_s": start_s, "end_s": start_s + length_s, "low_hz": low_hz, "high_hz": high_hz}
            events.append(identity | box | {"snr_db": rng.uniform(15, 30), "shape": shape})
    return recordings, events


def build_tables(*recorders):
    recordings = create_table([row for rows, _ in recorders for row in rows], RECORDINGS_WITH_METADATA)
    events = create_table([row for _, rows in recorders for row in rows], EVENTS)
    return recordings, create_table([], MICROPHONES), *convert_to_calls(events)


def convert_to_calls(events):
    """Return EVENTS, DETECTIONS and NAMES in which each event is a whole call."""
    return convert_to_events(events, pl.col("shape")), events.select(DETECTIONS.names), classify_events(events)


def classify_events(events):
    rows = events.select("event_id", "recording_id").iter_rows(named=True)
    return create_table([row | {"rank": 1, "scientific_name": "Parus major", "confidence": 0.9} for row in rows], NAMES)


def match_recorders(survey, *recorders):
    return match_and_locate_sounds(survey, *build_tables(*recorders))


def compute_mismatch_share(matched):
    """Return the share of (note, sound) pairs that do not correspond one to one."""
    members = matched.members.select("vocalization_id", note=pl.col("event_id").str.split("#").list.last()).unique()
    return 1 - len(members.filter(pl.col("note").is_unique(), pl.col("vocalization_id").is_unique())) / len(members)
