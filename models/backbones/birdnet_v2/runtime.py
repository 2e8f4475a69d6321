"""BirdNET V2.4 as a backbone."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from dawnchorus.core.atomic_io import write_directory_atomically
from dawnchorus.core.birdnet_files import BACKBONE_ID, NETWORK_FILE
from dawnchorus.core.taxonomy import list_bird_names, list_class_names
from dawnchorus.models.backbones.base import Backbone, BackboneOutput
from dawnchorus.models.backbones.birdnet_v2.files import TfliteConstants
from dawnchorus.models.backbones.birdnet_v2.front_end import FRAME_COUNT, ROW_COUNT, TENSOR_INDICES, FrontEnd
from dawnchorus.models.backbones.birdnet_v2.speech import compute_speech_scores
from dawnchorus.models.runtime import (
    Runner,
    create_onnx_runner,
    create_torch_runner,
    export_onnx,
    get_network_cache_directory,
)

_EXPORT_VERSION = 6  # increment it when the graph changes
_CLASS_WEIGHTS, _CLASS_BIASES = 164, 142  # TFLite tensor indices
_CPU_BATCH_SIZE = 4  # each layer's weights serve several windows, which matters when workers share the CPU cache
_GPU_BATCH_SIZE = 32


class BirdNetV2(Backbone):
    id = BACKBONE_ID
    sample_rate_hz = 48_000
    window_s = 3.0
    embedding_width = 1024

    def __init__(self, device: str) -> None:
        self._device = device
        self._directory: Path = get_network_cache_directory() / f"{self.id}-{_EXPORT_VERSION}"
        self.labels = list_class_names()
        birds = set(list_bird_names())
        self.is_bird = np.array([name in birds for name in self.labels])

    def run_inference(self, windows: Sequence[np.ndarray]) -> BackboneOutput:
        embeddings = np.zeros((len(windows), self.embedding_width), np.float32)
        batch_size = _CPU_BATCH_SIZE if self._device == "cpu" else _GPU_BATCH_SIZE
        for first in range(0, len(windows), batch_size):
            spectrograms = np.stack([self._front_end(window) for window in windows[first : first + batch_size]])
            embeddings[first : first + batch_size] = self._body(spectrograms)[0]
        return BackboneOutput(self._output_layer(embeddings)[0], embeddings)

    def score_speech(self, output: BackboneOutput) -> np.ndarray:
        return compute_speech_scores(output.embeddings, output.logits)

    def is_exported(self) -> bool:
        return self._directory.is_dir()

    def export_networks(self) -> None:
        if self.is_exported():
            return
        from dawnchorus.models.backbones.birdnet_v2.network import BirdNet, OutputLayer

        with write_directory_atomically(self._directory, may_lose_race=True) as temporary:
            constants = TfliteConstants(NETWORK_FILE)
            front_end = {str(index): constants[index] for index in TENSOR_INDICES}
            np.savez(temporary / "front_end.npz", allow_pickle=False, **front_end)
            layer = OutputLayer(constants[_CLASS_WEIGHTS], constants[_CLASS_BIASES])
            export_onnx(layer, [np.zeros((2, self.embedding_width), np.float32)], temporary / "classes.onnx")
            spectrograms = np.zeros((2, 2, ROW_COUNT, FRAME_COUNT), np.float32)
            export_onnx(BirdNet(), [spectrograms], temporary / "body.onnx")

    def _get_file(self, name: str) -> Path:
        self.export_networks()
        return self._directory / name

    @cached_property
    def _front_end(self) -> FrontEnd:
        with np.load(self._get_file("front_end.npz")) as stored:
            return FrontEnd({int(index): stored[index] for index in stored})

    @cached_property
    def _output_layer(self) -> Runner:
        return create_onnx_runner(self._get_file("classes.onnx"))

    @cached_property
    def _body(self) -> Runner:
        if self._device == "cpu":
            return create_onnx_runner(self._get_file("body.onnx"))
        from dawnchorus.models.backbones.birdnet_v2.network import BirdNet

        return create_torch_runner(BirdNet(), self._device)
