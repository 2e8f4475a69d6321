import os
import shutil
import subprocess
import sys

import pytest
from support.processes import SITE_FLAGS, list_differing_tables, read_tables, start_process
from support.surveys import DAWNCHORUS, run_command

from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.refresh import refresh

# isort: split
from prefect import Flow

SCRIPT = """
from dawnchorus.flows import nightly
import prefect

print("started")
summary = nightly({card!r}, {survey!r}, site="Wood", latitude=46.5, longitude=6.1, utc_offset="+02:00")
again = nightly([{card!r}], {survey!r})
print(isinstance(nightly, prefect.Flow), summary.analysed_s, again.analysed_s, again.published.is_changed)
"""


def test_the_command_and_a_script_work_side_by_side(card, expected_tables, tmp_path, free_port):
    """The user's own Prefect and web proxy both point at a closed port, and neither may be used."""
    prefect_home = tmp_path / "own-prefect"
    prefect_home.mkdir()
    closed = f"http://127.0.0.1:{free_port}"
    (prefect_home / "profiles.toml").write_text(f'active = "mine"\n[profiles.mine]\nPREFECT_API_URL = "{closed}/api"\n')
    env = {"PREFECT_HOME": str(prefect_home), "http_proxy": closed, "no_proxy": "", "NO_PROXY": ""}
    env["PREFECT_API_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{prefect_home}/prefect.db"
    script = tmp_path / "script.py"
    script.write_text(SCRIPT.format(card=str(card), survey=str(tmp_path / "b")))
    with (
        start_process("run", card, "--survey", tmp_path / "a", *SITE_FLAGS, "--workers", 3, env=env) as run,
        start_process(script, program=sys.executable, env=env) as scripted,
    ):
        summary, stderr = run.communicate()
        assert (run.returncode, run.list_process_tree()) == (0, []), stderr
        assert scripted.communicate()[0] == "started\nTrue 480.0 0.0 False\n"
        assert scripted.list_process_tree() == []
    assert all(line.startswith("Analysing") for line in stderr.splitlines())
    for expected in ("Analysed 8.0 microphone-minutes", "8 recordings", "Common Cuckoo", "No problems", "index.html"):
        assert expected in summary
    assert (
        list_differing_tables(tmp_path / "a", expected_tables)
        == list_differing_tables(tmp_path / "b", expected_tables)
        == []
    )
    assert Survey.open(tmp_path / "a").settings.workers == 3
    assert [path.name for path in prefect_home.iterdir()] == ["profiles.toml"]


def test_a_run_writes_only_its_cache_to_the_home_directory(card, tmp_path):
    """ONNX Runtime's telemetry would add a device id. It is off where CI is set, so the environment is minimal."""
    home = tmp_path / "home"
    home.mkdir()
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    arguments = [DAWNCHORUS, "run", card, "--survey", tmp_path / "survey", *SITE_FLAGS]
    process = subprocess.run(arguments, env=environment, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr
    (cache,) = home.rglob("dawnchorus")
    assert list(cache.rglob("*.onnx"))
    assert [path for path in home.rglob("*") if not (path.is_relative_to(cache) or cache.is_relative_to(path))] == []


def test_a_card_with_nothing_usable_fails_but_leaves_tables_and_a_report(tmp_path):
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "20240514_050000.WAV").write_bytes(b"")
    result = run_command(
        "run", "card", "--survey", "survey", "--utc-offset", "-05:00", "--lon", "-70", "--lat", "-3", cwd=tmp_path
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: No usable recording")
    assert "20240514_050000.WAV" in result.stdout
    assert read_tables(tmp_path / "survey")["vocalizations"] == []
    assert (tmp_path / "survey" / "reports" / "index.html").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["no-such-card"], "no-such-card"),
        ([], "CARDS"),
        ([".", "--workers", "-1"], "--workers"),
        ([".", "--lat", "N"], "--lat"),
    ],
)
def test_invalid_arguments_create_no_survey(arguments, expected, tmp_path):
    result = run_command("run", *arguments, "--survey", "survey", cwd=tmp_path)
    assert result.returncode == 2
    assert expected in result.stderr
    assert not (tmp_path / "survey").exists()


def test_a_second_run_is_rejected_before_prefect_is_loaded(card, tmp_path):
    with lock_survey(Survey.open(tmp_path, create=True)):
        result = run_command("run", card, "--survey", tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 1
    assert "Another dawnchorus run" in result.stderr
    assert not {"prefect", "polars"}.intersection(result.stderr.split())


def test_a_configured_server_that_is_down_is_named(card, tmp_path, free_port):
    url = f"http://127.0.0.1:{free_port}/api"
    result = run_command("run", card, "--survey", tmp_path, env={"PREFECT_API_URL": url})
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: The Prefect server at {url} does not answer")


def test_refresh_is_a_flow_that_applies_an_edit_without_cards(card, expected_tables, tmp_path):
    survey = shutil.copytree(card.parent / "survey", tmp_path / "survey")
    (survey / "species.txt").write_text("Common Cuckoo\n")
    assert isinstance(refresh, Flow)
    assert refresh(survey).species == ("Cuculus canorus",)
    assert read_tables(survey)["events"] == expected_tables["events"]
    assert (survey / "reports" / "index.html").exists()
