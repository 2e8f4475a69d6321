"""Fit the offset between two recorders' clocks over time, with a hidden Markov model of the probes' likelihoods."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from dawnchorus.tasks.matching.clock_probes import SHARED_PRIOR, STATE_S, Track, score_offsets

MAX_OFFSET_S = 150.0
REFINE_S = 2.0
SLOPE_SPAN_S = 3600.0  # over a shorter span, a slope reflects the birds' positions more than the clocks' drift
SEARCH_PROBES = 100
MATCH_RATIO = 1.5  # a probe with a higher likelihood ratio counts as recorded by both
MIN_SHARE = 0.25  # below this, counting the two recorders' effort once is a greater error than their calls twice
MIN_QUALITY = 0.2
MIN_EVIDENCE = 7.0  # nats: unrelated recorders reach it with a probability below 0.001
EVIDENCE_PER_PROBE = 1.5  # required instead of clips too short to reach MIN_EVIDENCE, if their clocks agree

MAX_DRIFT = 60e-6  # between two clocks
TIMESTAMP_STATES, TIMESTAMP_PROBABILITY = 10, 0.05  # a file's start is often known only to the second
RESET_PROBABILITY = 1e-6  # that the clock was set between two files


class ClockFit(NamedTuple):
    times_s: np.ndarray  # on the moved recorder's clock
    offsets_s: np.ndarray  # add to get the fixed recorder's time
    quality: float  # 1 where no other offset has any evidence, 0 where one has as much
    shared: float  # the share of the probes that both recorded

    def invert_offsets(self) -> Self:
        return self._replace(times_s=np.maximum.accumulate(self.times_s + self.offsets_s), offsets_s=-self.offsets_s)


def fit_clock(
    moved: Track, probes: np.ndarray, fixed: Track, max_delay_s: float, *, is_near: bool, is_synchronized: bool
) -> ClockFit | None:
    """Return None if the tracks share too few sounds. With `is_near`, from surveyed positions, fewer are required."""
    sample = _sample_probes(moved, probes, fixed)
    if not len(sample):
        return None
    times_s = moved.events.start_s[sample[:, 0]]
    radius = round(((0 if is_synchronized else MAX_OFFSET_S) + REFINE_S) / STATE_S)
    ratios = score_offsets(moved, sample, fixed, np.zeros(len(sample)), 2 * radius + 1, max_delay_s)
    evidence, path = _decode_path(ratios, times_s, moved, fixed)
    offsets_s, path_ratios = (path - radius) * STATE_S, ratios[np.arange(len(path)), path]
    is_matched = path_ratios > MATCH_RATIO
    shared = float(is_matched.sum() / max((path_ratios != 1).sum(), 1))
    clocks_agree = bool(np.all(np.abs(offsets_s) <= max_delay_s + STATE_S))
    required = min(0 if is_near else EVIDENCE_PER_PROBE * len(probes), MIN_EVIDENCE) if clocks_agree else MIN_EVIDENCE
    if shared < MIN_SHARE or evidence <= required:
        return None
    if is_synchronized:
        return ClockFit(np.zeros(1), np.zeros(1), 1.0, shared)

    # A periodic song fits equally well one period earlier or later.
    ratios[np.abs(np.arange(2 * radius + 1) - path[:, None]) * STATE_S <= REFINE_S] = 1 - SHARED_PRIOR
    quality = float(np.clip(1 - _decode_path(ratios, times_s, moved, fixed)[0] / evidence, 0, 1))
    if quality < MIN_QUALITY and not clocks_agree:
        return None

    # Refine with all probes in a narrow range: drift varies with temperature, and files start with jitter.
    all_times_s, radius = moved.events.start_s[probes[:, 0]], round(REFINE_S / STATE_S)
    centres_s = _fit_piecewise_lines(times_s[is_matched], offsets_s[is_matched], all_times_s)
    ratios = score_offsets(moved, probes, fixed, centres_s, 2 * radius + 1, max_delay_s)
    _, path = _decode_path(ratios, all_times_s, moved, fixed)
    return ClockFit(all_times_s, centres_s + (path - radius) * STATE_S, quality, shared)


def _sample_probes(moved: Track, probes: np.ndarray, fixed: Track) -> np.ndarray:
    """Return at most SEARCH_PROBES high-priority probes, distributed over the time in which both tracks recorded."""
    times_s = moved.events.start_s[probes[:, 0]]
    started_counts = np.searchsorted(fixed.files_s[:, 0], times_s + MAX_OFFSET_S)
    probes = probes[started_counts > np.searchsorted(fixed.files_s[:, 1], times_s - MAX_OFFSET_S)]
    if not (count := min(SEARCH_PROBES, max(len(probes) // 10, 30), len(probes))):
        return probes
    priority_db = moved.priority_db[probes[:, 0]]
    candidates = np.sort(np.argsort(-priority_db, kind="stable")[: max(len(probes) // 2, count)])
    return probes[[stratum[np.argmax(priority_db[stratum])] for stratum in np.array_split(candidates, count)]]


def _fit_piecewise_lines(times_s: np.ndarray, offsets_s: np.ndarray, queries_s: np.ndarray) -> np.ndarray:
    """Evaluate linear fits of `offsets_s` at `queries_s`, with a step midway between two probes where it jumps."""
    jumps = 1 + np.flatnonzero(np.abs(np.diff(offsets_s)) > REFINE_S + MAX_DRIFT * np.diff(times_s))
    segments_s = np.split(queries_s, np.searchsorted(queries_s, (times_s[jumps - 1] + times_s[jumps]) / 2))
    lines = []
    for x_s, y_s, segment_s in zip(np.split(times_s, jumps), np.split(offsets_s, jumps), segments_s, strict=True):
        centred_s = x_s - x_s.mean()
        slope = centred_s @ y_s / (centred_s @ centred_s + SLOPE_SPAN_S**2)
        lines.append(y_s.mean() + np.clip(slope, -MAX_DRIFT, MAX_DRIFT) * (segment_s - x_s.mean()))
    return np.concatenate(lines)


def _decode_path(ratios: np.ndarray, times_s: np.ndarray, moved: Track, fixed: Track) -> tuple[float, np.ndarray]:
    """Return the evidence, in nats, that the tracks share sounds, and the most probable state at each probe."""
    file_counts = sum(np.searchsorted(track.files_s[:, 0], times_s, "right") for track in (moved, fixed))
    prior = np.full(ratios.shape[1], 0.5 / ratios.shape[1])
    prior[len(prior) // 2] += 0.5
    return _run_forward_backward(ratios, prior, np.diff(times_s), np.diff(file_counts) > 0)


@njit(cache=True, nogil=True, error_model="numpy")
def _run_forward_backward(ratios: np.ndarray, belief: np.ndarray, gaps_s: np.ndarray, is_new_file: np.ndarray) -> tuple:
    forward, sums, evidence = np.empty(ratios.shape, np.float32), np.zeros(len(belief) + 1), 0.0
    for probe in range(len(ratios)):
        if probe:
            _apply_transition(belief, gaps_s[probe - 1], is_new_file[probe - 1], sums)
        evidence += np.log(_update_belief(belief, ratios[probe]))
        for state in range(len(belief)):
            forward[probe, state] = belief[state]
    path = np.zeros(len(ratios), np.int64)
    belief[:] = 1
    for probe in range(len(ratios) - 1, -1, -1):
        best = 0.0
        for state in range(len(belief)):
            if forward[probe, state] * belief[state] > best:
                best, path[probe] = forward[probe, state] * belief[state], state
        if probe:
            _update_belief(belief, ratios[probe])
            _apply_transition(belief, gaps_s[probe - 1], is_new_file[probe - 1], sums)
    return evidence, path


@njit(cache=True, nogil=True, error_model="numpy")
def _update_belief(belief: np.ndarray, ratios: np.ndarray) -> float:
    total = 0.0
    for state in range(len(belief)):
        belief[state] *= ratios[state]
        total += belief[state]
    for state in range(len(belief)):
        belief[state] /= total
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _apply_transition(belief: np.ndarray, gap_s: float, is_new_file: bool, sums: np.ndarray) -> None:
    """Diffuse `belief` by the possible change of the offset in `gap_s`."""
    drift_states = MAX_DRIFT * gap_s / STATE_S
    _diffuse_belief(belief, int(drift_states) + 1, min(drift_states, 1.0), 1e-12, sums)
    if is_new_file:
        _diffuse_belief(belief, TIMESTAMP_STATES, TIMESTAMP_PROBABILITY, RESET_PROBABILITY, sums)


@njit(cache=True, nogil=True, error_model="numpy")
def _diffuse_belief(belief: np.ndarray, radius: int, local_mass: float, uniform_mass: float, sums: np.ndarray) -> None:
    for state in range(len(belief)):
        sums[state + 1] = sums[state] + belief[state]
    local, uniform = local_mass / (2 * radius + 1), uniform_mass / len(belief)
    for state in range(len(belief)):
        window_sum = sums[min(state + radius + 1, len(belief))] - sums[max(state - radius, 0)]
        belief[state] = (1 - local_mass) * belief[state] + local * window_sum + uniform
