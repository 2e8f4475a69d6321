import os
import socket

import pytest
from support.processes import read_tables, write_card
from support.surveys import build_survey


@pytest.fixture(scope="session")
def card(tmp_path_factory):
    """Enough audio for four batches."""
    return write_card(tmp_path_factory.mktemp("flow") / "card", files=8)


@pytest.fixture(scope="session")
def expected_tables(card):
    """The tables of an undisturbed run without worker processes."""
    survey = build_survey(card.parent / "survey", card, site="Wood", latitude=46.5, longitude=6.1, utc_offset="+02:00")
    tables = read_tables(survey.root)
    assert tables["vocalizations"] and not tables["problems"]
    return tables


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def fault_injection(tmp_path):
    """Create an environment in which a worker runs code when it opens a file. `once()` is true the first time only."""

    def create_environment(actions):
        directory = tmp_path / "faults"
        directory.mkdir()
        (directory / "sitecustomize.py").write_text(SITECUSTOMIZE.format(actions=actions, directory=str(directory)))
        return {"PYTHONPATH": os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))}

    return create_environment


SITECUSTOMIZE = """
import os, signal, sys

def run_action(event, arguments):
    if event == "open" and (suffix := next(filter(str(arguments[0]).endswith, {actions!r}), None)):
        marker = os.path.join({directory!r}, suffix + ".done")
        exec({actions!r}[suffix], globals() | dict(once=lambda: not os.path.exists(marker) and not os.mkdir(marker)))

if any("popen_loky" in word or "dask_worker" in word for word in sys.orig_argv):
    sys.addaudithook(run_action)
"""
