"""Compute the similarity of two events' ridges, and the lag that maximises it."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from dawnchorus.core.storage.ridge_layout import CENTRE, LEVEL, SLICE_COUNT, SPREAD

MIN_STEP_S = 0.008  # the extractor's hop
RANGE_DB = 18.0  # levels further below an event's peak are mostly reverberation
FLOOR_DB = 3.0
PITCH_TOLERANCE = 3.0  # in frequency steps of the ridge: 1.5 patch rows
SPREAD_TOLERANCE = 1.5


class EventArrays(NamedTuple):
    start_s: np.ndarray
    length_s: np.ndarray
    low_hz: np.ndarray
    high_hz: np.ndarray
    snr_db: np.ndarray
    strength_db: np.ndarray
    microphone: np.ndarray
    ridge: np.ndarray  # uint8 [events, fields, slices]

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))


@njit(cache=True, nogil=True)
def create_buffer() -> np.ndarray:
    return np.zeros((7, 2 * SLICE_COUNT + 1), np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def compare_ridges(
    first: np.ndarray, first_s: float, second: np.ndarray, second_s: float, min_lag_s: float, max_lag_s: float,
    buffer: np.ndarray,
) -> tuple[float, float, float]:  # fmt: skip
    """Return (similarity, overlap, lag_s) of ridges of these durations. The second is shifted to start `lag_s` earlier.

    The similarity is a cosine. The overlap is the same product, normalised by the smaller energy alone.
    """
    step_s = max(max(first_s, second_s) / SLICE_COUNT, MIN_STEP_S)
    # A faint observation shows only the loudest part of a call, so both are limited to the same dynamic range.
    first_peak, second_peak = _get_peak_level(first), _get_peak_level(second)
    level_range = max(min(2 * RANGE_DB, min(first_peak, second_peak) - 2 * FLOOR_DB), 1.0)
    row_count, first_energy = _resample_ridge(first, first_s, step_s, first_peak - level_range, buffer, 0)
    column_count, second_energy = _resample_ridge(second, second_s, step_s, second_peak - level_range, buffer, 3)
    sums = buffer[6]
    sums[:] = 0
    for row in range(row_count):
        weight, centre, tolerance = buffer[0, row], buffer[1, row], buffer[2, row]
        for column in range(column_count if weight > 0 else 0):
            distance = centre - buffer[4, column]
            kernel = max(np.float32(1) - distance * distance / (tolerance + buffer[5, column]), np.float32(0))
            sums[SLICE_COUNT - row + column] += weight * buffer[3, column] * kernel
    best = 0
    for index in range(SLICE_COUNT - row_count + 1, SLICE_COUNT + column_count):
        lag_s = (SLICE_COUNT - index) * step_s
        if sums[index] > sums[best] and min_lag_s - step_s / 2 <= lag_s <= max_lag_s + step_s / 2:
            best = index
    if best == 0:
        return 0.0, 0.0, 0.0
    before, peak, after = sums[best - 1], sums[best], sums[best + 1]
    fraction = (after - before) / (2 * (2 * peak - before - after)) if peak > max(before, after) else 0.0
    similarity = peak / np.sqrt(first_energy * second_energy)
    return similarity, min(peak / min(first_energy, second_energy), 1.0), (SLICE_COUNT - best - fraction) * step_s


@njit(cache=True, nogil=True, inline="always")
def _get_peak_level(ridge: np.ndarray) -> float:
    peak = ridge[LEVEL, 0]
    for index in range(SLICE_COUNT):
        peak = max(peak, ridge[LEVEL, index])
    return float(peak)


@njit(cache=True, nogil=True, error_model="numpy")
def _resample_ridge(
    ridge: np.ndarray, length_s: float, step_s: float, floor: float, buffer: np.ndarray, row: int
) -> tuple[int, float]:
    """Fill three rows of `buffer` with weight, centre and squared tolerance. Return their length and the energy."""
    count = min(max(int(length_s / step_s + 0.5), 1), SLICE_COUNT)
    stride, energy = SLICE_COUNT / count, 0.0
    for index in range(count):
        source = int((index + 0.5) * stride)
        weight = max(ridge[LEVEL, source] - floor, 0.0)
        buffer[row, index], buffer[row + 1, index] = weight, ridge[CENTRE, source]
        buffer[row + 2, index] = PITCH_TOLERANCE**2 + (SPREAD_TOLERANCE * ridge[SPREAD, source]) ** 2
        energy += weight * weight
    return count, energy
