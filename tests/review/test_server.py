"""The server of the installed command: its address, access checks and input checks."""

import queue
import shutil
from pathlib import Path

import httpx
import psutil
import pytest
from support.review_server import ReviewServer

from dawnchorus.review.server import open_browser


@pytest.fixture(scope="module")
def server(review_template, tmp_path_factory):
    with ReviewServer(
        shutil.copytree(review_template.root, tmp_path_factory.mktemp("server") / "survey")
    ) as running_server:
        yield running_server


def test_the_server_listens_only_on_loopback(server):
    listening = [c for c in psutil.Process(server.process.pid).net_connections() if c.status == psutil.CONN_LISTEN]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "example.invalid"}, 403),
        ({"Host": "127.0.0.1.example.invalid"}, 403),
        ({"Origin": "http://example.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_only_same_origin_json_requests_are_accepted(server, headers, status):
    assert server.client.post("api/session", json={}, headers=headers).status_code == status


@pytest.mark.parametrize("token", ["", "wrong", "\u00e9"])
def test_every_path_requires_the_token(server, token):
    with httpx.Client(base_url=server.origin, params={"token": token}, trust_env=False) as anonymous:
        responses = [anonymous.get(""), anonymous.get("report/"), anonymous.post("api/session", json={})]
    assert [response.status_code for response in responses] == [401] * 3
    assert "token" in responses[-1].json()["error"]


def test_the_browser_command_line_has_no_token(monkeypatch):
    opened = queue.SimpleQueue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    with open_browser("http://127.0.0.1:1/?token=secret"):
        page = Path.from_uri(opened.get(timeout=10))
        assert "secret" not in str(page) and "token=secret" in page.read_text()
        assert page.parent.stat().st_mode & 0o077 == 0
    assert not page.exists()


def test_only_the_surveys_audio_is_served(server, review_template):
    box = server.call_api("annotate/minute")["minute"] | {"view": None, "low_hz": 0, "high_hz": 1000}
    path = next((review_template.root.parent / "card").rglob("*.[wW][aA][vV]"))
    for change, status in [({}, 200), ({"recording_id": str(path)}, 400), ({"channel": 9}, 409), ({"end_s": -1}, 422)]:
        assert server.client.post("api/playback", json=box | change).status_code == status
    assert server.client.get("report/%2e%2e/survey.toml").status_code == 404
    assert server.client.post("api/session", json={"long": "x" * 300_000}).status_code == 413
