"""Render one singer, or one background, as a track whose vocalizations are known exactly. Scenes are sums of tracks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import librosa
import numpy as np
import soxr

from dawnchorus.tasks.simulate import add_samples
from dawnchorus.tasks.training.starter import corpus, synthesis
from dawnchorus.tasks.training.starter.corpus import BACKGROUND, BIRD, NON_BIRD, RATE_HZ, Cut, Recording
from dawnchorus.tasks.training.starter.synthesis import draw_log_uniform, synthesize_noise

JOIN_GAP_S = 0.5
# Draws of a singer from each data set, for each of its recordings. NIPS4B has many short clips with faint calls.
DATASET_WEIGHTS = {
    "songs": 0.8,
    "focal-europe": 1.5,
    "focal-puerto-rico": 0.4,
    "focal-world": 1.2,
    "nbm": 0.8,
    "nips4b": 0.35,
}
NON_BIRD_WEIGHT = 0.6


class Track(NamedTuple):
    samples: np.ndarray
    boxes: np.ndarray  # [vocalizations, 4]: start_s, end_s, low_hz, high_hz, in order of time
    species: str | None = None
    is_bird: bool = True
    max_snr_db: float = 60.0  # above this, the edges of the mask that extracted it exceed the noise


class TrackSampler:
    def __init__(self, recordings: Sequence[Recording], *, synthetic_share: float, speed_range: float) -> None:
        self._synthetic_share, self._speed_range = synthetic_share, speed_range
        cleaned = (replace(item, cuts=list(filter(_is_clean, item.cuts))) for item in recordings)
        self._singers = singers = [recording for recording in cleaned if recording.cuts]
        weights = [NON_BIRD_WEIGHT if item.kind == NON_BIRD else DATASET_WEIGHTS[item.dataset] for item in singers]
        self._weights = np.array(weights) / sum(weights)
        self._backgrounds = [recording for recording in recordings if recording.kind == BACKGROUND]
        self._natural = [item for item in recordings if item.kind == BIRD and item.dataset != "songs"]

    def draw_singer(self, rng: np.random.Generator, duration_s: float, max_pause_s: float = 7) -> Track:
        if rng.random() < self._synthetic_share:
            cuts, is_bird = synthesis.synthesize_repertoire(rng), True
        else:
            recording = self._singers[rng.choice(len(self._singers), p=self._weights)]
            cuts, is_bird = _select_cuts(rng, recording.cuts), recording.kind == BIRD
        speed = self._speed_range ** rng.uniform(-1, 1)
        if self._speed_range > 1.2 and is_bird and rng.random() < 0.08:
            speed *= rng.uniform(0.2, 0.5)  # few real singers are as low as an owl or a dove
        samples, boxes = _arrange_cuts(rng, [_change_speed(cut, speed) for cut in cuts], duration_s, max_pause_s)
        max_snr_db = min(cut.snr_db for cut in cuts) + 2
        return Track(synthesis.apply_propagation(rng, samples), boxes, cuts[0].species, is_bird, max_snr_db)

    def draw_background(self, rng: np.random.Generator, duration_s: float) -> np.ndarray:
        """Return sound with no bird as its subject."""
        length = round(duration_s * RATE_HZ)
        noise = synthesize_noise(rng, length)
        if rng.random() < 0.25:
            return noise / noise.std()
        samples = self._backgrounds[rng.integers(len(self._backgrounds))].samples
        samples = soxr.resample(samples, RATE_HZ * 1.25 ** rng.uniform(-1, 1), RATE_HZ, "LQ")
        samples = np.resize(np.concatenate([samples, samples[::-1]]), length + len(samples))
        samples = samples[rng.integers(len(samples) - length) :][:length]
        return samples / (samples.std() + 1e-9) + noise / noise.std() * np.float32(draw_log_uniform(rng, 0.003, 0.5))

    def draw_excerpt(self, rng: np.random.Generator, duration_s: float) -> tuple[np.ndarray, Track]:
        """Return an excerpt as it was recorded, which may contain unlabelled birds, and one singer's track in it."""
        recording = self._natural[rng.integers(len(self._natural))]
        speed, length = self._speed_range ** rng.uniform(-0.5, 0.5), round(duration_s * RATE_HZ)
        source_length = round(length * speed) + 8
        start = int(rng.uniform(*sorted([0, len(recording.samples) - source_length])))
        mixture, singer = np.zeros((2, source_length), np.float32)
        if len(recording.samples) < source_length:
            mixture = synthesize_noise(rng, source_length, corpus.measure_spectrum(recording.samples)[2])
            mixture[-start:][: len(recording.samples)] = 0
        add_samples(mixture, recording.samples, -start)
        species = recording.cuts[rng.integers(len(recording.cuts))].species if recording.cuts else None
        boxes = []
        for cut in (cut for cut in recording.cuts if cut.species == species):
            add_samples(singer, cut.samples, round(cut.offset_s * RATE_HZ) - start)
            boxes.extend((cut.notes + np.array([1, 1, 0, 0]) * (cut.offset_s - start / RATE_HZ)) * _get_scale(speed))
        mixture, singer = (soxr.resample(part, RATE_HZ * speed, RATE_HZ, "LQ")[:length] for part in (mixture, singer))
        return mixture, Track(singer, _join_boxes(boxes, duration_s), species)


