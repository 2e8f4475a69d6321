"""Rank the species of a vocalization from its features. No species list is applied.

A trained model adds heads: linear classifiers on the LCC's embedding and on the backbone's local and global embeddings.
Each scores the trained call types against all other sounds. The dual-context classifier (DCC) sums their scores with
the starter's confidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dawnchorus.core.storage.features import Features
from dawnchorus.models.fusion import EVIDENCE, compute_confidences
from dawnchorus.models.probability import normalize_rows, softmax
from dawnchorus.models.registry import CallType

RANK_COUNT = 3
HEADS = ("lcc", "local", "window")
DCC_INPUTS = (*HEADS, "starter", "similarity", "quality", "is_custom")
MIN_CONFIDENCE = 1e-3
PRECEDENCE_CONFIDENCES = (0.2, 0.5)  # over which a species without a class gains precedence over the classes


class Ranking(NamedTuple):
    """Arrays [n, species]."""

    species: np.ndarray
    call_type: np.ndarray
    confidence: np.ndarray

    def sort_species(self) -> Ranking:
        """Return the RANK_COUNT most confident, in descending order."""
        order = np.argsort(-self.confidence, axis=1, kind="stable")[:, :RANK_COUNT]
        return Ranking(*(np.take_along_axis(values, order, axis=1) for values in self))


@dataclass(frozen=True)
class Classifier:
    weights: Mapping[str, np.ndarray]
    labels: tuple[str, ...]  # the backbone's
    classes: tuple[CallType, ...] = ()  # added by `train`

    def rank_species(self, features: Features) -> Ranking:
        species = self._label_array[features.candidates]
        ranking = Ranking(species, np.full(species.shape, None), compute_confidences(self.weights, features.evidence))
        if self.classes:
            logits = self.collect_dcc_inputs(features) @ self.weights["dcc.weight"] + self.weights["dcc.bias"]
            probabilities = softmax(np.pad(logits, ((0, 0), (0, 1))))[:, :-1]
            ranking = self._merge_rankings(ranking, probabilities, self.weights["overridable"][features.candidates])
        return ranking.sort_species()

    def _merge_rankings(self, starter: Ranking, probabilities: np.ndarray, overridable: np.ndarray) -> Ranking:
        """Combine the DCC's `probabilities` [n, classes] with the starter's species that have no class.

        The heads have seen few other birds, so a species that the starter is confident of takes precedence. A class
        overrides it only if it is more likely than not, and `overridable` [n, candidates, classes] allows that.
        """
        confidence = starter.confidence * ~np.isin(starter.species, self._class_species)
        is_overridden = overridable & (probabilities[:, None] >= 0.5)
        precedence = np.interp(confidence, PRECEDENCE_CONFIDENCES, (0, 1))[:, :, None] * ~is_overridden
        untaught = confidence * (1 - ((1 - precedence) * probabilities[:, None]).sum(axis=2))
        taught = self.sum_call_types(probabilities * (1 - (precedence * confidence[:, :, None]).sum(axis=1)))
        return Ranking(*map(np.hstack, zip(taught, starter._replace(confidence=untaught), strict=True)))

    def score_head(self, features: Features, head: str) -> np.ndarray:
        """Return the log odds of each class against all other sounds, [n, classes]."""
        return prepare_embeddings(features, head) @ self.weights[f"{head}.weight"] + self.weights[f"{head}.bias"]

    def collect_dcc_inputs(self, features: Features) -> np.ndarray:
        """Return float32 [n, classes, DCC_INPUTS]."""
        is_candidate = self._label_array[features.candidates][:, :, None] == self._class_species
        starter = (compute_confidences(self.weights, features.evidence)[:, :, None] * is_candidate).sum(axis=1)
        # A linear head is confident even far from its training data. The similarity to the class's mean is not.
        centred = normalize_rows(prepare_embeddings(features, "local") - self.weights["local.mean"])
        inputs = {head: self.score_head(features, head) for head in HEADS} | {
            "starter": np.log1p(starter / MIN_CONFIDENCE),
            "similarity": centred @ self.weights["local.prototypes"],
            "quality": features.evidence[:, :1, EVIDENCE.index("quality")],
            "is_custom": self._is_custom,
        }
        return np.stack(np.broadcast_arrays(*(inputs[name] for name in DCC_INPUTS)), axis=2).astype(np.float32)

    def sum_call_types(self, probabilities: np.ndarray) -> Ranking:
        """Sum `probabilities` [n, classes] by species, and select each species' best call type. It is unsorted."""
        names, starts = np.unique(self._class_species, return_index=True)  # classes are sorted by species
        call_types = np.array([item.call_type for item in self.classes], object)
        parts = zip(starts, np.split(probabilities, starts[1:], axis=1), strict=True)
        best = np.column_stack([call_types[start + part.argmax(axis=1)] for start, part in parts])
        return Ranking(np.broadcast_to(names, best.shape), best, np.add.reduceat(probabilities, starts, axis=1))

    @cached_property
    def _class_species(self) -> np.ndarray:
        return np.array([item.species for item in self.classes], object)

    @cached_property
    def _is_custom(self) -> np.ndarray:
        """bool [classes]: the backbone lacks the class's species."""
        return ~np.isin(self._class_species, self._label_array)

    @cached_property
    def _label_array(self) -> np.ndarray:
        return np.array(self.labels, object)


def prepare_embeddings(features: Features, head: str) -> np.ndarray:
    """Return unit vectors."""
    return features.lcc.astype(np.float32) if head == "lcc" else compress_embeddings(getattr(features, head))


def compress_embeddings(embeddings: np.ndarray) -> np.ndarray:
    """Return the backbone's embeddings as unit vectors. The square root keeps a few strong features from dominating."""
    values = embeddings.astype(np.float32)
    return normalize_rows(np.sign(values) * np.sqrt(np.abs(values)))
