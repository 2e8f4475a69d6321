"""Locate a note by steered response power: find the point whose delays best fit the waveforms' cross-correlations."""

from functools import cache, lru_cache

import numpy as np
from numba import njit

from dawnchorus.core.geometry import EVENT_TIME_TOLERANCE_S, MIN_LOCATING_MICROPHONES
from dawnchorus.tasks.localization.envelopes import STEP_S, Envelope, convert_file_time_s
from dawnchorus.tasks.localization.observations import Selection, compute_travel_time_s, get_position_m

COOL_AIR_M_PER_S = 340.0  # at 15 C
STEP_M = STEP_S * COOL_AIR_M_PER_S
SEARCH_M = 80.0  # around the reference microphone, which has the strongest observation
GRID_M = 2.0
# Above that microphone. Delays change slowly with the height of a bird far overhead.
HEIGHTS_M = np.array([*range(-26, 31, 4), 35, 41, 48, 57, 68, SEARCH_M])
GRID_TOLERANCE_M = 2.5  # between a path difference and that of the nearest grid point
MIN_PEAK_SHARE = 0.5  # of the envelope's maximum
CLEAR_PEAK_SHARE = 0.9
CLEAR_PEAK_RATIO = 3.5  # to the envelope's root mean square; noise reaches about 3
SURVEY_ERROR_M = 0.5  # in a microphone's position
SPEED_ERROR = 0.01  # 6 degrees
MAX_MISFIT = 2.5  # in standard errors
MAX_ERROR_M = 10.0
MAX_HEIGHT_ERROR_M = 5.0
MAX_EDGE_SHARE = 0.01
HEIGHT_PRIOR_M = 20.0  # the scale of an exponential prior, for delays that do not constrain the height

# LOCATION_COLUMNS. z_m is None where the array cannot resolve it; error_m is horizontal, root mean square.
Location = tuple[float, float, float | None, float]


def locate_note(selection: Selection, envelopes: list[Envelope]) -> Location | None:
    """Return None if the delays determine no single point. `envelopes` has one item for each selected observation."""
    reference, arrival_s = selection.observations[0], envelopes[0].find_peak_s()
    max_delay_s = max(compute_travel_time_s(item, reference) for item in selection.observations)
    radius = round((max_delay_s + EVENT_TIME_TOLERANCE_S) / STEP_S)
    delays = np.fft.ifftshift(np.arange(-radius, radius + 1))  # in steps; a negative index is a negative delay
    checksums, positions_m, rows, rms = {envelopes[0].checksum}, [get_position_m(reference)], [], []
    for item, envelope in zip(selection.observations[1:], envelopes[1:], strict=True):
        centre = round(convert_file_time_s(arrival_s, reference, item) / STEP_S) - envelope.window.first_step
        # One microphone recorded on two channels would locate every bird midway between their stated positions.
        if envelope.checksum not in checksums and 0 <= centre < envelope.window.step_count:
            checksums.add(envelope.checksum)
            positions_m.append(get_position_m(item))
            rows.append(np.pad(envelope.decode_heights(), radius)[radius + centre + delays])
            rms.append(envelope.rms)
    if len(positions_m) < selection.min_count:
        return None
    scales = 1 / (np.max(rows, axis=1) + 1e-9)
    location = _search_grid(rows * scales[:, None], rms * scales, np.array(positions_m), selection.min_count)
    if location and any(item["z_m"] is None for item in selection.observations):
        return location[0], location[1], None, location[3]
    return location


def _search_grid(envelopes: np.ndarray, rms: np.ndarray, positions_m: np.ndarray, min_count: int) -> Location | None:
    """Return None unless `min_count` microphones agree. The first of `positions_m` is the reference."""
    offsets_m, grid_m = positions_m[1:] - positions_m[0], _get_grid_m()
    # A planar array cannot distinguish above from below, so points under the ground are excluded.
    first = np.searchsorted(HEIGHTS_M, min(offsets_m[:, 2].min(), 0) - GRID_M) * grid_m.shape[1] // len(HEIGHTS_M)
    paths_m = np.array([_get_grid_paths_m(*offset_m)[first:] for offset_m in offsets_m.round(2).tolist()])
    best = _find_strongest_point(envelopes, paths_m, np.linalg.norm(offsets_m, axis=1).max())
    peaks = [_find_peak(envelope, path_m) for envelope, path_m in zip(envelopes, paths_m[:, best], strict=True)]
    heights, measured_m, width_m = np.array(peaks).T.copy()
    is_inlier = heights >= MIN_PEAK_SHARE
    inlier_count = 1 + int(is_inlier.sum())
    # With only weak peaks, some fit a point by coincidence.
    is_clear = heights >= np.maximum(CLEAR_PEAK_SHARE, CLEAR_PEAK_RATIO * rms)
    if 1 + is_clear.sum() < MIN_LOCATING_MICROPHONES or inlier_count < max(len(positions_m) * 2 / 3, min_count):
        return None
    error_m = np.where(is_inlier, np.sqrt(SURVEY_ERROR_M**2 + (SPEED_ERROR * measured_m) ** 2 + width_m**2), 1e6)
    misfit = _compute_misfit(paths_m, measured_m, np.hypot(error_m, GRID_TOLERANCE_M / 2))
    points_m = _subdivide_cells(grid_m[:, first:][:, misfit < misfit.min() + 8])
    misfit = _compute_misfit(_compute_paths_m(points_m, offsets_m), measured_m, error_m)
    return _average_points(points_m, misfit, positions_m[0], inlier_count)


