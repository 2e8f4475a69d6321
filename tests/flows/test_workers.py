import errno
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.processes import wait_until
from support.surveys import InlineWorkers

from dawnchorus.flows.analysis import run_with_splitting
from dawnchorus.flows.engine import define_flow
from dawnchorus.flows.local_workers import LocalWorkers
from dawnchorus.flows.task_runs import MAX_ATTEMPTS, run_jobs
from dawnchorus.flows.worker_process import JobFailedError
from dawnchorus.tasks.batches.planning import Batch, BatchResult, Chunk


@pytest.fixture
def workers():
    with closing(LocalWorkers(2, stall_s=60)) as workers:
        yield workers


def run_in_flow(function, *arguments):
    return define_flow(name="test")(lambda survey: function(*arguments))("survey")


def test_a_crash_fails_only_its_own_job(workers):
    jobs = ["1 + 1", "__import__('os')._exit(3)", "print('output') or 4", "1 / 0"]
    first, crash, third, exception = run_in_flow(run_jobs, workers, "Evaluating", eval, jobs)
    assert (first, third) == (2, 4)
    assert "crashed (EXIT(3))" in str(crash)
    assert "ZeroDivisionError" in str(exception)


def test_a_full_disk_stops_all_jobs(workers):
    jobs = [f"raise OSError({errno.ENOSPC}, 'full', 'a.parquet')", "import time; time.sleep(1000)"]
    with pytest.raises(OSError) as raised:
        run_in_flow(run_jobs, workers, "Executing", exec, jobs)
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, "a.parquet")


@pytest.mark.parametrize("job", ["import time; time.sleep(1000)", "while True: pass"])
def test_a_hung_worker_is_killed_whether_idle_or_busy(job):
    with closing(LocalWorkers(1, stall_s=0.15)) as workers, pytest.raises(JobFailedError, match="hung"):
        workers.call_function(exec, job)


def test_close_kills_busy_workers(workers, tmp_path):
    pid = workers.call_function(os.getpid)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(workers.call_function, exec, f"open({str(tmp_path / 'started')!r}, 'w')\nwhile True: pass")
        wait_until((tmp_path / "started").exists, "the job to start")
        workers.close()
    assert not psutil.pid_exists(pid)


def test_a_call_after_stop_processes_starts_a_new_worker(workers):
    pid = workers.call_function(os.getpid)
    workers.stop_processes()
    assert not psutil.pid_exists(pid)
    assert workers.call_function(abs, -1) == 1


def test_workers_have_one_thread_and_ignore_the_working_directory(tmp_path, monkeypatch, workers):
    Path(tmp_path, "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert workers.call_function(os.getenv, "OMP_NUM_THREADS") == "1"


def test_the_standard_error_of_a_worker_is_kept(workers, capfd):
    workers.call_function(os.write, 2, b"a library's warning")
    assert "a library's warning" in capfd.readouterr().err


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.lists(st.integers(0, MAX_ATTEMPTS + 1), min_size=1, max_size=4), max_size=8))
def test_every_chunk_has_one_result_and_fails_only_after_all_attempts(failure_counts):
    remaining = {
        f"{batch}/{index}": count for batch, counts in enumerate(failure_counts) for index, count in enumerate(counts)
    }
    expected_failures = {path for path, count in remaining.items() if count >= MAX_ATTEMPTS}

    def analyse_batch(batch):
        is_failing = any(remaining[chunk.path] > 0 for chunk in batch.chunks)
        remaining.update({chunk.path: remaining[chunk.path] - 1 for chunk in batch.chunks})
        if is_failing:
            raise JobFailedError
        return BatchResult([])

    batches = [
        Batch(tuple(Chunk("id", f"{batch}/{index}", 1, 0, 3.0) for index in range(len(counts))))
        for batch, counts in enumerate(failure_counts)
    ]
    results = run_in_flow(run_with_splitting, InlineWorkers(2, stall_s=60), analyse_batch, batches)
    assert sorted(chunk.path for batch in results for chunk in batch.chunks) == sorted(remaining)
    assert {row["path"] for result in results.values() for row in result.problems} == expected_failures
