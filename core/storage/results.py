"""The one record of finished work.

A unit of work writes its result under a name that is derived from its inputs, by an atomic rename. It is finished
exactly when that file exists. A killed run therefore leaves no state to repair, and changed inputs get a new name.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa

from dawnchorus.core.errors import DamagedFileError
from dawnchorus.core.storage.manifest import Manifest, get_published_directory
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import read_table, write_table


@dataclass(frozen=True)
class ResultStore:
    """Immutable result files. A name is a POSIX path relative to `directory`."""

    directory: Path

    def list_names(self) -> set[str]:
        """Return all names with one directory walk, which is faster on a network drive than a query for each."""
        names: set[str] = set()
        for parent, _, files in os.walk(self.directory):
            prefix = Path(parent).relative_to(self.directory).as_posix()
            names.update(f"{prefix}/{name}".removeprefix("./") for name in files if not name.startswith("."))
        return names

    def is_finished(self, *names: str) -> bool:
        return all((self.directory / name).exists() for name in names)

    def write_result(self, name: str, table: pl.DataFrame | pa.Table, schema: pa.Schema | None = None) -> None:
        if not self.is_finished(name):
            write_table(self.directory / name, table, schema)

    def read_results(self, names: Iterable[str]) -> list[pl.DataFrame]:
        """Return the tables in name order, without temporary files and files that another process just removed."""
        tables = []
        for name in sorted(name for name in names if name.endswith(".parquet")):
            try:
                tables.append(read_table(self.directory / name))
            except DamagedFileError:
                if self.is_finished(name):
                    raise
        return tables

    def remove_results(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(OSError):  # Windows does not delete an open file; a later run does
                (self.directory / name).unlink()


def get_published_store(survey: Survey) -> ResultStore:
    return ResultStore(get_published_directory(survey))


def read_published_table(
    survey: Survey, manifest: Manifest, table: str, columns: list[str] | None = None
) -> pl.DataFrame | None:
    """Return one of the small tables of `manifest`, or None if it is missing."""
    path = get_published_directory(survey) / manifest.given.get(table, "")
    return read_table(path, columns) if path.is_file() else None
