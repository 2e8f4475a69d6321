"""A seeded array simulator: calls placed in space, as recorders with their own clocks and noise would record them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.audio.filters import filter_samples
from dawnchorus.tasks.simulate.noise import Seed, add_samples, generate_background

Point = tuple[float, float, float]  # metres east, north and up

SOUND_M_PER_S = 343.0
REFERENCE_M = 10.0  # a call's samples are what a microphone at this distance would record, without echoes
ECHO_EQUALS_DIRECT_M = 60.0
LEAVES_DB_PER_M = 0.03
AIR_DB_PER_M_KHZ2 = 0.0014  # near ISO 9613-1 at 15 C and 70% humidity


@dataclass(frozen=True)
class Call:
    samples: np.ndarray
    start_s: float  # true time
    position_m: Point


@dataclass(frozen=True)
class Recorder:
    name: str
    microphones_m: tuple[Point, ...]  # one for each channel
    offset_s: float = 0.0  # how far ahead its clock is at true time 0
    drift_ppm: float = 0.0
    noise_db: float = -55.0

    def get_arrival_s(self, call: Call, channel: int) -> float:
        """Return the recorder's clock time when `call` reaches `channel`, which counts from 1."""
        true_s = call.start_s + self.get_distance_m(call, channel) / SOUND_M_PER_S
        return true_s * (1 + self.drift_ppm * 1e-6) + self.offset_s

    def get_distance_m(self, call: Call, channel: int) -> float:
        return float(np.linalg.norm(np.subtract(call.position_m, self.microphones_m[channel - 1])))


def propagate_sound(samples: np.ndarray, distance_m: float, seed: Seed = 0, *, reverb_s: float = 0.5) -> np.ndarray:
    """Return 48 kHz `samples` after spreading, absorption and echoes: not delayed, and longer by half of `reverb_s`.

    `reverb_s` is the time in which echoes fall by 60 dB; 0 gives none.
    """
    white = np.random.default_rng(seed).standard_normal(1 + round(reverb_s / 2 * SAMPLE_RATE_HZ), np.float32)
    # Trunks and leaves give echoes whose share grows with distance.
    response = create_impulse_response(white, 30, np.sqrt(distance_m / ECHO_EQUALS_DIRECT_M))
    length = len(samples) + len(response) - 1
    size = fft.next_fast_len(length, real=True)
    khz = fft.rfftfreq(size, 1000 / SAMPLE_RATE_HZ).astype(np.float32)
    loss_db = (LEAVES_DB_PER_M + AIR_DB_PER_M_KHZ2 * khz**2) * float(distance_m)
    gain = REFERENCE_M / max(float(distance_m), 1.0) * 10 ** (-loss_db / 20)
    return filter_samples(samples.astype(np.float32), gain, size, response)[:length]


def record(
    recorder: Recorder, calls: Sequence[Call], from_s: float, duration_s: float, seed: int = 0, *, reverb_s: float = 0.5
) -> np.ndarray:
    """Return float32 [samples, channels]: the file that starts when the recorder's clock shows `from_s`."""
    name = list(recorder.name.encode())
    channels = []
    for channel in range(1, len(recorder.microphones_m) + 1):
        noise_rng = np.random.default_rng([seed, channel, round(abs(from_s)), *name])
        sound = generate_background(duration_s, noise_rng, level_db=recorder.noise_db)
        for index, call in enumerate(calls):
            start = round((recorder.get_arrival_s(call, channel) - from_s) * SAMPLE_RATE_HZ)
            if -len(call.samples) - reverb_s * SAMPLE_RATE_HZ < start < len(sound):
                echo_rng = np.random.default_rng([seed, channel, index, 0, *name])
                distance_m = recorder.get_distance_m(call, channel)
                add_samples(sound, propagate_sound(call.samples, distance_m, echo_rng, reverb_s=reverb_s), start)
        channels.append(sound)
    return np.column_stack(channels)


def create_impulse_response(white: np.ndarray, decay_db: float, echo_gain: float) -> np.ndarray:
    """Return, at unit energy, the direct sound and then the noise `white`, which decays by `decay_db`."""
    response = white * np.logspace(0, -decay_db / 20, len(white), dtype=np.float32)
    response *= echo_gain / np.linalg.norm(response)
    response[0] = 1
    return response / np.linalg.norm(response)
