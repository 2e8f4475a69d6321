"""Compute the power spectrogram and a running estimate of its background."""

from typing import NamedTuple

import numpy as np
from numba import njit

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.audio.stft import BIN_COUNT, FRAME_SAMPLES, compute_power_spectrogram

HOP_SAMPLES = 384
FRAMES_PER_S = SAMPLE_RATE_HZ // HOP_SAMPLES
BIN_HZ = SAMPLE_RATE_HZ / FRAME_SAMPLES
FULL_SCALE_POWER = 3 * FRAME_SAMPLES**2 / 32  # of a full-scale sine, summed over the bins of a Hann frame
SILENCE_DB = -160.0

# The background is a low quantile of cells. A cell is the mean of a few frames, short enough to fit between notes.
CELL_FRAMES = 5
CELLS_PER_S = FRAMES_PER_S // CELL_FRAMES
RADIUS_CELLS = 47  # on each side of the estimated second
QUANTILE = 0.3
QUANTILE_TO_MEAN_RATIO = 0.705  # measured on white noise
BISECTION_COUNT = 11

SILENT_POWER = 1e-16  # far below one quantization step of 24-bit audio
EMPTY_BAND_RATIO = 3e-3  # to the background at 1-4 kHz; lossy codecs leave intermittent bands far below that
CUTOFF_RATIO = 1e-6  # only a filter attenuates so much; in 32 kbit/s MP3s the top third of the passband is intermittent
MIN_CODEC_HZ = 4000
CLEAN_TONE_CONTRAST = 1e6  # to the level at 1-4 kHz: rare outdoors, where there is always some noise
CLEAN_TONE_RATIO = 1e3  # the assumed ratio of such a tone to the background


class Spectrogram(NamedTuple):
    """One segment of one channel, with its background."""

    power: np.ndarray  # [frames, bins]
    cells: np.ndarray  # [cells, bins]; infinite in digital silence
    noise: np.ndarray  # [seconds, bins]: mean power of the background
    whitening: np.ndarray  # [seconds, bins]: converts power to a ratio to the background; 0 outside the searched band
    sample_count: int
    top_hz: float


