"""Simulated audio of a microphone array, and the tables that the extractor gives for it."""

from datetime import datetime

import soundfile
from support.event_tables import convert_to_calls

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.settings import ExtractorSettings
from dawnchorus.core.storage.schemas import EVENTS, MEASURES, MICROPHONES, RECORDINGS_WITH_METADATA
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.batches.sounds import match_and_locate_sounds
from dawnchorus.tasks.detection.events.extractor import find_events
from dawnchorus.tasks.detection.events.measurement import trace_ridges
from dawnchorus.tasks.ingest.inventory import scan_cards
from dawnchorus.tasks.simulate import voices
from dawnchorus.tasks.simulate.scene import Recorder, record

SQUARE_M = ((0, 0, 1), (40, 0, 1), (0, 40, 1), (40, 40, 1), (20, -15, 1), (-12, 22, 1))
SOURCE_M = (13, 27, 6)
START = datetime(2024, 5, 1, 5)


def create_sweep(from_hz, to_hz, length_s=0.2):
    return voices.whistle([(0, length_s, [from_hz, to_hz])])


def render_audio(microphones_m, calls, duration_s=6, **clock):
    return record(Recorder(str(microphones_m), microphones_m, **clock), calls, 0, duration_s, reverb_s=0.25)


def extract_tables(survey, files, microphones_m=(), **columns):
    """Return the input tables of matching for one file from each recorder. Each event is a whole call."""
    recordings, channels, events = [], [], []
    for number, audio in enumerate(files):
        path = survey.root.parent / "cards" / f"{number}-{audio.shape[1]}" / "20240501_050000.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, audio, SAMPLE_RATE_HZ)
        row = scan_cards(survey, [path]).recordings.filter(path=str(path)).row(0, named=True)
        recordings.append(row | {"recorder": f"R{number}", "started_clock": START, "is_timed": True, **columns})
        for channel, samples in enumerate(audio.T, 1):
            extracted = find_events(samples.copy(), settings=ExtractorSettings())
            channels.append({"recording_id": row["recording_id"], "channel": channel})
            for index, shape in enumerate(trace_ridges(extracted.patch, extracted.low_hz, extracted.high_hz)):
                measures = {column: getattr(extracted, column)[index].item() for column in MEASURES}
                identity = {"event_id": f"{row['recording_id']}-{channel}-{index}", "shape": shape}
                events.append(channels[-1] | measures | identity)
    positions = [row | {"x_m": x, "y_m": y, "z_m": z} for row, (x, y, z) in zip(channels, microphones_m, strict=False)]
    events = create_table(events, EVENTS)
    return (
        create_table(recordings, RECORDINGS_WITH_METADATA),
        create_table(positions, MICROPHONES),
        *convert_to_calls(events),
    )


def find_sounds(survey, *arguments, **columns):
    return match_and_locate_sounds(survey, *extract_tables(survey, *arguments, **columns)).sounds
