"""Find steady songs, such as a nightjar's. They outlast the background's window, so they appear as ridges in it."""

import numpy as np
from scipy import ndimage

from dawnchorus.models.lcc import grid
from dawnchorus.models.lcc.outputs import DESCRIPTORS, Vocalizations
from dawnchorus.models.runtime import Runner
from dawnchorus.tasks.detection.vocalizations import Segmentation, describe_boxes

RIDGE_DB, PEAK_DB = 4.0, 8.0  # above the floor: the threshold of a ridge's outline, and its minimum peak
MIN_DURATION_S = 5
BAND_RANGE_DB = 20.0
MAX_EXCESS_DB = 7.0  # of mean power over the background; more indicates a series of songs, or one in the foreground
# The LCC has no cells in a steady song. These are typical values for a clear, complete vocalization.
_CLEAR_DESCRIPTORS = {
    "log_cells": 6.0,
    "foreground": 0.9,
    "quality": 0.8,
    "coherence": 0.97,
    "fill": -0.7,
    "bird_logit": 3.0,
}


def find_steady_sounds(encoder: Runner, segmentation: Segmentation, span_s: tuple[float, float]) -> Vocalizations:
    """Return the ridges within `span_s`. Insects also produce ridges, so the backbone must select the birds."""
    level_db = 10 * np.log10(segmentation.background_by_second / segmentation.floor)
    ridges, _ = ndimage.label(level_db > RIDGE_DB)
    boxes, peaks_db = [], []
    for label, (bands, seconds) in enumerate(ndimage.find_objects(ridges), 1):
        profile_db = (level_db[bands, seconds] * (ridges[bands, seconds] == label)).mean(axis=1)
        if seconds.stop - seconds.start < MIN_DURATION_S or profile_db.max() < PEAK_DB:
            continue
        rows = bands.start + np.flatnonzero(profile_db >= max(profile_db.max() - BAND_RANGE_DB, RIDGE_DB))
        span = slice(round(seconds.start / grid.FRAME_S), round(seconds.stop / grid.FRAME_S))
        start_s, end_s = np.clip(_find_endpoints(segmentation, rows, seconds), *span_s)
        excess = segmentation.mel[rows, span].sum() / segmentation.background[rows, span].sum()
        if end_s - start_s >= 1 and 10 * np.log10(excess) <= MAX_EXCESS_DB:
            boxes.append([start_s, end_s, *grid.convert_position_to_hz((rows[[0, -1]] + [0, 1]) / grid.BAND_COUNT)])
            peaks_db.append(profile_db.max())
    described = describe_boxes(encoder, segmentation, np.array(boxes).reshape(-1, 4))
    values = _CLEAR_DESCRIPTORS | {"snr_db": np.array(peaks_db)}
    descriptors = np.column_stack([np.broadcast_to(values[name], len(boxes)) for name in DESCRIPTORS])
    return Vocalizations(described.boxes, descriptors.astype(np.float32), described.embeddings, described.owner)


def _find_endpoints(segmentation: Segmentation, bands: np.ndarray, seconds: slice) -> tuple[float, float]:
    """Return (start_s, end_s). The ridge is shorter, as it exists only where the song fills most of the window."""
    level = np.log(ndimage.uniform_filter1d(segmentation.mel[bands].mean(axis=0), 16).clip(1e-30))
    first, end = (min(round(second / grid.FRAME_S), len(level) - 1) for second in (seconds.start, seconds.stop))
    silent = np.flatnonzero(level < np.median(level[first : end + 1]) - 1)
    inset = round(1.5 / grid.FRAME_S)
    start, stop = silent[silent < first + inset].max(initial=0), silent[silent > end - inset].min(initial=len(level))
    return start * grid.FRAME_S, stop * grid.FRAME_S
