"""Delete the temporary files of a run that was killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dawnchorus.core.atomic_io import TEMPORARY_SUFFIX
from dawnchorus.core.storage.survey import Survey

TEMPORARY_PATTERN = f"*.{'[0-9a-f]' * 8}{TEMPORARY_SUFFIX}"


@contextmanager
def clean_up_after_crash(survey: Survey) -> Iterator[None]:
    """Searching a large survey is slow, so it is done only if a marker file shows that the last run did not exit."""
    marker = survey.data / "run.unfinished"
    follows_crash = marker.exists()
    marker.touch()
    yield
    if follows_crash:
        started = marker.stat().st_mtime
        nested = [directory.rglob(TEMPORARY_PATTERN) for directory in (survey.data, survey.features, survey.reports)]
        for path in (path for paths in (survey.root.glob(TEMPORARY_PATTERN), *nested) for path in paths):
            with suppress(OSError):
                if path.stat().st_mtime < started:  # a newer one may belong to a command that needs no lock
                    path.unlink()
    marker.unlink(missing_ok=True)
