"""Short-time Fourier transforms of 16 frames at once, for the event extractor and for BirdNET.

With scipy.fft, or as one matrix product, BirdNET's front end takes 2.6 ms or more for a window instead of 1.1 ms, which
costs the whole run about 6%. A real frame of 2n samples is transformed as n complex values, and only the requested bins
are unpacked.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from dawnchorus.core.audio.simd import LANE_COUNT, broadcast_scalar, load_vector, store_vector

FRAME_SAMPLES = 1024
BIN_COUNT = 321  # up to 15 kHz, at FRAME_SAMPLES and 48 kHz
_ROW_SIZE = 2 * LANE_COUNT  # one complex value: the real lanes, then the imaginary lanes


class FftPlan(NamedTuple):
    taper: np.ndarray
    cosines: np.ndarray
    sines: np.ndarray
    rows: np.ndarray  # the row of each bin after the in-place FFT


@cache
def create_hann_plan(length: int) -> FftPlan:
    angles = 2 * np.pi * np.arange(length) / length
    bit_count = length.bit_length() - 2
    rows = np.array([int(f"{index:0{bit_count}b}"[::-1], 2) for index in range(length // 2)])
    taper, cosines, sines = np.array([0.5 - 0.5 * np.cos(angles), np.cos(angles), -np.sin(angles)], np.float32)
    return FftPlan(taper, cosines, sines, rows)


def compute_power_spectrogram(samples: np.ndarray, hop: int) -> np.ndarray:
    """Return squared magnitudes of Hann frames, float32 [frames, BIN_COUNT]. Frame i starts at sample i * hop."""
    power = np.empty((max(0, (len(samples) - FRAME_SAMPLES) // hop + 1), BIN_COUNT), np.float32)
    _fill_power(np.ascontiguousarray(samples, np.float32), hop, create_hann_plan(FRAME_SAMPLES), power)
    return power


@njit(cache=True, nogil=True)
def _fill_power(samples: np.ndarray, hop: int, plan: FftPlan, power: np.ndarray) -> None:
    phases, buffer = create_workspace(hop, plan)
    block = np.empty((BIN_COUNT, LANE_COUNT), np.float32)
    for first in range(0, len(power), LANE_COUNT):
        transform_frames(samples[first * hop :], plan, phases, buffer)
        for index in range(BIN_COUNT):
            real, imag = unpack_bin(buffer, plan, index)
            store_vector(block, index * LANE_COUNT, real * real + imag * imag)
        for lane in range(min(LANE_COUNT, len(power) - first)):
            for index in range(BIN_COUNT):
                power[first + lane, index] = block[index, lane]


@njit(cache=True, nogil=True)
def create_workspace(hop: int, plan: FftPlan) -> tuple[np.ndarray, np.ndarray]:
    buffer = np.empty((len(plan.taper) + 1) * LANE_COUNT, np.float32)
    # Access to a vector that spans two cache lines costs twice as much.
    aligned = buffer[-(np.int64(buffer.ctypes.data) // 4) % LANE_COUNT :]
    return np.zeros((hop, LANE_COUNT + len(plan.taper) // hop), np.float32), aligned


@njit(cache=True, nogil=True)
def transform_frames(samples: np.ndarray, plan: FftPlan, phases: np.ndarray, buffer: np.ndarray) -> None:
    """Transform the first 16 frames of `samples` into `buffer`. Lanes past the end of `samples` are undefined."""
    (hop, column_count), length = phases.shape, len(plan.taper)
    # In this polyphase layout, the same sample of successive frames is contiguous.
    for column in range(column_count):
        hop_samples = samples[column * hop : (column + 1) * hop]
        for phase in range(len(hop_samples)):
            phases[phase, column] = hop_samples[phase]
    for column in range(length // hop + 1):
        for phase in range(min(hop, length - column * hop)):
            index = column * hop + phase
            vector = load_vector(phases, phase * column_count + column)
            store_vector(buffer, index * LANE_COUNT, vector * broadcast_scalar(plan.taper[index]))
    _compute_fft(buffer, length // 2, plan.cosines, plan.sines)


@njit(inline="always")
def unpack_bin(buffer: np.ndarray, plan: FftPlan, index: int) -> tuple[Any, Any]:
    real, imag = _load_row(buffer, plan.rows[index])
    mirror_real, mirror_imag = _load_row(buffer, plan.rows[-index])
    odd_real, odd_imag = _apply_twiddle(imag + mirror_imag, mirror_real - real, plan.cosines[index], plan.sines[index])
    half = broadcast_scalar(0.5)
    return half * (real + mirror_real + odd_real), half * (imag - mirror_imag + odd_imag)


@njit(cache=True, nogil=True)
def _compute_fft(buffer: np.ndarray, size: int, cosines: np.ndarray, sines: np.ndarray) -> None:
    """Run a radix-4 decimation in frequency in place, leaving the bins in bit-reversed order."""
    span = size
    while span >= 4:
        quarter, step = span // 4, 2 * size // span
        for start in range(0, size, span):
            for offset in range(quarter):
                _apply_butterfly(buffer, start + offset, quarter, np.uint64(offset * step), cosines, sines)
        span = quarter
    if span == 2:
        for row in range(0, size, 2):
            (a_re, a_im), (b_re, b_im) = _load_row(buffer, row), _load_row(buffer, row + 1)
            _store_row(buffer, row, (a_re + b_re, a_im + b_im))
            _store_row(buffer, row + 1, (a_re - b_re, a_im - b_im))


@njit(inline="always")
def _apply_butterfly(buffer: np.ndarray, row: int, step: int, angle: Any, cos: np.ndarray, sin: np.ndarray) -> None:
    (a_re, a_im), (b_re, b_im) = _load_row(buffer, row), _load_row(buffer, row + step)
    (c_re, c_im), (d_re, d_im) = _load_row(buffer, row + 2 * step), _load_row(buffer, row + 3 * step)
    sum_re, sum_im, diff_re, diff_im = a_re + c_re, a_im + c_im, a_re - c_re, a_im - c_im
    odd_re, odd_im, cross_re, cross_im = b_re + d_re, b_im + d_im, b_im - d_im, d_re - b_re
    angle2, angle3 = angle + angle, angle + angle + angle
    _store_row(buffer, row, (sum_re + odd_re, sum_im + odd_im))
    _store_row(buffer, row + step, _apply_twiddle(sum_re - odd_re, sum_im - odd_im, cos[angle2], sin[angle2]))
    _store_row(buffer, row + 2 * step, _apply_twiddle(diff_re + cross_re, diff_im + cross_im, cos[angle], sin[angle]))
    _store_row(buffer, row + 3 * step, _apply_twiddle(diff_re - cross_re, diff_im - cross_im, cos[angle3], sin[angle3]))


@njit(inline="always")
def _apply_twiddle(real: Any, imag: Any, cos: float, sin: float) -> tuple[Any, Any]:
    cosines, sines = broadcast_scalar(cos), broadcast_scalar(sin)
    return real * cosines - imag * sines, real * sines + imag * cosines


@njit(inline="always")
def _load_row(buffer: np.ndarray, row: int) -> tuple[Any, Any]:
    return load_vector(buffer, row * _ROW_SIZE), load_vector(buffer, row * _ROW_SIZE + LANE_COUNT)


@njit(inline="always")
def _store_row(buffer: np.ndarray, row: int, value: tuple[Any, Any]) -> None:
    store_vector(buffer, row * _ROW_SIZE, value[0])
    store_vector(buffer, row * _ROW_SIZE + LANE_COUNT, value[1])
