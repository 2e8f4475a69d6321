"""`dawnchorus schedule`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from tzlocal import get_localzone_name

from dawnchorus.cli.options import NO_OPTIONS, RunOptions, SurveyDirectory
from dawnchorus.core.card_paths import resolve_card_paths
from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.survey import save_settings
from dawnchorus.flows.upgrade import open_survey


def schedule(
    *,
    survey: SurveyDirectory,
    inbox: Path,
    cron: str = "0 2 * * *",
    cron_timezone: str | None = None,
    notify: Annotated[str | None, Parameter(env_var="DAWNCHORUS_NOTIFY")] = None,
    options: RunOptions = NO_OPTIONS,
) -> None:
    """Analyse an inbox directory every night, until stopped.

    Parameters
    ----------
    inbox
        The directory that cards are copied into.
    cron
        When to run: minute, hour, day of the month, month and day of the week.
    cron_timezone
        The time zone of --cron. By default, this machine's.
    notify
        A webhook URL, which receives a message when a run fails.
    """
    if notify and not notify.startswith(("https://", "http://")):
        raise UsageError("--notify takes a webhook URL, which starts with https://.")

    from dawnchorus.core.storage.database import repair_database
    from dawnchorus.flows.schedule import get_next_run_time, serve_schedule

    zone = cron_timezone or get_localzone_name() or "UTC"
    first = get_next_run_time(cron, zone)
    (inbox,) = resolve_card_paths([inbox])
    parameters = {
        name: value for name, value in options.get_flow_parameters().items() if name not in ("workers", "dask")
    }
    # Those two are saved once, so that each run does not overwrite a later edit of survey.toml.
    opened = save_settings(open_survey(survey, create=True), workers=options.workers, dask=options.dask)
    repair_database(opened)

    def print_address(address: str) -> None:
        print(f"Watching {inbox} for {opened.root}. The next run is at {first:%Y-%m-%d %H:%M} {zone}.")
        print(f"Prefect is at {address}\nKeep that address private. Ctrl-C stops the schedule.", flush=True)

    serve_schedule(opened, inbox, cron, zone, parameters, notify, print_address)
