"""The analysis jobs, importable without numba and ONNX Runtime. Only worker processes load those libraries."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dawnchorus.core.garbage_collection import pause_garbage_collection
from dawnchorus.core.storage.survey import Survey

if TYPE_CHECKING:  # it loads polars, which `run` needs only after it holds the lock
    from dawnchorus.tasks.batches.planning import Batch, BatchResult


@cache
def prepare_worker(survey_directory: Path) -> None:
    """Load the networks and the compiled code. After an install, this also exports and compiles them."""
    with pause_garbage_collection(), ThreadPoolExecutor(1) as exporter:
        from dawnchorus.tasks.batches.analysis import warm_up_analysis

        warm_up_analysis(Survey(survey_directory), exporter)


def run_analysis(survey: Survey, batch: Batch) -> BatchResult:
    prepare_worker(survey.root)
    from dawnchorus.tasks.batches.analysis import analyse_batch

    return analyse_batch(survey, batch)
