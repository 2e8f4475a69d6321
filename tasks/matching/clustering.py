"""Link the events on different microphones that may be one sound, and cluster them into sounds."""

import numpy as np
from numba import njit

from dawnchorus.core.storage.ridge_layout import SLICE_COUNT
from dawnchorus.tasks.matching.fragments import absorb_fragments
from dawnchorus.tasks.matching.similarity import EventArrays, compare_ridges, create_buffer

MIN_SIMILARITY = 0.25
CONTEXT_S = 4.0
CONTEXT_LINKS = 48  # on each side, which bounds the cost of a fast trill
SAME_DELAY_S = 0.016

# Chosen on simulated scenes.
SUPPORT_WEIGHT = 0.2
MIN_SCORE = 0.55
COST_PER_S = 1.0  # of two otherwise equal links, the one with the shorter delay is preferred,
LEAD_PER_S = 0.4  # or the one whose stronger event is earlier; but microphones differ in their noise level
MAX_LEAD_S = 0.15
DELAY_TOLERANCE_S = 0.05


def cluster_events(events: EventArrays, max_delays_s: np.ndarray) -> np.ndarray:
    """Return, for each event, its anchor: the index of its sound's strongest event.

    Links are merged best first, with at most one event per microphone in a sound, so that a song's notes stay separate.
    Remaining fragments then join the sound that explains them. Pairs with negative `max_delays_s` are not linked.
    """
    order = np.argsort(events.start_s, kind="stable")
    events = events.take(order)
    clusters = _merge_links(events, max_delays_s, *_rank_links(events, max_delays_s))
    anchors = np.empty_like(order)
    anchors[order] = order[absorb_fragments(events, *clusters, float(max_delays_s.max()))]
    return anchors


def _rank_links(events: EventArrays, max_delays_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (first, second, delay_s), best first. `first` is the event on the lower-numbered microphone."""
    links = _find_links(events, max_delays_s, float(max_delays_s.max()))
    first, second = links[:, 0].astype(np.int64), links[:, 1].astype(np.int64)
    pair = events.microphone[first] * len(max_delays_s) + events.microphone[second]
    order = np.argsort(pair.astype(np.min_scalar_type(max_delays_s.size)), kind="stable")
    first, second, pair = first[order], second[order], pair[order]
    similarity, delay_s = np.ascontiguousarray(links[order, 2:].T)
    tolerance_s = SAME_DELAY_S + np.maximum(events.length_s[first], events.length_s[second]) / SLICE_COUNT / 2
    support = _compute_support(pair, events.start_s[first], delay_s, tolerance_s, similarity)
    scores = similarity + SUPPORT_WEIGHT * np.log1p(support)
    lead_s = np.sign(events.strength_db[first] - events.strength_db[second]) * delay_s
    costs = COST_PER_S * np.abs(delay_s) - LEAD_PER_S * lead_s.clip(-MAX_LEAD_S, MAX_LEAD_S) - scores
    order = np.flatnonzero(scores >= MIN_SCORE)
    order = order[np.argsort((1000 * costs[order]).astype(np.int16), kind="stable")]  # int16 sorts in linear time
    return first[order], second[order], delay_s[order]


@njit(cache=True, nogil=True)
def _find_links(events: EventArrays, max_delays_s: np.ndarray, max_gap_s: float) -> np.ndarray:
    """Return rows of (first, second, similarity, delay_s). `events` must be sorted by time."""
    start_s, length_s, low_hz, high_hz, _, _, microphone, ridge = events
    links, count, buffer = np.empty((len(start_s) + 1, 4)), 0, create_buffer()
    for early in range(len(start_s)):
        for late in range(early + 1, len(start_s)):
            gap_s = start_s[late] - start_s[early] - length_s[early]
            if gap_s > max_gap_s:
                break
            max_s = max_delays_s[microphone[early], microphone[late]]
            if max_s < 0 or gap_s > max_s or low_hz[late] >= high_hz[early] or low_hz[early] >= high_hz[late]:
                continue
            first, second = (early, late) if microphone[early] < microphone[late] else (late, early)
            shift_s = start_s[second] - start_s[first]
            similarity, _, lag_s = compare_ridges(
                ridge[first], length_s[first], ridge[second], length_s[second], shift_s - max_s, shift_s + max_s, buffer
            )
            if similarity >= MIN_SIMILARITY:
                if count == len(links):
                    links = np.concatenate((links, links))
                links[count, 0], links[count, 1] = first, second
                links[count, 2], links[count, 3] = similarity, shift_s - lag_s
                count += 1
    return links[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_support(
    pair: np.ndarray, time_s: np.ndarray, delay_s: np.ndarray, tolerance_s: np.ndarray, similarity: np.ndarray
) -> np.ndarray:
    """Count the nearby links with the same delay: a perched bird's true delay recurs, but an off-by-one does not."""
    support = np.zeros(len(pair))
    for link in range(len(pair)):
        for other in range(link + 1, min(link + 1 + CONTEXT_LINKS, len(pair))):
            if pair[other] != pair[link] or time_s[other] - time_s[link] > CONTEXT_S:
                break
            residual = (delay_s[other] - delay_s[link]) / max(tolerance_s[link], tolerance_s[other])
            agreement = max(1 - residual * residual, 0.0)
            support[link] += agreement * similarity[other] ** 2
            support[other] += agreement * similarity[link] ** 2
    return support


@njit(cache=True, nogil=True)
def _merge_links(
    events: EventArrays, max_delays_s: np.ndarray, first: np.ndarray, second: np.ndarray, link_delay_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each event's anchor, its successor in the anchor's linked list or -1, and its delay after the anchor."""
    microphone, count = events.microphone, len(events.microphone)
    anchors, successors, delay_s = np.arange(count), np.full(count, -1), np.zeros(count)
    for link in range(len(first)):
        target, source = anchors[first[link]], anchors[second[link]]
        shift_s = delay_s[first[link]] + link_delay_s[link] - delay_s[second[link]]
        if events.strength_db[source] > events.strength_db[target]:
            target, source, shift_s = source, target, -shift_s
        if target != source and _is_consistent(target, source, shift_s, successors, delay_s, microphone, max_delays_s):
            last = member = source
            while member >= 0:
                anchors[member], delay_s[member] = target, delay_s[member] + shift_s
                last, member = member, successors[member]
            successors[last], successors[target] = successors[target], source
    return anchors, successors, delay_s


@njit(cache=True, nogil=True)
def _is_consistent(
    target: int, source: int, shift_s: float, successors: np.ndarray, delay_s: np.ndarray, microphone: np.ndarray,
    max_delays_s: np.ndarray,
) -> bool:  # fmt: skip
    """Return whether one call could have produced all events of both sounds."""
    while target >= 0:
        other = source
        while other >= 0:
            max_s = abs(max_delays_s[microphone[target], microphone[other]]) + DELAY_TOLERANCE_S
            if microphone[target] == microphone[other] or abs(delay_s[other] + shift_s - delay_s[target]) > max_s:
                return False
            other = successors[other]
        target = successors[target]
    return True
