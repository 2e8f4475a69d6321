"""Waveform scenes with known boxes and species, on which the fusion is fitted."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import polars as pl
import soxr
from scipy import ndimage

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.audio.resampling import read_resampled_segment
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.models.lcc.grid import CELL_SIZE, compute_mel
from dawnchorus.tasks.training.clips import BOX, Calls
from dawnchorus.tasks.training.starter.corpus import BIRD, RATE_HZ, Recording, compute_power, measure_spectrum
from dawnchorus.tasks.training.starter.sources import FOCAL_SETS, read_split
from dawnchorus.tasks.training.starter.synthesis import apply_propagation
from dawnchorus.tasks.training.starter.tracks import TrackSampler

MIX_S = 24


class Scene(NamedTuple):
    source: str
    samples: np.ndarray  # at SAMPLE_RATE_HZ
    calls: Calls
    is_exhaustive: bool
    top_hz: float = RATE_HZ / 2
    subjects: np.ndarray | None = None  # [columns, rows]: the labelled species of the excerpt that dominates each cell


def generate_scenes(recordings: Sequence[Recording], data_directory: Path, mix_count: int) -> Iterator[Scene]:
    sampler = TrackSampler(recordings, synthetic_share=0, speed_range=1.03)
    yield from (_create_mix(sampler, np.random.default_rng([1, seed])) for seed in range(mix_count))
    # NIPS4B's clips are too short to fill a scene.
    sampler = TrackSampler([item for item in recordings if item.dataset != "nips4b"], synthetic_share=0, speed_range=1)
    yield from (_create_natural_mix(sampler, np.random.default_rng([2, seed])) for seed in range(mix_count))
    for dataset in sorted({"nbm", "nips4b"} & {recording.dataset for recording in recordings}):
        for (file,), rows in read_split(data_directory, dataset).group_by("file", maintain_order=True):
            segment = read_resampled_segment(str(data_directory / dataset / str(file)), 0, np.inf)
            yield Scene(dataset, segment.samples[0], _create_calls(rows), dataset == "nips4b", segment.top_hz)
    for recording in recordings:
        if recording.dataset == "no-birds":
            # Other speeds substitute for the dogs, doors and machines that the few clips lack.
            for speed in (1.0, 0.8, 1.3) if recording.kind == "background" else (1.0, 0.6, 0.75, 0.88, 1.15, 1.35, 1.6):
                samples = soxr.resample(recording.samples, RATE_HZ * speed, SAMPLE_RATE_HZ)
                yield Scene("no-birds", samples, Calls.from_duration(NOISE, 1e3), True)
        elif recording.dataset in FOCAL_SETS and recording.kind == BIRD and recording.cuts:
            boxes = np.vstack([cut.notes + np.array([1, 1, 0, 0]) * cut.offset_s for cut in recording.cuts])
            rows = pl.DataFrame(boxes, BOX, orient="row").with_columns(label=pl.lit(recording.cuts[0].species))
            yield Scene("focal", soxr.resample(recording.samples, RATE_HZ, SAMPLE_RATE_HZ), _create_calls(rows), False)


def _create_calls(labels: pl.DataFrame) -> Calls:
    return Calls.from_labels(labels.with_columns(call_type=pl.lit(None, pl.String), is_not=False))


def _create_mix(sampler: TrackSampler, rng: np.random.Generator) -> Scene:
    singer_count, samples = rng.integers(1, 7), sampler.draw_background(rng, MIX_S)
    noise = measure_spectrum(samples)[2]
    noise = np.maximum(noise, 0.1 * noise[20:85].mean())
    min_snr_db, boxes, labels = rng.uniform(12, 30), [np.zeros((0, 4))], []
    for _ in range(singer_count):
        track = sampler.draw_singer(rng, MIX_S, max_pause_s=14)
        if len(track.boxes):
            peak_ratio = (ndimage.uniform_filter(compute_power(track.samples), 3) / noise).max()
            snr_db = min(min_snr_db + rng.uniform(0, 20), track.max_snr_db + 2)
            samples = samples + track.samples * np.float32(np.sqrt(librosa.db_to_power(snr_db) / peak_ratio))
            boxes.append(track.boxes)
            labels += [track.species or UNKNOWN if track.is_bird else NOISE] * len(track.boxes)
    return Scene("mix", _prepare_samples(samples), Calls.from_species(np.vstack(boxes), np.array(labels)), True)


def _create_natural_mix(sampler: TrackSampler, rng: np.random.Generator) -> Scene:
    """Sum excerpts as they were recorded. Their background birds and faint songs have no labels."""
    boxes: list[np.ndarray] = []
    singer_count, excerpts, subjects = rng.integers(2, 5), [], []
    while len(boxes) < singer_count:
        mixture, track = sampler.draw_excerpt(rng, MIX_S)
        if len(track.boxes):
            peak = ndimage.uniform_filter(compute_power(track.samples), 3).max()
            gain = librosa.db_to_amplitude(rng.uniform(-12, 0)) / np.sqrt(peak)
            excerpts.append(apply_propagation(rng, mixture) * np.float32(gain))
            subjects.append(track.species or UNKNOWN)
            boxes.append(track.boxes)
    powers = [ndimage.uniform_filter(compute_mel(compute_power(excerpt)), CELL_SIZE) for excerpt in excerpts]
    dominant = np.array(subjects, object)[np.argmax(powers, axis=0)[1::CELL_SIZE, 1::CELL_SIZE].T]
    calls = Calls.from_species(np.vstack(boxes), np.repeat(subjects, list(map(len, boxes))))
    return Scene("natural", _prepare_samples(np.sum(excerpts, axis=0)), calls, False, subjects=dominant)


def _prepare_samples(samples: np.ndarray) -> np.ndarray:
    return soxr.resample(samples * np.float32(0.5 / np.abs(samples).max()), RATE_HZ, SAMPLE_RATE_HZ)
