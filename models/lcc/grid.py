"""The mel spectrogram that the LCC reads, and the grid of cells that it writes."""

from functools import cache

import numpy as np

BIN_HZ, HOP_S, BIN_COUNT = 46.875, 0.008, 257  # of the power spectrogram that the mel bands are made from
FRAME_S = 2 * HOP_S
BAND_COUNT = 96
CELL_SIZE = 2  # bands and frames
CELL_S = CELL_SIZE * FRAME_S
ROW_COUNT = BAND_COUNT // CELL_SIZE
MIN_HZ, MAX_HZ = 50.0, 12_000.0
_MEL_BREAK_HZ = 1400.0  # twice the usual value, so that the lowest bands are no narrower than one bin
_LOG_RANGE = float(np.log((MAX_HZ + _MEL_BREAK_HZ) / (MIN_HZ + _MEL_BREAK_HZ)))

# The background is a low quantile of short means over about 8 s: longer than nearly every song.
BACKGROUND_QUANTILE = 0.2
BACKGROUND_MEAN_FRAMES = 4
BACKGROUND_FRAMES = 512
EMPTY_BAND_SHARE = 3e-3  # its minimum relative to the middle bands, because a band that a codec removed fluctuates
DYNAMIC_RANGE = 1e-7  # its minimum relative to the peak, for audio with no noise


def convert_hz_to_position(hz: np.ndarray) -> np.ndarray:
    """Return 0 at MIN_HZ and 1 at MAX_HZ."""
    return np.log((hz + _MEL_BREAK_HZ) / (MIN_HZ + _MEL_BREAK_HZ)) / _LOG_RANGE


def convert_position_to_hz(position: np.ndarray) -> np.ndarray:
    return (MIN_HZ + _MEL_BREAK_HZ) * np.exp(position * _LOG_RANGE) - _MEL_BREAK_HZ


def compute_mel(power: np.ndarray) -> np.ndarray:
    """Map power [hops, at least BIN_COUNT] to mean power per bin, float32 [BAND_COUNT, frames]."""
    end = len(power) // 2 * 2
    return get_mel_filters() @ (power[0:end:2, :BIN_COUNT] + power[1:end:2, :BIN_COUNT]).T * np.float32(0.5)


@cache
def get_mel_filters() -> np.ndarray:
    """Return triangular filters [BAND_COUNT, BIN_COUNT] whose rows sum to 1."""
    bands = convert_hz_to_position(np.arange(BIN_COUNT) * BIN_HZ) * BAND_COUNT - 0.5
    filters = np.maximum(1 - np.abs(bands - np.arange(BAND_COUNT)[:, None]), 0)
    return (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)
