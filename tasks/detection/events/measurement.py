"""Measure events on the full-resolution spectrogram, render their patches, and reduce those to ridges for matching."""

import numpy as np
from numba import njit

from dawnchorus.core.audio.constants import TOP_HZ
from dawnchorus.core.storage.ridge_layout import CENTRE, FIELD_COUNT, LEVEL, SLICE_COUNT, SPREAD, STEPS_PER_ROW
from dawnchorus.tasks.detection.events.background import BIN_COUNT, BIN_HZ, FRAMES_PER_S
from dawnchorus.tasks.detection.events.ratio_map import ROW_COUNT

PATCH_SHAPE = PATCH_ROWS, PATCH_COLUMNS = 128, 32  # frequency, lowest first, by time
PATCH_STEP_DB = 1.5
PATCH_UNITS_PER_DB = 4  # a patch's value is its dB above the background times this, so 255 is about 64 dB
PATCH_FLOOR_DB = 3.0  # a lower pixel is as likely to be background as signal
_POWER_BY_VALUE = 10 ** (np.arange(256) / PATCH_UNITS_PER_DB / 10) - 1

_ROW_EDGES_HZ = np.geomspace(100 + 700, TOP_HZ + 700, PATCH_ROWS + 1) - 700  # uniform on the mel scale
PATCH_ROW_HZ = (_ROW_EDGES_HZ[:-1] + _ROW_EDGES_HZ[1:]) / 2
# The bins of each row. Low rows are narrower than a bin, so several share one.
_FIRST_BIN = np.rint(_ROW_EDGES_HZ[:-1] / BIN_HZ).astype(np.int64)
_END_BIN = np.maximum(np.rint(_ROW_EDGES_HZ[1:] / BIN_HZ).astype(np.int64), _FIRST_BIN + 1).clip(max=BIN_COUNT)

# The columns of the measures. IMPULSIVENESS is the share of the energy in the two strongest successive frames.
MEASURE_COUNT = 5
PEAK_RATIO, POWER, CENTRE_FRAME, PEAK_BIN, IMPULSIVENESS = range(MEASURE_COUNT)


@njit(cache=True, nogil=True, error_model="numpy")
def measure_events(
    power: np.ndarray, whitening: np.ndarray, first: int, ratio_map: np.ndarray, boxes: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return measures [n, MEASURE_COUNT] and patches [n, *PATCH_SHAPE]. Index 1 of `ratio_map` is frame `first`."""
    measures = np.zeros((len(boxes), MEASURE_COUNT))
    patches = np.zeros((len(boxes), PATCH_ROWS, PATCH_COLUMNS), np.uint8)
    for event in range(len(boxes)):
        start, end, label = boxes[event, 0], boxes[event, 1], event + 1
        low, high = max(boxes[event, 2] - 1, 1), min(boxes[event, 3] + 1, ROW_COUNT - 1)
        columns = np.zeros((min(end - start, PATCH_COLUMNS), 2 * (high - low)), np.float32)
        spectrum = np.zeros(2 * (high - low))
        energy, moment, total, peak, previous_sum, max_pair_sum = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for map_frame in range(start, end):
            frame, frame_sum = first + map_frame - 1, 0.0
            weights, row_labels = whitening[frame // FRAMES_PER_S], labels[map_frame]
            column = columns[(map_frame - start) * len(columns) // (end - start)]
            for row in range(low, high):
                is_adjacent = row_labels[row] == 0 and (row_labels[row - 1] == label or row_labels[row + 1] == label)
                if row_labels[row] == label or is_adjacent:
                    peak = max(peak, ratio_map[map_frame, row])
                    for index in range(2 * row, 2 * row + 2):
                        ratio = power[frame, index] * weights[index]
                        column[index - 2 * low] = max(column[index - 2 * low], ratio)
                        spectrum[index - 2 * low] += ratio
                        frame_sum += ratio
                        energy += power[frame, index]
            total += frame_sum
            previous_sum, max_pair_sum = frame_sum, max(max_pair_sum, previous_sum + frame_sum)
            moment += frame_sum * (map_frame - start)
        measures[event, PEAK_RATIO] = peak
        measures[event, POWER] = energy / (end - start)
        measures[event, CENTRE_FRAME] = first + start - 1 + (moment / total if total > 0 else (end - start - 1) / 2)
        measures[event, PEAK_BIN] = 2 * low + np.argmax(spectrum)
        measures[event, IMPULSIVENESS] = max_pair_sum / total if total > 0 else 0
        _render_patch(columns, 2 * low, patches[event])
    return measures, patches


@njit(cache=True, nogil=True)
def _render_patch(columns: np.ndarray, first_bin: int, patch: np.ndarray) -> None:
    floor = 10 ** (PATCH_FLOOR_DB / 10)
    for row in range(PATCH_ROWS):
        low, high = max(_FIRST_BIN[row] - first_bin, 0), min(_END_BIN[row] - first_bin, columns.shape[1])
        for column in range(len(columns) if low < high else 0):
            ratio = np.float32(0)
            for index in range(low, high):
                ratio = max(ratio, columns[column, index])
            if ratio > floor:
                step_count = int(np.log10(ratio) * (10 / PATCH_STEP_DB) + 0.5)
                patch[row, column] = min(step_count * PATCH_STEP_DB * PATCH_UNITS_PER_DB, 255)


def trace_ridges(patches: np.ndarray, low_hz: np.ndarray, high_hz: np.ndarray) -> list[bytes]:
    """Return each event's `EVENTS.shape`: level, centre frequency and spread in equal slices of its duration."""
    first_rows = np.maximum(np.searchsorted(PATCH_ROW_HZ, low_hz) - 2, 0)
    end_rows = np.minimum(np.searchsorted(PATCH_ROW_HZ, high_hz) + 2, PATCH_ROWS)
    return [ridge.tobytes() for ridge in _compute_ridges(np.ascontiguousarray(patches), first_rows, end_rows)]


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_ridges(patches: np.ndarray, first_rows: np.ndarray, end_rows: np.ndarray) -> np.ndarray:
    ridges, moments = np.zeros((len(patches), FIELD_COUNT, SLICE_COUNT), np.uint8), np.zeros((PATCH_COLUMNS, 3))
    for event, patch in enumerate(patches):
        moments[:], width = 0, 1  # a short event fills only the first columns
        for row in range(first_rows[event], end_rows[event]):
            for column in range(PATCH_COLUMNS):
                if patch[row, column]:
                    power = _POWER_BY_VALUE[patch[row, column]]
                    moments[column, 0] += power
                    moments[column, 1] += power * row
                    moments[column, 2] += power * row * row
                    width = max(width, column + 1)
        for index in range(SLICE_COUNT):
            # The columns at 1/4 and 3/4 of the slice, which differ only in a long event.
            left, right = (4 * index + 1) * width // (4 * SLICE_COUNT), (4 * index + 3) * width // (4 * SLICE_COUNT)
            total = moments[left, 0] + moments[right, 0]
            if total > 0:
                centre = (moments[left, 1] + moments[right, 1]) / total
                variance = max((moments[left, 2] + moments[right, 2]) / total - centre**2, 0.0)
                ridges[event, LEVEL, index] = min(int(20 * np.log10(1 + total / 2) + 0.5), 255)
                ridges[event, CENTRE, index] = int(centre * STEPS_PER_ROW + 0.5)
                ridges[event, SPREAD, index] = int(variance**0.5 * STEPS_PER_ROW + 0.5)
    return ridges