def _is_clean(cut: Cut) -> bool:
    """Reject a very long cut, which is usually a chorus whose birds were not separated."""
    return bool(cut.notes[-1, 1] - cut.notes[0, 0] <= (6 if cut.snr_db > 45 else 4))


def _select_cuts(rng: np.random.Generator, cuts: list[Cut]) -> list[Cut]:
    first = cuts[rng.integers(len(cuts))]
    others = [cut for cut in cuts if cut.species == first.species]
    return [first] if rng.random() < 0.3 else [first, *(others[index] for index in rng.integers(len(others), size=3))]


def _get_scale(speed: float) -> np.ndarray:
    return np.array([1 / speed, 1 / speed, speed, speed])


def _change_speed(cut: Cut, speed: float) -> Cut:
    samples = soxr.resample(cut.samples, RATE_HZ * speed, RATE_HZ, "LQ") / np.float32(np.sqrt(cut.peak))
    return cut._replace(samples=samples, notes=cut.notes * _get_scale(speed))


def _arrange_cuts(
    rng: np.random.Generator, cuts: list[Cut], duration_s: float, max_pause_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """Place the cuts one after another. Short ones may form series, which are single vocalizations."""
    samples, boxes = np.zeros(round(duration_s * RATE_HZ), np.float32), []
    pause_s, series_gap_s = draw_log_uniform(rng, max_pause_s / 11, max_pause_s), rng.uniform(0.04, 0.38)
    series_share = rng.choice([0, 0, 0, 0.5, 0.8])
    time_s = rng.uniform(-1, min(pause_s, duration_s - 1))
    while time_s < duration_s:
        cut = cuts[rng.integers(len(cuts))]
        offset_s, length_s = time_s - cut.notes[0, 0], cut.notes[-1, 1] - cut.notes[0, 0]
        gain = np.float32(librosa.db_to_amplitude(rng.normal(0, 2)))
        add_samples(samples, cut.samples * gain, round(offset_s * RATE_HZ))
        boxes.extend(cut.notes + np.array([offset_s, offset_s, 0, 0]))
        is_series = length_s < 0.8 and rng.random() < series_share
        jitter = rng.uniform(0.85, 1.15)
        time_s += length_s + (series_gap_s * jitter if is_series else max(pause_s * jitter, 0.6))
    return samples, _join_boxes(boxes, duration_s)


def _join_boxes(boxes: list[np.ndarray], duration_s: float) -> np.ndarray:
    joined: list[np.ndarray] = []
    for box in sorted(boxes, key=lambda box: box[0]):
        if joined and box[0] - joined[-1][1] < JOIN_GAP_S:
            joined[-1] = np.where([True, False, True, False], np.minimum(box, joined[-1]), np.maximum(box, joined[-1]))
        elif box[1] > 0.01 and box[0] < duration_s - 0.01:
            joined.append(box)
    return np.array(joined).reshape(-1, 4).clip(0, [duration_s, duration_s, RATE_HZ / 2, RATE_HZ / 2])
