"""Split the ratio map into regions with a watershed around its maxima, merging the basins of low prominence."""

import numpy as np
from numba import njit

from dawnchorus.tasks.detection.events.parameters import Parameters
from dawnchorus.tasks.detection.events.ratio_map import ROW_COUNT


@njit(cache=True, nogil=True)
def find_regions(ratio: np.ndarray, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """Return (pixels, bounds), highest peak first: `pixels[bounds[i] : bounds[i + 1]]` are region i's flat indices."""
    values = ratio.ravel()
    active = _find_active_pixels(values, np.float32(10 ** (parameters.floor_db / 10)))
    basins, peaks = _label_basins(values, active)
    parents = _merge_basins(values, active, basins, peaks, parameters)

    regions, min_peak, count = np.full(len(peaks), -1, np.int32), 10 ** (parameters.threshold_db / 10), 0
    for basin in np.argsort(-peaks):
        if parents[basin] == basin and peaks[basin] >= min_peak:
            regions[basin] = count
            count += 1
    for basin in range(len(peaks)):
        regions[basin] = regions[_find_root(parents, basin)]

    # A counting sort, which keeps each region's pixels in time order.
    bounds = np.zeros(count + 1, np.int64)
    for pixel in active:
        bounds[regions[basins[pixel]] + 1] += 1
    bounds[0] = 0
    for region in range(count):
        bounds[region + 1] += bounds[region]
    pixels, cursors = np.empty(bounds[count], np.int32), bounds.copy()
    for pixel in active:
        region = regions[basins[pixel]]
        if region >= 0:
            pixels[cursors[region]] = pixel
            cursors[region] += 1
    return pixels, bounds


@njit(cache=True, nogil=True)
def _find_active_pixels(values: np.ndarray, floor: np.float32) -> np.ndarray:
    active, count = np.empty(len(values), np.int32), np.uint64(0)
    for pixel in range(len(values)):
        active[count] = pixel
        count += np.uint64(values[pixel] > floor)
    return active[:count]


@njit(cache=True, nogil=True)
def _label_basins(values: np.ndarray, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Label each active pixel with the local maximum that steepest ascent reaches. Return the labels and the maxima."""
    successors, basins = np.empty(len(values), np.int32), np.full(len(values), -1, np.int32)
    peaks, count = np.empty(len(active), np.float32), 0
    for pixel in active:
        best, max_value = np.int64(pixel), values[pixel]
        for step in (-ROW_COUNT - 1, -ROW_COUNT, -ROW_COUNT + 1, -1, 1, ROW_COUNT - 1, ROW_COUNT, ROW_COUNT + 1):
            value = values[np.uint64(pixel + step)]
            best = pixel + step if value > max_value else best
            max_value = max(value, max_value)
        successors[pixel] = best
        if best == pixel:
            basins[pixel], peaks[count] = count, max_value
            count += 1
    for pixel in active:
        current = pixel
        while basins[current] < 0:
            current = successors[current]
        basins[pixel] = basins[current]
    return basins, peaks[:count]


@njit(cache=True, nogil=True)
def _merge_basins(
    values: np.ndarray, active: np.ndarray, basins: np.ndarray, peaks: np.ndarray, parameters: Parameters
) -> np.ndarray:
    """Return union-find parents. From the highest saddle down, a basin of low prominence joins its higher neighbour."""
    pairs, saddles = np.empty((2 * len(active), 2), np.int32), np.empty(2 * len(active), np.float32)
    # A linked list of each basin's edges.
    heads, next_edges = np.full(len(peaks), -1, np.int32), np.empty(2 * len(active), np.int32)
    areas, count = np.zeros(len(peaks), np.float32), 0
    for pixel in active:
        areas[basins[pixel]] += 1
        for step in (1, ROW_COUNT):
            basin, other = basins[pixel], basins[pixel + step]
            if other < 0 or other == basin:
                continue
            basin, other = max(basin, other), min(basin, other)
            edge = heads[basin]
            while edge >= 0 and pairs[edge, 1] != other:
                edge = next_edges[edge]
            if edge < 0:
                edge, count = count, count + 1
                pairs[edge, 0], pairs[edge, 1], saddles[edge] = basin, other, 0
                next_edges[edge], heads[basin] = heads[basin], edge
            saddles[edge] = max(saddles[edge], min(values[pixel], values[pixel + step]))

    parents, min_prominence = np.arange(len(peaks)), 10 ** (parameters.split_db / 10)
    for edge in np.argsort(-saddles[:count]):
        higher, lower = _find_root(parents, np.int64(pairs[edge, 0])), _find_root(parents, np.int64(pairs[edge, 1]))
        if peaks[higher] < peaks[lower]:
            higher, lower = lower, higher
        # Fluctuations of a loud sound are prominent too, so the minimum area grows with the saddle's level.
        size = parameters.splitting * min(areas[lower], areas[higher]) / parameters.min_region_pixels
        if higher != lower and (peaks[lower] < min_prominence * saddles[edge] or size**2 < saddles[edge]):
            areas[higher] += areas[lower]
            parents[lower] = higher
    return parents


@njit(cache=True, nogil=True)
def _find_root(parents: np.ndarray, basin: int | np.int64) -> int | np.int64:
    while parents[basin] != basin:
        parents[basin] = parents[parents[basin]]
        basin = parents[basin]
    return basin
