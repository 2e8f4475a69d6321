import sys
from contextlib import ExitStack

import pytest
from support.processes import SITE_FLAGS, list_differing_tables, start_process
from support.surveys import run_command

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.survey import Survey, save_settings
from dawnchorus.flows.dask_workers import DaskWorkers

distributed = pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_local_tables(
    card, expected_tables, tmp_path, free_port, fault_injection
):
    address = f"tcp://127.0.0.1:{free_port}"
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    env = fault_injection({"030000.wav": "once() and os._exit(9)"})
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "dask.log").open("w"))

        def start_dask(module, *arguments):
            options = {"program": sys.executable, "env": env, "cwd": tmp_path, "stderr": log}
            return stack.enter_context(
                start_process("-m", f"distributed.cli.{module}", *arguments, *loopback, **options)
            )

        start_dask("dask_scheduler", "--port", free_port)
        workers = [start_dask("dask_worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        result = run_command("run", card, "--survey", tmp_path / "survey", *SITE_FLAGS, "--dask", address)
        assert result.returncode == 0, result.stderr
        assert {worker.poll() for worker in workers} == {9, None}
    assert "Traceback" not in result.stderr
    assert list_differing_tables(tmp_path / "survey", expected_tables) == []


def test_a_cluster_without_workers_and_a_closed_connection_are_reported(tmp_path):
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(**options) as cluster:
        survey = save_settings(Survey.open(tmp_path, create=True), dask=cluster.scheduler_address, stall_s=1)
        workers = DaskWorkers(survey)
        with pytest.raises(DawnchorusError, match="no workers for 1 s"):
            workers.call_function(abs, -1)
        workers.close()
        with pytest.raises(DawnchorusError, match="connection to the Dask scheduler was lost"):
            workers.call_function(abs, -1)
