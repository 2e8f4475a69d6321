"""Create a survey in a test: with the stages in this process, or with the installed command."""

import os
import subprocess
import sysconfig
from pathlib import Path

from dawnchorus.core.metadata_flags import MetadataFlags
from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.flows.context import RunContext
from dawnchorus.flows.local_workers import LocalWorkers
from dawnchorus.flows.upgrade import open_survey

DAWNCHORUS = str(Path(sysconfig.get_path("scripts")) / "dawnchorus")


def run_command(*args, env=None, cwd=None, timeout=600):
    """Run `dawnchorus ARGS`; the result has `.returncode`, `.stdout` and `.stderr`."""
    return subprocess.run(
        [DAWNCHORUS, *map(str, args)],
        env=os.environ | {"COLUMNS": "200"} | (env or {}),
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
    )


class InlineWorkers(LocalWorkers):
    """Run the jobs in this process, which is faster and keeps a test's monkeypatches."""

    def call_function(self, function, *arguments):
        return function(*arguments)


def build_survey(root, cards=(), *, report=False, reanalyse=False, **flags):
    """Run the stages of `dawnchorus run` without worker processes. `flags` are the fields of `MetadataFlags`."""
    from dawnchorus.flows.engine import define_flow  # loads Prefect
    from dawnchorus.flows.pipeline import update_survey

    @define_flow(name="test")
    def run_stages(survey):
        context = RunContext(opened, InlineWorkers(1, stall_s=60))
        update_survey(context, paths, MetadataFlags(**flags), reanalyse=reanalyse, report=report)

    opened, paths = open_survey(root, create=True), [Path(cards)] if isinstance(cards, str | Path) else list(cards)
    with lock_survey(opened):
        run_stages(opened.root)
    return opened
