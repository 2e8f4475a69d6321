"""Group the tracks that record the same birds, and convert each track's times to its group's clock."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from dawnchorus.core.geometry import POSITION_COLUMNS, SPEED_OF_SOUND_M_PER_S, compute_distances_m
from dawnchorus.tasks.matching.clock_fitting import ClockFit, fit_clock
from dawnchorus.tasks.matching.clock_probes import Track, select_probes
from dawnchorus.tasks.matching.timeline import AUDIBLE_RANGE_M

NEIGHBOUR_COUNT = 6  # each track is compared with this many, so that the cost is linear in the number of tracks
MAX_GEOGRAPHIC_DISTANCE_M = 2000.0  # by latitude and longitude, which are often approximate
M_PER_DEGREE = 111_200.0
HISTOGRAM_BIN_S = 600.0
HISTOGRAM_BANDS = 48


class ClockChain(NamedTuple):
    """The fits that convert a track's clock to that of its group's reference track."""

    reference: str
    fits: tuple[ClockFit, ...] = ()

    def compute_offsets(self, times_s: np.ndarray) -> np.ndarray:
        offsets_s = np.zeros(len(times_s))
        for fit in self.fits:
            offsets_s += np.interp(times_s + offsets_s, fit.times_s, fit.offsets_s)
        return offsets_s


def group_tracks(tracks_by_name: dict[str, Track], channels: pl.DataFrame, spacing_m: float) -> dict[str, ClockChain]:
    """Build a spanning forest: fit the most probable neighbours first, and skip pairs that are already connected."""
    table = (
        channels.sort("from_s", "input", "channel", "recording_id")
        .group_by("track")
        .agg(pl.col("latitude", "longitude", *POSITION_COLUMNS).first(), pl.col("is_synchronized").all())
        .sort("track")
    )
    names, is_synchronized = table["track"].to_list(), table["is_synchronized"].to_numpy()
    distances_m = compute_distances_m(table.select(POSITION_COLUMNS).to_numpy().astype(float))
    tracks, groups = [tracks_by_name[name] for name in names], np.arange(len(names))
    get_probes = cache(lambda index: select_probes(tracks[index]))
    fits: list[dict[int, ClockFit]] = [{} for _ in names]  # fits[a][b] converts b's times to a's clock
    for fixed, moved in _rank_pairs(tracks, table, distances_m, spacing_m):
        if groups[fixed] == groups[moved]:
            continue
        distance_m = distances_m[fixed, moved]
        flags = {"is_near": distance_m <= spacing_m, "is_synchronized": is_synchronized[[fixed, moved]].all()}
        max_delay_s = float(np.fmax(distance_m, spacing_m)) / SPEED_OF_SOUND_M_PER_S
        fit = fit_clock(tracks[moved], get_probes(moved), tracks[fixed], max_delay_s, **flags)
        if fit is None and all(flags.values()):
            fit = ClockFit(np.zeros(1), np.zeros(1), quality=1.0, shared=0.0)
        if fit is not None:
            fits[fixed][moved], fits[moved][fixed] = fit, fit.invert_offsets()
            groups[groups == groups[moved]] = groups[fixed]
    return _build_chains(names, fits, np.argsort(~is_synchronized, kind="stable").tolist())


def _rank_pairs(tracks: list[Track], table: pl.DataFrame, distances_m: np.ndarray, spacing_m: float) -> list[tuple]:
    """Return the pairs that may share sounds: surveyed ones by distance, then the others by similarity of activity."""
    latitude, longitude = (table[column].to_numpy() for column in ("latitude", "longitude"))
    east_degrees = ((longitude[:, None] - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
    is_excluded = M_PER_DEGREE * np.hypot(latitude[:, None] - latitude, east_degrees) > MAX_GEOGRAPHIC_DISTANCE_M
    is_excluded |= np.eye(len(tracks), dtype=bool) | (distances_m > max(AUDIBLE_RANGE_M, spacing_m))
    costs = np.where(np.isnan(distances_m), 1e6 - _compare_activity(tracks), distances_m)
    costs[is_excluded] = np.inf
    neighbours = np.argsort(costs, axis=1, kind="stable")[:, :NEIGHBOUR_COUNT].tolist()
    pairs = {(min(index, other), max(index, other)) for index, row in enumerate(neighbours) for other in row}
    return sorted((pair for pair in pairs if not is_excluded[pair]), key=lambda pair: (costs[pair], pair))


def _compare_activity(tracks: list[Track]) -> np.ndarray:
    """Return the pairwise cosines between coarse time-frequency histograms of the tracks' events."""
    bins = []
    for events, _, _ in tracks:
        bands = (6 * np.log2(np.maximum(events.low_hz + events.high_hz, 200) / 200)).clip(0, HISTOGRAM_BANDS - 1)
        bins.append((events.start_s // HISTOGRAM_BIN_S).astype(np.int64) * HISTOGRAM_BANDS + bands.astype(np.int64))
    first, last = (int(reduce(np.concatenate(bins), initial=0)) for reduce in (np.min, np.max))
    histograms = np.sqrt([np.bincount(indices - first, minlength=last - first + 1) for indices in bins])
    histograms /= np.maximum(np.linalg.norm(histograms, axis=1, keepdims=True), 1)
    return (histograms @ histograms.T).round(6)


def _build_chains(names: list[str], fits: list[dict[int, ClockFit]], references: list[int]) -> dict[str, ClockChain]:
    """Search breadth first from each track in `references` that is not reached yet."""
    chains: dict[int, ClockChain] = {}
    for reference in references:
        queue = [] if reference in chains else [reference]
        chains.setdefault(reference, ClockChain(names[reference]))
        for track in queue:
            for other in fits[track].keys() - chains.keys():
                chains[other] = ClockChain(names[reference], (fits[track][other], *chains[track].fits))
                queue.append(other)
    return {names[track]: chain for track, chain in chains.items()}
