"""The demo card: two synthetic May days in Provence, as three recorders with four microphones would record them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import soxr

from dawnchorus.core.atomic_io import write_text_atomically
from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.errors import UsageError
from dawnchorus.tasks.simulate import voices
from dawnchorus.tasks.simulate.files import NOTE, Take, write_audiomoth, write_song_meter
from dawnchorus.tasks.simulate.scene import Call, Point, Recorder, record

DEMO_SITE = "Synthetic demo"  # for `--site`: without one, each recorder would be a site of its own
FIRST_MIDNIGHT = datetime(2024, 5, 14, tzinfo=timezone(timedelta(hours=2)))
POSITION = (43.82, 5.31)
HOURS = 48
FILE_S = 15
FILE_RATE_HZ = 16_000
LABEL_FILE = "SYNTHETIC.txt"
LABEL = f"""{NOTE}

The birds are pure-tone imitations of Common Cuckoo, Great Tit and Eurasian Hoopoe by day, and of Eurasian Scops-Owl,
Tawny Owl and Little Owl at dusk and by night. The place, dates and serial numbers are made up.
A stereo Song Meter and two AudioMoths, whose clocks differ, record {FILE_S} seconds an hour.
"""

SONG_METER = Recorder("SYNTHETIC", ((0, 0, 1.5), (0.2, 0, 1.5)), noise_db=-56)
AUDIOMOTHS = (
    Recorder("DE00000000000001", ((35, 5, 1.5),), offset_s=1.3, drift_ppm=4, noise_db=-53),
    Recorder("DE00000000000002", ((15, 32, 1.5),), offset_s=-0.7, drift_ppm=-3, noise_db=-54),
)


@dataclass(frozen=True)
class Bird:
    voice: Callable[[np.random.Generator], np.ndarray]
    position_m: Point
    peaks: tuple[tuple[float, float, float], ...]  # local hour, hours either side, and songs in a file

    def get_song_rate(self, hour: float) -> float:
        distances = ((abs(((hour - peak + 12) % 24 - 12) / width), songs) for peak, width, songs in self.peaks)
        return sum(songs * math.exp(-(distance**3)) for distance, songs in distances)


BIRDS = (
    Bird(voices.great_tit, (12, 4, 6), ((7.2, 1.8, 2.4), (11, 3, 0.8), (18, 2.2, 1.2))),
    Bird(voices.cuckoo, (-5, 22, 12), ((7.5, 2.2, 1.5), (19.3, 1.6, 1.0))),
    Bird(voices.hoopoe, (32, 22, 4), ((10.5, 2.3, 1.3), (15.5, 2.5, 1.0))),
    Bird(voices.scops_owl, (22, -8, 7), ((23.5, 1.9, 1.5), (3, 1.8, 1.1))),
    Bird(voices.tawny_owl, (2, 34, 10), ((1.5, 2.8, 1.0),)),
    Bird(voices.little_owl, (20, 14, 3), ((21.7, 1.0, 1.6), (5, 0.8, 1.1))),
)


def write_demo_card(directory: Path | str, hours: Iterable[int] = range(HOURS)) -> None:
    """Write the same card on every call. `hours` count from the first midnight."""
    directory = Path(directory)
    is_in_use = directory.exists() and (directory.is_file() or any(directory.iterdir()))
    if is_in_use and not (directory / LABEL_FILE).exists():
        raise UsageError(f"{directory} is in use. Name a new or empty directory, to keep synthetic audio separate.")
    write_text_atomically(directory / LABEL_FILE, LABEL)
    for hour in hours:
        calls = _schedule_calls(hour)
        write_song_meter(directory / "song-meter", SONG_METER.name, "SMA00000", _record_take(SONG_METER, calls, hour))
        for number, recorder in enumerate(AUDIOMOTHS, 1):
            write_audiomoth(directory / f"audiomoth-{number}", recorder.name, _record_take(recorder, calls, hour))


def _schedule_calls(hour: int) -> list[Call]:
    """Give each song its own time slot, because real birds mostly avoid overlap."""
    rng = np.random.default_rng(hour)
    singers = [bird for bird in BIRDS for _ in range(int(bird.get_song_rate(hour % 24) + rng.uniform(0.1, 0.9)))]
    slot_s = (FILE_S - 2) / max(len(singers), 1)
    calls = []
    for slot, singer in enumerate(rng.permutation(len(singers))):
        song = singers[singer].voice(rng)
        start_s = 1 + slot * slot_s + rng.uniform(0, max(slot_s - len(song) / SAMPLE_RATE_HZ, 0))
        east_m, north_m, up_m = singers[singer].position_m + rng.normal(0, (3, 3, 1))
        calls.append(Call(song, hour * 3600 + start_s, (east_m, north_m, up_m)))
    return calls


def _record_take(recorder: Recorder, calls: list[Call], hour: int) -> Take:
    samples = record(recorder, calls, hour * 3600, FILE_S, seed=hour, reverb_s=0.3)
    samples = soxr.resample(samples, SAMPLE_RATE_HZ, FILE_RATE_HZ)
    battery_v, temperature_c = 4.7 - hour / 200, 16 + 7 * math.cos(2 * math.pi * (hour - 15) / 24)
    return Take(samples, FILE_RATE_HZ, FIRST_MIDNIGHT + timedelta(hours=hour), POSITION, battery_v, temperature_c)
