"""Group foreground cells into whole vocalizations, by the box and the voice that each cell predicts."""

import numpy as np
from numba import njit

from dawnchorus.models.lcc.grid import CELL_S, ROW_COUNT
from dawnchorus.models.lcc.segmentation import Cells

GROUP_STRIDE = 1 << 32  # far more than the columns of any spectrogram

# The values below are from a search for the best box F1 on mixes and on the training splits.
# A cell joins a seed if cosine + FRAGMENT_IOU_WEIGHT * IoU reaches FRAGMENT_SCORE.
FRAGMENT_IOU_WEIGHT = 1.2
FRAGMENT_SCORE = 1.1
# A fragment joins a larger group if its link score is positive.
LINK_COSINE = 0.82
LINK_IOU_WEIGHT = 0.85
LINK_INSIDE_WEIGHT = 0.1
LINK_SMALL_WEIGHT = 0.3
LINK_GAP_S = 0.25
LINK_BAND_WEIGHT = 0.25
BOX_MASS_SHARE = 0.1  # a smaller fragment does not widen its group's box
MIN_MASS = 4.0
# The cells within this range of a group's peak give its start and end, and a longer silence between them splits it.
RANGE_DB = 24.0
SILENCE_S = 0.5
MAX_SHIFT_S = 0.5
TIME_EXTENT_WEIGHT = 0.65
BAND_EXTENT_WEIGHT = 0.45  # of those cells' band, against the predicted one


