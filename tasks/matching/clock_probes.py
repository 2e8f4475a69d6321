"""Compute the likelihood of each clock offset from probes: a few clear events of one track, matched on another."""

from typing import NamedTuple

import numpy as np
from numba import njit

from dawnchorus.tasks.matching.similarity import EventArrays, compare_ridges, create_buffer

PROBE_S = 3.0  # one probe per interval of this length, because the notes of a song are not independent evidence
PROBE_EVENTS = 4
STATE_S = 0.1  # the resolution of the offset
FINE_STEPS = 5  # per state; the events of one probe must agree to within about one step
MIN_SIMILARITY = 0.5
NATS_PER_MATCH = 7.0
# A single short clip has few lags at which to match randomly, so this many unmatched states are added. They are divided
# among the probes, or many short files of a dense chorus would accumulate false evidence.
PSEUDO_STATES = 100
EDGE_S = 0.15
SHARED_PRIOR = 0.5  # the probability that a neighbour recorded the probe


class Track(NamedTuple):
    """One recorder's events, sorted by its clock."""

    events: EventArrays
    priority_db: np.ndarray  # of each event as a probe
    files_s: np.ndarray  # [files, (start, end)], sorted


def select_probes(track: Track) -> np.ndarray:
    """Return event indices [probes, PROBE_EVENTS], padded with -1: each interval's best events on one microphone."""
    intervals = (track.events.start_s // PROBE_S).astype(np.int64)
    edges = np.append(np.flatnonzero(np.diff(intervals, prepend=intervals[:1] - 1)), len(intervals))
    return _select_top_events(edges, track.priority_db, track.events.microphone)


@njit(cache=True, nogil=True)
def _select_top_events(edges: np.ndarray, priority_db: np.ndarray, microphone: np.ndarray) -> np.ndarray:
    probes, is_used = np.full((len(edges) - 1, PROBE_EVENTS), -1), np.zeros(len(priority_db), np.bool_)
    for probe, rank in np.ndindex(probes.shape):
        best = -1
        for event in range(edges[probe], edges[probe + 1]):
            is_eligible = not is_used[event] and (rank == 0 or microphone[event] == microphone[probes[probe, 0]])
            if is_eligible and (best < 0 or priority_db[event] > priority_db[best]):
                best = event
        if best >= 0:
            probes[probe, rank], is_used[best] = best, True
    return probes


def score_offsets(
    moved: Track, probes: np.ndarray, fixed: Track, centres_s: np.ndarray, state_count: int, max_delay_s: float
) -> np.ndarray:
    """Return likelihood ratios [probes, states] of the offsets around `centres_s`; 1 where `fixed` was not recording.

    Each row is scaled to a mean of about 1, so a song that matches at every repeat gives little evidence for any lag.
    """
    min_offsets_s = centres_s - (state_count // 2) * STATE_S
    radius = int(max_delay_s / STATE_S + 1.5)
    kernel = 1 - (np.arange(1 - radius, radius) / radius) ** 2  # the delays of birds in all directions
    kernel /= kernel.sum()
    times_s = moved.events.start_s[np.where(probes < 0, probes[:, :1], probes)]
    firsts = np.searchsorted(fixed.events.start_s, times_s + min_offsets_s[:, None] - STATE_S / 2)
    spans_s = np.column_stack([times_s.min(axis=1), times_s.max(axis=1)]) + min_offsets_s[:, None]
    return _compute_ratios(moved.events, probes, fixed, firsts, spans_s, min_offsets_s, state_count, kernel)


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_ratios(
    moved: EventArrays, probes: np.ndarray, fixed: Track, firsts: np.ndarray, spans_s: np.ndarray,
    min_offsets_s: np.ndarray, state_count: int, kernel: np.ndarray,
) -> np.ndarray:  # fmt: skip
    ratios, weights, buffer = np.ones((len(probes), state_count), np.float32), np.zeros(state_count), create_buffer()
    scores, totals = np.zeros(state_count * FINE_STEPS), np.zeros(state_count * FINE_STEPS)
    for probe in range(len(probes)):
        totals[:], weights[:] = 0, 1
        for rank, event in enumerate(probes[probe]):
            if event >= 0:
                _score_matches(moved, event, fixed.events, firsts[probe, rank], min_offsets_s[probe], scores, buffer)
                for step in range(len(totals)):
                    totals[step] += scores[step]
        for state in range(state_count):
            best = 0.0
            for step in range(FINE_STEPS):
                best = max(best, totals[state * FINE_STEPS + step])
            if best > 0:
                gain, first = np.exp(NATS_PER_MATCH * best) - 1, state - len(kernel) // 2
                for index in range(max(first, 0), min(first + len(kernel), state_count)):
                    weights[index] += gain * kernel[index - first]
        _normalize_weights(weights, spans_s[probe], fixed.files_s, PSEUDO_STATES / len(probes), ratios[probe])
    return ratios


@njit(cache=True, nogil=True)
def _score_matches(
    moved: EventArrays, event: int, fixed: EventArrays, first: int, min_s: float, scores: np.ndarray, buffer: np.ndarray
) -> None:
    """Fill `scores` with the event's best match, from 0 to 1, at each fine step of offset from `min_s`."""
    start_s, length_s, low_hz, high_hz, _, _, _, ridge = fixed
    event_ridge, event_s = moved.ridge[event], moved.length_s[event]
    event_low_hz, event_high_hz = moved.low_hz[event], moved.high_hz[event]
    origin_s, step_s = moved.start_s[event] + min_s - STATE_S / 2, STATE_S / FINE_STEPS
    scores[:] = 0
    for other in range(first, len(start_s)):
        if start_s[other] - origin_s >= len(scores) * step_s:
            break
        common_hz = min(event_high_hz, high_hz[other]) - max(event_low_hz, low_hz[other])
        narrower_hz = min(event_high_hz - event_low_hz, high_hz[other] - low_hz[other])
        other_s = length_s[other]
        if common_hz < 0.7 * narrower_hz or not event_s / 2.5 < other_s < event_s * 2.5:
            continue
        similarity, _, lag_s = compare_ridges(event_ridge, event_s, ridge[other], other_s, -event_s, event_s, buffer)
        step = int((start_s[other] - lag_s - origin_s) / step_s + 0.5)
        for index in range(max(step - 1, 0), min(step + 1, len(scores))):
            scores[index] = max(scores[index], (similarity - MIN_SIMILARITY) / (1 - MIN_SIMILARITY))


@njit(cache=True, nogil=True)
def _normalize_weights(
    weights: np.ndarray, span_s: np.ndarray, files_s: np.ndarray, pseudo_count: float, ratios: np.ndarray
) -> None:
    """Write the `ratios` of the states at which the whole probe is within a file. At state 0 it covers `span_s`."""
    total, count, file = pseudo_count, pseudo_count, 0
    for state in range(len(weights)):
        while file < len(files_s) and files_s[file, 1] + EDGE_S < span_s[1] + state * STATE_S:
            file += 1
        if file < len(files_s) and files_s[file, 0] - EDGE_S <= span_s[0] + state * STATE_S:
            total, count = total + weights[state], count + 1
        else:
            weights[state] = 0
    for state in range(len(weights)):
        if weights[state] > 0:
            ratios[state] = 1 - SHARED_PRIOR + SHARED_PRIOR * weights[state] * count / total
