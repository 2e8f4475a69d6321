"""Select the device that runs the networks."""

import platform
import shutil
import sys
import warnings
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from dawnchorus.core.errors import UsageError
from dawnchorus.models.runtime import create_torch_runner

PARITY_TOLERANCE = 1e-4  # relative to the largest output; float32 differs by about 1e-6 and TensorFloat-32 by 1e-3


class DeviceSelection(NamedTuple):
    device: str
    notes: tuple[str, ...] = ()  # for the user: why a GPU that is present is not used


@cache
def select_device(requested: str) -> DeviceSelection:
    """Resolve the setting `device`. A GPU is used only if it passes the parity check."""
    if requested == "cpu" or (requested == "auto" and not _may_have_gpu()):
        return DeviceSelection("cpu")
    device = next((name for name in _list_gpus() if requested in (name, "auto")), None)
    if device is None and requested == "auto":
        return DeviceSelection("cpu")
    failure = "torch finds no such GPU" if device is None else check_parity(device)
    if failure is None:
        return DeviceSelection(str(device))
    if requested != "auto":
        raise UsageError(f'survey.toml has device = "{requested}", but {failure}. Set it to "auto".')
    note = f'The CPU was used, because {failure}. Set device = "cpu" in survey.toml to skip this check.'
    return DeviceSelection("cpu", (note,))


def check_parity(device: str) -> str | None:
    """Run each kind of layer that the models use on `device` and on the CPU. Return the failure, or None."""
    import torch
    from torch import nn

    class Probe(nn.Sequential):
        def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor]:
            return (super().forward(inputs),)

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        layers = nn.Conv2d(2, 64, 3), nn.SiLU(), nn.Conv2d(64, 64, 3, 2, groups=64), nn.Conv2d(64, 64, 1)
        network = Probe(*layers, nn.ReLU(), nn.MaxPool2d(2), nn.Linear(15, 32))
    inputs = np.random.default_rng(0).standard_normal((4, 2, 64, 64), np.float32)
    (expected,) = create_torch_runner(network)(inputs)
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns at length about an unsupported card
            (actual,) = create_torch_runner(network, device)(inputs)
    except Exception as error:  # the type depends on the backend and the driver
        return f"the {device} GPU cannot run this build of torch ({str(error).strip().partition('\n')[0]})"
    difference = np.abs(actual - expected).max() / np.abs(expected).max()
    if difference <= PARITY_TOLERANCE:
        return None
    return f"the results of the {device} GPU differ from the CPU's by {difference:.1g}"


def _list_gpus() -> list[str]:
    import torch

    return [name for name, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)) if backend.is_available()]


def _may_have_gpu() -> bool:
    """Check without importing torch, which takes seconds."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    return shutil.which("nvidia-smi") is not None and not version("torch").endswith("+cpu")
