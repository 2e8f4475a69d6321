"""Pure-tone imitations of a few European birds, close enough for BirdNET to identify them. No recording is used."""

from collections.abc import Sequence

import numpy as np

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ

Note = tuple[float, float, Sequence[float]]  # start_s, length_s, and the pitches in Hz that it glides through
PEAK = 0.1


def whistle(notes: Sequence[Note], *, overtone: float = 0.0) -> np.ndarray:
    """Return float32 at 48 kHz. `overtone` is the amplitude of the second harmonic relative to the first."""
    song = np.zeros(round(max(start_s + length_s for start_s, length_s, _ in notes) * SAMPLE_RATE_HZ) + 1, np.float32)
    for start_s, length_s, pitches_hz in notes:
        progress = np.linspace(0, 1, int(length_s * SAMPLE_RATE_HZ))
        hz = np.interp(progress, np.linspace(0, 1, len(pitches_hz)), pitches_hz)
        phase = 2 * np.pi * np.cumsum(hz) / SAMPLE_RATE_HZ
        tone = PEAK * np.abs(np.sin(np.pi * progress)) * (np.sin(phase) + overtone * np.sin(2 * phase))
        song[int(start_s * SAMPLE_RATE_HZ) :][: len(tone)] += tone
    return song


def _repeat_motif(motif: Sequence[Note], count: int, period_s: float, rng: np.random.Generator) -> list[Note]:
    """Vary the pitch by 2% and each period by 5%, as a real bird does."""
    pitch, starts_s = rng.uniform(0.98, 1.02), np.cumsum([0, *(period_s * rng.uniform(0.95, 1.05, count - 1))])
    notes = [(start_s, length_s, [pitch * hz for hz in glide]) for start_s, length_s, glide in motif]
    return [(from_s + start_s, length_s, glide) for from_s in starts_s for start_s, length_s, glide in notes]


def cuckoo(rng: np.random.Generator) -> np.ndarray:
    motif = [(0, 0.12, [600, 690, 700, 620]), (0.3, 0.28, [520, 545, 545, 535])]
    return whistle(_repeat_motif(motif, int(rng.integers(3, 6)), 1.25, rng), overtone=0.02)


def great_tit(rng: np.random.Generator) -> np.ndarray:
    motif = [(0, 0.1, [5200, 5100, 5000]), (0.16, 0.14, [3700, 3600, 3600])]
    return whistle(_repeat_motif(motif, int(rng.integers(5, 8)), 0.38, rng))


def hoopoe(rng: np.random.Generator) -> np.ndarray:
    motif = [(0.2 * note, 0.085, [520, 570, 570, 530]) for note in range(3)]
    return whistle(_repeat_motif(motif, int(rng.integers(2, 4)), 1.8, rng), overtone=0.02)


def scops_owl(rng: np.random.Generator) -> np.ndarray:
    return whistle(_repeat_motif([(0, 0.24, [1550, 1300, 1220, 1210, 1220, 1230, 1220])], 3, 2.6, rng), overtone=0.02)


def tawny_owl(rng: np.random.Generator) -> np.ndarray:
    quaver = [720 + 150 * np.sin(np.pi * step / 34) ** 0.5 + 45 * (-1) ** step * (step < 16) for step in range(33)]
    motif = [(0, 0.75, [700, 880, 920, 920, 900, 860, 720]), (3.0, 0.08, [700, 780, 700]), (3.5, 1.4, quaver)]
    return whistle(_repeat_motif(motif, 1, 0, rng), overtone=0.03)


def little_owl(rng: np.random.Generator) -> np.ndarray:
    return whistle(
        _repeat_motif([(0, 0.55, [850, 950, 1000, 1050, 1120, 1250, 1450, 1100])], 2, 3.5, rng), overtone=0.15
    )
