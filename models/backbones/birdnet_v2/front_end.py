"""BirdNET's two spectrograms: the real part of an FFT through a mel matrix, raised to a learned power."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import njit

from dawnchorus.core.audio.simd import LANE_COUNT, broadcast_scalar, load_vector, store_vector
from dawnchorus.core.audio.stft import FftPlan, create_hann_plan, create_workspace, transform_frames, unpack_bin

ROW_COUNT, FRAME_COUNT = 96, 511
# Hop, then the TFLite tensor indices of the taper, mel matrix and power: the 0-3 kHz band, then 0.5-15 kHz.
_BANDS = ((278, 129, 166, 165), (280, 126, 168, 167))
_SCALE, _SHIFT = 163, 162
TENSOR_INDICES = (_SCALE, _SHIFT, *(index for _, *indices in _BANDS for index in indices))


class _Band(NamedTuple):
    hop: int
    transform: FftPlan
    mel: np.ndarray  # [rows, bins], maximum row first as the network expects
    bins: np.ndarray  # [rows, 2]: the range of bins in which each row is not zero


class FrontEnd:
    def __init__(self, constants: Mapping[int, np.ndarray]) -> None:
        self._bands = [_create_band(hop, constants[taper], constants[mel]) for hop, taper, mel, _ in _BANDS]
        self._power = np.array([constants[power] for *_, power in _BANDS]).reshape(2, 1, 1)
        self._scale, self._shift = constants[_SCALE].reshape(2, 1, 1), constants[_SHIFT].reshape(2, 1, 1)

    def __call__(self, window: np.ndarray) -> np.ndarray:
        """Map float32 [144000] to float32 [2, 96, 511]."""
        samples = _normalize_window(window, window.min(), window.max())
        values = np.empty((2, ROW_COUNT, FRAME_COUNT + 1), np.float32)
        for band, squares in zip(self._bands, values, strict=True):
            _fill_mel_squares(samples, band, squares)
        # NumPy vectorises log and exp on every CPU, and power only on some.
        np.log(values, out=values)
        values *= self._power
        np.exp(values, out=values)
        values *= self._scale
        return values[:, :, :FRAME_COUNT] + self._shift


def _create_band(hop: int, taper: np.ndarray, mel: np.ndarray) -> _Band:
    mel = np.ascontiguousarray(mel[::-1])
    bins = np.array([(nonzero[0], nonzero[-1] + 1) for nonzero in map(np.flatnonzero, mel)])
    return _Band(hop, create_hann_plan(len(taper))._replace(taper=taper), mel, bins)


@njit(cache=True, nogil=True, error_model="numpy")
def _normalize_window(window: np.ndarray, minimum: np.float32, maximum: np.float32) -> np.ndarray:
    span = maximum - minimum + np.float32(1e-6)
    samples = np.empty(len(window), np.float32)
    for index in range(len(window)):
        samples[index] = ((window[index] - minimum) / span - np.float32(0.5)) * np.float32(2)
    return samples


@njit(cache=True, nogil=True)
def _fill_mel_squares(samples: np.ndarray, band: _Band, squares: np.ndarray) -> None:
    phases, work = create_workspace(band.hop, band.transform)
    reals = np.empty((band.bins.max(), LANE_COUNT), np.float32)
    mel, bins = band.mel, band.bins
    for first in range(0, FRAME_COUNT, LANE_COUNT):
        transform_frames(samples[first * band.hop :], band.transform, phases, work)
        for index in range(len(reals)):
            store_vector(reals, index * LANE_COUNT, unpack_bin(work, band.transform, index)[0])
        for row in range(ROW_COUNT):
            total = broadcast_scalar(0.0)
            for index in range(bins[row, 0], bins[row, 1]):
                total = total + load_vector(reals, index * LANE_COUNT) * broadcast_scalar(mel[row, index])
            # The smallest normal number keeps the logarithm finite.
            store_vector(squares, row * (FRAME_COUNT + 1) + first, total * total + broadcast_scalar(1.2e-38))
