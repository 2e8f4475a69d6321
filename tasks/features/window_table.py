"""Build the rows of WINDOWS: effort, clipping, speech, noise and the backbone's raw scores for each 3 s step."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, WINDOW_S, WINDOW_SAMPLES
from dawnchorus.models.backbones.base import Backbone
from dawnchorus.models.probability import sigmoid
from dawnchorus.tasks.features.global_context import GlobalContext

SCORE_FLOOR = 0.05
BLOCK_SAMPLES = SAMPLE_RATE_HZ // 10  # effort is counted in non-constant blocks, excluding padding and stuck inputs
FLAT_SHARE = 1e-5  # resampling leaves this much ripple on a constant
FLAT_LEVEL = 1e-9
CLIPPED_LEVEL = 0.99


def build_window_columns(backbone: Backbone, windows: GlobalContext, noise_db: np.ndarray) -> dict[str, Any]:
    """Return the speech, noise and score columns. `noise_db` [seconds, bands] starts with the first step."""
    output = windows.output
    centres = np.minimum(np.arange(len(output.logits)) * WINDOW_S + WINDOW_S // 2, len(noise_db) - 1)
    return {
        "speech": np.where(output.embeddings.any(axis=1), backbone.score_speech(output), 0).round(3),
        "noise_db": pa.FixedSizeListArray.from_arrays(noise_db[centres].round(1).ravel(), noise_db.shape[1]),
        "scores": _list_scores(output.logits, _get_label_array(backbone)),
    }


def measure_effort(samples: np.ndarray, start_s: float, *, is_triggered: bool) -> dict[str, np.ndarray]:
    """Return the start_s, usable_s and clipped_share columns for the steps that `samples` cover."""
    blocks = np.arange(0, len(samples), BLOCK_SAMPLES)
    minima, maxima = np.minimum.reduceat(samples, blocks), np.maximum.reduceat(samples, blocks)
    lengths = np.diff(blocks, append=len(samples))
    peak = np.maximum(maxima, -minima)
    is_usable = (maxima - minima > FLAT_LEVEL + FLAT_SHARE * peak) | is_triggered
    clipped = np.zeros(len(blocks))
    for block in np.flatnonzero(peak >= CLIPPED_LEVEL):
        clipped[block] = np.count_nonzero(np.abs(samples[blocks[block] :][:BLOCK_SAMPLES]) >= CLIPPED_LEVEL)
    steps = blocks // WINDOW_SAMPLES
    return {
        "start_s": start_s + np.arange(steps[-1] + 1) * WINDOW_S,
        "usable_s": np.bincount(steps, lengths * is_usable) / SAMPLE_RATE_HZ,
        "clipped_share": np.bincount(steps, clipped) / np.bincount(steps, lengths),
    }


def _list_scores(logits: np.ndarray, labels: pa.Array) -> pa.Array:
    indices = np.flatnonzero(logits >= np.log(SCORE_FLOOR / (1 - SCORE_FLOOR)))
    steps, classes = np.divmod(indices, logits.shape[1])
    fields = [labels.take(classes), sigmoid(logits.ravel()[indices])]
    pairs = pa.StructArray.from_arrays(fields, ["scientific_name", "confidence"])
    return pa.ListArray.from_arrays(np.searchsorted(steps, np.arange(len(logits) + 1)).astype(np.int32), pairs)


@cache
def _get_label_array(backbone: Backbone) -> pa.Array:
    return pa.array(backbone.labels)
