"""Simulate six-microphone scenes from real songs, with the true call of every detection. Used by arrays.py."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import soundfile
import soxr
from scipy import signal

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.settings import ExtractorSettings
from dawnchorus.core.storage.schemas import RECORDINGS_WITH_METADATA
from dawnchorus.core.storage.shards import read_analysis
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.batches.analysis import analyse_batch
from dawnchorus.tasks.batches.planning import Batch, Chunk
from dawnchorus.tasks.classification.scoring import classify_shards, load_classification, plan_classification
from dawnchorus.tasks.detection.events.extractor import find_events
from dawnchorus.tasks.ingest.inventory import scan_cards
from dawnchorus.tasks.simulate.scene import Call, Recorder, record
from dawnchorus.tasks.training.clips import BOX
from dawnchorus.tasks.training.metrics import compare_boxes

START_TIME = datetime(2024, 5, 1, 4)
FILE_S = 300
ARRAY_SIDE_M = 50
MIN_SNR_DB = 15
MAX_PHRASE_S = 3.0


@dataclass
class Scene:
    recorders: list
    calls: list
    recordings: pl.DataFrame
    events: pl.DataFrame
    detections: pl.DataFrame  # with `call`, an index into `calls` that is null for noise
    species: pl.DataFrame


def extract_repertoire(path):
    """Return up to ten high-SNR phrases from the recording at `path`, with the background removed."""
    with soundfile.SoundFile(path) as audio:
        samples = audio.read(40 * audio.samplerate, "float32", always_2d=True)[:, 0]
        samples = soxr.resample(samples, audio.samplerate, SAMPLE_RATE_HZ)
    events = find_events(samples, settings=ExtractorSettings())
    is_loud = events.level_db > events.level_db.max(initial=-200) - 15
    selected = np.flatnonzero((events.snr_db > MIN_SNR_DB) & is_loud)
    gaps_s = events.start_s[selected[1:]] - events.end_s[selected[:-1]]
    runs = np.split(selected, np.flatnonzero(gaps_s > 0.5) + 1)
    phrases = [run[events.end_s[run] < events.start_s[run[0]] + MAX_PHRASE_S] for run in runs if len(run)]
    phrases = [indices for indices in phrases if len(indices)]
    return [_isolate_phrase(samples, events, indices) for indices in phrases[:10]]


def _isolate_phrase(samples, events, indices):
    from_s = max(events.start_s[indices[0]] - 0.05, 0)
    samples = samples[round(from_s * SAMPLE_RATE_HZ) : round((events.end_s[indices].max() + 0.05) * SAMPLE_RATE_HZ)]
    hz, time_s, spectrum = signal.stft(samples, SAMPLE_RATE_HZ, nperseg=512)
    mask = np.zeros(spectrum.shape, bool)
    for index in indices:
        in_time = (time_s + from_s >= events.start_s[index]) & (time_s + from_s <= events.end_s[index])
        mask |= np.outer((hz >= events.low_hz[index] - 200) & (hz <= events.high_hz[index] + 200), in_time)
    magnitude = np.abs(spectrum) * mask
    isolated = signal.istft(spectrum * (magnitude / (0.05 * magnitude.max())).clip(0, 1) ** 2, nperseg=512)[1]
    return (0.1 * isolated / np.abs(isolated).max()).astype(np.float32)


def schedule_calls(repertoires, duration_s, bird_count, rng):
    """Return the calls of `bird_count` simultaneous birds, which sing bouts from perches in and around the array."""
    calls = []
    for _ in range(bird_count):
        time_s = -40 + rng.uniform(0, 20)
        while time_s < duration_s + 40:
            phrases = repertoires[rng.integers(len(repertoires))]
            gain = np.float32(10 ** (rng.uniform(-12, 6) / 20))
            perch_m = (*rng.uniform(-25, ARRAY_SIDE_M + 25, 2), rng.uniform(1, 15))
            pause_s = rng.uniform(2, 8)
            for _ in range(rng.integers(1, 15)):
                calls.append(Call(gain * phrases[rng.integers(len(phrases))], time_s, perch_m))
                time_s += len(calls[-1].samples) / SAMPLE_RATE_HZ
                time_s += pause_s * rng.uniform(0.8, 1.2)
            time_s += rng.exponential(20)
    return calls


def create_recorders(channel_count, rng):
    """Return recorders with six microphones in all. Clocks differ by up to 60 s, and each drifts by up to 25 ppm."""
    grid_m = [(x, y) for x in (0, ARRAY_SIDE_M / 2, ARRAY_SIDE_M) for y in (0, ARRAY_SIDE_M)]
    positions_m = [(x + rng.uniform(-3, 3), y + rng.uniform(-3, 3), 1.5) for x, y in grid_m]
    offsets_s = rng.permutation([0, 60, *rng.uniform(0, 60, 6 // channel_count - 2)]) - 30
    return [
        Recorder(
            f"R{index + 1}",
            tuple(positions_m[index * channel_count :][:channel_count]),
            offset_s,
            drift_ppm=rng.uniform(-25, 25),
            noise_db=rng.uniform(-58, -52),
        )
        for index, offset_s in enumerate(offsets_s)
    ]


def simulate_scene(survey, repertoires, duration_s, seed, *, channel_count, bird_count):
    rng = np.random.default_rng(seed)
    recorders = create_recorders(channel_count, rng)
    return analyse_scene(survey, recorders, schedule_calls(repertoires, duration_s, bird_count, rng), duration_s, seed)


def analyse_scene(survey, recorders, calls, duration_s, seed):
    """Record `calls` in files timed by each recorder's clock, then analyse and classify them as a run does."""
    rows, channels = [], []
    for recorder in recorders:
        for from_s in range(0, duration_s, FILE_S):
            samples = record(recorder, calls, from_s, min(FILE_S, duration_s - from_s), seed)
            row = _analyse_file(survey, samples, f"{recorder.name}-{from_s}-{seed}.wav")
            started = START_TIME + timedelta(seconds=from_s)
            rows.append(row | {"recorder": recorder.name, "started_clock": started, "started_utc": started})
            channels += [(row["recording_id"], channel, recorder, from_s) for channel in range(1, row["channels"] + 1)]
    recordings = create_table(rows, RECORDINGS_WITH_METADATA).with_columns(is_timed=True)
    analysis, ids = read_analysis(survey, recordings), recordings["recording_id"].to_list()
    for job in plan_classification(survey, analysis):
        classify_shards(job)

    detections, bands_hz = analysis.read_detections(ids), np.array([_measure_band(call.samples) for call in calls])
    durations_s = np.array([len(call.samples) / SAMPLE_RATE_HZ for call in calls])
    labelled = []
    for recording_id, channel, recorder, from_s in channels:
        start_s = np.array([recorder.get_arrival_s(call, channel) - from_s for call in calls])
        true_boxes = np.column_stack([start_s, start_s + durations_s, bands_hz])
        labelled.append(_assign_calls(detections.filter(recording_id=recording_id, channel=channel), true_boxes))
    species = load_classification(survey, analysis).read_names(ids)
    return Scene(recorders, calls, recordings, analysis.read_events(ids), pl.concat(labelled), species)