def group_cells(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's group, or -1, and the groups' boxes [n, 4] in order of their start."""
    weight = (cells.foreground * cells.quality).astype(np.float64)
    order = np.argsort(-weight, kind="stable")
    fragment, boxes, voices, masses = _find_fragments(order, cells.column, weight, cells.box, cells.voice)
    linked = _link_fragments(np.argsort(-masses, kind="stable"), boxes, voices, masses)[fragment]
    group, boxes = _split_groups(cells, linked, boxes)
    retained = np.flatnonzero(np.bincount(group, cells.foreground, len(boxes)) >= MIN_MASS)
    retained = retained[np.argsort(boxes[retained, 0], kind="stable")]
    indices = np.full(len(boxes), -1)
    indices[retained] = np.arange(len(retained))
    return indices[group], boxes[retained]


def _split_groups(cells: Cells, group: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the groups at silences, and return each cell's part and the parts' boxes."""
    peak_db = np.full(len(predicted), -np.inf)
    np.maximum.at(peak_db, group, cells.level_db)
    keys = group * GROUP_STRIDE + cells.column  # ordered by group, then by time
    strong = np.flatnonzero(cells.level_db >= peak_db[group] - RANGE_DB)
    strong = strong[np.argsort(keys[strong], kind="stable")]
    is_first = np.diff(keys[strong], prepend=-GROUP_STRIDE) * CELL_S > SILENCE_S
    firsts, lasts = strong[is_first], strong[np.roll(is_first, -1)]
    starts = np.flatnonzero(is_first)
    rows = np.column_stack([edge.reduceat(cells.row[strong], starts) for edge in (np.minimum, np.maximum)])
    bands = predicted[group[firsts], 2:]
    bands += BAND_EXTENT_WEIGHT * ((rows + np.array([0, 1])) / ROW_COUNT - bands)
    times_s = np.column_stack([cells.column[firsts], cells.column[lasts] + 1]) * CELL_S
    parts = np.searchsorted((keys[lasts[:-1]] + keys[firsts[1:]]) / 2, keys)
    shifts_s = (predicted[group[firsts], :2] - times_s).clip(-MAX_SHIFT_S, MAX_SHIFT_S)
    return parts, np.hstack([times_s + (1 - TIME_EXTENT_WEIGHT) * shifts_s, bands])


@njit(cache=True, nogil=True, error_model="numpy")
def _find_fragments(
    order: np.ndarray, column: np.ndarray, weight: np.ndarray, box: np.ndarray, voice: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Use each unassigned cell as a seed, in descending weight, and assign to it the unassigned cells that match it."""
    fragment = np.full(len(order), -1)
    boxes, voices, masses = np.zeros((len(order), 4)), np.zeros(voice.shape, np.float32), np.zeros(len(order))
    count = 0
    for seed in order:
        if fragment[seed] >= 0:
            continue
        first = np.searchsorted(column, min(int((box[seed, 0] - 0.2) / CELL_S), column[seed]))
        end = np.searchsorted(column, max(int((box[seed, 1] + 0.4) / CELL_S), column[seed]) + 1)
        for cell in range(first, end):
            if fragment[cell] >= 0:
                continue
            score = _dot_rows(voice, seed, cell) + FRAGMENT_IOU_WEIGHT * _compare_boxes(box, seed, cell)[0]
            if cell == seed or score >= FRAGMENT_SCORE:
                fragment[cell] = count
                masses[count] += weight[cell]
                for edge in range(4):
                    boxes[count, edge] += weight[cell] * box[cell, edge]
                for axis in range(voice.shape[1]):
                    voices[count, axis] += weight[cell] * voice[cell, axis]
        for edge in range(4):
            boxes[count, edge] /= masses[count]
        count += 1
    return fragment, boxes[:count], voices[:count], masses[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _link_fragments(order: np.ndarray, boxes: np.ndarray, voices: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Return each fragment's group, whose box and voice grow in place. The second pass closes chains.

    A group retains its first fragment's mass. If that grew, ever larger fragments would count as small and join it.
    """
    group = np.arange(len(order))
    for _ in range(2):
        leaders, leader_count = np.empty(len(order), np.int64), 0
        for fragment in order:
            if group[fragment] != fragment:
                continue
            best, best_score = -1, 0.0
            for leader in leaders[:leader_count]:
                gap_s = max(boxes[leader, 0], boxes[fragment, 0]) - min(boxes[leader, 1], boxes[fragment, 1])
                if gap_s >= LINK_GAP_S:
                    continue
                score = _score_link(leader, fragment, boxes, voices, masses)
                if score > best_score:
                    best, best_score = leader, score
            if best < 0:
                leaders[leader_count] = fragment
                leader_count += 1
                continue
            if masses[fragment] >= BOX_MASS_SHARE * masses[best]:
                for lower in (0, 2):
                    boxes[best, lower] = min(boxes[best, lower], boxes[fragment, lower])
                    boxes[best, lower + 1] = max(boxes[best, lower + 1], boxes[fragment, lower + 1])
            for axis in range(voices.shape[1]):
                voices[best, axis] += voices[fragment, axis]
            group[fragment] = best
    for fragment in range(len(group)):
        group[fragment] = group[group[fragment]]
    return group


@njit(cache=True, nogil=True, error_model="numpy")
def _score_link(leader: int, fragment: int, boxes: np.ndarray, voices: np.ndarray, masses: np.ndarray) -> float:
    norms = np.sqrt(_dot_rows(voices, leader, leader) * _dot_rows(voices, fragment, fragment))
    iou, inside = _compare_boxes(boxes, leader, fragment)
    band_shared = min(boxes[leader, 3], boxes[fragment, 3]) - max(boxes[leader, 2], boxes[fragment, 2])
    band_spanned = max(boxes[leader, 3], boxes[fragment, 3]) - min(boxes[leader, 2], boxes[fragment, 2])
    size_term = 1 / (1 + 10 * masses[fragment] / masses[leader])
    score = _dot_rows(voices, leader, fragment) / norms - LINK_COSINE + LINK_IOU_WEIGHT * iou
    score += LINK_INSIDE_WEIGHT * inside + LINK_SMALL_WEIGHT * size_term
    return score - LINK_BAND_WEIGHT * (1 - band_shared / band_spanned)


@njit(cache=True, nogil=True, error_model="numpy")
def _dot_rows(vectors: np.ndarray, first: int, second: int) -> float:
    total = 0.0
    for axis in range(vectors.shape[1]):
        total += vectors[first, axis] * vectors[second, axis]
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _compare_boxes(boxes: np.ndarray, first: int, second: int) -> tuple[float, float]:
    """Return their IoU, and the share of the second that lies in the first."""
    shared_s = max(min(boxes[first, 1], boxes[second, 1]) - max(boxes[first, 0], boxes[second, 0]), 0.0)
    shared = shared_s * max(min(boxes[first, 3], boxes[second, 3]) - max(boxes[first, 2], boxes[second, 2]), 0.0)
    first_area = abs((boxes[first, 1] - boxes[first, 0]) * (boxes[first, 3] - boxes[first, 2]))
    second_area = abs((boxes[second, 1] - boxes[second, 0]) * (boxes[second, 3] - boxes[second, 2]))
    return shared / (first_area + second_area - shared + 1e-9), shared / (second_area + 1e-9)
