"""The LCC's networks: a U-Net over the mel spectrogram, and an encoder of the features under a mask."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dawnchorus.models.lcc.outputs import CELL_CHANNELS, EMBEDDING_WIDTH, FEATURE_WIDTH, SHAPE_WIDTH


def create_convolution(inputs: int, outputs: int, size: int = 3, *, stride: int = 1, dilation: int = 1) -> nn.Module:
    """`dilation` applies to time. An even `size` with a stride of 2 keeps the output centred on its input cells."""
    padding = (size - 1) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, (padding, padding * dilation), (1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.layer = create_convolution(width, width, dilation=dilation)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.layer(values)


class BandMixer(nn.Module):
    """Give each cell a summary of all bands at its time, which connects harmonics."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = create_convolution(width, width, 1)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.layer(values.amax(2, keepdim=True))


class Segmenter(nn.Module):
    """About 40 million multiply-adds per second of audio, a sixth of BirdNET's. Its context is about 4 s each way."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(create_convolution(3, 16, 4, stride=2), Residual(16)),
                nn.Sequential(create_convolution(16, 32, 4, stride=2), Residual(32)),
                nn.Sequential(create_convolution(32, FEATURE_WIDTH, stride=2), Residual(FEATURE_WIDTH)),
                nn.Sequential(
                    create_convolution(FEATURE_WIDTH, 96, stride=2),
                    *(Residual(96, 1), BandMixer(96), Residual(96, 2), Residual(96, 4)),
                    *(BandMixer(96), Residual(96, 6), Residual(96, 1)),
                ),
            ]
        )
        self.reduce = nn.ModuleList([nn.Conv2d(96, FEATURE_WIDTH, 1), nn.Conv2d(FEATURE_WIDTH, 32, 1)])
        self.up = nn.ModuleList([nn.Sequential(Residual(FEATURE_WIDTH, 2), Residual(FEATURE_WIDTH)), Residual(32)])
        self.lateral = nn.Conv2d(16, 32, 1)
        self.head = nn.Sequential(nn.ReLU(), create_convolution(32, 32, 1), nn.Conv2d(32, CELL_CHANNELS, 1))

    def forward(self, mel: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
        """Map power and its background, both [n, 96, frames], to cells and features.

        Cells are [n, CELL_CHANNELS, 48, frames / 2] and features [n, FEATURE_WIDTH, 12, frames / 8]. `frames` is a
        multiple of 16.
        """
        values, skips = compute_inputs(mel, background), []
        for layer in self.down:
            values = layer(values)
            skips.append(values)
        features = self.up[0](_double_resolution(self.reduce[0](values)) + skips[2])
        values = self.up[1](_double_resolution(self.reduce[1](features)) + skips[1])
        return self.head(_double_resolution(values) + self.lateral(skips[0])), features


def compute_inputs(mel: Tensor, background: Tensor) -> Tensor:
    """Return the level above the background, the background's shape and the band's position. None depends on gain."""
    level = background.log()
    ratio = (mel / background + 1).log()
    position = torch.linspace(-1, 1, mel.shape[1], device=mel.device)[:, None].expand_as(mel)
    return torch.stack([ratio * 0.4 - 0.4, (level - level[:, 16:64].mean(1, keepdim=True)) * 0.2, position], 1)


def _double_resolution(values: Tensor) -> Tensor:
    return functional.interpolate(values, scale_factor=2.0)


class Encoder(nn.Module):
    """Map a vocalization's pooled features and shape to a unit embedding and the logit that it is a bird."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Linear(FEATURE_WIDTH + SHAPE_WIDTH, 192), nn.ReLU(), nn.Linear(192, 192), nn.ReLU()),
            nn.Linear(192, EMBEDDING_WIDTH + 1),
        )

    def forward(self, features: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
        values = self.layers(torch.cat([features, shapes], 1))
        return functional.normalize(values[:, 1:]), values[:, 0]


def create_networks() -> nn.ModuleDict:
    return nn.ModuleDict({"segmenter": Segmenter(), "encoder": Encoder()})
