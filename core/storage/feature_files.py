"""Stored features: one Parquet row for each detection. They hold no path, site or clock time."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from dawnchorus.core.birdnet_files import BACKBONE_ID
from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.tables import write_parquet

KEYS = ("event_id", "recording_id", "shard", "chunk_s")


def write_features(path: Path, detections: pa.Table, arrays: Mapping[str, np.ndarray]) -> None:
    """Store each row of each array as bytes. The file's metadata has their types and shapes."""
    table, layout = detections.select(KEYS), {}
    for name, values in arrays.items():
        row_type = pa.binary(math.prod(values.shape[1:]) * values.itemsize)
        column = pa.Array.from_buffers(row_type, len(values), [None, pa.py_buffer(values.ravel())])
        table = table.append_column(name, column)
        layout[name] = values.dtype.str, values.shape[1:]
    table = table.replace_schema_metadata({"backbone": BACKBONE_ID, "layout": json.dumps(layout)})
    write_parquet(path, table, use_dictionary=False, write_statistics=False)


def read_arrays(path: Path, names: Sequence[str]) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """Return the rows' KEYS, and the arrays called `names`. Only those columns are read, so it is not verified."""
    try:
        with pq.ParquetFile(path) as stored:
            table = stored.read([*KEYS, *names], use_threads=False)
            layout = json.loads(stored.schema_arrow.metadata[b"layout"])
    except OSError, pa.ArrowInvalid:
        raise DawnchorusError(
            f"The stored features in {path} are missing or damaged. Point `features` in survey.toml to their "
            "current directory, or run `dawnchorus check --repair` with the audio connected."
        ) from None
    return pl.DataFrame(table.select(KEYS)), [_unpack_column(table[name], *layout[name]) for name in names]


def _unpack_column(column: pa.ChunkedArray, dtype: str, shape: list[int]) -> np.ndarray:
    content = column.combine_chunks().buffers()[1] if len(column) else b""
    return np.frombuffer(content, dtype, len(column) * math.prod(shape)).reshape(len(column), *shape)
