"""Group regions into events: join harmonics and fragments, drop artefacts, and compute each event's box.

A box is (first frame, last frame + 1, lowest row, highest row + 1) on the ratio map.
"""

import numpy as np
from numba import njit

from dawnchorus.tasks.detection.events.background import FRAMES_PER_S
from dawnchorus.tasks.detection.events.parameters import Parameters
from dawnchorus.tasks.detection.events.ratio_map import ROW_COUNT, ROW_HZ

DROPPED = -1
ARTEFACT_SCORE = 0.5
TIME, BAND = np.int64(0), np.int64(2)  # the index of each axis's first edge in a box
HIGH_HZ = 8500.0  # few birds call above this, and many insects do
# The padding around a call in the training labels, mostly for its reverberation.
FRAMES_BEFORE, FRAMES_AFTER, ROWS_ABOVE = 1, 3, 1


@njit(cache=True, nogil=True)
def group_regions(ratio: np.ndarray, pixels: np.ndarray, bounds: np.ndarray, parameters: Parameters) -> tuple:
    """Return the events' boxes [n, 4], highest peak first, and a map like `ratio` with i + 1 on event i's pixels."""
    values = ratio.ravel()
    boxes, peaks_db, envelopes = _measure_regions(values, len(ratio), pixels, bounds, parameters)
    roots = _assign_roots(boxes, peaks_db, envelopes, parameters)
    _join_notes(roots, boxes, peaks_db, parameters)

    by_frame, by_row = np.zeros((len(roots), len(ratio)), np.float32), np.zeros((len(roots), ROW_COUNT), np.float32)
    for region, root in enumerate(roots):
        if root != DROPPED:
            for pixel in pixels[bounds[region] : bounds[region + 1]]:
                by_frame[root, pixel // ROW_COUNT] += values[pixel]
                by_row[root, pixel % ROW_COUNT] += values[pixel]

    labels, root_labels, count = np.zeros(len(values), np.int16), np.zeros(len(roots), np.int16), 0
    for region, root in enumerate(roots):
        if root == region and _fit_box(by_frame[region], by_row[region], peaks_db[region], parameters, boxes[count]):
            count += 1
            root_labels[region] = count
        if root != DROPPED:
            for pixel in pixels[bounds[region] : bounds[region + 1]]:
                labels[pixel] = root_labels[root]
    return boxes[:count], labels.reshape(ratio.shape)


@njit(cache=True, nogil=True)
def _fit_box(by_frame: np.ndarray, by_row: np.ndarray, peak_db: float, parameters: Parameters, box: np.ndarray) -> bool:
    """Fill `box` from an event's sums by frame and by row. Return whether the event has enough energy and cycles."""
    first, end = _find_extent(by_frame, parameters.onset_range_db, parameters.tail_range_db)
    range_db = parameters.band_range_db + parameters.band_range_per_db * peak_db
    low, high = _find_extent(by_row, range_db, range_db)
    box[0], box[1] = max(first - FRAMES_BEFORE, 1), min(end + FRAMES_AFTER, len(by_frame) - 1)
    box[2], box[3] = low, min(high + ROWS_ABOVE, ROW_COUNT - 1)
    peak_hz = (np.argmax(by_row) + 0.5) * ROW_HZ
    min_sum_db = parameters.min_sum_db + parameters.high_db_per_khz * max(peak_hz - HIGH_HZ, 0.0) / 1000
    cycles = float(peak_hz * (end - first) / FRAMES_PER_S)
    return by_row.sum() >= 10 ** (min_sum_db / 10) and cycles >= parameters.min_cycles


@njit(cache=True, nogil=True)
def _find_extent(profile: np.ndarray, before_db: float, after_db: float) -> tuple[int, int]:
    """Return the span from the first value within `before_db` of the maximum to the last within `after_db`."""
    peak = np.float32(0)
    for value in profile:
        peak = max(peak, value)
    start_level, end_level = peak * 10 ** (-before_db / 10), peak * 10 ** (-after_db / 10)
    first, end = 0, len(profile)
    while profile[first] < start_level:
        first += 1
    while profile[end - 1] < end_level:
        end -= 1
    return first, end


@njit(cache=True, nogil=True)
def _measure_regions(
    values: np.ndarray, frame_count: int, pixels: np.ndarray, bounds: np.ndarray, parameters: Parameters
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each region's box, peak and envelope: its amplitude per frame, scaled to unit norm."""
    count = len(bounds) - 1
    boxes, peaks_db = np.empty((count, 4), np.int64), np.empty(count)
    envelopes = np.zeros((count, frame_count), np.float32)
    for region in range(count):
        region_pixels = pixels[bounds[region] : bounds[region + 1]]
        peak, total = np.float32(0), 0.0
        for pixel in region_pixels:
            peak = max(peak, values[pixel])
            total += values[pixel]
            envelopes[region, pixel // ROW_COUNT] += values[pixel]
        for frame in range(region_pixels[0] // ROW_COUNT, region_pixels[-1] // ROW_COUNT + 1):
            envelopes[region, frame] = np.sqrt(envelopes[region, frame] / total)
        min_level = peak * 10 ** (-parameters.region_range_db / 10)
        first, end, low, high = frame_count, 0, ROW_COUNT, 0
        for pixel in region_pixels:
            if values[pixel] >= min_level:
                first, end = min(first, pixel // ROW_COUNT), pixel // ROW_COUNT + 1
                low, high = min(low, pixel % ROW_COUNT), max(high, pixel % ROW_COUNT + 1)
        boxes[region, 0], boxes[region, 1], boxes[region, 2], boxes[region, 3] = first, end, low, high
        peaks_db[region] = 10 * np.log10(peak)
    return boxes, peaks_db, envelopes


@njit(cache=True, nogil=True)
def _assign_roots(boxes: np.ndarray, peaks_db: np.ndarray, envelopes: np.ndarray, parameters: Parameters) -> np.ndarray:
    """Return each region's root, the strongest region of the same sound, or DROPPED. Extend the roots' boxes."""
    roots = np.arange(len(boxes))
    for region, box in enumerate(boxes):
        best_score = 0.0
        for other in range(region):
            if roots[other] != other or _compute_gap(box, boxes[other], TIME) >= 0:
                continue
            similarity = 0.0
            for frame in range(box[0], box[1]):
                similarity += envelopes[region, frame] * envelopes[other, frame]
            score = _score_membership(boxes[other], box, peaks_db[other] - peaks_db[region], similarity, parameters)
            if score > best_score:
                best_score, roots[region] = score, other if score > ARTEFACT_SCORE else DROPPED
        if best_score > ARTEFACT_SCORE:
            _extend_box(boxes[roots[region]], box, BAND)
            if peaks_db[roots[region]] - peaks_db[region] < parameters.region_range_db:
                _extend_box(boxes[roots[region]], box, TIME)
    return roots


@njit(inline="always")
def _score_membership(
    event: np.ndarray, region: np.ndarray, weaker_db: float, similarity: float, parameters: Parameters
) -> float:
    """Score a weaker, simultaneous region as the event's harmonic (over 2), fragment (over 1), artefact or none (0)."""
    gap_hz = _compute_gap(region, event, BAND) * ROW_HZ
    share = -_compute_gap(region, event, TIME) / (region[1] - region[0])
    if similarity > parameters.harmonic_similarity + parameters.similarity_per_khz * max(gap_hz, 0.0) / 1000:
        return 2 + similarity
    max_gap_hz = min(parameters.inside_hz_per_db * weaker_db, parameters.max_inside_hz)
    if share > parameters.inside_share and gap_hz < max_gap_hz:
        return 1 + similarity
    return ARTEFACT_SCORE if share > 0.5 and region[3] > event[2] and weaker_db > parameters.artefact_db else 0.0


@njit(cache=True, nogil=True)
def _join_notes(roots: np.ndarray, boxes: np.ndarray, peaks_db: np.ndarray, parameters: Parameters) -> None:
    """Merge into each event the adjacent notes of similar level in its band, until none remain."""
    for event, peak_db in enumerate(peaks_db):
        note = event + 1
        while roots[event] == event and note < len(roots) and peak_db - peaks_db[note] < parameters.join_within_db:
            gap_s = max(parameters.join_gap_s, parameters.join_s_per_db * (peaks_db[note] - parameters.join_from_db))
            is_adjacent = max(_compute_gap(boxes[note], boxes[event], TIME), 0) < gap_s * FRAMES_PER_S
            if roots[note] == note and is_adjacent and _compute_gap(boxes[note], boxes[event], BAND) <= 0:
                _extend_box(boxes[event], boxes[note], TIME)
                _extend_box(boxes[event], boxes[note], BAND)
                for region in range(note, len(roots)):
                    roots[region] = event if roots[region] == note else roots[region]
                note = event
            note += 1


@njit(cache=True, nogil=True)
def _compute_gap(box: np.ndarray, other: np.ndarray, axis: np.int64) -> int:
    """Return the number of frames or rows between two boxes, negative where they overlap."""
    return max(box[axis], other[axis]) - min(box[axis + 1], other[axis + 1])


@njit(cache=True, nogil=True)
def _extend_box(box: np.ndarray, other: np.ndarray, axis: np.int64) -> None:
    box[axis], box[axis + 1] = min(box[axis], other[axis]), max(box[axis + 1], other[axis + 1])
