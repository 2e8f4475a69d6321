"""Failures during a run. Each test ends with a run that must give exactly the tables of an undisturbed one."""

import os
import signal
import sys

import duckdb
import pytest
from support.processes import SITE_FLAGS, list_differing_tables, start_process, wait_until
from support.surveys import run_command

from dawnchorus.core.storage.survey import Survey, save_settings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")


@pytest.fixture
def survey(tmp_path):
    return tmp_path / "survey"


@pytest.fixture
def arguments(card, survey):
    return ["run", card, "--survey", survey, *SITE_FLAGS, "--workers", 2]


@pytest.fixture
def completed_run(arguments, survey, expected_tables):
    def run_to_completion():
        result = run_command(*arguments)
        assert result.returncode == 0, result.stderr
        assert list_differing_tables(survey, expected_tables) == []
        assert not list(survey.rglob("*.partial"))
        return result.stdout

    return run_to_completion


def read_problems(survey):
    with duckdb.connect(survey / "survey.duckdb", read_only=True) as database:
        rows = database.execute("select parse_filename(path), kind, message from problems").fetchall()
    return {(name, kind): message for name, kind, message in rows}


def test_ctrl_c_and_kills_lose_only_the_batches_in_progress(arguments, survey, completed_run):
    def has_written(pattern):
        return lambda: any(survey.glob(pattern))

    with start_process(*arguments) as run:
        wait_until(has_written("data/analysis/*/receipts/*.parquet"), "the first batch", interval_s=0.01)
        os.killpg(run.pid, signal.SIGINT)
        assert run.communicate()[1].endswith("Interrupted. Finished work is kept; give the same command to go on.\n")
        assert run.returncode == 130
        run.wait_for_process_tree()
    receipts = {path: path.stat().st_mtime_ns for path in survey.glob("data/analysis/*/receipts/*.parquet")}
    shards = {
        path: path.stat().st_mtime_ns
        for receipt in receipts
        for path in survey.glob(f"data/analysis/*/*/?/{receipt.name}")
    }
    with start_process(*arguments) as run:
        wait_until(has_written("data/published/**/*.parquet"), "publishing to begin", interval_s=0.01)
        run.kill()
        run.wait_for_process_tree()
    (survey / "data" / "table.parquet.0123abcd.partial").touch()
    assert "No new audio" in completed_run()
    assert shards and shards == {path: path.stat().st_mtime_ns for path in shards}


def test_crashed_and_hung_workers_are_replaced_and_a_file_that_crashes_them_is_skipped(
    arguments, survey, fault_injection, completed_run
):
    save_settings(Survey.open(survey, create=True), stall_s=3)
    actions = {
        "010000.wav": "once() and os.kill(os.getpid(), signal.SIGKILL)",
        "020000.wav": "once() and os.kill(os.getpid(), signal.SIGSTOP)",
        "050000.wav": "os.kill(os.getpid(), signal.SIGSEGV)",
    }
    result = run_command(*arguments, env=fault_injection(actions))
    assert result.returncode == 0, result.stderr
    problems = read_problems(survey)
    assert {name for name, _ in problems} == {"S4A00001_20240514_050000.wav"}
    assert "crashed" in problems["S4A00001_20240514_050000.wav", "analysis_failed"]
    assert "Analysed 7.0 microphone-minutes" in result.stdout
    save_settings(Survey.open(survey), stall_s=60)
    assert "Analysed 1.0 microphone-minutes" in completed_run()


def test_a_full_disk_and_then_a_removed_card(arguments, card, survey, fault_injection, completed_run):
    removed = card.with_name("removed")
    actions = {
        "020000.wav": "import resource; once() and resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))",
        "060000.wav": f"os.getenv('PULL') and once() and os.rename({str(card)!r}, {str(removed)!r})",
    }
    env = fault_injection(actions)
    arguments[-1] = 1
    try:
        full = run_command(*arguments, env=env)
        assert full.returncode == 1
        assert full.stderr.startswith(f"Error: {survey}") and "then give the same command again" in full.stderr
        result = run_command(*arguments, env=env | {"PULL": "1"})
    finally:
        if removed.exists():
            removed.rename(card)
    assert result.returncode == 0, result.stderr
    assert "2 files could not be analysed" in result.stdout
    assert {name[-10:] for name, kind in read_problems(survey) if kind == "unavailable"} == {"060000.wav", "070000.wav"}
    assert "Analysed 2.0 microphone-minutes" in completed_run()
