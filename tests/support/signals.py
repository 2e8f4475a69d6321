"""Synthetic signals with known events."""

import numpy as np

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, TOP_HZ
from dawnchorus.core.settings import ExtractorSettings
from dawnchorus.tasks.detection.events.background import estimate_background
from dawnchorus.tasks.detection.events.extractor import extract_events

NOISE_RMS = 1e-3


def create_noise(duration_s, seed=0):
    return NOISE_RMS * np.random.default_rng(seed).standard_normal(round(duration_s * SAMPLE_RATE_HZ), np.float32)


def add_note(samples, start_s, duration_s, hz, *, to_hz=None, snr_db=25, harmonics=1):
    """Add a tone or sweep that is `snr_db` above the noise in a band of 280 Hz."""
    length = round(duration_s * SAMPLE_RATE_HZ)
    phase = 2 * np.pi * np.cumsum(np.linspace(hz, to_hz or hz, length)) / SAMPLE_RATE_HZ
    fade = np.sin(np.pi / 2 * np.clip(np.minimum(np.arange(length), np.arange(length)[::-1]) / 480, 0, 1)) ** 2
    amplitude = NOISE_RMS * np.sqrt(2 * 280 / (SAMPLE_RATE_HZ / 2)) * 10 ** (snr_db / 20)
    first = round(start_s * SAMPLE_RATE_HZ)
    samples[first : first + length] += amplitude * fade * sum(np.sin(k * phase) / k for k in range(1, harmonics + 1))
    return samples


def create_chorus(duration_s, seed):
    rng = np.random.default_rng(seed)
    samples = create_noise(duration_s, seed)
    for _ in range(round(3 * duration_s)):
        length_s, hz = rng.choice([0.05, 0.15, 0.4, 1.5]), rng.uniform(200, 7000)
        start_s, to_hz = rng.uniform(0, duration_s - length_s), hz * rng.uniform(0.7, 1.3)
        add_note(samples, start_s, length_s, hz, to_hz=to_hz, snr_db=rng.uniform(3, 40), harmonics=rng.integers(1, 3))
    return samples


def detect_events(samples, *, settings=None, top_hz=TOP_HZ, **options):
    settings = ExtractorSettings(**settings or {})
    return extract_events(
        estimate_background(samples, lowest_hz=settings.lowest_hz, top_hz=top_hz), settings, **options
    )