def _analyse_file(survey, samples, file_name):
    """Write and analyse one file, and return the columns of its recording that do not depend on the recorder."""
    path = survey.root / "card" / file_name
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, SAMPLE_RATE_HZ)
    recording_id = scan_cards(survey, [path]).recordings.filter(path=str(path))["recording_id"].item()
    channel_count, duration_s = samples.shape[1], len(samples) / SAMPLE_RATE_HZ
    analyse_batch(survey, Batch((Chunk(recording_id, str(path), channel_count, 0, duration_s),)))
    return {"recording_id": recording_id, "path": str(path), "channels": channel_count, "duration_s": duration_s}


def _measure_band(samples):
    hz, power = signal.welch(samples, SAMPLE_RATE_HZ, nperseg=512)
    return hz[np.searchsorted(power.cumsum() / power.sum(), [0.02, 0.98])] + [-100, 100]


def _assign_calls(detections, true_boxes):
    """Add the column `call`: the index of the true box with the highest IoU, or null if none overlaps."""
    intersection, detected_area, true_area = compare_boxes(detections.select(BOX).to_numpy(), true_boxes)
    iou = intersection / (detected_area + true_area - intersection)
    return detections.with_columns(call=pl.when(pl.Series(iou.any(axis=1))).then(pl.Series(iou.argmax(axis=1))))
