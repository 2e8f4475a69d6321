"""The Discover page: grids of similar vocalizations, labelled together. It needs stored patches, but no audio."""

import math
import threading
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.label_log import DISCOVER, LABEL, Action
from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.review.clip_search import ClipMatches
from dawnchorus.review.context import ReviewContext, get_box_key
from dawnchorus.review.media import render_tiles
from dawnchorus.review.requests import ClusterRequest, LabelRequest, SimilarityRequest
from dawnchorus.review.similarity import EmbeddingIndex

GRID_SIZE = 36
SAMPLE_SIZE, MAX_CLUSTERS = 20_000, 60
MATCH_CLUSTER = MAX_CLUSTERS  # the sounds that resemble an outside clip
NEIGHBOUR_COUNT = 400  # enough to fill a grid after labelled events are excluded

_PREDICTION_SQL = """
    SELECT scientific_name, count(*) AS event_count FROM candidates
    WHERE recording_id IN (SELECT unnest($recordings::VARCHAR[])) AND event_id IN (SELECT unnest($events::VARCHAR[]))
    GROUP BY ALL ORDER BY sum(confidence) DESC LIMIT 1
"""


class DiscoverPage:
    def __init__(self, context: ReviewContext, matches: ClipMatches | None = None) -> None:
        self._context, self._matches = context, matches
        self._lock = threading.Lock()
        self._index: EmbeddingIndex | None = None
        self._sample = pl.DataFrame()  # events with `cluster`, by ascending distance to the centroid
        self._clusters: list[dict[str, Any]] = []  # the most typical tile of each cluster, with `event_count`
        self._is_clustering_final = False

    def list_clusters(self) -> dict[str, Any]:
        """Return the clusters of the partial index. They are recomputed once, when the index is complete."""
        index = self._open_index()
        if index.error_message:
            raise UsageError(index.error_message)
        with self._lock:
            progress = index.progress
            if (not self._clusters or (progress == 1 and not self._is_clustering_final)) and not index.is_empty():
                self._sample, self._clusters = self._compute_clusters(index)
                self._is_clustering_final = progress == 1
        return {"progress": progress, "clusters": [*self._match_clusters, *self._clusters]}

    def get_cluster_grid(self, request: ClusterRequest) -> dict[str, Any]:
        if self._matches and request.cluster == MATCH_CLUSTER:
            events = self._select_unlabelled(self._matches.events)
        elif self._clusters or self.list_clusters()["clusters"]:
            events = self._select_unlabelled(self._sample.filter(cluster=request.cluster))
        else:
            return {"tiles": [], "prediction": None, "page_count": 0}
        grid = self._create_grid(events.slice(request.page * GRID_SIZE, GRID_SIZE))
        return grid | {"page_count": math.ceil(events.height / GRID_SIZE)}

    def find_similar_events(self, request: SimilarityRequest) -> dict[str, Any]:
        index, analysis = self._open_index(), self._context.analysis
        events = analysis.read_detections([request.recording_id], (request.start_s - 0.01, request.start_s + 0.01))
        if (event := events.filter(event_id=request.event_id)).is_empty():
            raise UsageError("That sound is not in the current analysis. Reload the page.")
        if index.is_empty():
            return {"tiles": [], "prediction": None, "progress": index.progress}
        nearest = index.find_nearest(analysis.find_feature_rows(event, "lcc")[0], NEIGHBOUR_COUNT)
        return self._create_grid(self._select_unlabelled(nearest).head(GRID_SIZE)) | {"progress": index.progress}

    def label_boxes(self, request: LabelRequest) -> Action:
        label, call_type = self._context.parse_label(request.label)
        entries = []
        for box in request.boxes:
            path = self._context.get_recording(box.recording_id)["path"]
            entries.append(box.model_dump() | {"kind": LABEL, "label": label, "call_type": call_type, "path": path})
        return self._context.append_action(DISCOVER, entries)

    def stop_indexing(self) -> None:
        if self._index:
            self._index.stop_indexing()

    @cached_property
    def _match_clusters(self) -> list[dict[str, Any]]:
        if not self._matches:
            return []
        clip_name, events = self._matches
        cluster = {"cluster": MATCH_CLUSTER, "event_count": events.height, "clip_name": clip_name}
        return [tile | cluster for tile in self._create_tiles(events.head(1))]

    def _open_index(self) -> EmbeddingIndex:
        with self._lock:
            self._index = self._index or EmbeddingIndex(self._context.analysis)
            return self._index

    def _compute_clusters(self, index: EmbeddingIndex) -> tuple[pl.DataFrame, list[dict[str, Any]]]:
        from sklearn.cluster import KMeans

        events, embeddings, total_count = index.sample_events(SAMPLE_SIZE)
        cluster_count = min(max(round(len(events) ** 0.5 / 2), 1), MAX_CLUSTERS, len(np.unique(embeddings, axis=0)))
        model = KMeans(cluster_count, n_init=1, random_state=0, max_iter=30).fit(embeddings)
        distance = np.linalg.norm(embeddings - model.cluster_centers_[model.labels_], axis=1)
        events = events.with_columns(cluster=model.labels_, distance=distance).sort("distance")
        clusters = events.group_by("cluster").agg(
            pl.all().first(),
            event_count=(pl.len().cast(pl.Float64) * total_count / len(events)).round().cast(pl.Int64),
            median_snr_db=pl.col("snr_db").median(),
        )
        # Sorted by SNR, because the largest clusters are faint fragments that cannot be identified.
        return events, self._create_tiles(clusters.sort("median_snr_db", "cluster", descending=True))

    def _select_unlabelled(self, events: pl.DataFrame) -> pl.DataFrame:
        labelled = {get_box_key(entry) for entry in self._context.list_entries() if entry.get("label")}
        rows, recording_ids = events.iter_rows(named=True), self._context.row_by_recording_id
        is_selected = [get_box_key(row) not in labelled and row["recording_id"] in recording_ids for row in rows]
        return events.filter(pl.Series(is_selected, dtype=pl.Boolean)).unique("event_id", maintain_order=True)

    def _create_grid(self, events: pl.DataFrame) -> dict[str, Any]:
        ids = {"recordings": events["recording_id"].to_list(), "events": events["event_id"].to_list()}
        rows = self._context.run_query(_PREDICTION_SQL, **ids).to_dicts()
        prediction = rows[0] | {"common_name": get_common_name(rows[0]["scientific_name"])} if rows else None
        return {"tiles": self._create_tiles(events), "prediction": prediction}

    def _create_tiles(self, events: pl.DataFrame) -> list[dict[str, Any]]:
        metadata = self._context.recordings.select("recording_id", "site", "started_local")
        events = events.join(metadata, on="recording_id", how="left", maintain_order="left")
        return render_tiles(events, self._context.analysis.find_feature_rows(events, "patch"))
