"""The fusion: one small network that weighs the evidence for each candidate species against the background."""

from collections.abc import Mapping

import numpy as np

from dawnchorus.models.lcc.outputs import DESCRIPTORS
from dawnchorus.models.probability import softmax

CANDIDATE_COUNT = 5
EVIDENCE = (
    # The backbone's logits for the candidate.
    "local",  # on the isolated vocalization, or on the exemplar that it repeats
    "repeats_local",  # on all exemplars, weighted by similarity
    "window",  # in its own windows
    "repeats_window",  # in the windows of similar vocalizations
    "context",  # the log of the mean confidence within 30 s
    "rival",  # on a different sound nearby
    "larger",  # on a larger sound at the same time
    # How much this vocalization resembles the exemplars that score highest for the candidate.
    "best_similarity",
    "best_band_overlap",
    # The same for every candidate.
    "best_local",
    "best_window",
    "non_bird_local",
    "non_bird_window",
    "log_share",  # of the foreground cells around it
    "log_duration",
    "log_repeats",
    *DESCRIPTORS,
)


def compute_confidences(weights: Mapping[str, np.ndarray], evidence: np.ndarray) -> np.ndarray:
    """Map evidence [n, candidates, EVIDENCE] to probabilities [n, candidates]. The remainder is the background's."""
    inputs = (evidence.astype(np.float32) - weights["fusion.mean"]) / weights["fusion.scale"]
    hidden = np.tanh(inputs @ weights["fusion.hidden"] + weights["fusion.hidden_bias"])
    logits = inputs @ weights["fusion.linear"] + hidden @ weights["fusion.output"] + weights["fusion.bias"]
    return softmax(np.pad(logits, ((0, 0), (0, 1))))[:, :-1]
