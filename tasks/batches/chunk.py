"""Analyse one chunk of one file: the only full pass over the audio."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.audio.resampling import read_resampled_segment
from dawnchorus.core.fingerprints import compute_fingerprint, hash_text
from dawnchorus.core.settings import Settings
from dawnchorus.core.storage.features import Features
from dawnchorus.core.storage.paths import get_settings_id
from dawnchorus.core.storage.ridge_layout import FIELD_COUNT, SLICE_COUNT
from dawnchorus.core.storage.schemas import DETECTION_PREFIX, MEASURES
from dawnchorus.models.lcc.outputs import Vocalizations
from dawnchorus.models.networks import Networks
from dawnchorus.tasks.batches.channel import Channel
from dawnchorus.tasks.batches.planning import Chunk
from dawnchorus.tasks.detection.events.background import convert_to_dbfs, estimate_background
from dawnchorus.tasks.detection.events.extractor import MARGIN_S, Events, extract_events
from dawnchorus.tasks.detection.events.measurement import trace_ridges
from dawnchorus.tasks.detection.measures import assign_events, measure_vocalizations
from dawnchorus.tasks.features.global_context import get_window_starts
from dawnchorus.tasks.features.window_table import build_window_columns, measure_effort

LENGTH_TOLERANCE_S = 0.5  # the length in an MP3's header is approximate
CUT_MARGIN_S = 0.05
# By problem kind. They are stored in receipts, so they are an input of a shard's fingerprint.
_MESSAGES = {
    "bad_samples": "Some samples are not numbers or cannot be decoded, and were read as silence. Copy the file again.",
    "damaged": "Part of the audio cannot be decoded. The rest was analysed, and only that counts as effort. "
    "If the card still has the file, copy it again.",
}
Columns = dict[str, np.ndarray]


class ChannelResult(NamedTuple):
    origin: dict[str, object]  # recording_id, channel and chunk_s
    tables: dict[str, Columns]  # events, detections and windows, without the columns of `origin`
    features: Features  # one row per detection, like `patches`
    patches: np.ndarray


def analyse_chunk(networks: Networks, chunk: Chunk, settings: Settings) -> tuple[list[ChannelResult], list[dict]]:
    """Return each channel's result, and the kind and message of each problem in the audio."""
    offset_s = max(chunk.start_s - MARGIN_S, 0)
    segment = read_resampled_segment(chunk.path, offset_s, chunk.end_s + MARGIN_S, chunk.recording_id)
    span_s = (chunk.start_s - offset_s, chunk.end_s - offset_s)
    first, end = (round(time_s * SAMPLE_RATE_HZ) for time_s in span_s)
    starts = get_window_starts(first, end, segment.samples.shape[1])
    id_prefix = compute_fingerprint(chunk.recording_id, get_settings_id(settings))
    results = []
    for number, samples in enumerate(segment.samples if len(starts) else [], 1):
        spectrogram = estimate_background(samples, lowest_hz=settings.extractor.lowest_hz, top_hz=segment.top_hz)
        events = extract_events(spectrogram, settings.extractor, offset_s, (chunk.start_s, chunk.end_s))
        channel = Channel(networks, samples, spectrogram.power, segment.top_hz, starts)
        sounds, features = channel.detect_vocalizations(span_s, isolate_every=settings.isolated)
        selected = np.flatnonzero(sounds.boxes[:, 3] > settings.extractor.lowest_hz)
        sounds, features = sounds.take(selected), features.take(selected)
        detections, patches = _measure_detections(channel, sounds, offset_s)
        tables = _link_events(f"{id_prefix} {number}", events, sounds, detections, offset_s)
        tables["windows"] = {
            "scored_start_s": offset_s + channel.windows.start_s,
            **measure_effort(samples[first:end], float(chunk.start_s), is_triggered=segment.is_triggered),
            **build_window_columns(networks.backbone, channel.windows, events.noise_db),
        }
        origin = {"recording_id": chunk.recording_id, "channel": number, "chunk_s": chunk.start_s}
        results.append(ChannelResult(origin, tables, features, patches))
    is_truncated = offset_s + segment.samples.shape[1] / SAMPLE_RATE_HZ < chunk.end_s - LENGTH_TOLERANCE_S
    has_problem = {"bad_samples": segment.bad_samples > 0, "damaged": is_truncated}
    return results, [{"kind": kind, "message": message} for kind, message in _MESSAGES.items() if has_problem[kind]]


def _measure_detections(channel: Channel, sounds: Vocalizations, offset_s: float) -> tuple[Columns, np.ndarray]:
    measures, patches = measure_vocalizations(channel.segmentation, sounds)
    start_s, end_s, low_hz, high_hz = sounds.boxes.T
    columns = {
        "start_s": (start_s + offset_s).round(3),
        "end_s": (end_s + offset_s).round(3),
        "low_hz": low_hz.round(),
        "high_hz": high_hz.round(),
        "snr_db": sounds.get_descriptor("snr_db").round(1),
        "peak_s": (measures[:, 0] + offset_s).round(3),
        "peak_hz": measures[:, 1].round(),
        "level_db": convert_to_dbfs(measures[:, 2]).round(1),
        "is_cut": (start_s + offset_s < CUT_MARGIN_S) | (end_s > channel.segmentation.duration_s - CUT_MARGIN_S),
    }
    return columns, patches


def _link_events(id_prefix: str, events: Events, sounds: Vocalizations, detections: Columns, offset_s: float) -> dict:
    """Return the events and detections tables with their ids. A detection with no event becomes an event itself."""
    boxes = np.column_stack([events.start_s - offset_s, events.end_s - offset_s, events.low_hz, events.high_hz])
    owners = assign_events(sounds, boxes, np.column_stack([events.peak_s - offset_s, events.peak_hz]))
    unmatched = np.setdiff1d(np.arange(len(sounds)), owners)
    columns = {name: np.concatenate([getattr(events, name), detections[name][unmatched]]) for name in MEASURES}
    shapes = trace_ridges(events.patch, events.low_hz, events.high_hz) + [bytes(FIELD_COUNT * SLICE_COUNT)] * len(
        unmatched
    )
    owners, event_ids = np.concatenate([owners, unmatched]), _create_event_ids(id_prefix, columns)
    strongest = np.zeros(len(sounds) + 1, int)
    order = np.argsort(columns["snr_db"], kind="stable")
    strongest[owners[order]] = order
    anchor_ids = event_ids[strongest[:-1]]
    detection_ids = np.array([*(DETECTION_PREFIX + event_id for event_id in anchor_ids), None], object)
    columns |= {"event_id": event_ids, "detection_id": detection_ids[owners], "shape": np.array(shapes, object)}
    return {"events": columns, "detections": detections | {"event_id": anchor_ids}}


def _create_event_ids(id_prefix: str, columns: Columns) -> np.ndarray:
    """Hash each event's box, and its ordinal among events with an identical box."""
    boxes = np.column_stack([columns[name] for name in MEASURES[:4]]) * [1000, 1000, 1, 1]
    counts, ids = Counter[tuple[int, ...]](), []
    for box in map(tuple, np.rint(boxes).astype(np.int64).tolist()):
        counts[box] += 1
        ids.append(hash_text(f"{id_prefix} {box} {counts[box]}"))
    return np.array(ids, object)