def compute_power(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `power` and `cells` of a Spectrogram."""
    power = compute_power_spectrogram(samples, HOP_SAMPLES)
    return power, _average_cells(power)


def estimate_background(samples: np.ndarray, *, lowest_hz: float, top_hz: float) -> Spectrogram:
    power, cells = compute_power(samples)
    noise = _compute_running_quantile(cells, -(-len(samples) // SAMPLE_RATE_HZ)) / np.float32(QUANTILE_TO_MEAN_RATIO)
    bin_hz = np.arange(BIN_COUNT) * BIN_HZ
    noise[:, bin_hz > top_hz] = 0
    whitening = _compute_whitening(noise, cells, top_hz) * ((bin_hz >= lowest_hz) & (bin_hz <= top_hz))
    return Spectrogram(power, cells, noise, whitening, len(samples), top_hz)


def convert_to_dbfs(power: np.ndarray) -> np.ndarray:
    return (10 * np.log10(np.maximum(power / FULL_SCALE_POWER, 10 ** (SILENCE_DB / 10)))).astype(np.float32)


def _compute_whitening(noise: np.ndarray, cells: np.ndarray, top_hz: float) -> np.ndarray:
    level = noise.copy()
    # A randomly underestimated bin would produce false events, so the mean of three bins is a lower bound.
    level[:, 1:-1] = np.maximum(noise[:, 1:-1], (noise[:, :-2] + noise[:, 1:-1] + noise[:, 2:]) / 3)
    midband = np.sort(noise[:, round(1000 / BIN_HZ) : round(4000 / BIN_HZ) : 4], axis=1)
    reference = midband[:, midband.shape[1] // 2]
    _raise_level_at_cutoff(level, noise, reference, top_hz)
    # A clean tone between digital silences, as in a synthetic file, would be estimated as its own background.
    max_level = level[:, 2:].max(axis=1)
    for second in np.flatnonzero(max_level > CLEAN_TONE_CONTRAST * reference):
        window = cells[max(second * CELLS_PER_S - RADIUS_CELLS, 0) : (second + 1) * CELLS_PER_S + RADIUS_CELLS, 0]
        if 4 * np.count_nonzero(window == np.inf) > len(window):
            level[second] = max_level[second] / CLEAN_TONE_RATIO
    level = np.maximum(level, EMPTY_BAND_RATIO * reference[:, None])
    level = np.maximum(level, 1e-9 * noise.max(axis=1, keepdims=True))  # the FFT's rounding error is below this
    return np.divide(1, level, out=np.zeros_like(level), where=level > SILENT_POWER / BIN_COUNT)


def _raise_level_at_cutoff(level: np.ndarray, noise: np.ndarray, reference: np.ndarray, top_hz: float) -> None:
    """Raise the bands near a codec's low-pass to the level of lower ones: at a low bit rate they are intermittent."""
    last_bin = min(int(0.9 * top_hz / BIN_HZ), BIN_COUNT - 1)  # below the resampler's transition band
    filtered = np.flatnonzero(noise[:, last_bin] < CUTOFF_RATIO * reference)
    cutoffs = BIN_COUNT - 1 - np.argmax(noise[filtered, ::-1] >= CUTOFF_RATIO * reference[filtered, None], axis=1)
    for cutoff in set(cutoffs.tolist()):
        seconds, first_bin = filtered[cutoffs == cutoff], cutoff * 2 // 3
        if first_bin * BIN_HZ > MIN_CODEC_HZ:
            min_level = np.median(noise[seconds, cutoff // 2 : first_bin], axis=1, keepdims=True)
            level[seconds, first_bin:] = np.maximum(level[seconds, first_bin:], min_level)


@njit(cache=True, nogil=True, fastmath={"reassoc", "nsz"})
def _average_cells(power: np.ndarray) -> np.ndarray:
    """Average frames into cells, and zero the frames of `power` at an edge of digital silence, which would click."""
    is_silent = np.zeros(len(power), np.bool_)
    cells = np.zeros((len(power) // CELL_FRAMES, BIN_COUNT), np.float32)
    for frame in range(len(power)):
        total = np.float32(0)
        for index in range(2, BIN_COUNT):
            total += power[frame, index]
        if not SILENT_POWER < total < np.inf:
            is_silent[max(frame - 3, 0) : frame + 4] = True
        if frame // CELL_FRAMES < len(cells):
            cell = cells[frame // CELL_FRAMES]
            for index in range(BIN_COUNT):
                cell[index] += power[frame, index] * np.float32(1 / CELL_FRAMES)
    for frame in range(len(power)):
        if is_silent[frame]:
            power[frame] = 0
            if frame // CELL_FRAMES < len(cells):
                cells[frame // CELL_FRAMES] = np.inf
    return cells


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_running_quantile(cells: np.ndarray, second_count: int) -> np.ndarray:
    """Return each bin's QUANTILE around each second. Bisection vectorises over the bins, unlike a sort."""
    noise = np.zeros((second_count, BIN_COUNT), np.float32)
    low, high = np.empty(BIN_COUNT, np.float32), np.empty(BIN_COUNT, np.float32)
    below_counts = np.empty(BIN_COUNT, np.int32)
    for second in range(second_count):
        window = cells[max(second * CELLS_PER_S - RADIUS_CELLS, 0) : (second + 1) * CELLS_PER_S + RADIUS_CELLS]
        high[:], finite_count = 0, 0
        for cell in range(len(window)):
            if window[cell, 0] < np.inf:
                finite_count += 1
                for index in range(BIN_COUNT):
                    high[index] = max(high[index], window[cell, index])
        if finite_count == 0:
            continue
        estimate = noise[second]
        for index in range(BIN_COUNT):
            low[index] = high[index] * np.float32(1e-10)
        for _ in range(BISECTION_COUNT):
            for index in range(BIN_COUNT):
                estimate[index] = np.sqrt(low[index]) * np.sqrt(high[index])
                below_counts[index] = 0
            for cell in range(len(window)):
                for index in range(BIN_COUNT):
                    below_counts[index] += window[cell, index] < estimate[index]
            for index in range(BIN_COUNT):
                is_too_high = below_counts[index] > QUANTILE * finite_count
                high[index] = estimate[index] if is_too_high else high[index]
                low[index] = low[index] if is_too_high else estimate[index]
    return noise
