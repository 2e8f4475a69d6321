"""Analysis results: shards are committed one by one, and read through an index of their chunks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.checksums import verify_files
from dawnchorus.core.storage.feature_files import read_arrays
from dawnchorus.core.storage.paths import AnalysisPaths
from dawnchorus.core.storage.results import ResultStore
from dawnchorus.core.storage.schemas import DETECTIONS, EVENTS, PROBLEMS, REAL, TEXT, WINDOWS
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table, write_table

CHUNK_INDEX = pa.schema(
    {
        "recording_id": TEXT,
        "start_s": REAL,
        "end_s": REAL,
        "shard": TEXT,
        "has_sound": pa.bool_(),  # false where nothing could be read, so the shard has no rows for it
        "faults": pa.list_(pa.struct({"kind": TEXT, "message": TEXT})),
        "frozen_model_id": TEXT,  # for a migrated chunk: the model whose classification it retains
    }
)
# A worker that is presumed dead may still commit, so a chunk can be in two shards. These columns distinguish them.
ORIGIN = pa.schema({"shard": TEXT, "chunk_s": REAL})
Span = tuple[float, float] | None


@dataclass(frozen=True)
class Analysis:
    paths: AnalysisPaths
    chunks: pl.DataFrame
    problems: pl.DataFrame

    @property
    def settings_id(self) -> str:
        return self.paths.results.name

    @property
    def shards(self) -> list[str]:
        return self.chunks.filter("has_sound")["shard"].unique().sort().to_list()

    def read_events(self, ids: Collection[str], span_s: Span = None) -> pl.DataFrame:
        return self._read_rows("events", EVENTS, ids, span_s)

    def read_windows(self, ids: Collection[str], span_s: Span = None) -> pl.DataFrame:
        return self._read_rows("windows", WINDOWS, ids, span_s)

    def read_detections(self, ids: Collection[str], span_s: Span = None) -> pl.DataFrame:
        return self._read_rows("detections", DETECTIONS, ids, span_s)

    def read_feature_arrays(self, shard: str, names: Sequence[str]) -> tuple[pl.DataFrame, list[np.ndarray]]:
        """Return the DETECTIONS of a shard's indexed chunks, and their rows of the stored arrays called `names`."""
        keys, arrays = read_arrays(self.paths.get_features_path(shard), names)
        path = self.paths.get_table_path(shard, "detections")
        rows = scan_chunk_rows([path], self.chunks.filter(shard=shard), DETECTIONS).collect()
        rows = rows.join(keys.select("event_id").with_row_index("row"), on="event_id", maintain_order="left")
        return rows.drop("row"), [values[rows["row"].to_numpy()] for values in arrays]

    def find_feature_rows(self, detections: pl.DataFrame, name: str) -> list[np.ndarray]:
        """Return the stored array `name` of rows with event_id, recording_id and start_s, in their order."""
        candidates = detections.select("recording_id", at_s="start_s").join(self.chunks, on="recording_id")
        rows_by_id: dict[str, np.ndarray] = {}
        for shard in candidates.filter(pl.col("at_s").is_between("start_s", "end_s"))["shard"].unique():
            keys, (values,) = read_arrays(self.paths.get_features_path(shard), [name])
            rows_by_id |= zip(keys["event_id"], values, strict=True)
        if not rows_by_id.keys() >= set(detections["event_id"]):
            raise UsageError("That sound is not in the current analysis. Reload the page.")
        return [rows_by_id[event_id] for event_id in detections["event_id"]]

    def _read_rows(self, kind: str, schema: pa.Schema, ids: Collection[str], span_s: Span) -> pl.DataFrame:
        chunks = select_chunks(self.chunks, ids, span_s)
        files = [self.paths.get_table_path(shard, kind) for shard in chunks["shard"].unique()]
        rows = scan_chunk_rows(files, chunks, schema)
        if span_s:
            rows = rows.filter(pl.col("start_s").is_between(*span_s, closed="left"))
        return rows.sort("recording_id", "channel", "start_s", maintain_order=True).collect()


def select_chunks(chunks: pl.DataFrame, ids: Collection[str], span_s: Span) -> pl.DataFrame:
    chunks = chunks.filter("has_sound", pl.col("recording_id").is_in(list(ids)))
    return chunks.filter(pl.col("end_s") > span_s[0], pl.col("start_s") < span_s[1]) if span_s else chunks


