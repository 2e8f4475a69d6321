"""The ratio map: smoothed power divided by the background, [frames, rows].

A row is a pair of bins. The map has a border of zeros, so that every pixel has eight neighbours.
"""

import numpy as np
from numba import njit

from dawnchorus.tasks.detection.events.background import BIN_COUNT, BIN_HZ, CELL_FRAMES, CELLS_PER_S, FRAMES_PER_S

ROW_COUNT = (BIN_COUNT - 1) // 2 + 1  # row r holds bins 2r and 2r + 1; the first and last rows are the border
ROW_HZ = 2 * BIN_HZ
SEGMENT_CELLS = 3 * CELLS_PER_S

# Hoots and booms are narrow-band and slow, so below about 850 Hz the map is smoothed only over time, and for longer.
LOW_ROW_COUNT = 9
LOW_RADIUS = 5  # frames

GAIN_KNEE = 2.5  # from the search described in parameters.py; a larger value approaches the arithmetic mean
EMPTY_ROW_RATIO = 0.2  # a row this far below its background is in a band that the recording lacks
MIN_ACTIVE_ROWS = 32  # 3 kHz: in a narrower band, one call could raise every row


@njit(cache=True, nogil=True, fastmath={"reassoc", "nsz"})
def find_segment_boundaries(cells: np.ndarray, whitening: np.ndarray, frame_count: int) -> np.ndarray:
    """Return the frames that bound the segments: the quietest cell near each multiple of SEGMENT_CELLS.

    No event crosses a boundary and each depends only on the audio near it, so the chunks of a file agree exactly.
    """
    boundaries = [0]
    radius = CELLS_PER_S - 1  # so that smoothing across a boundary needs no further second of background
    for centre in range(SEGMENT_CELLS, len(cells) - CELLS_PER_S, SEGMENT_CELLS):
        quietest, min_activity = centre, np.float32(np.inf)
        for cell in range(centre - radius, centre + radius):
            weights, activity = whitening[cell // CELLS_PER_S], np.float32(0)
            if cells[cell, 0] < np.inf:
                for index in range(BIN_COUNT):
                    activity += np.sqrt(max(cells[cell, index] * weights[index], np.float32(2)))
            if activity < min_activity:
                quietest, min_activity = cell, activity
        boundaries.append(quietest * CELL_FRAMES + CELL_FRAMES // 2)
    boundaries.append(frame_count)
    return np.array(boundaries)


@njit(cache=True, nogil=True)
def compute_ratio_map(power: np.ndarray, whitening: np.ndarray, first: int, end: int) -> np.ndarray:
    """Return [end - first + 2, ROW_COUNT], with frame `first` at index 1. A pixel is the mean of 3 frames by 3 rows."""
    buffer = np.empty(BIN_COUNT, np.float32)
    pairs = np.zeros((end - first + 2 * LOW_RADIUS, ROW_COUNT), np.float32)
    for frame in range(max(first - LOW_RADIUS, 0), min(end + LOW_RADIUS, len(power))):
        spectrum, weights, output = power[frame], whitening[frame // FRAMES_PER_S], pairs[frame - first + LOW_RADIUS]
        for index in range(BIN_COUNT):
            buffer[index] = spectrum[index] * weights[index]
        for row in range(ROW_COUNT - 1):
            output[row] = buffer[2 * row] + buffer[2 * row + 1]
    ratio = np.zeros((end - first + 2, ROW_COUNT), np.float32)
    for frame in range(end - first):
        centre, output = frame + LOW_RADIUS, ratio[frame + 1]
        before, current, after = pairs[centre - 1], pairs[centre], pairs[centre + 1]
        for row in range(ROW_COUNT):
            buffer[row] = before[row] + current[row] + after[row]
        for row in range(ROW_COUNT - 2):
            output[row + 1] = (buffer[row] + buffer[row + 1] + buffer[row + 2]) * np.float32(1 / 18)
        for row in range(1, LOW_ROW_COUNT):
            total = np.float32(0)
            for step in range(2 * LOW_RADIUS + 1):
                total += pairs[frame + step, row]
            output[row] = total * np.float32(0.5 / (2 * LOW_RADIUS + 1))
        _remove_broadband_gain(output)
    return ratio


@njit(cache=True, nogil=True, error_model="numpy")
def _remove_broadband_gain(spectrum: np.ndarray) -> None:
    """Divide one frame by any gain that is common to all rows, as from clicks, raindrops and gusts."""
    total, active_count, knee = np.float32(0), np.float32(0), np.float32(GAIN_KNEE)
    for row in range(ROW_COUNT):
        is_active = np.float32(spectrum[row] > np.float32(EMPTY_ROW_RATIO))
        total += is_active / (spectrum[row] + knee)
        active_count += is_active
    gain = active_count / total - knee  # a harmonic mean, which is robust to a call in part of the band
    if active_count > MIN_ACTIVE_ROWS and gain > 1:
        scale = np.float32(1) / gain
        for row in range(ROW_COUNT):
            spectrum[row] *= scale