def _average_points(points_m: np.ndarray, misfit: np.ndarray, origin_m: np.ndarray, count: int) -> Location | None:
    """Return the posterior mean and spread from `count` microphones, so that any ambiguity increases the error."""
    variance_ratio = max(misfit.min() / (count - 3), 1)
    weights = np.exp((misfit.min() - misfit) / 2 / variance_ratio - points_m[2].clip(0) / HEIGHT_PRIOR_M)
    mean_m = np.average(points_m, axis=1, weights=weights)
    variance = np.average((points_m - mean_m[:, None]) ** 2, axis=1, weights=weights)
    error_m = float(np.sqrt(variance[:2].sum() + SURVEY_ERROR_M**2))
    # At the grid's edge the delays give only a direction: the source may be at any greater distance.
    edge_share = np.average(np.abs(points_m).max(axis=0) > SEARCH_M - GRID_M, weights=weights)
    if variance_ratio > MAX_MISFIT**2 or error_m > MAX_ERROR_M or edge_share > MAX_EDGE_SHARE:
        return None
    x_m, y_m, z_m = (mean_m + origin_m).round(1).tolist()
    return x_m, y_m, z_m if variance[2] < MAX_HEIGHT_ERROR_M**2 else None, round(error_m, 1)


def _find_strongest_point(envelopes: np.ndarray, paths_m: np.ndarray, max_path_m: float) -> int:
    """Return the grid point with most power. A peak is far narrower than the grid, so the envelopes are dilated."""
    cell_m = GRID_TOLERANCE_M / 5
    radius = int(max_path_m / cell_m) + 7
    edges = np.rint((np.arange(-radius, radius + 2) - 0.5) * cell_m / STEP_M).astype(int)
    unwrapped = envelopes.take(np.arange(edges[0], edges[-1]), axis=1, mode="wrap")
    cells = np.maximum.reduceat(unwrapped, edges[:-1] - edges[0], axis=1)
    taper = 1 - 0.3 * np.linspace(-1, 1, 11, dtype=np.float32) ** 2
    dilated = (np.lib.stride_tricks.sliding_window_view(cells**2, 11, axis=1) * taper).max(axis=2)
    return int(np.argmax(_sum_power(dilated, paths_m, cell_m)))


def _find_peak(envelope: np.ndarray, path_m: float) -> tuple[float, float, float]:
    """Return the height, path difference and uncertainty of the highest peak near `path_m`."""
    steps = np.arange(round((path_m - GRID_TOLERANCE_M) / STEP_M), round((path_m + GRID_TOLERANCE_M) / STEP_M) + 1)
    heights = envelope.take(steps, mode="wrap")
    best = np.argmax(heights)
    deviations = steps[heights >= 0.8 * heights[best]] - steps[best]
    return float(heights[best]), float(steps[best] * STEP_M), float(np.sqrt(np.mean(deviations**2)) * STEP_M)


@njit(cache=True, nogil=True)
def _sum_power(dilated: np.ndarray, paths_m: np.ndarray, cell_m: float) -> np.ndarray:
    power, centre, scale = np.zeros(paths_m.shape[1], np.float32), dilated.shape[1] / 2, 1 / cell_m
    for microphone in range(len(paths_m)):
        for point in range(len(power)):
            power[point] += dilated[microphone, np.uint32(paths_m[microphone, point] * scale + centre)]
    return power


@njit(cache=True, nogil=True)
def _compute_misfit(paths_m: np.ndarray, measured_m: np.ndarray, error_m: np.ndarray) -> np.ndarray:
    misfit = np.zeros(paths_m.shape[1], np.float32)
    for microphone in range(len(paths_m)):
        path_m, scale = np.float32(measured_m[microphone]), np.float32(1 / error_m[microphone])
        for point in range(len(misfit)):
            residual = (paths_m[microphone, point] - path_m) * scale
            misfit[point] += residual * residual
    return misfit


def _compute_paths_m(points_m: np.ndarray, offsets_m: np.ndarray) -> np.ndarray:
    """Return path differences [microphones, points]: the distance to each microphone minus that to the origin."""
    vectors_m = points_m - offsets_m.astype(np.float32)[:, :, None]
    return np.sqrt(np.einsum("map,map->mp", vectors_m, vectors_m)) - np.linalg.norm(points_m, axis=0)


def _subdivide_cells(points_m: np.ndarray) -> np.ndarray:
    thirds_m = np.array([-1, 0, 1]) * GRID_M / 3
    points_m = points_m[:, :: 1 + points_m.shape[1] // 1000]
    return (points_m[:, :, None] + _create_mesh(thirds_m, 2 * thirds_m)[:, None]).reshape(3, -1)


def _create_mesh(side_m: np.ndarray, heights_m: np.ndarray) -> np.ndarray:
    """Return [3, points], sorted by height."""
    return np.array(np.meshgrid(heights_m, side_m, side_m, indexing="ij")[::-1], np.float32).reshape(3, -1)


@cache
def _get_grid_m() -> np.ndarray:
    return _create_mesh(np.arange(-SEARCH_M, SEARCH_M + GRID_M, GRID_M), HEIGHTS_M)


@lru_cache(maxsize=96)
def _get_grid_paths_m(x_m: float, y_m: float, z_m: float) -> np.ndarray:
    return _compute_paths_m(_get_grid_m(), np.array([[x_m, y_m, z_m]]))[0]
