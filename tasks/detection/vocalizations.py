"""Find the vocalizations in one channel, compute the same descriptors for input boxes, and merge phrases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array

from dawnchorus.models.lcc import grid
from dawnchorus.models.lcc.grid import CELL_S, CELL_SIZE, ROW_COUNT
from dawnchorus.models.lcc.grouping import group_cells
from dawnchorus.models.lcc.outputs import DESCRIPTORS, FEATURE_STRIDE, NO_SOUND, OTHER_SOUND, Vocalizations
from dawnchorus.models.lcc.segmentation import Cells, estimate_background, pad_frames, segment_mel
from dawnchorus.models.runtime import Runner

MIN_DURATION_S, MIN_HEIGHT = 0.03, 0.012  # of a box; the height is in mel positions
MAX_BIRD_LOGIT = 10.0  # the encoder extrapolates far beyond this on sounds unlike its training data
FLOOR_BANDS = 41  # a steady sound is narrower than this
MIN_MERGE_CONFIDENCE, MAX_MERGE_GAP_S = 0.5, 0.15
MAX_OVERLAP_SHARE = 0.5  # of a phrase; with more it is a harmonic or an echo, and does not extend the box


@dataclass(frozen=True)
class Segmentation:
    mel: np.ndarray
    background: np.ndarray
    cells: Cells
    features: np.ndarray
    duration_s: float
    top_hz: float

    @cached_property
    def floor(self) -> np.ndarray:
        """The background without steady narrow-band sounds, such as insects or a nightjar: [bands, seconds]."""
        return ndimage.grey_opening(self.background_by_second, (FLOOR_BANDS, 1), mode="nearest")

    @cached_property
    def background_by_second(self) -> np.ndarray:
        frames = ((np.arange(int(self.duration_s) + 2) + 0.5) / grid.FRAME_S).astype(int)
        return self.background[:, frames.clip(0, self.background.shape[1] - 1)]


def segment_power(segmenter: Runner, power: np.ndarray, top_hz: float) -> Segmentation:
    mel = pad_frames(grid.compute_mel(power))
    background = estimate_background(mel)
    return Segmentation(mel, background, *segment_mel(segmenter, mel, background), len(power) * grid.HOP_S, top_hz)


def find_vocalizations(encoder: Runner, segmentation: Segmentation) -> Vocalizations:
    return _describe_groups(encoder, segmentation, *group_cells(segmentation.cells))


def describe_boxes(encoder: Runner, segmentation: Segmentation, boxes: np.ndarray) -> Vocalizations:
    """Assign each foreground cell to the shortest box that contains it. A NaN band is estimated from the cells."""
    cells, boxes = segmentation.cells, np.hstack([boxes[:, :2], grid.convert_hz_to_position(boxes[:, 2:])])
    time_s, position = (cells.column + 0.5) * CELL_S, (cells.row + 0.5) / ROW_COUNT
    group = np.full(len(time_s), -1)
    for index in np.argsort(boxes[:, 0] - boxes[:, 1]):
        start_s, end_s, low, high = boxes[index]
        is_inside = (time_s > start_s - CELL_S) & (time_s < end_s + CELL_S)
        is_inside &= ~(position < low - 0.02) & ~(position > high + 0.02)  # negated, so that NaN excludes no cell
        if np.isnan(low):
            predicted = cells.box[is_inside]
            common_s = np.minimum(predicted[:, 1], end_s) - np.maximum(predicted[:, 0], start_s)
            iou = common_s.clip(1e-3) / (np.maximum(predicted[:, 1], end_s) - np.minimum(predicted[:, 0], start_s))
            boxes[index, 2:] = np.average(predicted[:, 2:], 0, iou**4) if len(iou) else (0.2, 0.9)
            is_inside &= (position > boxes[index, 2] - 0.02) & (position < boxes[index, 3] + 0.02)
        group[is_inside] = index
    return _describe_groups(encoder, segmentation, group, boxes)


def _clip_boxes(boxes: np.ndarray, segmentation: Segmentation) -> np.ndarray:
    top = float(grid.convert_hz_to_position(np.array(min(segmentation.top_hz, grid.MAX_HZ))))
    start_s = boxes[:, 0].clip(0, max(segmentation.duration_s - MIN_DURATION_S, 0))
    end_s = boxes[:, 1].clip(start_s + MIN_DURATION_S, max(segmentation.duration_s, MIN_DURATION_S))
    low = boxes[:, 2].clip(0, top - MIN_HEIGHT)
    return np.column_stack([start_s, end_s, low, boxes[:, 3].clip(low + MIN_HEIGHT, top)])


def _describe_groups(
    encoder: Runner, segmentation: Segmentation, group: np.ndarray, boxes: np.ndarray
) -> Vocalizations:
    cells, count = Cells(*(column[group >= 0] for column in segmentation.cells)), len(boxes)
    group, boxes = group[group >= 0], _clip_boxes(boxes, segmentation)
    owner = np.full((segmentation.mel.shape[1] // CELL_SIZE, ROW_COUNT), NO_SOUND, np.int32)
    owner[cells.column, cells.row] = group
    cell_counts, masses = np.bincount(group, minlength=count), np.bincount(group, cells.foreground, count) + 1e-6
    weights = (cells.foreground / masses[group]).astype(np.float32)
    means = csr_array((weights, (group, np.arange(len(group)))), shape=(count, len(group)))

    features = segmentation.features
    positions = cells.column // FEATURE_STRIDE * features.shape[1] + cells.row // FEATURE_STRIDE
    pooling = csr_array((weights, (group, positions)), shape=(count, features.shape[0] * features.shape[1]))
    shapes = np.column_stack([np.log(boxes[:, 1] - boxes[:, 0] + 0.03), boxes[:, 2:]]).astype(np.float32)
    embeddings, bird_logits = encoder(pooling @ features.reshape(-1, features.shape[2]), shapes)

    background_db = 10 * np.log10(segmentation.background[cells.row * CELL_SIZE, cells.column * CELL_SIZE])
    snr_db = np.zeros(count)
    np.maximum.at(snr_db, group, cells.level_db - background_db)
    box_cells = ((boxes[:, 1] - boxes[:, 0]) / CELL_S + 1) * ((boxes[:, 3] - boxes[:, 2]) * ROW_COUNT + 1)
    descriptors = {
        "snr_db": snr_db,
        "log_cells": np.log1p(cell_counts),
        "foreground": means @ cells.foreground,
        "quality": means @ cells.quality,
        "coherence": np.linalg.norm(means @ cells.voice, axis=1),
        "fill": np.log((cell_counts + 1) / box_cells),
        "bird_logit": bird_logits.clip(-MAX_BIRD_LOGIT, MAX_BIRD_LOGIT),
    }
    values = np.column_stack([descriptors[name] for name in DESCRIPTORS]).astype(np.float32)
    boxes = np.hstack([boxes[:, :2], grid.convert_position_to_hz(boxes[:, 2:])])
    return Vocalizations(boxes, values, embeddings, owner)


def merge_phrases(
    phrases: Vocalizations, species: np.ndarray, confidence: np.ndarray, is_steady: np.ndarray
) -> tuple[Vocalizations, np.ndarray]:
    """Merge adjacent phrases of one species. Return the result, and the index of each row's most confident phrase.

    Steady songs are processed first, so that they absorb the phrases of their species that lie within them.
    """
    boxes, roots = phrases.boxes.copy(), np.arange(len(phrases))
    order = np.lexsort((-confidence, ~is_steady))
    order = order[(confidence >= MIN_MERGE_CONFIDENCE)[order]]
    for rank, index in enumerate(order):
        others = order[rank + 1 :]
        while roots[index] == index:
            others = others[(roots[others] == others) & (species[others] == species[index])]
            common_s = np.minimum(boxes[others, 1], boxes[index, 1]) - np.maximum(boxes[others, 0], boxes[index, 0])
            if not (is_adjacent := common_s > -MAX_MERGE_GAP_S).any():
                break
            other, overlap_s = others[is_adjacent][0], common_s[is_adjacent][0]
            roots[other] = index
            if overlap_s < MAX_OVERLAP_SHARE * (boxes[other, 1] - boxes[other, 0]):
                pair = boxes[[index, other]]
                boxes[index] = pair[:, 0].min(), pair[:, 1].max(), pair[:, 2].min(), pair[:, 3].max()
    retained = np.flatnonzero(roots == np.arange(len(phrases)))
    retained = retained[np.argsort(boxes[retained, 0], kind="stable")]
    owner = np.append(roots, [OTHER_SOUND, NO_SOUND]).astype(np.int32)[phrases.owner]
    return replace(phrases, boxes=boxes, owner=owner).take(retained), retained
