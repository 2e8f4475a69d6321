"""DuckDB connections for publishing: offline, with bounded memory, over explicit lists of Parquet files."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.checksums import CHECKSUM_KEY, PLACEHOLDER, write_with_checksum

Connection = duckdb.DuckDBPyConnection
Config = dict[str, str | bool | int | float | list[str]]
OFFLINE: Config = {"autoinstall_known_extensions": False}
MEMORY_LIMIT = "400MB"
MAX_THREADS = 4  # each needs its share of the memory


def quote_sql(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def format_parquet_scan(directory: Path, names: Iterable[str]) -> str:
    """Return a table expression over the files `names`. Glob characters in `directory` are escaped."""
    prefix = glob.escape(directory.as_posix())
    return f"read_parquet([{', '.join(quote_sql(f'{prefix}/{name}') for name in names)}], hive_partitioning = false)"


@contextmanager
def open_scratch_database() -> Iterator[Connection]:
    """Yield an empty in-memory database with the schema `stored`."""
    limits: Config = {"memory_limit": MEMORY_LIMIT, "threads": min(os.cpu_count() or 1, MAX_THREADS)}
    with TemporaryDirectory(prefix="dawnchorus-") as spill_directory:
        try:
            with duckdb.connect(config=OFFLINE | limits | {"temp_directory": spill_directory}) as connection:
                connection.execute("SET enable_progress_bar = false; CREATE SCHEMA stored")
                yield connection
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise DawnchorusError(
                f"The tables could not be built. {error}. Check that the survey's disk has space and can be written, "
                "then run `dawnchorus check --repair`. Finished work is kept."
            ) from None


def create_parquet_views(connection: Connection, directory: Path, views: Mapping[str, Iterable[str]]) -> None:
    for view, names in views.items():
        connection.execute(f"CREATE VIEW {view} AS FROM {format_parquet_scan(directory, names)}")


def write_query(connection: Connection, query: str, path: Path) -> None:
    with write_with_checksum(path) as temporary:
        checksum = f"KV_METADATA {{{CHECKSUM_KEY}: {quote_sql(PLACEHOLDER)}}}"
        options = f"FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, {checksum}"
        connection.execute(f"COPY ({query}\n) TO {quote_sql(temporary)} ({options})")
