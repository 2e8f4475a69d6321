"""The resources of one run. They need no Prefect, so a command acquires them while Prefect loads."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.survey import Survey, save_settings
from dawnchorus.flows.cleanup import clean_up_after_crash
from dawnchorus.flows.local_workers import LocalWorkers
from dawnchorus.tasks.batches.entry_points import prepare_worker


@dataclass
class RunContext:
    survey: Survey
    workers: LocalWorkers
    preparation: Future[None] | None = None

    def prepare_first_worker(self) -> Future[None]:
        """Load the networks in one worker, in the background. That fills the caches for all others."""
        if self.preparation is None:
            thread = ThreadPoolExecutor(1)
            self.preparation = thread.submit(self.workers.call_function, prepare_worker, self.survey.root)
            thread.shutdown(wait=False)
        return self.preparation


_current_context: ContextVar[RunContext | None] = ContextVar("run_context", default=None)


@contextmanager
def start_run(survey: Survey, workers: int | None = None, dask: str | None = None) -> Iterator[RunContext]:
    """Lock the survey and save the settings that are not None. A nested call joins the enclosing run."""
    if enclosing := _current_context.get():
        yield enclosing
        return
    with lock_survey(survey), clean_up_after_crash(survey):
        survey = save_settings(survey, workers=workers, dask=dask)
        with closing(LocalWorkers(survey.settings.workers, survey.settings.stall_s)) as local_workers:
            token = _current_context.set(context := RunContext(survey, local_workers))
            try:
                yield context
            finally:
                _current_context.reset(token)
