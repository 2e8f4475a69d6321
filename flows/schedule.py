"""The nightly flow as a Prefect deployment, and the process that starts its runs."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import available_timezones

from dawnchorus.flows.nightly_flow import nightly

# isort: split
from filelock import FileLock, Timeout
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments.runner import EntrypointType
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.server.schemas.schedules import CronSchedule
from prefect.states import Crashed

from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.environment import SCHEDULER_PID_VARIABLE, get_state_directory
from dawnchorus.flows.notification import notify_on_failure
from dawnchorus.flows.server import connect_to_server, get_ui_url

RETRY_DELAYS_S = [60, 600, 3600]


def get_next_run_time(cron: str, zone: str) -> datetime:
    if zone not in available_timezones():
        raise UsageError(f"--cron-timezone {zone} is not a time zone. Give a name such as Europe/Zurich.")
    try:
        return asyncio.run(CronSchedule(cron=cron, timezone=zone).get_dates(n=1))[0]
    except ValueError, IndexError:
        raise UsageError(
            f'--cron "{cron}" is not a cron expression. Give five fields in quotes: "0 2 * * *" is 02:00 every day.'
        ) from None


def serve_schedule(
    survey: Survey,
    inbox: Path,
    cron: str,
    zone: str,
    parameters: dict[str, Any],
    notify_url: str | None,
    on_start: Callable[[str], None],
) -> None:
    """Run `nightly` on the schedule `cron` in time zone `zone`, until stopped. `on_start` receives the UI's URL."""
    key = compute_fingerprint(survey.root)[:8]
    name = f"{''.join(character if character.isalnum() else '-' for character in survey.root.name)}-{key}"
    with _lock_schedule(survey, get_state_directory() / key) as history, connect_to_server(history) as url:
        # The schedule stays active, so a run that is due while this process is stopped starts when it is back.
        runner = Runner(name=name, limit=1, pause_on_shutdown=False)
        deployment = runner.add_flow(
            nightly,
            name=name,
            schedule=Cron(cron, timezone=zone),
            parameters={"cards": [str(inbox)], "survey": str(survey.root), "retry_delays_s": RETRY_DELAYS_S}
            | parameters,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        assert isinstance(deployment, UUID)
        _rerun_if_unfinished(deployment)
        if notify_url:
            notify_on_failure(deployment, f"dawnchorus-{key}", notify_url)
        on_start(get_ui_url(url))
        os.environ[SCHEDULER_PID_VARIABLE] = str(os.getpid())
        asyncio.run(runner.start())


@contextmanager
def _lock_schedule(survey: Survey, history: Path) -> Iterator[Path]:
    history.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = FileLock(history / "schedule.lock").acquire(blocking=False)
    except Timeout:
        raise DawnchorusError(f"{survey.root} is scheduled already. Stop that `dawnchorus schedule` first.") from None
    with lock:
        yield history


def _rerun_if_unfinished(deployment: UUID) -> None:
    """Create a new run now if the last one was interrupted or failed."""
    started = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"not_any_": ["SCHEDULED"]}}}
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(started), sort=FlowRunSort.EXPECTED_START_TIME_DESC, limit=1
        )
        for run in runs:
            if run.state and not run.state.is_final():
                client.set_flow_run_state(run.id, Crashed(message="Its scheduler was stopped."), force=True)
            if run.state and not run.state.is_completed():
                client.create_flow_run_from_deployment(deployment)
