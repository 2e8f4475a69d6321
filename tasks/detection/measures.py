"""Measure vocalizations on the mel spectrogram, render their patches, and assign events to them."""

import numpy as np

from dawnchorus.models.lcc import grid
from dawnchorus.models.lcc.grid import BAND_COUNT, CELL_S, CELL_SIZE, FRAME_S, ROW_COUNT
from dawnchorus.models.lcc.outputs import NO_SOUND, Vocalizations
from dawnchorus.tasks.detection.vocalizations import Segmentation

PATCH_COLUMNS = 64
PATCH_BAND_HZ = grid.convert_position_to_hz((np.arange(BAND_COUNT) + 0.5) / BAND_COUNT)
PATCH_FLOOR_DB, PATCH_STEP_DB = 8.0, 3.0
_BAND_BINS = np.diff(grid.convert_position_to_hz(np.arange(BAND_COUNT + 1) / BAND_COUNT)) / grid.BIN_HZ
EVENT_MARGIN_S = 0.05


def measure_vocalizations(segmentation: Segmentation, vocalizations: Vocalizations) -> tuple[np.ndarray, np.ndarray]:
    """Return [n, (peak_s, peak_hz, mean power)], and patches: uint8 [n, BAND_COUNT, PATCH_COLUMNS]."""
    boxes = vocalizations.boxes
    measures, patches = np.zeros((len(boxes), 3)), np.zeros((len(boxes), BAND_COUNT, PATCH_COLUMNS), np.uint8)
    positions = grid.convert_hz_to_position(boxes[:, 2:]) * BAND_COUNT
    for index, ((start_s, end_s), (low, high)) in enumerate(zip(boxes[:, :2], positions, strict=True)):
        frames = np.arange(int(start_s / FRAME_S), min(int(end_s / FRAME_S) + 1, segmentation.mel.shape[1]))
        bands = np.arange(max(int(low), 0), min(int(high) + 1, BAND_COUNT))
        owner = vocalizations.owner[frames // CELL_SIZE][:, bands // CELL_SIZE].T
        mask = (owner == NO_SOUND) | (owner == index)
        power = segmentation.mel[bands[0] : bands[-1] + 1, frames[0] : frames[-1] + 1] * mask
        ratio = power / segmentation.floor[bands, int(start_s), None]
        band, frame = np.unravel_index(ratio.argmax(), ratio.shape)
        mean_power = _BAND_BINS[bands] @ power.mean(axis=1)
        measures[index] = (frames[frame] + 0.5) * FRAME_S, PATCH_BAND_HZ[bands[band]], mean_power
        columns = np.maximum.reduceat(ratio, np.arange(PATCH_COLUMNS) * len(frames) // PATCH_COLUMNS, axis=1)
        patches[index, bands] = ((10 * np.log10(columns + 1e-9) - PATCH_FLOOR_DB) / PATCH_STEP_DB).clip(0, 255)
    measures[:, :2] = measures[:, :2].clip(boxes[:, [0, 2]], boxes[:, [1, 3]])
    return measures, patches


def assign_events(vocalizations: Vocalizations, event_boxes: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Return each event's vocalization, or -1: of those whose box contains its peak, the one with most cells in it."""
    owners = np.full(len(event_boxes), -1)
    rows = (grid.convert_hz_to_position(event_boxes[:, 2:]) * ROW_COUNT).astype(int).clip(0, ROW_COUNT - 1)
    lower_bounds = vocalizations.boxes[:, [0, 2]] * [1, 0.95] - [EVENT_MARGIN_S, 50]
    upper_bounds = vocalizations.boxes[:, [1, 3]] * [1, 1.05] + [EVENT_MARGIN_S, 50]
    for index, ((start_s, end_s), (low, high)) in enumerate(zip(event_boxes[:, :2], rows, strict=True)):
        candidates = np.flatnonzero(((lower_bounds <= peaks[index]) & (peaks[index] <= upper_bounds)).all(axis=1))
        if len(candidates) > 1:
            cells = vocalizations.owner[int(start_s / CELL_S) : int(end_s / CELL_S) + 1, low : high + 1].ravel()
            candidates = candidates[[(cells == candidates[:, None]).sum(axis=1).argmax()]]
        owners[index] = candidates[0] if len(candidates) else -1
    return owners
