"""BirdNET V2.4 after its front end, as a torch module with the weights of the TFLite file."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dawnchorus.core.birdnet_files import NETWORK_FILE
from dawnchorus.models.backbones.birdnet_v2.files import TfliteConstants

_BLOCKS_PER_STAGE = (3, 4, 5, 4)
_CHANNEL_BLOCK = 16
_FINAL_SCALE, _FINAL_SHIFT = 161, 160  # TFLite tensor indices

Weights = tuple[np.ndarray, np.ndarray]


class BirdNet(nn.Module):
    """Map spectrograms [n, 2, 96, 511] to embeddings [n, 1024]."""

    def __init__(self) -> None:
        super().__init__()
        constants = TfliteConstants(NETWORK_FILE)
        weights = iter(constants.list_convolutions())
        # The stem's output is max-pooled and mean-pooled, and the two are mixed. As separate tensors, padded to a
        # multiple of _CHANNEL_BLOCK, they stay in ONNX Runtime's blocked layout, which is faster.
        kernel, bias = next(weights)
        self.stem = _create_convolution((_pad_channels(kernel, 0), _pad_channels(bias, 0)), stride=2)
        kernel, bias = next(weights)
        max_kernel, mean_kernel = (_pad_channels(half, 3) for half in np.split(kernel, 2, axis=3))
        self.mix_maximum = _create_convolution((max_kernel, bias))
        self.mix_mean = _create_convolution((mean_kernel, np.zeros_like(bias)))
        self.stages = nn.ModuleList(
            nn.Sequential(*(_Block(weights, is_first=block == 0, is_gated=stage > 0) for block in range(block_count)))
            for stage, block_count in enumerate(_BLOCKS_PER_STAGE)
        )
        self.scale = nn.Parameter(torch.from_numpy(constants[_FINAL_SCALE]).reshape(-1, 1, 1))
        self.shift = nn.Parameter(torch.from_numpy(constants[_FINAL_SHIFT]).reshape(-1, 1, 1))
        self.embed = _create_convolution(next(weights))

    def forward(self, spectrograms: Tensor) -> tuple[Tensor]:
        values = self.stem(functional.pad(spectrograms, (3, 4, 1, 1))).relu()
        maximum, mean = functional.max_pool2d(values, (1, 2)), functional.avg_pool2d(values, (1, 2))
        values = self.mix_maximum(maximum) + self.mix_mean(mean)
        for stage in self.stages:
            values = stage(values)
        return (self.embed((values * self.scale + self.shift).relu()).relu().mean((2, 3)),)


class OutputLayer(nn.Module):
    """Map embeddings to logits. It runs once for all windows, because its weights are too large to read for each."""

    def __init__(self, weights: np.ndarray, biases: np.ndarray) -> None:
        super().__init__()
        self.weights, self.biases = nn.Parameter(torch.from_numpy(weights)), nn.Parameter(torch.from_numpy(biases))

    def forward(self, embeddings: Tensor) -> tuple[Tensor]:
        return (functional.linear(embeddings, self.weights, self.biases),)


class _Block(nn.Module):
    """An inverted residual block. A stage's first halves the resolution; gating is squeeze-and-excitation."""

    def __init__(self, weights: Iterator[Weights], *, is_first: bool, is_gated: bool) -> None:
        super().__init__()
        self.is_first = is_first
        self.expand = _create_convolution(next(weights))
        self.spatial = _create_convolution(next(weights), stride=2 if is_first else 1, depthwise=True)
        self.gate = None
        if is_gated:
            squeeze, excite = _create_convolution(next(weights)), _create_convolution(next(weights))
            self.gate = nn.Sequential(squeeze, nn.SiLU(), excite, nn.Sigmoid())
        self.project = _create_convolution(next(weights))

    def forward(self, inputs: Tensor) -> Tensor:
        values = functional.silu(self.spatial(functional.silu(self.expand(inputs))))
        if self.gate is not None:
            values = values * self.gate(functional.adaptive_avg_pool2d(values, 1))
        return self.project(values) if self.is_first else self.project(values) + inputs


def _pad_channels(values: np.ndarray, axis: int) -> np.ndarray:
    return np.pad(values, [(0, -size % _CHANNEL_BLOCK * (index == axis)) for index, size in enumerate(values.shape)])


def _create_convolution(weights: Weights, *, stride: int = 1, depthwise: bool = False) -> nn.Conv2d:
    stored, bias = weights
    kernel = torch.from_numpy(stored).permute((3, 0, 1, 2) if depthwise else (0, 3, 1, 2))
    (output_count, input_count), size = kernel.shape[:2], (kernel.shape[2], kernel.shape[3])
    groups = output_count if depthwise else 1
    layer = nn.Conv2d(input_count * groups, output_count, size, stride, padding=int(depthwise), groups=groups)
    layer.load_state_dict({"weight": kernel, "bias": torch.from_numpy(bias)})
    return layer
