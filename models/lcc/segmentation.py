"""Run the segmenter over a mel spectrogram of any length, and list its foreground cells."""

from typing import NamedTuple

import numpy as np

from dawnchorus.models.lcc import grid
from dawnchorus.models.lcc.grid import BACKGROUND_FRAMES, BACKGROUND_MEAN_FRAMES, CELL_S, CELL_SIZE, ROW_COUNT
from dawnchorus.models.lcc.outputs import BOX, BOX_SCALES, FEATURE_STRIDE, FOREGROUND, QUALITY, VOICE
from dawnchorus.models.probability import normalize_rows, sigmoid
from dawnchorus.models.runtime import Runner

FRAME_MULTIPLE = 16  # the segmenter halves its input four times
TILE_FRAMES, CONTEXT_FRAMES = 2560, 160
BACKGROUND_STEP_FRAMES = 128
FOREGROUND_LOGIT = -0.5
SILENT_POWER = 1e-18


class Cells(NamedTuple):
    """Columns with one row for each foreground cell, in order of time."""

    row: np.ndarray
    column: np.ndarray
    level_db: np.ndarray
    foreground: np.ndarray  # probability
    quality: np.ndarray  # the expected IoU of `box`
    box: np.ndarray  # [n, 4]: seconds and mel positions
    voice: np.ndarray  # unit vectors


def estimate_background(mel: np.ndarray) -> np.ndarray:
    """Return the background's power for every band and frame. Digital silence is excluded."""
    frame_count = mel.shape[1]
    means = sum(mel[:, offset::BACKGROUND_MEAN_FRAMES] for offset in range(BACKGROUND_MEAN_FRAMES))
    means = np.asarray(means) / np.float32(BACKGROUND_MEAN_FRAMES)
    has_signal, length = means.max(axis=0) > SILENT_POWER, BACKGROUND_FRAMES // BACKGROUND_MEAN_FRAMES
    signal, positions = means[:, has_signal], np.cumsum(has_signal)
    if not has_signal.any():
        return np.ones_like(mel)
    levels = []
    for frame in range(0, frame_count + BACKGROUND_STEP_FRAMES, BACKGROUND_STEP_FRAMES):
        centre = positions[min(frame // BACKGROUND_MEAN_FRAMES, len(positions) - 1)]
        nearby = np.sort(signal[:, max(min(centre - length // 2, signal.shape[1] - length), 0) :][:, :length])
        level = nearby[:, int(grid.BACKGROUND_QUANTILE * nearby.shape[1])]
        floor = max(np.sort(level[16:64])[24] * grid.EMPTY_BAND_SHARE, nearby[:, -1].max() * grid.DYNAMIC_RANGE)
        levels.append(np.maximum(level, floor))
    steps = np.stack(levels, axis=1)
    ramp = np.arange(BACKGROUND_STEP_FRAMES, dtype=np.float32) / BACKGROUND_STEP_FRAMES
    return (steps[:, :-1, None] + np.diff(steps)[:, :, None] * ramp).reshape(len(mel), -1)[:, :frame_count]


def pad_frames(mel: np.ndarray) -> np.ndarray:
    return np.pad(mel, ((0, 0), (0, -mel.shape[1] % FRAME_MULTIPLE or FRAME_MULTIPLE * (not mel.size))))


def segment_mel(segmenter: Runner, mel: np.ndarray, background: np.ndarray) -> tuple[Cells, np.ndarray]:
    """Return the foreground cells, and features [columns / 4, rows / 4, FEATURE_WIDTH]. `mel` is padded."""
    parts, features = [], []
    for start in range(0, mel.shape[1], TILE_FRAMES):
        first = max(start - CONTEXT_FRAMES, 0)
        tile = np.s_[None, :, first : start + TILE_FRAMES + CONTEXT_FRAMES]
        (cells,), (tile_features,) = segmenter(np.ascontiguousarray(mel[tile]), np.ascontiguousarray(background[tile]))
        skipped, length = (start - first) // CELL_SIZE, TILE_FRAMES // CELL_SIZE
        parts.append(_list_cells(cells[:, :, skipped : skipped + length], mel, start // CELL_SIZE))
        features.append(tile_features[:, :, skipped // FEATURE_STRIDE :][:, :, : length // FEATURE_STRIDE].T)
    return Cells(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate(features)


def _list_cells(cells: np.ndarray, mel: np.ndarray, first_column: int) -> Cells:
    columns, rows = np.nonzero(cells[FOREGROUND].T > FOREGROUND_LOGIT)
    values = cells[:, rows, columns].T
    columns = columns + first_column
    centres = np.column_stack([(columns + 0.5) * CELL_S, (rows + 0.5) / ROW_COUNT]).repeat(2, axis=1)
    boxes = centres + np.sinh(values[:, BOX].clip(-6, 6)) * BOX_SCALES * [-1, 1, -1, 1]
    voices = np.ascontiguousarray(normalize_rows(values[:, VOICE]))
    offsets = np.ndindex(CELL_SIZE, CELL_SIZE)
    power = np.mean([mel[rows * CELL_SIZE + band, columns * CELL_SIZE + frame] for band, frame in offsets], axis=0)
    level_db = 10 * np.log10(power + SILENT_POWER)
    return Cells(rows, columns, level_db, sigmoid(values[:, FOREGROUND]), sigmoid(values[:, QUALITY]), boxes, voices)
