"""The survey's exclusive write lock."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.survey import Survey


class SurveyBusyError(DawnchorusError):
    """Another run holds the survey's lock."""


@contextmanager
def lock_survey(survey: Survey) -> Iterator[None]:
    """Acquire a reentrant lock, or raise SurveyBusyError. The operating system releases it if the process dies."""
    lock = FileLock(survey.data / "run.lock", is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SurveyBusyError(
            f"Another dawnchorus run is working on {survey.root}. Wait for it to finish, or stop it, then try again."
        ) from None
    try:
        yield
    finally:
        lock.release()
