"""Kill runs at seeded random moments, and check that the next run gives exactly the tables of an undisturbed one.

    python benchmarks/kills.py [--kills 40] [--seed 0] [--card DIRECTORY]

Each trial starts from a survey that holds the first half of the card, so there is a state to damage. The signal
is SIGKILL to the command alone, to all its processes or to one worker, or Ctrl-C. POSIX only.
"""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.processes import SITE_FLAGS, TrackedProcess, list_differing_tables, read_tables, start_process, write_card
from support.surveys import run_command

KILL_METHODS = {
    "kill the command": lambda run: run.kill(),
    "kill every process": lambda run: os.killpg(run.pid, signal.SIGKILL),
    "Ctrl-C": lambda run: os.killpg(run.pid, signal.SIGINT),
    "kill a worker": lambda run: run.list_workers()[0].kill(),
}


def run_to_completion(cards: list[Path], survey: Path) -> float:
    started = time.monotonic()
    result = run_command("run", *cards, "--survey", survey, *SITE_FLAGS)
    if result.returncode:
        sys.exit(f"The run failed with status {result.returncode}:\n{result.stderr}")
    return time.monotonic() - started


def send_signal(run: TrackedProcess, method: str) -> bool:
    """Return False if no target process is running."""
    with suppress(IndexError, ProcessLookupError, psutil.Error):
        if run.poll() is None:
            KILL_METHODS[method](run)
            return True
    return False


def run_trial(card: Path, survey: Path, method: str, after_s: float, before: dict, after: dict) -> list[str] | None:
    """Return the failures, or None if the run had already ended."""
    with start_process("run", card, "--survey", survey, *SITE_FLAGS) as run:
        time.sleep(after_s)
        if not send_signal(run, method):
            return None
        failures = ["a traceback"] * ("Traceback" in run.communicate()[1])
        run.wait_for_process_tree()
    if read_tables(survey) not in (before, after):
        failures.append("a partial state was visible")
    if method == "kill a worker" and run.returncode:
        failures.append("the run did not survive")
    run_to_completion([card], survey)
    return failures + list_differing_tables(survey, after) + [path.name for path in survey.rglob("*.partial")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--card", type=Path, help="a directory of audio files; by default a synthetic card")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        initial, survey = Path(scratch, "initial"), Path(scratch, "survey")
        card = options.card or write_card(Path(scratch, "card"), files=32)
        files = sorted(card.iterdir())
        run_to_completion(files[: len(files) // 2], survey)
        before = read_tables(survey)
        shutil.copytree(survey, initial)
        duration_s = run_to_completion([card], survey)
        after = read_tables(survey)
        kill_count = failed = 0
        while kill_count < options.kills:
            shutil.rmtree(survey)
            shutil.copytree(initial, survey)
            # The first part of a run only loads libraries, so later moments are drawn more often.
            method, after_s = list(KILL_METHODS)[kill_count % len(KILL_METHODS)], duration_s * rng.random() ** 0.5
            failures = run_trial(card, survey, method, after_s, before, after)
            if failures is not None:
                kill_count, failed = kill_count + 1, failed + bool(failures)
                print(
                    f"{kill_count:3} {method:20} at {after_s:5.1f} s  {', '.join(failures) or 'same tables'}",
                    flush=True,
                )
    print(f"{kill_count - failed} passed, {failed} failed; {sum(map(len, after.values())):,} rows")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
