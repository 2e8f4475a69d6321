"""Run stages and their jobs as Prefect task runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, Protocol

from dawnchorus.flows.engine import task

# isort: split
from prefect.task_runners import ThreadPoolTaskRunner

from dawnchorus.core.errors import DamagedFileError, DawnchorusError
from dawnchorus.core.progress import show_progress
from dawnchorus.flows.worker_process import JobFailedError

MAX_ATTEMPTS = 3
WAKE_INTERVAL_S = 1.0  # Windows delivers Ctrl-C only between waits


class Workers(Protocol):
    concurrency: int

    def call_function(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def close(self) -> None: ...


def run_stage[Result](name: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` in this process. A closure passes `arguments`, or Prefect would search them for futures."""
    return task(lambda: function(*arguments), name=name, task_run_name=name)()


def run_jobs[Job](
    workers: Workers,
    description: str,
    function: Callable[[Job], Any],
    jobs: Sequence[Job],
    *,
    attempts: int = MAX_ATTEMPTS,
    get_size: Callable[[Job], float] = lambda _: 1,
) -> list[Any]:
    """Return each job's result, its JobFailedError after `attempts`, or its DamagedFileError. Other errors stop all.

    Each job is one task run, which is named `str(job)`.
    """

    def run_job(index: int) -> Any:
        result = workers.call_function(function, jobs[index])
        progress(get_size(jobs[index]))
        return result

    job_task = task(
        run_job,
        name=description,
        task_run_name=lambda parameters: str(jobs[parameters["index"]]),
        retries=attempts - 1,
        retry_condition_fn=lambda _task, _run, state: isinstance(state.result(raise_on_failure=False), JobFailedError),
    )
    with (
        show_progress(description, sum(map(get_size, jobs))) as progress,
        ThreadPoolTaskRunner[Any](max_workers=workers.concurrency) as runner,
    ):
        try:
            futures = [runner.submit(job_task, {"index": index}) for index in range(len(jobs))]
            return [_wait_for_result(future) for future in futures]
        except BaseException:
            workers.close()  # otherwise the runner waits for the jobs in progress
            raise


def map_jobs(workers: Workers, description: str, function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    """Run jobs that must all succeed. A single job runs in this process, which is faster than starting a worker."""
    if len(jobs) < 2:
        return [run_stage(description, function, job) for job in jobs]
    results = run_jobs(workers, description, function, jobs)
    for damage in (result for result in results if isinstance(result, DamagedFileError)):
        raise damage
    for error in (result for result in results if isinstance(result, JobFailedError)):
        raise DawnchorusError(
            f"{description} failed {MAX_ATTEMPTS} times: {error}. Finished work is kept. If memory is short, "
            "set fewer `workers` in survey.toml, then give the same command again."
        ) from error
    return results


def wait_until_done(future: Future[Any]) -> None:
    while not wait([future], WAKE_INTERVAL_S).done:
        continue


def _wait_for_result(future: Any) -> Any:
    wait_until_done(future.wrapped_future)
    try:
        return future.result()
    except (JobFailedError, DamagedFileError) as error:
        return error
