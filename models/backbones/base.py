"""The contract of a backbone: audio in, scores and an embedding out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np


class BackboneOutput(NamedTuple):
    logits: np.ndarray  # float32 [windows, labels]; 0 is a confidence of 0.5
    embeddings: np.ndarray  # float32 [windows, embedding_width]


class Backbone(ABC):
    id: str
    sample_rate_hz: int
    window_s: float
    embedding_width: int
    labels: tuple[str, ...]  # scientific names, in the order of the logits
    is_bird: np.ndarray  # bool [labels]

    @abstractmethod
    def run_inference(self, windows: Sequence[np.ndarray]) -> BackboneOutput:
        """Score float32 windows of `window_s` at `sample_rate_hz`."""

    @abstractmethod
    def score_speech(self, output: BackboneOutput) -> np.ndarray:
        """Return float32 [windows]. A window with 0.5 or more is treated as human speech."""

    @abstractmethod
    def is_exported(self) -> bool:
        """Return whether the cache contains the files that inference needs."""

    @abstractmethod
    def export_networks(self) -> None:
        """Write those files. This imports torch."""

    @cached_property
    def label_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.labels)}
