"""Merge fragments into their parent sound: a distant microphone splits a call and records its echoes."""

import numpy as np
from numba import njit

from dawnchorus.tasks.matching.similarity import EventArrays, compare_ridges, create_buffer

MIN_BAND_SHARE = 0.2
MAX_EARLY_S, MAX_LATE_S = 0.15, 0.4  # the search range before and after a call
DELAY_ERROR_S = 0.04
DEFAULT_DELAY_S, DEFAULT_DELAY_ERROR_S = 0.08, 0.13  # at a microphone with no other event of the call

# The log odds that a sound is a fragment of a stronger one: a rounded logistic regression on simulated scenes.
ODDS_INTERCEPT = 1.6
ODDS_PER_OVERLAP = 1.8
ODDS_PER_DB, MAX_SNR_DB = -0.14, 20.0  # a sound with a high SNR is more likely a separate call,
ODDS_PER_LOG_MICROPHONES = -0.6  # and so is one on many microphones
ODDS_PER_S_EARLY, ODDS_PER_S_LATE = -12.0, -6.0
ODDS_IF_ENCLOSED = 2.0  # not fitted: it has the same delays, and lies within one event on the anchor's microphone
ENCLOSED_OVERLAP = 0.6
RECURRING_OVERLAP = 0.5


@njit(cache=True, nogil=True, error_model="numpy")
def absorb_fragments(
    events: EventArrays, anchors: np.ndarray, successors: np.ndarray, delay_s: np.ndarray, max_delay_s: float
) -> np.ndarray:
    """Return `anchors` after merging each sound into the stronger one that most likely explains it, if any does."""
    start_s, length_s, low_hz, high_hz, snr_db, strength_db, microphone, ridge = events
    sounds, buffer = np.flatnonzero(anchors == np.arange(len(anchors))), create_buffer()
    parents, best_odds, first = np.arange(len(anchors)), np.zeros(len(anchors)), 0
    for parent in sounds:
        while start_s[sounds[first]] < start_s[parent] - max_delay_s - MAX_EARLY_S:
            first += 1
        for child in sounds[first:]:
            shift_s, parent_s, child_s = start_s[child] - start_s[parent], length_s[parent], length_s[child]
            if shift_s > parent_s + MAX_LATE_S + max_delay_s:
                break
            common_hz = min(high_hz[parent], high_hz[child]) - max(low_hz[parent], low_hz[child])
            is_in_band = common_hz > MIN_BAND_SHARE * (high_hz[child] - low_hz[child])
            if strength_db[child] >= strength_db[parent] or not is_in_band:
                continue
            sizes, is_on_anchor, mean_s, scatter_s = _compare_delays(parent, child, successors, delay_s, microphone)
            # Two events on the anchor's microphone stay separate, as with that one alone, unless most have only one.
            if is_on_anchor and 2 * sizes[1] >= sizes[0]:
                continue
            lag_s, error_s = shift_s - mean_s, DELAY_ERROR_S if sizes[2] else DEFAULT_DELAY_ERROR_S
            ridges = ridge[parent], parent_s, ridge[child], child_s
            _, overlap, fitted_s = compare_ridges(*ridges, lag_s - error_s, lag_s + error_s, buffer)
            centre_s = (fitted_s if overlap else lag_s) + child_s / 2
            early_s, late_s = max(-centre_s, 0.0), max(centre_s - parent_s, 0.0)
            odds = ODDS_INTERCEPT + ODDS_PER_OVERLAP * overlap + ODDS_PER_DB * min(snr_db[child], MAX_SNR_DB)
            odds += ODDS_PER_LOG_MICROPHONES * np.log(sizes[1]) + ODDS_PER_S_EARLY * early_s + ODDS_PER_S_LATE * late_s
            is_enclosed = early_s == late_s == 0 and overlap > ENCLOSED_OVERLAP and snr_db[parent] > snr_db[child]
            if is_enclosed and sizes[2] > 1 and scatter_s < DELAY_ERROR_S and not is_on_anchor:
                # If the child also matches elsewhere in the parent, the parent is a series of merged notes.
                _, before, _ = compare_ridges(*ridges, -child_s, fitted_s - 0.7 * child_s, buffer)
                _, after, _ = compare_ridges(*ridges, fitted_s + 0.7 * child_s, parent_s, buffer)
                odds += 0 if max(before, after) > RECURRING_OVERLAP else ODDS_IF_ENCLOSED
            if odds > best_odds[child]:
                parents[child], best_odds[child] = parent, odds
    for event in range(len(anchors)):
        while parents[anchors[event]] != anchors[event]:
            anchors[event] = parents[anchors[event]]
    return anchors


@njit(cache=True, nogil=True, error_model="numpy")
def _compare_delays(
    parent: np.integer, child: np.integer, successors: np.ndarray, delay_s: np.ndarray, microphone: np.ndarray
) -> tuple[tuple[int, int, int], bool, float, float]:
    """Return the microphone counts of `parent`, `child` and both; whether `child` has an event on the microphone of
    the parent's anchor; and the mean and standard deviation of their delay differences on the common microphones."""
    parent_size, child_size, common, total_s, squares, is_on_anchor = 0, 0, 0, 0.0, 0.0, False
    member = parent
    while member >= 0:
        other, child_size = child, 0
        while other >= 0:
            if microphone[member] == microphone[other]:
                difference_s = delay_s[member] - delay_s[other]
                common, total_s, squares = common + 1, total_s + difference_s, squares + difference_s**2
                is_on_anchor |= member == parent
            other, child_size = successors[other], child_size + 1
        member, parent_size = successors[member], parent_size + 1
    mean_s = total_s / common if common else DEFAULT_DELAY_S
    scatter_s = np.sqrt(max(squares / max(common, 1) - mean_s**2, 0.0))
    return (parent_size, child_size, common), is_on_anchor, mean_s, scatter_s
