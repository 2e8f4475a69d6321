"""Atomic writes of files and directories."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

TEMPORARY_SUFFIX = ".partial"
# On Windows, a virus scanner or an indexer holds each new file open for a moment, and it cannot be renamed meanwhile.
RETRY_TIMEOUT_S = 5.0
_FIRST_DELAY_S, _MAX_DELAY_S = 0.01, 0.5


@contextmanager
def write_file_atomically(path: Path, timeout_s: float = RETRY_TIMEOUT_S) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _get_temporary_path(path)
    try:
        yield temporary
        # Without this, a power failure can leave an empty file under the new name.
        with _retry_while_locked(lambda: temporary.open("rb+"), timeout_s) as written:
            os.fsync(written.fileno())
        rename_path(temporary, path, timeout_s)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write has no file name
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def write_directory_atomically(directory: Path, *, may_lose_race: bool = False) -> Iterator[Path]:
    """Yield a temporary directory to fill, which becomes `directory` if the block succeeds. No file is ever replaced.

    With `may_lose_race` it is no error if another process has created `directory` meanwhile.
    """
    temporary = _get_temporary_path(directory)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if directory.is_dir() and not any(directory.iterdir()):  # it may be the working directory of the user's shell
            for entry in list(temporary.iterdir()):
                _retry_while_locked(partial(shutil.move, entry, directory), RETRY_TIMEOUT_S)
        else:
            _retry_while_locked(partial(temporary.rename, directory), RETRY_TIMEOUT_S)
    except OSError:
        if not (may_lose_race and directory.is_dir() and any(directory.iterdir())):
            raise
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def write_text_atomically(path: Path, text: str) -> None:
    with write_file_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def rename_path(source: Path, destination: Path, timeout_s: float = RETRY_TIMEOUT_S) -> None:
    """Replace `destination`, retrying for `timeout_s` while another program has either path open."""
    _retry_while_locked(lambda: source.replace(destination), timeout_s)


def _retry_while_locked[Result](operation: Callable[[], Result], timeout_s: float) -> Result:
    deadline, delay_s = time.monotonic() + timeout_s, _FIRST_DELAY_S
    while True:
        try:
            return operation()
        except OSError as error:
            is_locked = isinstance(error, PermissionError) or error.errno == errno.EBUSY
            if not is_locked or time.monotonic() >= deadline:
                raise
        time.sleep(delay_s)
        delay_s = min(2 * delay_s, _MAX_DELAY_S)


def _get_temporary_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}{TEMPORARY_SUFFIX}")
