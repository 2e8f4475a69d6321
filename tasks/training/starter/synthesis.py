"""Synthetic singers and noise. An hour of real song has too few kinds of sound for the LCC to generalize from."""

import librosa
import numpy as np
from scipy import fft

from dawnchorus.core.audio.filters import filter_samples
from dawnchorus.tasks.simulate import create_impulse_response
from dawnchorus.tasks.training.starter.corpus import RATE_HZ, Cut, create_cut

_WINDOW_ENERGY = 192  # of the STFT's Hann window


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def create_curve(rng: np.random.Generator, length: int, knot_count: int) -> np.ndarray:
    return np.interp(np.linspace(0, knot_count - 1, length), np.arange(knot_count), rng.standard_normal(knot_count))


def synthesize_repertoire(rng: np.random.Generator) -> list[Cut]:
    """Return the songs of one synthetic bird: sections of repeated notes around one pitch, in one timbre."""
    pitch_hz = draw_log_uniform(rng, 250, 2000) if rng.random() < 0.3 else rng.uniform(2000, 8000)
    rolloff = float(rng.choice([0.02, 0.1, 0.5, 0.9])) if pitch_hz < 3000 else 0.03
    songs = []
    for _ in range(rng.integers(1, 3)):
        parts = []
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 5])):
            notes = [_synthesize_note(rng, pitch_hz, rolloff) for _ in range(rng.choice([1, 1, 2, 3]))]
            gap = np.zeros(int(draw_log_uniform(rng, 0.01, 0.35) * RATE_HZ), np.float32)
            gaps = [gap[: int(len(gap) * rng.uniform(0.4, 1))] for _ in notes]
            motif = np.concatenate([part for pair in zip(notes, gaps, strict=True) for part in pair])
            repeat_count = int(draw_log_uniform(rng, 1, max(2.5 * RATE_HZ / len(motif), 1.1)))
            parts += [motif * gain for gain in np.exp(0.4 * create_curve(rng, repeat_count, 3)).astype(np.float32)]
        songs.append(create_cut(np.pad(np.concatenate(parts)[: 6 * RATE_HZ], 400)))
    return songs


def _synthesize_note(rng: np.random.Generator, pitch_hz: float, rolloff: float) -> np.ndarray:
    length = int(draw_log_uniform(rng, 0.02 + 20 / pitch_hz, 0.6) * RATE_HZ)
    progress = np.linspace(0, 1, length)
    offset, depth = rng.normal(0, 0.16), draw_log_uniform(rng, 0.01, 0.3)
    contour = offset + depth * create_curve(rng, length, int(rng.integers(2, 6)))
    envelope = np.abs(np.sin(np.pi * progress ** rng.uniform(0.4, 1.4))) ** rng.uniform(0.3, 1.5)
    if rng.random() < 0.25:
        buzz = np.sin(2 * np.pi * rng.uniform(15, 140) * length / RATE_HZ * progress)
        contour += rng.uniform(0, 0.12) * buzz
        envelope *= 1 + rng.random() * buzz
    if rng.random() < 0.15:
        contour += rng.uniform(0.05, 0.3) * create_curve(rng, length, max(length // 12, 2))
    hz = np.minimum(pitch_hz * np.exp(contour), 11_500)
    phase = (2 * np.pi * np.cumsum(hz) / RATE_HZ).astype(np.float32)
    harmonics = [number for number in range(1, 9) if number * hz.max() < RATE_HZ / 2 and rolloff ** (number - 1) > 0.01]
    tone = sum(rolloff ** (number - 1) * rng.uniform(0.4, 1) * np.sin(number * phase) for number in harmonics)
    return (tone * envelope * rng.uniform(0.4, 1)).astype(np.float32)


def synthesize_noise(rng: np.random.Generator, length: int, spectrum: np.ndarray | None = None) -> np.ndarray:
    """Return stationary noise with the power `spectrum`, or else with a random one that may have insect bands."""
    hz = fft.rfftfreq(length, 1 / RATE_HZ)
    if spectrum is None:
        gain = (1 + hz / draw_log_uniform(rng, 100, 3000)) ** -rng.uniform(0, 1.2)
        gain *= np.exp(0.3 * create_curve(rng, len(hz), 12))
        for _ in range(rng.choice([0, 0, 0, 1, 2, 3])):
            band = np.exp(-0.5 * ((hz - rng.uniform(2000, 11_000)) / draw_log_uniform(rng, 40, 900)) ** 2)
            gain *= 1 + draw_log_uniform(rng, 1, 20) * band
    else:
        gain = np.sqrt(np.interp(hz, np.linspace(0, RATE_HZ / 2, len(spectrum)), spectrum) / _WINDOW_ENERGY)
    return filter_samples(rng.standard_normal(length, np.float32), gain.astype(np.float32), length)


def apply_propagation(rng: np.random.Generator, samples: np.ndarray) -> np.ndarray:
    """Add the reverberation, absorption and coloration of a random path."""
    size = fft.next_fast_len(len(samples) + RATE_HZ, real=True)
    khz = fft.rfftfreq(size, 1000 / RATE_HZ)
    gain_db = rng.uniform(0, 2.5) * create_curve(rng, len(khz), 14) - rng.uniform(-0.3, 1.3) * khz
    response = None
    if rng.random() < 0.55:
        white = rng.standard_normal(int(rng.uniform(0.1, 0.9) * RATE_HZ), np.float32)
        response = create_impulse_response(white, 50, draw_log_uniform(rng, 0.15, 2.5))
    return filter_samples(samples, librosa.db_to_amplitude(gain_db).astype(np.float32), size, response)[: len(samples)]
