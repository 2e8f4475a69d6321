"""Scan cards, opening only the files that are not in the file index."""

import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import polars as pl

from dawnchorus.core.audio.containers import open_stream
from dawnchorus.core.audio.identity import compute_detail_hash
from dawnchorus.core.audio.reader import create_unavailable_error
from dawnchorus.core.audio.stream import create_unreadable_error
from dawnchorus.core.errors import AudioError
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.ingest.file_index import FILE_INDEX, merge_scanned_files
from dawnchorus.tasks.ingest.inspection import format_stamp, inspect_file
from dawnchorus.tasks.ingest.listing import FileEntry, list_cards
from dawnchorus.tasks.ingest.sidecars import DirectoryContext, find_context, is_sidecar

type Job = tuple[FileEntry, DirectoryContext]

_FILES_PER_BATCH = 1_000
_BAD_NAME_MESSAGE = "Its name has characters that are not valid Unicode, so it was not read. Rename it."


class CardScanner:
    def __init__(self, index: pl.DataFrame, cards: Sequence[Path], pool: Executor) -> None:
        self.index, self._cards, self._pool = index, cards, pool
        self.scan_number: int = index.select(pl.col("last_seen").max().fill_null(0) + 1).item()
        self.transient_problems: list[dict[str, str]] = []
        self._files, errors = list_cards(cards, pool)
        for path, error in errors.items():
            self._report_error(path, create_unavailable_error(error))

    def read_headers(self) -> Iterator[tuple[int, int]]:
        """Yield (done, total) file counts after each batch, at which point `index` can be saved."""
        jobs = self._find_new_files()
        for start in range(0, len(jobs), _FILES_PER_BATCH):
            rows = filter(None, self._pool.map(self._run_job, jobs[start : start + _FILES_PER_BATCH]))
            self.index = merge_scanned_files(self.index, create_table(rows, FILE_INDEX))
            yield min(start + _FILES_PER_BATCH, len(jobs)), len(jobs)

    def finish_scan(self, *, take: bool) -> None:
        failed_paths = {problem["path"] for problem in self.transient_problems}
        is_listed = self._is_listed(excluded_paths=failed_paths)
        was_searched = _is_under([str(card) for card in self._cards]) & ~_is_under(failed_paths)
        self.index = self.index.with_columns(
            last_seen=pl.when(is_listed & ~pl.col("is_gone")).then(self.scan_number).otherwise("last_seen"),
            is_taken=pl.col("is_taken") | (is_listed & ~pl.col("is_gone") & take),
            is_gone=pl.col("is_gone") | (was_searched & ~is_listed),
        )
        self._mark_moved_files()
        self._add_detail_hashes()

    def _is_listed(self, excluded_paths: Collection[str] = ()) -> pl.Expr:
        paths = (entry.path for entries in self._files.values() for entry in entries)
        return pl.col("path").is_in([path for path in paths if path not in excluded_paths and _is_unicode(path)])

    def _find_new_files(self) -> list[Job]:
        present = self.index.filter(~pl.col("is_gone"), self._is_listed()).select("path", "stamp", "content_id")
        indexed = {path: (stamp, content_id) for path, stamp, content_id in present.iter_rows()}
        sidecars = {
            Path(directory): [entry for entry in entries if is_sidecar(entry.path)]
            for directory, entries in self._files.items()
        }
        for card in filter(Path.is_file, self._cards):  # the rest of its directory may not have been listed
            sidecars.pop(card.parent, None)
        contexts = [find_context(Path(directory), sidecars) for directory in self._files]
        job_lists = self._pool.map(lambda context: self._find_new_files_in(context, indexed), contexts)
        return [job for jobs in job_lists for job in jobs]

    def _find_new_files_in(self, context: DirectoryContext, indexed: dict[str, tuple[str, str | None]]) -> list[Job]:
        new, unchanged = [], []
        for entry in self._files[str(context.directory)]:
            stamp, content_id = indexed.get(entry.path, (None, None))
            if stamp != format_stamp(entry, context):
                new.append((entry, context))
            elif content_id:
                unchanged.append((entry, context))
        # Another recorder's card at the same mount point can match every stamp, so verify one file per directory.
        if unchanged and (row := self._run_job(unchanged[0])) and row.get("content_id") != indexed[row["path"]][1]:
            return new + unchanged
        return new

    def _run_job(self, job: Job) -> dict[str, Any] | None:
        path = job[0].path
        try:
            row = inspect_file(*job)
        except OSError as error:
            self._report_error(path, create_unavailable_error(error))
        except Exception as error:  # one malformed file must not abort the run
            self._report_error(path, create_unreadable_error(f"It could not be parsed ({error!r})"))
        else:
            if _is_unicode(path):
                return row | {"first_seen": self.scan_number, "last_seen": self.scan_number}
            if row["notes"] or row.get("content_id"):
                self._report_error(path, AudioError("bad_name", _BAD_NAME_MESSAGE))
        return None

    def _report_error(self, path: str, error: AudioError) -> None:
        printable_path = path.encode(errors="replace").decode()
        self.transient_problems.append({"path": printable_path, "kind": error.kind, "message": error.message})

    def _mark_moved_files(self) -> None:
        """For each file that appeared at a new path, set `is_gone` on its earlier paths that no longer exist."""
        key = pl.coalesce("content_id", pl.format("{} {}", "name", "size"))
        has_new_path = (pl.col("first_seen") == self.scan_number).any().over(key)
        paths = self.index.filter(pl.col("last_seen") < self.scan_number, ~pl.col("is_gone"), has_new_path)["path"]
        moved = [path for path, exists in zip(paths, self._pool.map(os.path.exists, paths), strict=True) if not exists]
        self.index = self.index.with_columns(is_gone=pl.col("is_gone") | pl.col("path").is_in(moved))

    def _add_detail_hashes(self) -> None:
        """Set `detail` on files without a header time that share a content id but differ in time or recorder."""
        origin = pl.struct("clock_time", "recorder", pl.when(pl.col("clock_time").is_null()).then("name"))
        is_ambiguous = (origin.filter(~pl.col("is_gone")).n_unique() > 1) | pl.col("detail").is_not_null().any()
        needs_hash = pl.col("detail").is_null() & pl.col("header_time").is_null() & ~pl.col("is_gone")
        needs_hash &= pl.col("opening").is_not_null()
        duplicates = self.index.filter(pl.col("content_id").is_duplicated())
        paths = duplicates.filter(needs_hash & is_ambiguous.over("content_id"))["path"].to_list()
        hashes = list(self._pool.map(_read_detail_hash, paths))
        detail = pl.col("path").replace_strict(paths, hashes, default=None, return_dtype=pl.String)
        self.index = self.index.with_columns(detail=pl.coalesce("detail", pl.when(needs_hash).then(detail)))


def _read_detail_hash(path: str) -> str | None:
    try:
        with Path(path).open("rb") as file:
            return compute_detail_hash(file, open_stream(Path(path), file))
    except OSError, AudioError:
        return None


def _is_under(roots: Collection[str]) -> pl.Expr:
    prefixes = [f"\0{root.rstrip(os.sep)}{os.sep}" for root in roots if _is_unicode(root)]
    return pl.format("\0{}{}", "path", pl.lit(os.sep)).str.contains_any(prefixes) if prefixes else pl.lit(False)


def _is_unicode(path: str) -> bool:
    return path.isascii() or path.encode(errors="ignore").decode() == path
