"""Convert logits to probabilities, and vectors to unit length."""

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Clip at 15, as BirdNET's own sigmoid does."""
    return 1 / (1 + np.exp(-logits.clip(-15, 15)))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Normalize over the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
