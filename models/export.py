"""Export the backbone and a starter model's LCC into the cache: `python -m dawnchorus.models.export DIRECTORY`."""

import sys
from pathlib import Path

import numpy as np
import torch

from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.lcc.grid import BAND_COUNT
from dawnchorus.models.lcc.network import create_networks
from dawnchorus.models.lcc.outputs import FEATURE_WIDTH, SHAPE_WIDTH
from dawnchorus.models.registry import SavedModel, read_model
from dawnchorus.models.runtime import export_onnx


def export_model(model: SavedModel) -> None:
    load_backbone().export_networks()
    networks, weights = create_networks(), model.read_weights()
    networks.load_state_dict({name: torch.tensor(weights[name]) for name in networks.state_dict()})
    mel, background = np.ones((2, 2, BAND_COUNT, 64), np.float32)
    export_onnx(networks["segmenter"], [mel, background], model.get_onnx_path("segmenter"), free_axes=(0, 2))
    examples = [np.zeros((2, width), np.float32) for width in (FEATURE_WIDTH, SHAPE_WIDTH)]
    export_onnx(networks["encoder"], examples, model.get_onnx_path("encoder"))


if __name__ == "__main__":
    export_model(read_model(Path(sys.argv[1])))
