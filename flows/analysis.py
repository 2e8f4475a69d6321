"""Distribute the analysis batches over local or Dask workers, and isolate the files that make a batch fail."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

import polars as pl

from dawnchorus.core.progress import show_progress
from dawnchorus.core.storage.schemas import PROBLEMS
from dawnchorus.core.storage.tables import create_table
from dawnchorus.flows.context import RunContext
from dawnchorus.flows.dask_workers import DaskWorkers
from dawnchorus.flows.task_runs import MAX_ATTEMPTS, Workers, run_jobs, wait_until_done
from dawnchorus.flows.worker_process import JobFailedError
from dawnchorus.tasks.aggregation.compaction import JOB_MICROPHONE_HOURS
from dawnchorus.tasks.batches.entry_points import run_analysis
from dawnchorus.tasks.batches.planning import Batch, BatchResult


@dataclass(frozen=True)
class AnalysisResult:
    microphone_s: float  # analysed by this run
    problems: pl.DataFrame  # PROBLEMS of the files that the next run retries
    notes: tuple[str, ...]  # for the user


def analyse_batches(context: RunContext, batches: Sequence[Batch]) -> AnalysisResult:
    results = _run_batches(context, batches) if batches else {}
    problems = {row["path"]: row for result in results.values() for row in result.problems}
    microphone_s = math.fsum(
        chunk.microphone_s
        for batch, result in results.items()
        for chunk in batch.chunks
        if all(row["path"] != chunk.path for row in result.problems)
    )
    if microphone_s > JOB_MICROPHONE_HOURS * 3600:  # matching this much audio needs the networks' memory
        context.workers.stop_processes()
    notes = dict.fromkeys(note for result in results.values() for note in result.notes)
    return AnalysisResult(
        microphone_s, create_table((problems[path] for path in sorted(problems)), PROBLEMS), tuple(notes)
    )


def _run_batches(context: RunContext, batches: Sequence[Batch]) -> dict[Batch, BatchResult]:
    with ExitStack() as stack:
        workers: Workers = context.workers
        if context.survey.settings.dask:
            workers = stack.enter_context(closing(DaskWorkers(context.survey)))
        else:
            with show_progress("Preparing the networks"):  # an error here recurs in the batches, which report it
                wait_until_done(context.prepare_first_worker())
        return run_with_splitting(workers, partial(run_analysis, context.survey), batches)


def run_with_splitting(
    workers: Workers, analyse: Callable[[Batch], BatchResult], batches: Sequence[Batch]
) -> dict[Batch, BatchResult]:
    """A batch that fails is retried one chunk at a time, so that only the chunks that cause the failure are lost."""
    run = partial(run_jobs, workers, function=analyse, get_size=lambda batch: batch.microphone_s)
    results = dict(zip(batches, run("Analysing audio", jobs=batches, attempts=1), strict=True))
    failed = [batch for batch, result in results.items() if isinstance(result, JobFailedError)]
    if singles := [Batch((chunk,)) for batch in failed for chunk in batch.chunks]:
        results = {batch: result for batch, result in results.items() if not isinstance(result, JobFailedError)}
        for batch, result in zip(singles, run("Retrying audio", jobs=singles, attempts=MAX_ATTEMPTS - 1), strict=True):
            results[batch] = _describe_failure(batch, result) if isinstance(result, JobFailedError) else result
    return results


def _describe_failure(batch: Batch, error: JobFailedError) -> BatchResult:
    (chunk,) = batch.chunks
    message = (
        f"Each attempt to analyse it from {chunk.start_s} s failed: {error}. The failed part is omitted and counts as "
        "no effort. The next run tries again; if that fails too, copy the file from its card again, or remove it."
    )
    return BatchResult([{"path": chunk.path, "kind": "analysis_failed", "message": message}])
