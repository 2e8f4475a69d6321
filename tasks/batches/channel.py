"""Compose detection and features for one channel. The nightly run, training and evaluation all use this."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dawnchorus.core.audio.constants import TOP_HZ
from dawnchorus.core.storage.features import Features
from dawnchorus.models.lcc.outputs import Vocalizations
from dawnchorus.models.networks import Networks
from dawnchorus.tasks.detection import vocalizations
from dawnchorus.tasks.detection.events.background import compute_power
from dawnchorus.tasks.detection.steady import find_steady_sounds
from dawnchorus.tasks.features.evidence import build_features
from dawnchorus.tasks.features.global_context import GlobalContext, get_window_starts, score_windows
from dawnchorus.tasks.features.local_context import LocalContext, LocalScorer, select_exemplars

Span = tuple[float, float]


class ChannelFeatures(NamedTuple):
    vocalizations: Vocalizations
    features: Features
    local: LocalContext


@dataclass(frozen=True)
class Channel:
    """48 kHz samples with their power spectrogram. Only the windows at `window_starts` are scored."""

    networks: Networks
    samples: np.ndarray
    power: np.ndarray
    top_hz: float
    window_starts: np.ndarray

    @classmethod
    def from_samples(cls, networks: Networks, samples: np.ndarray, top_hz: float = TOP_HZ) -> Self:
        power, _ = compute_power(samples)
        return cls(networks, samples, power, top_hz, get_window_starts(0, len(samples), len(samples)))

    @cached_property
    def windows(self) -> GlobalContext:
        return score_windows(self.networks.backbone, self.samples, self.window_starts)

    @cached_property
    def segmentation(self) -> vocalizations.Segmentation:
        return vocalizations.segment_power(self.networks.segmenter, self.power, self.top_hz)

    @property
    def _scorer(self) -> LocalScorer:
        return LocalScorer(self.networks.backbone, self.samples, self.segmentation.floor)

    def detect_vocalizations(
        self, span_s: Span = (0, np.inf), *, isolate_every: bool = False
    ) -> tuple[Vocalizations, Features]:
        """Return the merged vocalizations that start within `span_s`."""
        phrases, features, _ = self.find_phrases(span_s, isolate_every=isolate_every)
        steady = find_steady_sounds(self.networks.encoder, self.segmentation, span_s)
        songs, song_features, _ = self._describe_sounds(*self._scorer.select_steady_songs(steady, self.windows))
        sounds, features = phrases.append(songs), Features.concatenate([features, song_features])
        ranking = self.networks.starter.rank_species(features)
        is_steady = np.arange(len(sounds)) >= len(phrases)
        merged, rows = vocalizations.merge_phrases(sounds, ranking.species[:, 0], ranking.confidence[:, 0], is_steady)
        return merged, features.take(rows)

    def find_phrases(self, span_s: Span = (0, np.inf), *, isolate_every: bool = False) -> ChannelFeatures:
        """Return the LCC's segments, before they are merged by species."""
        sounds = vocalizations.find_vocalizations(self.networks.encoder, self.segmentation)
        sounds = sounds.take(np.flatnonzero((sounds.boxes[:, 0] >= span_s[0]) & (sounds.boxes[:, 0] < span_s[1])))
        is_bird = self.networks.backbone.is_bird
        exemplars = np.arange(len(sounds)) if isolate_every else select_exemplars(sounds, self.windows, is_bird)
        return self._describe_sounds(sounds, self._scorer.score_exemplars(sounds, exemplars))

    def describe_boxes(self, boxes: np.ndarray) -> ChannelFeatures:
        sounds = vocalizations.describe_boxes(self.networks.encoder, self.segmentation, boxes)
        return self._describe_sounds(sounds, self._scorer.score_exemplars(sounds, np.arange(len(sounds))))

    def _describe_sounds(self, sounds: Vocalizations, local: LocalContext) -> ChannelFeatures:
        return ChannelFeatures(
            sounds, build_features(sounds, self.windows, local, self.networks.backbone.is_bird), local
        )
