"""Run a torch network on arrays: through ONNX Runtime on the CPU, or directly on a GPU and in training.

Importing torch costs a worker seconds and hundreds of megabytes, so each network is exported once into a cache.
"""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.cache import get_cache_directory

if TYPE_CHECKING:
    from torch import nn

Runner = Callable[..., Sequence[np.ndarray]]


def get_network_cache_directory() -> Path:
    return get_cache_directory() / "networks"


def create_onnx_runner(path: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Each core has its own process, and one thread gives the same sums on every run.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def create_torch_runner(network: nn.Module, device: str = "cpu") -> Runner:
    import torch

    # TensorFloat-32, the default for CUDA convolutions, keeps too few digits for parity.
    torch.backends.cudnn.allow_tf32 = False
    network = network.to(device).eval()

    def run_network(*arrays: np.ndarray) -> list[np.ndarray]:
        with torch.inference_mode():
            outputs = network(*(torch.tensor(array, device=device) for array in arrays))
            return [output.cpu().numpy() for output in outputs]

    return run_network


def export_onnx(
    network: nn.Module, examples: Sequence[np.ndarray], path: Path, *, free_axes: Sequence[int] = (0,)
) -> None:
    import torch

    # torch.export treats an axis of length 1 as constant, so `examples` are longer on each free axis.
    inputs, shapes = tuple(map(torch.tensor, examples)), torch.export.ShapesCollection()
    for tensor in inputs:
        shapes[tensor] = dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
    with write_file_atomically(path) as temporary, warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(torch.export.export(network.eval(), inputs, dynamic_shapes=shapes), verbose=False)
        assert program is not None
        temporary.write_bytes(program.model_proto.SerializeToString())
