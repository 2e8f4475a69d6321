"""The results that a stage returns to the flow, which passes them to later stages."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from dawnchorus.core.storage.paths import AnalysisPaths
from dawnchorus.core.storage.schemas import NAMES
from dawnchorus.core.storage.shards import Span, scan_chunk_rows, select_chunks


@dataclass(frozen=True)
class Inventory:
    recordings: pl.DataFrame  # RECORDINGS: all files ever scanned, except superseded and removed ones
    problems: pl.DataFrame
    available_ids: set[str]  # the recordings that can be read now
    removed: pl.DataFrame  # the RECORDINGS that `dawnchorus remove` excludes
    skipped_count: int  # of those, the number on these cards


@dataclass(frozen=True)
class Metadata:
    recordings: pl.DataFrame  # RECORDINGS_WITH_METADATA
    microphones: pl.DataFrame  # MICROPHONES
    problems: pl.DataFrame
    placements: pl.DataFrame  # recorders.csv, as PLACEMENTS
    sites: pl.DataFrame  # site, latitude, longitude, timezone
    expected: dict[str, tuple[str, ...]]  # scientific names, by site


@dataclass(frozen=True)
class Classification:
    model_id: str  # of the current model
    model_ids: dict[str, str]  # for each analysed recording, the id of the model that classified it
    out_of_fold: pl.DataFrame
    training_samples: dict[str, int]
    custom_species: list[str]  # trained labels that the backbone lacks, and that are therefore on no species list
    _paths: AnalysisPaths
    _chunks: pl.DataFrame  # with `model_id`

    def list_model_ids(self) -> list[str]:
        return sorted(set(self.model_ids.values())) or [self.model_id]

    def read_names(self, ids: Collection[str], span_s: Span = None) -> pl.DataFrame:
        """Return the NAMES of all chunks that overlap `span_s`."""
        chunks = select_chunks(self._chunks, ids, span_s)
        keys = chunks.select("shard", "model_id").unique().sort("shard").rows()
        files = [self._paths.get_names_path(*key) for key in keys]
        return scan_chunk_rows(files, chunks, NAMES).collect().sort("recording_id", maintain_order=True)


@dataclass(frozen=True)
class LabelTables:
    verdicts: pl.DataFrame
    labels: pl.DataFrame
    event_verdicts: pl.DataFrame  # verdicts on the current species of each event's sound
    thresholds: pl.DataFrame
    validation: pl.DataFrame
    answers: pl.DataFrame  # each sound that is right or wrong; `effective_count` is 0 outside the random samples
    annotated_minutes: pl.DataFrame  # each minute's calls and right sounds, by species
