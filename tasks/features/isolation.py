"""Isolate a vocalization: retain its cells, and attenuate the rest of the window to the background level."""

import numpy as np
from scipy import fft

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.models.lcc import grid
from dawnchorus.models.lcc.grid import BAND_COUNT, CELL_S, CELL_SIZE, HOP_S, ROW_COUNT
from dawnchorus.models.lcc.outputs import NO_SOUND, Vocalizations

HOP_SAMPLES = round(HOP_S * SAMPLE_RATE_HZ)
FRAME_SAMPLES = 2 * HOP_SAMPLES  # a sine window at half overlap reconstructs exactly
HOPS_PER_CELL = round(CELL_S / HOP_S)
FLOOR_GAIN = 3.0  # power is clipped at this multiple of the background's low quantile
OTHER_SIMILARITY = 0.3  # the cells of a less similar vocalization are attenuated even within the box
NEIGHBOUR_SIMILARITY = 0.8  # vocalizations this similar remain in each other's isolated window
_BIN_POSITIONS = grid.convert_hz_to_position(fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE_HZ))
_BIN_BANDS = (_BIN_POSITIONS * BAND_COUNT).astype(int).clip(0, BAND_COUNT - 1)
_WINDOW = np.sin(np.pi * (np.arange(FRAME_SAMPLES) + 0.5) / FRAME_SAMPLES).astype(np.float32)


def create_mask(sounds: Vocalizations, index: int, window_s: float) -> tuple[float, int, np.ndarray]:
    """Return the centre_s, first column and mask (bool [columns, rows]) of the window centred on `index`.

    The mask covers the boxes and cells of that vocalization and its repeats, except the cells of dissimilar ones.
    """
    boxes, similarities = sounds.boxes, sounds.similarities[index]
    centre_s = (boxes[index, 0] + boxes[index, 1]) / 2
    is_in_window = (boxes[:, 1] > centre_s - window_s / 2) & (boxes[:, 0] < centre_s + window_s / 2)
    is_member = is_in_window & (sounds.gaps_s[index] >= 0) & (similarities >= NEIGHBOUR_SIMILARITY)
    is_member[index] = True
    first, column_count = round((centre_s - window_s / 2) / CELL_S), int(np.ceil(window_s / CELL_S))
    cells = np.full((column_count, ROW_COUNT), NO_SOUND)
    visible = sounds.owner[max(first, 0) : first + column_count]
    cells[max(-first, 0) :][: len(visible)] = visible
    is_member_cell, members = np.isin(cells, np.flatnonzero(is_member)), boxes[is_member]
    mask = is_member_cell.copy()
    mask[1:] |= is_member_cell[:-1]
    mask[:-1] |= is_member_cell[1:]
    for start_s, end_s, low, high in np.hstack([members[:, :2], grid.convert_hz_to_position(members[:, 2:])]):
        columns = np.s_[max(int(start_s / CELL_S) - 1 - first, 0) : max(int(end_s / CELL_S) + 3 - first, 0)]
        mask[columns, max(int(low * ROW_COUNT - 0.5), 0) : int(high * ROW_COUNT + 1.5)] = True
    return centre_s, first, mask & ~np.isin(cells, np.flatnonzero(similarities < OTHER_SIMILARITY))


def isolate_window(samples: np.ndarray, first_column: int, mask: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return the samples of the columns of `mask`. `floor` is the background's power in each mel band."""
    hop_count, start = len(mask) * HOPS_PER_CELL, first_column * HOPS_PER_CELL * HOP_SAMPLES
    # Frame i is centred on the start of hop i. Outside the audio, reflection padding supplies the background.
    first, end = start - HOP_SAMPLES, start + (hop_count + 1) * HOP_SAMPLES
    padded = np.pad(samples[max(first, 0) : end], (max(-first, 0), max(end - len(samples), 0)), "reflect")
    hops = padded.reshape(-1, HOP_SAMPLES)
    spectrum = fft.rfft(np.hstack([hops[:-1], hops[1:]]) * _WINDOW)
    gain = np.sqrt(np.float32(FLOOR_GAIN) * floor[_BIN_BANDS]) / (np.abs(spectrum) + np.float32(1e-12))
    is_retained = mask[:, _BIN_BANDS // CELL_SIZE][np.maximum(np.arange(hop_count + 1) - 1, 0) // HOPS_PER_CELL]
    spectrum *= np.maximum(gain.clip(max=1), is_retained)
    frames = fft.irfft(spectrum) * _WINDOW
    return (frames[:-1, HOP_SAMPLES:] + frames[1:, :HOP_SAMPLES]).ravel()
