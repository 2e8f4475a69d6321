"""Scheduled runs on a real Prefect server. The tests share one, since its first start takes a while."""

import json
import logging
import re
import shutil
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
import yaml
from support.processes import SITE_FLAGS, list_differing_tables, read_tables, start_process, wait_until
from support.surveys import run_command

PREFECT_YAML = Path(__file__).resolve().parents[2] / "deploy" / "prefect.yaml"
EVERY_30_S = "* * * * * */30"
NEW_YEAR = "0 0 1 1 *"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("schedule")


@pytest.fixture(scope="module")
def env(home):
    return {
        "XDG_STATE_HOME": str(home / "state"),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_MIN_SCHEDULED_TIME": "PT1M",
    }


@pytest.fixture
def scheduled(home, env, card):
    """Start `dawnchorus schedule`, and yield it with a client of its server."""

    @contextmanager
    def start_schedule(cron, *flags, password=None):
        arguments = ["schedule", "--survey", home / "survey", "--inbox", card, "--cron", cron, *SITE_FLAGS, *flags]
        passwords = dict.fromkeys(
            ["PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"] if password else [], password
        )
        with (home / "log").open("w") as log, start_process(*arguments, env=env | passwords, stderr=log) as process:
            address = re.search(r"(http://[\d.:]+\d)\S*", process.stdout.readline() + process.stdout.readline())
            assert address, (home / "log").read_text()
            with httpx.Client(base_url=f"{address[1]}/api", trust_env=False, timeout=120) as api:
                assert api.post("/deployments/filter").status_code == 401
                api.auth = tuple(password.split(":")) if password else None
                api.get(address[0])
                yield process, api

    return start_schedule


@pytest.fixture
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", received
        server.shutdown()


def list_runs(api, *types):
    return api.post("/flow_runs/filter", json={"flow_runs": {"state": {"type": {"any_": types}}}}).json()


def list_task_names(api, flow_run):
    task_runs = api.post("/task_runs/filter", json={"flow_runs": {"id": {"any_": [flow_run["id"]]}}}).json()
    return [task_run["name"] for task_run in task_runs]


def wait_for_runs(api, *types):
    return wait_until(lambda: list_runs(api, *types), f"a run that is {types}", interval_s=1)


def test_a_scheduled_run_starts_a_missed_one_catches_up_and_a_failure_is_notified(
    scheduled, home, card, env, expected_tables, webhook
):
    with scheduled(EVERY_30_S) as (process, api):
        first, *_ = wait_for_runs(api, "COMPLETED", "FAILED", "CRASHED")
        assert (first["state_type"], first["auto_scheduled"]) == ("COMPLETED", True), first["state"]
        (summary,) = api.post("/artifacts/filter", json={"artifacts": {"flow_run_id": {"any_": [first["id"]]}}}).json()
        assert first["name"].startswith("survey 20")
        assert "Analysed 8.0 microphone-minutes" in summary["data"] and "index.html" in summary["data"]
        assert f"Wood | S4A00001 | 8 | 0.13 | {len(expected_tables['vocalizations'])} | 2 | 0" in summary["data"]
        wait_until(lambda: "Report" in list_task_names(api, first), "the last task run to be recorded")
        assert len([name for name in list_task_names(api, first) if name.startswith("Analyse S4A00001_")]) == 4
        logs = api.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [first["id"]]}}}).json()
        assert (logging.INFO, f"{card}: 8 usable recordings") in [(log["level"], log["message"]) for log in logs]
        assert list_differing_tables(home / "survey", expected_tables) == []
        assert api.get("/health", headers={"Origin": "https://example.org"}).status_code == 403
        assert api.get("/health", headers={"Host": "example.org"}).status_code == 403
        second = run_command("schedule", "--survey", home / "survey", "--inbox", card, env=env)
        assert (second.returncode, "scheduled already" in second.stderr) == (1, True)
        wait_for_runs(api, "RUNNING")
        missed = min(list_runs(api, "SCHEDULED"), key=lambda run: run["expected_start_time"])
        process.kill()
        process.wait_for_process_tree()
    wait_until(lambda: datetime.now(UTC) > datetime.fromisoformat(missed["expected_start_time"]), "a run to be missed")

    (home / "survey" / "exclusions.csv").write_text("site,from,to\nWood,whenever,later\n")
    address, received = webhook
    with scheduled(NEW_YEAR, "--notify", address) as (process, api):
        wait_until(
            lambda: missed["id"] in [run["id"] for run in list_runs(api, "FAILED")], "the missed run", interval_s=1
        )
        wait_until(lambda: [note for note in received if "exclusions.csv" in note["text"]], "the notification")
        assert list_runs(api, "CRASHED")
        process.terminate()
        process.wait_for_process_tree()
    (home / "survey" / "exclusions.csv").unlink()


def test_prefect_yaml_runs_in_a_work_pool_and_waits_for_its_inbox(scheduled, card, expected_tables, tmp_path):
    inbox, survey = tmp_path / "inbox", tmp_path / "survey"
    config = yaml.safe_load(PREFECT_YAML.read_text())
    site_parameters = {"site": "Wood", "latitude": 46.5, "longitude": 6.1, "utc_offset": "+02:00"}
    config["deployments"][0]["parameters"] |= {"cards": [str(inbox)], "survey": str(survey), **site_parameters}
    config["deployments"][0]["parameters"]["retry_delays_s"] = [2] * 50
    (tmp_path / "prefect.yaml").write_text(yaml.safe_dump(config))
    with scheduled(NEW_YEAR, password="name:secret") as (_, api), (tmp_path / "log").open("w") as log:
        env = {"PREFECT_API_URL": str(api.base_url).rstrip("/"), "PREFECT_HOME": str(tmp_path), "DO_NOT_TRACK": "1"}
        env["PREFECT_API_AUTH_STRING"] = "name:secret"

        def start_prefect(*arguments):
            return start_process(
                "-m", "prefect", *arguments, program=sys.executable, env=env, cwd=tmp_path, stdout=log, stderr=log
            )

        for arguments in (["work-pool", "create", "dawnchorus", "--type", "process"], ["deploy", "--all"]):
            with start_prefect(*arguments) as result:
                assert result.wait() == 0, (tmp_path / "log").read_text()
        deployment = api.get("/deployments/name/nightly/survey").json()
        run = api.post(f"/deployments/{deployment['id']}/create_flow_run", json={}).json()
        with start_prefect("worker", "start", "--pool", "dawnchorus", "--run-once") as worker:
            wait_until(
                lambda: "inbox does not exist" in (tmp_path / "log").read_text() or worker.poll(), "a first attempt"
            )
            shutil.copytree(card, tmp_path / "copying").rename(inbox)
            worker.wait()
        assert api.get(f"/flow_runs/{run['id']}").json()["state_type"] == "COMPLETED", (tmp_path / "log").read_text()
    assert read_tables(survey)["vocalizations"] == expected_tables["vocalizations"]


@pytest.mark.parametrize("flags", [("--cron", "at 2"), ("--cron-timezone", "Mars/Base"), ("--notify", "me")])
def test_an_invalid_schedule_is_rejected(flags, env, tmp_path):
    result = run_command("schedule", "--survey", tmp_path / "survey", "--inbox", tmp_path, *flags, env=env)
    assert (result.returncode, flags[0] in result.stderr) == (2, True)
    assert not (tmp_path / "survey").exists()
