"""Keep `survey.duckdb` consistent with the manifest, and open the published state.

Each state's database is built once, under a name derived from the manifest and the survey's path. dawnchorus reads
that file and `survey.duckdb` is a copy of it, so an analyst's connection and a command never lock each other out.
The name also has the file's checksum, so a damaged file is built again instead of copied.
"""

import atexit
import filecmp
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import duckdb

from dawnchorus.core.atomic_io import RETRY_TIMEOUT_S, rename_path, write_file_atomically
from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.checksums import compute_file_checksum, is_intact, verify_files
from dawnchorus.core.storage.database_builder import build_database
from dawnchorus.core.storage.duckdb_engine import OFFLINE, Connection
from dawnchorus.core.storage.manifest import get_manifest_path, get_published_directory, parse_manifest
from dawnchorus.core.storage.survey import Survey

NO_RESULTS_MESSAGE = "{root} has no results yet. Run `dawnchorus run CARDS --survey {root}` to completion."


class DatabaseUpdate(NamedTuple):
    path: Path  # the internal database file
    is_replaced: bool  # whether survey.duckdb is a copy of it
    notes: tuple[str, ...]


def connect_database(
    survey: Survey, notify: Callable[[str], object] = lambda note: print(note, file=sys.stderr)
) -> Connection:
    """Return a read-only connection to the last published state. A moved or copied survey is repaired first."""
    if not is_published(survey):
        raise DawnchorusError(NO_RESULTS_MESSAGE.format(root=survey.root))
    update = update_database(survey, timeout_s=0)  # an analyst on Windows may hold the file for hours
    for note in update.notes:
        notify(note)
    return duckdb.connect(update.path, read_only=True, config=OFFLINE)


def is_published(survey: Survey) -> bool:
    return get_manifest_path(survey).exists()


def repair_database(survey: Survey) -> tuple[str, ...]:
    """Update `survey.duckdb` if it differs from the manifest, and return notes for the user. Needs no lock."""
    with suppress(DawnchorusError):  # publishing rebuilds damaged files, so this must not stop a run
        return update_database(survey, timeout_s=0).notes if is_published(survey) else ()
    return ()


def update_database(survey: Survey, timeout_s: float = RETRY_TIMEOUT_S) -> DatabaseUpdate:
    notes: tuple[str, ...] = ()
    while True:
        manifest = get_manifest_path(survey).read_bytes()
        database = ensure_database_built(survey, manifest)
        if _is_copy(survey.database, database):
            return DatabaseUpdate(database, True, notes)
        try:
            with write_file_atomically(survey.database, timeout_s) as temporary:
                shutil.copyfile(database, temporary)
                notes += _back_up_edited_database(survey, timeout_s)
            is_replaced = True
        except OSError as error:
            is_replaced = False
            notes += (
                f"{survey.database} could not be replaced ({error.strerror}), so it still shows an earlier state. "
                "The new results are stored, and the report and `dawnchorus query` show them. Close the program that "
                "has it open; the next dawnchorus command then updates it.",
            )
        # A run may have committed meanwhile, and an older state must not overwrite the newer one.
        if get_manifest_path(survey).read_bytes() == manifest:
            return DatabaseUpdate(database, is_replaced, notes)


def ensure_database_built(survey: Survey, manifest: bytes) -> Path:
    digest = hashlib.blake2b(manifest + os.fsencode(survey.root), digest_size=8).hexdigest()
    directory = get_databases_directory(survey)
    if database := next(filter(is_intact, sorted(directory.glob(f"{digest}.*.duckdb"))), None):
        return database
    parsed, published = parse_manifest(survey, manifest), get_published_directory(survey)
    verify_files(published / name for name in parsed.given.values())
    if not os.access(published, os.W_OK):  # an archived survey on a read-only disk
        directory = Path(mkdtemp(prefix="dawnchorus-"))
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
    with TemporaryDirectory(prefix="dawnchorus-", ignore_cleanup_errors=True) as build_directory:
        build_database(built := Path(build_directory, "built.duckdb"), published, parsed)
        with write_file_atomically(database := directory / f"{digest}.{compute_file_checksum(built)}.duckdb") as copy:
            shutil.copyfile(built, copy)
    return database


def get_databases_directory(survey: Survey) -> Path:
    return get_published_directory(survey) / "databases"


def is_database_unmodified(survey: Survey) -> bool:
    """Return True if `survey.duckdb` is a copy of a database that dawnchorus built, even one that is now damaged."""
    checksum, built = compute_file_checksum(survey.database), get_databases_directory(survey).glob("*.duckdb")
    return any(f".{checksum}" in database.suffixes or _is_copy(survey.database, database) for database in built)


def _back_up_edited_database(survey: Survey, timeout_s: float) -> tuple[str, ...]:
    """Rename a database that an analyst modified, and its write-ahead log, which DuckDB would replay on the new one."""
    log = survey.database.with_name(f"{survey.database.name}.wal")
    if not survey.database.exists():
        log.unlink(missing_ok=True)
        return ()
    if not log.exists() and is_database_unmodified(survey):
        return ()
    backup = survey.root / f"survey-edited-{datetime.now():%Y%m%d-%H%M%S}.duckdb"
    rename_path(survey.database, backup, timeout_s)
    with suppress(FileNotFoundError):
        rename_path(log, backup.with_name(f"{backup.name}.wal"), timeout_s)
    return (
        f"{survey.database} may have been modified, so it is renamed to {backup.name} and replaced with a new one. "
        "Open it read-only, and keep your own tables in another file.",
    )


def _is_copy(copy: Path, original: Path) -> bool:
    try:
        return filecmp.cmp(copy, original, shallow=False)
    except OSError:
        return False
