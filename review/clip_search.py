"""Search a survey for the bird in a clip from elsewhere.

It compares the backbone's embeddings. The LCC's, which Discover's index has, match a sound's shape, and so find the
same species in other recordings only half as often.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from dawnchorus.core.audio.resampling import read_resampled_segment
from dawnchorus.core.errors import AudioError, UsageError
from dawnchorus.core.progress import show_progress
from dawnchorus.core.storage.features import Features
from dawnchorus.models.classifier import compress_embeddings
from dawnchorus.models.probability import normalize_rows
from dawnchorus.review.context import ReviewContext
from dawnchorus.review.similarity import COLUMNS

MAX_CLIP_S = 60
MATCH_COUNT = 360
MAX_PER_MINUTE = 6  # so that one bird does not fill the grid; training needs several recordings
# The window's embedding identifies the species, and the isolated sound's tells which of the window's sounds it is.
_EMBEDDINGS = ("local", "window")


class ClipMatches(NamedTuple):
    clip_name: str
    events: pl.DataFrame  # COLUMNS and `similarity`, in descending order


def search_by_clip(context: ReviewContext, path: Path) -> ClipMatches:
    features, analysis = _describe_clip(context, path), context.analysis
    queries = normalize_rows(np.stack([compress_embeddings(getattr(features, name)).mean(0) for name in _EMBEDDINGS]))
    shards, best = list(filter(analysis.paths.has_features, analysis.shards)), pl.DataFrame()
    with show_progress("Searching the survey", len(shards)) as advance:
        for shard in shards:
            detections, arrays = analysis.read_feature_arrays(shard, _EMBEDDINGS)
            similarity = np.hstack([compress_embeddings(values) for values in arrays]) @ queries.ravel()
            events = detections.select(*COLUMNS, similarity=pl.Series(similarity))
            best = _select_best(pl.concat([best, events]))
            advance(1)
    if best.is_empty():
        raise UsageError(f"{context.survey.features} has no stored sounds to search. Run on the cards again.")
    return ClipMatches(path.name, best)


def _describe_clip(context: ReviewContext, path: Path) -> Features:
    """Return the features of the clip's loudest vocalizations, on its loudest channel."""
    # These take a second to load, and most reviews have no clip.
    from dawnchorus.models.networks import load_survey_networks
    from dawnchorus.tasks.batches.channel import Channel
    from dawnchorus.tasks.training.sources import find_subjects

    try:
        segment = read_resampled_segment(str(path), 0, MAX_CLIP_S)
    except AudioError as error:
        raise UsageError(f"{path}: {error.message}") from None
    samples = segment.samples[np.square(segment.samples).sum(axis=1).argmax()].copy()
    if len(samples):
        channel = Channel.from_samples(load_survey_networks(context.survey), samples, segment.top_hz)
        vocalizations, features = channel.detect_vocalizations(isolate_every=True)
        if (is_subject := find_subjects(vocalizations)).any():
            return features.take(is_subject)
    raise UsageError(f"{path} has no vocalization in its first {MAX_CLIP_S} s. Use a clip with a clear call.")


def _select_best(events: pl.DataFrame) -> pl.DataFrame:
    rank_in_minute = pl.int_range(pl.len()).over("recording_id", pl.col("start_s") // 60)
    return events.sort(-pl.col("similarity"), "event_id").filter(rank_in_minute < MAX_PER_MINUTE).head(MATCH_COUNT)
