"""An append-only file of JSON lines, stored twice. Each line has a checksum, and a unique `action_id`."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.checksums import CHECKSUM_KEY, PLACEHOLDER, fill_checksum, has_wrong_checksum

LOCK_TIMEOUT_S = 30


class Line(NamedTuple):
    content: bytes
    record: dict[str, Any]


def encode_record(record: Mapping[str, Any]) -> bytes:
    text = json.dumps({**record, CHECKSUM_KEY: PLACEHOLDER}, default=datetime.isoformat, allow_nan=False)
    return fill_checksum(text.encode()) + b"\n"


@dataclass(frozen=True)
class LogFile:
    path: Path
    backup_path: Path
    required_keys: frozenset[str]

    def append_record(self, record: Mapping[str, Any]) -> None:
        """Return only after both copies are synchronized to disk."""
        with self._acquire_lock():
            if _get_size(self.path) != _get_size(self.backup_path):
                self._merge_copies()
            for path in (self.path, self.backup_path):
                _append_line(path, encode_record(record))

    def read_records(self) -> list[dict[str, Any]]:
        """Return the intact records of either copy."""
        return [line.record for line in _merge_lines(*self._read_copies())]

    def list_incomplete_copies(self) -> list[Path]:
        copies = self._read_copies()
        count = len(_merge_lines(*copies))
        return [path for path, lines in zip((self.path, self.backup_path), copies, strict=True) if len(lines) < count]

    def restore_copies(self) -> list[str]:
        """Make both copies complete. Return a note if `path` lacked records."""
        if _read_bytes(self.path) == _read_bytes(self.backup_path):
            return []
        with self._acquire_lock():
            count = self._merge_copies()
        note = f"{self.path} had lost {count:,} of its lines, which are restored from its second copy."
        return [note] if count else []

    @contextmanager
    def _acquire_lock(self) -> Iterator[None]:
        self.path.parent.mkdir(exist_ok=True)
        with FileLock(self.path.with_suffix(".lock"), timeout=LOCK_TIMEOUT_S):
            yield

    def _merge_copies(self) -> int:
        """Return the number of lines that are restored to `path`."""
        lines, backup_lines = self._read_copies()
        merged = _merge_lines(lines, backup_lines)
        if restored_count := len(merged) - len(lines):
            with write_file_atomically(self.path) as temporary:
                temporary.write_bytes(b"".join(line.content + b"\n" for line in merged))
        with write_file_atomically(self.backup_path) as temporary:
            temporary.write_bytes(_read_bytes(self.path))
        return restored_count

    def _read_copies(self) -> tuple[dict[str, Line], dict[str, Line]]:
        content, backup_content = _read_bytes(self.path), _read_bytes(self.backup_path)
        lines = self._parse_lines(content, strict=True)
        return lines, lines if backup_content == content else self._parse_lines(backup_content, strict=False)

    def _parse_lines(self, content: bytes, *, strict: bool) -> dict[str, Line]:
        """Skip damaged lines. One that a crash truncated was never reported as saved; the other copy has the rest."""
        lines = {}
        for number, line in enumerate(content.splitlines(), 1):
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if has_wrong_checksum(line):
                continue
            if isinstance(record, dict) and record.keys() >= self.required_keys:
                lines[record["action_id"]] = Line(line, record)
            elif strict:
                raise DawnchorusError(f"{self.path}, line {number} was not written by dawnchorus. Remove that line.")
        return lines


def _merge_lines(first: dict[str, Line], second: dict[str, Line]) -> list[Line]:
    """Use the order of a complete copy if there is one, because reviewers' clocks may differ."""
    merged = second | first
    for lines in (first, second):
        if len(lines) == len(merged):
            return list(lines.values())
    return sorted(merged.values(), key=lambda line: line.record["given_utc"])


def _read_bytes(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _append_line(path: Path, line: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as log:
        size_bytes = log.seek(0, os.SEEK_END)
        log.seek(max(size_bytes - 1, 0))
        # A crash may have left an unterminated line, which would otherwise corrupt this one.
        log.write((b"" if log.read(1) in (b"", b"\n") else b"\n") + line)
        log.flush()
        os.fsync(log.fileno())
    if not size_bytes:
        _sync_directory(path.parent)


def _sync_directory(directory: Path) -> None:
    """Make the directory entry of a new file durable. Windows neither needs nor allows this call."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
