"""An index of the detections' LCC embeddings, for clustering and nearest-neighbour search.

It has one file per shard of the analysis, so it grows with the survey and is searched from disk in little memory.
"""

import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.storage.shards import Analysis
from dawnchorus.models.lcc.outputs import EMBEDDING_WIDTH

SCALE = 2**15 - 1  # the stored norm of an embedding; int16 converts to float32 much faster than float16 does
COLUMNS = {"event_id": "S16", "recording_id": "S16", "channel": "<i2", "start_s": "<f8", "end_s": "<f8"}
COLUMNS |= dict.fromkeys(("low_hz", "high_hz", "snr_db"), "<f4")
# The files have no header: with thousands of shards, parsing headers took longer than the search.
ROW_DTYPE = np.dtype([*COLUMNS.items(), ("embedding", "<i2", (EMBEDDING_WIDTH,))], align=True)


class EmbeddingIndex:
    """Indexes the missing shards in a background thread, and can be searched meanwhile."""

    def __init__(self, analysis: Analysis) -> None:
        directory = analysis.paths.features / "similar"
        existing = set(directory.glob("*.rows"))
        paths = [directory / f"{shard}.rows" for shard in analysis.shards if analysis.paths.has_features(shard)]
        self._paths, self._shard_count = [path for path in paths if path in existing], len(paths)
        self.error_message: str | None = None
        self._stop_event = threading.Event()
        pending = [path for path in paths if path not in existing]
        self._thread = threading.Thread(target=self._write_parts, args=[analysis, pending])
        self._thread.start()

    @property
    def progress(self) -> float:
        return len(self._paths) / self._shard_count if self._shard_count else 1.0

    def stop_indexing(self) -> None:
        self._stop_event.set()
        self._thread.join()

    def find_nearest(self, embedding: np.ndarray, count: int) -> pl.DataFrame:
        """Return COLUMNS of the `count` events with the highest cosine similarity, in descending order."""
        query = embedding.astype(np.float32) / SCALE
        rows, similarity = np.empty(0, ROW_DTYPE), np.empty(0, np.float32)
        for part in self._read_parts():
            scores = part["embedding"].astype(np.float32) @ query
            is_better = scores > (similarity[-1] if len(similarity) == count else -np.inf)
            if is_better.any():
                similarity = np.concatenate([similarity, scores[is_better]])
                best = np.argsort(-similarity, kind="stable")[:count]
                rows, similarity = np.concatenate([rows, part[is_better]], dtype=ROW_DTYPE)[best], similarity[best]
        return _convert_rows(rows)

    def sample_events(self, count: int) -> tuple[pl.DataFrame, np.ndarray, int]:
        """Return up to about `count` random events, their embeddings, and the number of indexed events."""
        total_count = sum(path.stat().st_size for path in self._paths) // ROW_DTYPE.itemsize
        rng = np.random.default_rng(0)
        rows = np.concatenate([part[rng.random(len(part)) < count / total_count] for part in self._read_parts()])
        return _convert_rows(rows), rows["embedding"].astype(np.float32) / SCALE, total_count

    def is_empty(self) -> bool:
        return next(self._read_parts(), None) is None

    def _read_parts(self) -> Iterator[np.ndarray]:
        return (part for path in self._paths if len(part := np.fromfile(path, ROW_DTYPE)))

    def _write_parts(self, analysis: Analysis, paths: list[Path]) -> None:
        """Index shards in name order. The names are hashes, so a partial index is an unbiased sample of the survey."""
        try:
            for path in paths:
                if self._stop_event.is_set():
                    return
                detections, (embeddings,) = analysis.read_feature_arrays(path.stem, ["lcc"])
                rows = np.zeros(detections.height, ROW_DTYPE)
                for name in COLUMNS:
                    rows[name] = detections[name].to_numpy()
                rows["embedding"] = np.rint(embeddings.astype(np.float32).clip(-1, 1) * SCALE)
                with write_file_atomically(path) as temporary:
                    rows.tofile(temporary)
                self._paths = [*self._paths, path]
        except Exception as error:  # reported to the page, which would otherwise poll indefinitely
            self.error_message = f"The events could not be indexed. {error}"


def _convert_rows(rows: np.ndarray) -> pl.DataFrame:
    columns = {name: rows[name].astype(str) if name.endswith("_id") else rows[name].copy() for name in COLUMNS}
    return pl.DataFrame(columns)
