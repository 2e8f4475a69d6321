"""Run the backbone once on each window of a channel."""

from typing import NamedTuple

import numpy as np
import soxr

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, WINDOW_S, WINDOW_SAMPLES
from dawnchorus.models.backbones.base import Backbone, BackboneOutput

SILENT_LOGIT = -15.0
MIN_TAIL_SAMPLES = SAMPLE_RATE_HZ // 4  # a shorter remainder gets no separate window


class GlobalContext(NamedTuple):
    start_s: np.ndarray
    output: BackboneOutput  # a window with no signal has SILENT_LOGIT and an embedding of zeros

    def compute_overlaps(self, boxes: np.ndarray, margin_s: float = 0.0) -> np.ndarray:
        """Return the seconds that each box, widened by `margin_s`, shares with each window: [boxes, windows]."""
        ends_s = np.minimum(boxes[:, 1, None] + margin_s, self.start_s + WINDOW_S)
        return (ends_s - np.maximum(boxes[:, 0, None] - margin_s, self.start_s)).clip(0)


def get_window_starts(first: int, end: int, length: int) -> np.ndarray:
    """Return the first sample of the window for each 3 s step from `first` to `end`, in audio of `length` samples.

    The last window ends with the audio: zero padding makes BirdNET report wrong species.
    """
    steps = np.arange(first, min(end, length), WINDOW_SAMPLES)
    starts = np.minimum(steps, max(length - WINDOW_SAMPLES, 0))
    if len(steps) > 1 and length - steps[-1] < MIN_TAIL_SAMPLES:
        starts[-1] = starts[-2]
    return starts


def score_windows(backbone: Backbone, samples: np.ndarray, starts: np.ndarray) -> GlobalContext:
    samples = np.pad(samples, (0, WINDOW_SAMPLES - len(samples))) if len(samples) < WINDOW_SAMPLES else samples
    windows = [samples[start : start + WINDOW_SAMPLES] for start in starts]
    is_new = np.diff(starts, prepend=-1) > 0
    active = [index for index, window in enumerate(windows) if is_new[index] and _has_signal(window)]
    logits = np.full((len(starts), len(backbone.labels)), SILENT_LOGIT, np.float32)
    embeddings = np.zeros((len(starts), backbone.embedding_width), np.float32)
    logits[active], embeddings[active] = run_backbone(backbone, [windows[index] for index in active])
    return GlobalContext(starts / SAMPLE_RATE_HZ, BackboneOutput(logits, embeddings))


def run_backbone(backbone: Backbone, windows: list[np.ndarray]) -> BackboneOutput:
    if backbone.sample_rate_hz != SAMPLE_RATE_HZ:
        windows = [soxr.resample(window, SAMPLE_RATE_HZ, backbone.sample_rate_hz) for window in windows]
    return backbone.run_inference(windows)


def _has_signal(window: np.ndarray) -> bool:
    return bool((window[:64] != window[0]).any() or (window != window[0]).any())
