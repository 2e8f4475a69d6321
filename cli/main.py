"""The `dawnchorus` command. A command's module is imported only when it is called, so that `--help` is quick."""

import gc
import io
import os
import sys
import tempfile
import traceback
from importlib.metadata import version
from typing import NoReturn

from cyclopts import App, CycloptsError

from dawnchorus.cli.interrupt import INTERRUPTED, INTERRUPTED_STATUS
from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.os_errors import describe_os_error, find_os_error

COMMANDS = {
    "run": "Analyse SD cards, then update the survey's tables and report.",
    "scan": "Inspect cards by their headers only: recorders, clocks, gaps, time and disk needed.",
    "status": "Show what a survey holds, and what needs attention.",
    "query": "Run SQL on the survey's tables.",
    "report": "Bring the tables and the report up to date, without reading cards.",
    "check": "Verify every stored file, and say how to repair what is damaged.",
    "remove": "Take a card, a recorder or a site out of every table, or undo that.",
    "export": "Write results for other tools.",
    "review": "Listen to detections and give verdicts.",
    "train": "Train a model on labels and verdicts.",
    "evaluate": "Measure models against labels.",
    "model": "List the survey's models, or choose one.",
    "schedule": "Analyse an inbox directory every night.",
    "demo": "Write a synthetic SD card to try the pipeline on.",
}


def build_app() -> App:
    app = App(
        name="dawnchorus",
        help="From SD cards to one row per bird vocalization, and an hourly report.",
        version=lambda: version("dawnchorus"),
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for index, (name, summary) in enumerate(COMMANDS.items()):
        target = "app" if name == "model" else name
        app.command(f"dawnchorus.cli.{name}:{target}", name=name, help=summary, sort_key=index)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file or pipe on Windows may be unable to encode a site's name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError:  # cyclopts has printed it
        sys.exit(UsageError.exit_status)
    except DawnchorusError as error:
        _exit_with_message(f"Error: {error}", error.exit_status)
    except KeyboardInterrupt:
        _exit_with_message(INTERRUPTED, INTERRUPTED_STATUS)
    except BrokenPipeError:  # as in `dawnchorus query ... | head`; Python would raise again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        os_error = find_os_error(error)
        _exit_with_message(
            f"Error: {describe_os_error(os_error) if os_error else _log_internal_error(error)}",
            DawnchorusError.exit_status,
        )
    finally:
        if "triton" in sys.modules:  # part of torch for CUDA, which lists at exit whatever was not collected
            gc.unfreeze()
        else:
            gc.freeze()  # skip the final garbage collection, which is slow


def _log_internal_error(error: Exception) -> str:

    message = f"dawnchorus had an internal error ({type(error).__name__}: {error}). Finished work is kept."
    try:
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", prefix="dawnchorus-", suffix=".log", delete=False
        ) as log:
            traceback.print_exception(error, file=log)
    except OSError:
        return message
    return f"{message} Please report it, with {log.name}."


def _exit_with_message(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
