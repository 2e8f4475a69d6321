"""Gather examples from labelled audio, from a survey's stored features, and from the starter's reference sounds."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dawnchorus.core.storage.features import Features
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.core.storage.shards import Analysis, select_chunks
from dawnchorus.core.storage.stage_outputs import Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.models.classifier import Classifier
from dawnchorus.models.lcc.outputs import Vocalizations
from dawnchorus.models.networks import Networks
from dawnchorus.models.registry import CallType
from dawnchorus.tasks.batches.channel import Channel
from dawnchorus.tasks.training.clips import BOX, Calls, Clip, augment_clip
from dawnchorus.tasks.training.examples import Examples, assign_labels, get_allowed_classes, label_boxes, label_calls

SUBJECT_RANGE_DB = 10.0  # a whole-recording label applies to the sounds within this range of the loudest
MAX_BACKGROUND_EXAMPLES = 3000
HIGH_CONFIDENCE = 0.5


@dataclass(frozen=True)
class SurveySnapshot:
    survey: Survey
    metadata: Metadata
    analysis: Analysis

    def get_expected_species(self, recording_id: str = "") -> set[str]:
        """Return the species list of the recording's site, or of all sites if the survey lacks the recording."""
        sites = self.metadata.recordings.filter(recording_id=recording_id)["site"].to_list() or self.metadata.expected
        return set().union(*(self.metadata.expected[site] for site in sites))

    def read_detections(self, ids: Collection[str]) -> Iterator[tuple[pl.DataFrame, Features]]:
        """Yield each channel's detections and features. Shard names are hashes, so the first are a random sample."""
        chunks = select_chunks(self.analysis.chunks, ids, None)
        for shard in filter(self.analysis.paths.has_features, chunks["shard"].unique().sort()):
            detections, arrays = self.analysis.read_feature_arrays(shard, Features._fields)
            indexed = detections.with_row_index("row")
            selected = indexed.join(chunks, on="recording_id", how="semi", maintain_order="left")
            for rows in selected.partition_by("recording_id", "channel"):
                yield rows, Features(*arrays).take(rows["row"].to_numpy())

    def read_labelled_channels(self, labels: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Features, Calls]]:
        timed = labels.drop_nulls(["recording_id", "start_s"])
        by_channel = {key: Calls.from_labels(rows) for key, rows in timed.group_by("recording_id", "channel")}
        for detections, features in self.read_detections(timed["recording_id"]):
            if (calls := by_channel.get(detections.select("recording_id", "channel").row(0))) is not None:
                yield detections, features, calls

    def read_stored_examples(
        self, starter: Classifier, classes: Sequence[CallType], labels: pl.DataFrame
    ) -> Iterator[Examples]:
        for detections, features, calls in self.read_labelled_channels(labels):
            boxes, species = detections.select(BOX).to_numpy(), _predict_species(starter, features, calls)
            allowed = label_boxes(classes, boxes, calls, is_exhaustive=False, species=species)
            yield Examples.from_features(features, allowed, detections["recording_id"][0])

    def read_background_examples(
        self, starter: Classifier, classes: Sequence[CallType], ids: Collection[str], excluded: Iterable[str]
    ) -> Iterator[Examples]:
        """Yield the survey's sounds that are confidently another species, so that no class learns the site's noise."""
        count, excluded = 0, [*excluded, *(item.species for item in classes)]
        for _, features in self.read_detections(ids):
            ranking = starter.rank_species(features)
            is_other = (ranking.confidence[:, 0] >= HIGH_CONFIDENCE) & ~np.isin(ranking.species[:, 0], excluded)
            yield Examples.from_features(features, is_other[:, None] & get_allowed_classes(classes, NOISE), "")
            if (count := count + int(is_other.sum())) > MAX_BACKGROUND_EXAMPLES:
                return


def extract_examples(networks: Networks, classes: Sequence[CallType], clip: Clip, version: int, seed: int) -> Examples:
    """Analyse one augmented version of `clip`. Version 0 is the original."""
    clip = augment_clip(clip, np.random.default_rng([seed, version])) if version else clip
    channel = Channel.from_samples(networks, clip.samples, clip.top_hz)
    vocalizations, features = channel.detect_vocalizations(isolate_every=True)
    species = _predict_species(networks.starter, features, clip.calls)
    allowed = label_boxes(classes, vocalizations.boxes, clip.calls, clip.is_exhaustive, species)
    if subjects := [name for name in clip.present if name not in (NOISE, UNKNOWN)]:
        allowed[find_subjects(vocalizations)] = np.any([get_allowed_classes(classes, name) for name in subjects], 0)
    # An undetected call becomes an example through its labelled box.
    is_detected = np.isin(np.arange(len(clip.calls)), assign_labels(vocalizations.boxes, clip.calls, species))
    if not version and len(missed := clip.calls.take(clip.calls.has_species & ~is_detected)):
        features = Features.concatenate([features, channel.describe_boxes(missed.boxes).features])
        allowed = np.vstack([allowed, *label_calls(classes, missed)])
    return Examples.from_features(features, allowed, clip.recording, is_original=not version)


def _predict_species(starter: Classifier, features: Features, calls: Calls) -> np.ndarray | None:
    """Return None unless `calls` has a verdict on a window, which needs them."""
    return starter.rank_species(features).species[:, 0] if calls.is_window.any() else None


def find_subjects(vocalizations: Vocalizations) -> np.ndarray:
    """Return a mask of the sounds that a label on their whole recording refers to."""
    snr_db, bird_logit, log_cells = map(vocalizations.get_descriptor, ("snr_db", "bird_logit", "log_cells"))
    strength_db = snr_db + np.minimum(bird_logit, 0) * 3
    return (strength_db >= strength_db.max(initial=0) - SUBJECT_RANGE_DB) & (log_cells > 2)


def read_reference_examples(starter: Classifier, classes: Sequence[CallType]) -> Examples:
    """Return the starter's sample of birds from six continents and of other sounds, except those in `classes`."""
    features = Features(*(starter.weights[f"reference.{name}"] for name in Features._fields))
    species, indices = {item.species for item in classes}, starter.weights["reference.species"]
    is_other = np.array([index < 0 or starter.labels[index] not in species for index in indices])
    return Examples.from_features(features, is_other[:, None] & get_allowed_classes(classes, NOISE), "")


def list_confusions(starter: Classifier, examples: Examples) -> set[str]:
    """Return the species that the starter predicts for the labelled calls."""
    ranking = starter.rank_species(examples.features.take(~examples.allowed[:, -1]))
    return set(ranking.species[ranking.confidence >= HIGH_CONFIDENCE / 4])
