"""The probability that a window contains human speech.

BirdNET's own "Human vocal" misses most voices that are no louder than the birds, but its embedding does not. A small
network (the probe) reads the embedding; `benchmarks/speech.py` fits and measures it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from dawnchorus.core.taxonomy import get_class_indices
from dawnchorus.models.probability import sigmoid

PROBE_FILE = Path(__file__).with_name("speech.safetensors")
# BirdNET was trained on real speech and the probe was not, so its score is used too: its 0.1 maps to 0.5.
_BIRDNET_LOGIT_OFFSET = np.log(9, dtype=np.float32)


def compute_speech_scores(embeddings: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Map BirdNET's embeddings [n, 1024] and logits [n, 6522] to float32 [n]. 0.5 or more is treated as speech."""
    birdnet = logits[:, get_class_indices()["Human vocal"]] + _BIRDNET_LOGIT_OFFSET
    return sigmoid(np.maximum(compute_probe_logits(embeddings, _load_weights()), birdnet)).astype(np.float32)


def compute_probe_inputs(embeddings: np.ndarray) -> np.ndarray:
    """Take the square root, so that a loud bird's features do not dominate a faint voice's."""
    return np.sqrt(np.maximum(embeddings, 0, dtype=np.float32))


def compute_probe_logits(embeddings: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    hidden = np.maximum(compute_probe_inputs(embeddings) @ weights["hidden"] + weights["hidden_bias"], 0)
    return hidden @ weights["output"] + weights["output_bias"]


@cache
def _load_weights() -> dict[str, np.ndarray]:
    return load_file(PROBE_FILE)
