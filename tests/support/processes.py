"""Start and signal commands, and compare the tables that they leave. `benchmarks/kills.py` uses these too."""

import os
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

import duckdb
import numpy as np
import psutil
import soundfile
from support.surveys import DAWNCHORUS

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.tasks.simulate.voices import cuckoo, great_tit

SITE_FLAGS = ("--site", "Wood", "--lat", "46.5", "--lon", "6.1", "--utc-offset", "+02:00")
HISTORY_RELATIONS = ("runs", "survey_state")


class TrackedProcess(subprocess.Popen):
    """A program whose descendants can be processes even after it exits, by a marker in their environment."""

    def __init__(self, arguments, env=None, **options):
        self.marker = uuid.uuid4().hex
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        env = os.environ | (env or {}) | {"STARTED_BY_TEST": self.marker}
        super().__init__(list(map(str, arguments)), env=env, encoding="utf-8", start_new_session=True, **options)

    def list_process_tree(self):
        processes = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("STARTED_BY_TEST") == self.marker:
                    processes.append(process)
        return processes

    def list_workers(self):
        processes = []
        for process in self.list_process_tree():
            with suppress(psutil.Error):
                processes += [process] * any("popen_loky" in word for word in process.cmdline())
        return processes

    def wait_for_process_tree(self):
        return wait_until(lambda: not self.list_process_tree(), "every process to end", 20)


@contextmanager
def start_process(*arguments, program=DAWNCHORUS, **options):
    with TrackedProcess([program, *arguments], **options) as process:
        try:
            yield process
        finally:
            for member in process.list_process_tree():
                with suppress(psutil.Error):
                    member.kill()


def wait_until(condition, description, timeout_s=300, interval_s=0.1):
    deadline = time.monotonic() + timeout_s
    while not (processes := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {description}"
        time.sleep(interval_s)
    return processes


def read_tables(survey):
    """Return the sorted rows of each relation, except the two that hold the time of publication."""
    with duckdb.connect(survey / "survey.duckdb", read_only=True) as database:
        names = [name for (name,) in database.execute("show tables").fetchall() if name not in HISTORY_RELATIONS]
        return {name: sorted(map(repr, database.execute(f'from "{name}"').fetchall())) for name in names}


def list_differing_tables(survey, expected):
    """Return the names of the relations that differ from `expected`."""
    actual = read_tables(survey)
    return sorted(name for name in actual.keys() | expected.keys() if actual.get(name) != expected.get(name))


def write_card(directory, files, seconds=60):
    """Write distinct hourly recordings of synthetic birds in noise."""
    directory.mkdir(parents=True)
    for hour in range(files):
        rng = np.random.default_rng(hour)
        samples = rng.normal(0, 0.002, seconds * SAMPLE_RATE_HZ)
        for start_s in range(1, seconds - 10, 20):
            song = (cuckoo, great_tit)[hour % 2](rng)
            samples[start_s * SAMPLE_RATE_HZ :][: len(song)] += song
        started = datetime(2024, 5, 14) + timedelta(hours=hour)
        soundfile.write(directory / f"S4A00001_{started:%Y%m%d_%H%M%S}.wav", samples, SAMPLE_RATE_HZ, "PCM_16")
    return directory
