"""The workers of a Dask cluster. They must see the cards and the survey at the same paths as this machine.

Task runs stay in this process and call the cluster, so its machines need no access to the Prefect server, which by
default listens on loopback only.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.worker_process import JobFailedError, run_job

CONNECT_TIMEOUT_S = 10
POLL_INTERVAL_S = 1
MIN_CONCURRENCY = 32  # leaves batches queued for workers that join later


class DaskWorkers:
    def __init__(self, survey: Survey) -> None:
        address = survey.settings.dask
        remedy = f'To run on this machine, pass --dask "", or clear `dask` in {survey.settings_file}.'
        try:
            from distributed import Client
        except ImportError:
            raise UsageError(f"--dask needs Dask. Install it with `pip install distributed`. {remedy}") from None
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DawnchorusError(f"No Dask scheduler responds at {address} ({error}). {remedy}") from None
        self._stall_s, self._last_worker_seen = survey.settings.stall_s, time.monotonic()
        self.concurrency = max(MIN_CONCURRENCY, 2 * len(self._client.nthreads()))

    def call_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            future = self._client.submit(run_job, function, *arguments, pure=False)
        except Exception as error:
            raise DawnchorusError(
                f"The connection to the Dask scheduler was lost ({error}). Start it, then give the same command "
                "again. Finished work is kept."
            ) from error
        while not future.done():
            with suppress(TimeoutError, CancelledError):
                future.exception(POLL_INTERVAL_S)
            self._require_workers()
        try:
            return future.result()
        except DawnchorusError, OSError:
            raise
        except Exception as error:  # the job killed its workers, or was cancelled
            raise JobFailedError(f"the Dask worker failed ({type(error).__name__}: {error})") from error

    def close(self) -> None:
        self._client.close()

    def _require_workers(self) -> None:
        if time.monotonic() - self._last_worker_seen < self._stall_s / 2:
            return
        with suppress(OSError, RuntimeError):
            if self._client.nthreads():
                self._last_worker_seen = time.monotonic()
        if time.monotonic() - self._last_worker_seen > self._stall_s:
            raise DawnchorusError(
                f"The Dask cluster has had no workers for {self._stall_s:.0f} s. Start some, then give the same "
                "command again. Finished work is kept."
            )
