"""Prefect reads its settings as it is imported, so this module sets them before that."""

import logging
import multiprocessing
import os
import sys
import threading
from pathlib import Path

from platformdirs import user_state_path

from dawnchorus.core.authentication import LOOPBACK
from dawnchorus.core.cache import get_cache_directory
from dawnchorus.core.garbage_collection import pause_garbage_collection

SCHEDULER_PID_VARIABLE = "DAWNCHORUS_SCHEDULER_PID"


def get_state_directory() -> Path:
    return user_state_path("dawnchorus", appauthor=False) / "prefect"


def load_prefect() -> None:
    """Import Prefect with no console log, isolated from the user's profiles.

    A program that imported Prefect first, such as a work pool's flow run, keeps the settings that it has.
    """
    if "prefect" in sys.modules:
        return
    if not os.environ.get("PREFECT_API_URL"):
        _isolate_from_user_profile()
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
    with pause_garbage_collection():
        from prefect import flow  # noqa: F401
    for name in ("prefect", "EventsWorker", "APILogWorker", "uvicorn", "websockets"):
        logger = logging.getLogger(name)  # the logs of flows and tasks still reach Prefect's server
        logger.propagate, logger.handlers = False, [logging.NullHandler()]


def bypass_proxy() -> None:
    """Exempt loopback from the HTTP proxy, which cannot reach a server on this machine."""
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if hosts != "*":
        os.environ.update(dict.fromkeys(["no_proxy", "NO_PROXY"], f"{hosts},{LOOPBACK}" if hosts else LOOPBACK))


def attach_to_scheduler() -> None:
    """In a run that `dawnchorus schedule` started, print only the flow's own log, and exit with the scheduler."""
    scheduler = multiprocessing.parent_process()
    if scheduler is None or os.environ.get(SCHEDULER_PID_VARIABLE) != str(scheduler.pid):
        return
    for console in logging.getLogger().handlers:
        console.addFilter(lambda record: record.name == "prefect.flow_runs" and not record.exc_info)

    def exit_with_scheduler() -> None:
        scheduler.join()
        os._exit(1)  # Prefect would keep retrying its requests to the stopped server

    threading.Thread(target=exit_with_scheduler, daemon=True).start()


def _isolate_from_user_profile() -> None:
    home = get_cache_directory() / "prefect"
    for name in ("PREFECT_PROFILE", "PREFECT_PROFILES_PATH", "PREFECT_API_KEY"):
        os.environ.pop(name, None)
    os.environ["PREFECT_HOME"] = str(home)
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError:  # as for a service account with no home; a single run writes nothing there
        os.environ["PREFECT_HOME"] = os.devnull
