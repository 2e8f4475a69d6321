"""Seeded non-bird sounds. Each is float32 at 48 kHz, with an RMS level of `level_db` dBFS."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.audio.filters import filter_spectrum

Seed = int | Generator


def generate_background(duration_s: float, seed: Seed = 0, *, level_db: float = -55.0) -> np.ndarray:
    """Return a low rumble over the microphone's self-noise, as at a calm site."""
    sound = _draw_noise(duration_s, lambda hz: np.sqrt(1 + 1500 / (hz + 50)), np.random.default_rng(seed))
    return _scale_to_level(sound, level_db)


def generate_wind(duration_s: float, seed: Seed = 0, *, level_db: float = -35.0) -> np.ndarray:
    """Return gusts that buffet the microphone and rustle leaves."""
    rng = np.random.default_rng(seed)
    corner_hz = rng.uniform(80, 300)
    buffeting = _scale_to_level(_draw_noise(duration_s, lambda hz: 1 / (1 + (hz / corner_hz) ** 2), rng), 0)
    leaves = _draw_band_noise(duration_s, (2000, 5000), 1.2, rng)
    gusts = np.exp(0.7 * _draw_curve(len(leaves), rng.uniform(0.8, 3), rng))
    flutter = np.exp(0.4 * _draw_curve(len(leaves), 0.08, rng))
    return _scale_to_level(gusts * (flutter * buffeting + _scale_to_level(leaves, rng.uniform(-30, -15))), level_db)


def generate_rain(duration_s: float, seed: Seed = 0, *, level_db: float = -40.0) -> np.ndarray:
    """Return the hiss of distant drops, with near ones that click on leaves and ring on the recorder's case."""
    rng = np.random.default_rng(seed)
    sound = _scale_to_level(_draw_band_noise(duration_s, (2500, 6000), 1.5, rng), 0)
    time_s = np.arange(round(0.04 * SAMPLE_RATE_HZ)) / SAMPLE_RATE_HZ
    for start in rng.integers(0, len(sound), rng.poisson(rng.uniform(5, 40) * duration_s)):
        ring = np.sin(2 * np.pi * rng.uniform(700, 7000) * time_s) * np.exp(-time_s / rng.uniform(0.001, 0.007))
        tick = rng.standard_normal(len(time_s)) * np.exp(-time_s / 0.001)
        add_samples(sound, rng.lognormal(1.6, 0.8) * (rng.random() * ring + tick), start)
    return _scale_to_level(sound, level_db)


def generate_insect_chorus(duration_s: float, seed: Seed = 0, *, level_db: float = -40.0) -> np.ndarray:
    """Return a few crickets, which chirp on one pitch, and bush-crickets, which rasp in a wide band."""
    rng = np.random.default_rng(seed)
    sound = np.zeros(_count_samples(duration_s), np.float32)
    time_s = np.arange(len(sound)) / SAMPLE_RATE_HZ
    for _ in range(rng.integers(2, 6)):
        if rng.random() < 0.6:
            carrier = np.sin(2 * np.pi * rng.uniform(2500, 7500) * time_s + 3 * _draw_curve(len(sound), 0.02, rng))
        else:
            carrier = _scale_to_level(_draw_band_noise(duration_s, (7000, 13000), 0.2, rng), -3)
        pulses = np.sin(2 * np.pi * rng.uniform(15, 70) * time_s).clip(0) ** 2
        cycle = 2 * np.pi * rng.uniform(0.3, 4) * time_s + _draw_curve(len(sound), 2, rng)
        chirps = (8 * (np.sin(cycle) - rng.uniform(-1.2, 0.6))).clip(0, 1)
        sound += rng.lognormal(0, 0.6) * carrier * pulses * chirps
    return _scale_to_level(sound, level_db)


def add_samples(target: np.ndarray, samples: np.ndarray, start: int) -> None:
    """Add `samples` to `target` at index `start`, which may be negative. The part outside `target` is dropped."""
    overlap = samples[max(-start, 0) : max(len(target) - start, 0)]
    target[max(start, 0) :][: len(overlap)] += overlap


def _count_samples(duration_s: float) -> int:
    return max(round(duration_s * SAMPLE_RATE_HZ), 1)


def _draw_noise(duration_s: float, get_gain: Callable[[np.ndarray], np.ndarray], rng: Generator) -> np.ndarray:
    """Return white noise, filtered by `get_gain` of the frequency in Hz."""
    white = rng.standard_normal(_count_samples(duration_s), np.float32)
    return filter_spectrum(white, SAMPLE_RATE_HZ, get_gain)


def _draw_band_noise(duration_s: float, range_hz: tuple[int, int], octaves: float, rng: Generator) -> np.ndarray:
    """Return a Gaussian band whose centre is drawn from `range_hz`."""
    return _draw_noise(
        duration_s, lambda hz: np.exp(-0.5 * (np.log2((hz + 1) / rng.uniform(*range_hz)) / octaves) ** 2), rng
    )


def _draw_curve(length: int, step_s: float, rng: Generator) -> np.ndarray:
    """Return a piecewise linear curve through standard normal values `step_s` apart."""
    steps = np.arange(length) / (step_s * SAMPLE_RATE_HZ)
    knots = rng.standard_normal(int(steps[-1]) + 2)
    return np.interp(steps, np.arange(len(knots)), knots).astype(np.float32)


def _scale_to_level(sound: np.ndarray, level_db: float) -> np.ndarray:
    rms = float(np.sqrt(np.mean(np.square(sound)))) or 1.0
    return (sound * (10 ** (level_db / 20) / rms)).astype(np.float32)
