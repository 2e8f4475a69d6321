"""`dawnchorus run`"""

import shutil
import sys
import textwrap
import time
from dataclasses import replace

from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.cli.options import (
    NO_OPTIONS,
    Cards,
    Flag,
    RunOptions,
    SurveyDirectory,
    require_cards,
    require_recordings,
)
from dawnchorus.core.garbage_collection import pause_garbage_collection
from dawnchorus.core.progress import show_progress
from dawnchorus.flows.context import start_run
from dawnchorus.flows.upgrade import open_survey


def run(
    *cards: Cards,
    survey: SurveyDirectory,
    options: RunOptions = NO_OPTIONS,
    reanalyse: Flag = False,
) -> None:
    """Analyse SD cards, then update the survey's tables and report.

    Only new audio is analysed, and flags are saved. Location and clock flags fill the empty cells of recorders.csv
    for the recorders on these cards.

    Parameters
    ----------
    reanalyse
        Also analyse again the recordings whose results come from survey format 1, where their audio is reachable.
    """
    started = time.monotonic()
    parameters, paths = options.get_flow_parameters(), require_cards(cards, "run", survey)
    with handle_interrupt(), start_run(open_survey(survey, create=True), options.workers, options.dask) as context:
        if not context.survey.settings.dask:
            context.prepare_first_worker()
        with show_progress("Starting"), pause_garbage_collection():
            from dawnchorus.flows import nightly  # loads Prefect
            from dawnchorus.flows.server import connect_to_server

            with connect_to_server():
                pass
        summary = nightly(paths, survey, reanalyse=reanalyse, **parameters)
    print(_wrap_for_terminal(str(replace(summary, elapsed_s=time.monotonic() - started))))
    require_recordings(summary.usable_files + summary.skipped_files, cards)


def _wrap_for_terminal(text: str) -> str:
    """Wrap lines between words, unless the output is a file or pipe."""
    if not sys.stdout.isatty():
        return text
    width = shutil.get_terminal_size().columns
    wrapper = textwrap.TextWrapper(width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.splitlines()))
