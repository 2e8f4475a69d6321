"""Worker processes on this machine.

Prefect's ProcessPoolTaskRunner cannot stop a hung worker, loses every running task when one worker dies, and runs
the user's script again in each worker. Each task run therefore calls a single-process loky executor.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.flows.worker_process import JobFailedError, initialize_worker, list_process_tree, run_job

MEMORY_PER_WORKER = 2**30
CHECKS_PER_STALL = 6
MAX_JOB_STALLS = 20  # a job that uses the processor may only be slow, so it gets this multiple of `stall_s`
IDLE_CPU_SHARE = 0.001  # background threads of libraries use some processor time while the job is blocked

# glibc would return each chunk's arrays to the system and page them in again. Huge pages gain BirdNET about 2%.
_DEFAULT_VARIABLES = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
_WORKER_VARIABLES = {
    # There is a process for each core, so the libraries' own threads would only compete.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    **dict.fromkeys(("VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take the loaded networks for a leak
}
# These also apply to loky's resource tracker, which would warn about semaphores after Ctrl-C.
_INHERITED_VARIABLES = {"PYTHONSAFEPATH": "1", "PYTHONWARNINGS": "ignore:resource_tracker"}


class Worker:
    def __init__(self) -> None:
        self.is_alive = True
        with _set_environment(_INHERITED_VARIABLES):
            variables = _DEFAULT_VARIABLES | dict(os.environ) | _WORKER_VARIABLES
            self._executor = ProcessPoolExecutor(
                1, initializer=initialize_worker, initargs=(os.getpid(),), env=variables
            )
            self._pid = self._executor.submit(os.getpid)

    def call_function(self, stall_s: float, function: Callable[..., Any], *arguments: Any) -> Any:
        """Kill the process and raise JobFailedError if it hangs."""
        future, cpu_times_s = self._executor.submit(run_job, function, *arguments), []
        # Checks are counted instead of seconds, so that the suspension of a laptop is not taken for a hang.
        while not wait([future], stall_s / CHECKS_PER_STALL).done:
            cpu_times_s.append(self._get_cpu_time_s())
            recent_s = cpu_times_s[-CHECKS_PER_STALL - 1 :]
            is_idle = len(recent_s) > CHECKS_PER_STALL and max(recent_s) - min(recent_s) < IDLE_CPU_SHARE * stall_s
            if is_idle or len(cpu_times_s) >= CHECKS_PER_STALL * MAX_JOB_STALLS:
                self.kill_process()
                raise JobFailedError("the worker process hung")
        return future.result()

    def kill_process(self) -> None:
        self.is_alive = False
        self._executor.shutdown(kill_workers=True)

    def _get_cpu_time_s(self) -> float:
        with suppress(psutil.Error, TimeoutError):
            return sum(sum(process.cpu_times()[:2]) for process in list_process_tree(self._pid.result(0)))
        return 0.0


class LocalWorkers:
    """Processes that start on demand. The caller limits its concurrent calls to `concurrency`."""

    def __init__(self, concurrency: int, stall_s: float) -> None:
        self.concurrency, self._stall_s = concurrency or count_usable_cores(), stall_s
        self._lock = threading.Lock()
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._is_closed = False

    def call_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        worker = self._acquire_worker()
        try:
            return worker.call_function(self._stall_s, function, *arguments)
        except BrokenProcessPool as error:
            worker.kill_process()
            exit_code = re.search(r"\{(.+)\}", str(error))
            raise JobFailedError(f"the worker process crashed ({exit_code[1] if exit_code else error})") from error
        finally:
            if worker.is_alive:
                self._idle.append(worker)

    def stop_processes(self) -> None:
        """Free the memory of all workers. Later calls start new ones."""
        with self._lock:
            self._idle.clear()
            while self._workers:
                self._workers.pop().kill_process()

    def close(self) -> None:
        self._is_closed = True
        self.stop_processes()

    def _acquire_worker(self) -> Worker:
        with self._lock:
            if self._is_closed:
                raise DawnchorusError("The run was stopped.")
            if self._idle:
                return self._idle.pop()
            self._workers.append(Worker())
            return self._workers[-1]


def count_usable_cores() -> int:
    """Return the number of cores that this process may use, limited by memory. Container limits apply."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # the file holds "max" if there is no limit
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1, min(cpu_count(), memory // MEMORY_PER_WORKER))


@contextmanager
def _set_environment(variables: dict[str, str]) -> Iterator[None]:
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(previous)
