"""Prefect's `flow` and `task`, configured so that any script can call a flow."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from dawnchorus.flows.environment import load_prefect

load_prefect()

import prefect  # noqa: E402
from prefect.cache_policies import NO_CACHE  # noqa: E402
from prefect.runtime import flow_run  # noqa: E402

from dawnchorus.flows.server import connect_to_server  # noqa: E402


class SelfHostedFlow(prefect.Flow):
    """A flow that starts a server if none is configured. Prefect's temporary server is slow, and can outlive a run."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with connect_to_server():
            return super().__call__(*args, **kwargs)


def define_flow(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Each flow has a parameter `survey`, which names its runs."""
    return partial(SelfHostedFlow, flow_run_name=_format_run_name, persist_result=False, **options)


def _format_run_name() -> str:
    return f"{Path(flow_run.parameters['survey']).resolve().name} {datetime.now():%Y-%m-%d %H:%M}"


# The survey directory records finished work, so Prefect need not hash or store tables.
task: Any = partial(prefect.task, cache_policy=NO_CACHE, persist_result=False)
