import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.models import device
from dawnchorus.models.device import check_parity, select_device


@pytest.fixture
def fake_gpu(monkeypatch):
    def set_gpu(name):
        monkeypatch.setattr(device, "_may_have_gpu", lambda: True)
        monkeypatch.setattr(device, "_list_gpus", lambda: [name])

    select_device.cache_clear()
    yield set_gpu
    select_device.cache_clear()


def test_a_device_that_matches_the_cpu_is_selected(fake_gpu):
    fake_gpu("cpu:0")
    assert select_device("auto") == ("cpu:0", ())


def test_a_gpu_that_cannot_run_torch_is_reported_and_not_used(fake_gpu):
    fake_gpu("cuda:99")
    selected, (note,) = select_device("auto")
    assert selected == "cpu" and "cannot run this build of torch" in note
    with pytest.raises(UsageError, match="cannot run"):
        select_device("cuda:99")


@pytest.mark.parametrize("factor", [1.01, float("nan")])
def test_wrong_results_fail_the_parity_check(monkeypatch, factor):
    create_runner = device.create_torch_runner

    def create_faulty_runner(network, name="cpu"):
        return lambda inputs: [create_runner(network)(inputs)[0] * (1 if name == "cpu" else factor)]

    monkeypatch.setattr(device, "create_torch_runner", create_faulty_runner)
    assert "differ" in check_parity("cuda")
