"""The code that runs inside a worker process around each job. It does not import Prefect."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.os_errors import find_os_error

PARENT_CHECK_INTERVAL_S = 0.5
_job_lock = threading.Lock()


class JobFailedError(DawnchorusError):
    """A job crashed, hung or raised an unexpected exception. It can be retried, and other jobs can continue."""


def initialize_worker(parent_pid: int) -> None:
    """Leave Ctrl-C to the parent, and exit when the parent does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(PARENT_CHECK_INTERVAL_S)
        for process in list_process_tree(os.getpid()):
            with suppress(psutil.Error):
                process.kill()

    threading.Thread(target=exit_with_parent, daemon=True).start()


def list_process_tree(pid: int) -> list[psutil.Process]:
    """Return the descendants of `pid` and then that process, or nothing if it has exited."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return [*process.children(recursive=True), process]
    return []


def run_job(function: Callable[..., Any], *arguments: Any) -> Any:
    """Raise JobFailedError, except for errors that would fail every job: a full disk or an invalid setting."""
    with _job_lock:  # a Dask worker may have several threads, but it has one copy of the networks' buffers
        try:
            return function(*arguments)
        except DawnchorusError:
            raise
        except BaseException as error:  # a panic in a Rust library is not an Exception
            raise find_os_error(error) or JobFailedError(f"{type(error).__name__}: {error}") from error