def scan_chunk_rows(files: list[Path], chunks: pl.DataFrame, schema: pa.Schema) -> pl.LazyFrame:
    """Return the rows of the shard `files` that belong to `chunks`."""
    if not files:
        return create_table([], schema).lazy()
    verify_files(files)
    rows = pl.scan_parquet(files, glob=False, hive_partitioning=False)
    origins = chunks.select("recording_id", "shard", chunk_s="start_s")
    return rows.join(origins.lazy(), on=origins.columns, how="semi", maintain_order="left").select(schema.names)


def stack_rows(
    shard: str, origins: Sequence[Mapping[str, Any]], parts: Sequence[Mapping[str, Any]], schema: pa.Schema
) -> pa.Table:
    """Return one table from the columns of several channels, with each one's origin added to its rows."""
    stored = pa.schema([*schema, *ORIGIN])
    part_indices = np.arange(len(parts)).repeat([len(part["start_s"]) for part in parts])
    columns = {key: pa.array([origin[key] for origin in origins]).take(part_indices) for key in origins[0]}
    for name in parts[0]:
        columns[name] = pa.concat_arrays([pa.array(part[name]).cast(stored.field(name).type) for part in parts])
    return pa.table(columns | {"shard": pa.repeat(shard, len(part_indices))}).select(stored.names).cast(stored)


def load_analysis(survey: Survey, recordings: pl.DataFrame) -> Analysis:
    """The caller holds the lock."""
    merge_receipts(AnalysisPaths.from_survey(survey))
    return read_analysis(survey, recordings)


def merge_receipts(paths: AnalysisPaths) -> None:
    """Move the receipts into the chunk index, which is faster to read."""
    if receipts := paths.receipts.list_names():
        write_table(paths.chunk_index_file, read_chunk_index(paths), CHUNK_INDEX)
        paths.receipts.remove_results(receipts)


def read_analysis(survey: Survey, recordings: pl.DataFrame) -> Analysis:
    paths = AnalysisPaths.from_survey(survey)
    chunks = read_chunk_index(paths).join(recordings, on="recording_id", how="semi", maintain_order="left")
    chunks = _select_current_chunks(chunks, recordings)
    errors = chunks.select("recording_id", "faults").explode("faults").drop_nulls().unnest("faults").unique()
    errors = errors.join(recordings.select("recording_id", "path"), on="recording_id").select(PROBLEMS.names)
    problems = pl.concat([errors, _list_unanalysed_problems(chunks, recordings)]).sort(PROBLEMS.names)
    return Analysis(paths, chunks.drop("faults"), problems)


def _select_current_chunks(chunks: pl.DataFrame, recordings: pl.DataFrame) -> pl.DataFrame:
    """Select a migrated recording's frozen chunks until it is completely reanalysed, and its new chunks after that."""
    is_frozen = pl.col("frozen_model_id").is_not_null()
    if not chunks.select(is_frozen.any()).item():
        return chunks
    pending = select_unfinished_recordings(recordings, chunks.filter(~is_frozen))
    is_pending = pl.col("recording_id").is_in(pending["recording_id"].implode())
    return chunks.filter(is_frozen == (is_pending & is_frozen.any().over("recording_id")))


def read_unfrozen_chunks(analysis: Analysis) -> pl.DataFrame:
    """Return all chunks of the current analysis, including those of partly reanalysed frozen recordings."""
    return read_chunk_index(analysis.paths).filter(pl.col("frozen_model_id").is_null())


def read_chunk_index(paths: AnalysisPaths) -> pl.DataFrame:
    # Receipts are read first: a run may merge them into the index meanwhile.
    receipts = paths.receipts.read_results(paths.receipts.list_names())
    merged = ResultStore(paths.results).read_results([paths.chunk_index_file.name])
    chunks = pl.concat([create_table([], CHUNK_INDEX), *merged, *receipts])
    return chunks.unique(["recording_id", "start_s", "frozen_model_id"], keep="last").sort("recording_id", "start_s")


def select_unfinished_recordings(recordings: pl.DataFrame, chunks: pl.DataFrame) -> pl.DataFrame:
    """Return the recordings that `chunks` do not cover."""
    done = chunks.group_by("recording_id").agg(done_s=(pl.col("end_s") - pl.col("start_s")).sum())
    rows = recordings.join(done, on="recording_id", how="left")
    return rows.filter(pl.col("done_s").is_null() | (pl.col("done_s") < pl.col("duration_s") - 0.001)).drop("done_s")


def _list_unanalysed_problems(chunks: pl.DataFrame, recordings: pl.DataFrame) -> pl.DataFrame:
    message = "Some or all of this file is not analysed yet, and that part is in no table. Run on its card again."
    unfinished = select_unfinished_recordings(recordings, chunks)
    return unfinished.select("path", kind=pl.lit("not_analysed"), message=pl.lit(message))
