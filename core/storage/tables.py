"""Convert tables between their declared schemas, polars and Parquet."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from dawnchorus.core.storage.checksums import CHECKSUM_KEY, PLACEHOLDER, read_verified, write_with_checksum


def create_table(rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> pl.DataFrame:
    """Return a table with the types of `schema`, even if `rows` is empty. Missing keys are null."""
    return pl.DataFrame(pa.Table.from_pylist(list(rows), schema=schema))


def write_table(path: Path, table: pl.DataFrame | pa.Table, schema: pa.Schema | None = None) -> None:
    arrow = table.to_arrow() if isinstance(table, pl.DataFrame) else table
    if schema is not None:
        arrow = arrow.select(schema.names).cast(schema)
    write_parquet(path, arrow)


def write_parquet(path: Path, table: pa.Table, **options: Any) -> None:
    with (
        write_with_checksum(path) as temporary,
        pq.ParquetWriter(temporary, table.schema, compression="zstd", **options) as writer,
    ):
        writer.write_table(table)
        writer.add_key_value_metadata({CHECKSUM_KEY: PLACEHOLDER})


def read_table(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    """Raise DamagedFileError if the file is missing or damaged."""
    return pl.read_parquet(read_verified(path), columns=columns)
