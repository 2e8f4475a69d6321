"""Load the networks that analyse a survey's audio."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dawnchorus.core.settings import STARTER_MODEL
from dawnchorus.core.storage.survey import Survey
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.backbones.base import Backbone
from dawnchorus.models.classifier import Classifier
from dawnchorus.models.device import select_device
from dawnchorus.models.export_cache import ensure_exported
from dawnchorus.models.registry import read_model
from dawnchorus.models.runtime import Runner, create_onnx_runner
from dawnchorus.models.survey_models import find_model, load_classifier


def load_survey_networks(survey: Survey) -> Networks:
    """Return the starter's networks whichever model is current, so that a change of model needs no audio."""
    return load_networks(find_model(survey, STARTER_MODEL).directory, select_device(survey.settings.device).device)


@lru_cache(maxsize=4)
def load_networks(directory: Path, device: str = "cpu") -> Networks:
    model = read_model(directory)
    ensure_exported(model)
    segmenter, encoder = (create_onnx_runner(model.get_onnx_path(name)) for name in ("segmenter", "encoder"))
    return Networks(load_backbone(device), segmenter, encoder, load_classifier(directory))


class Networks(NamedTuple):
    backbone: Backbone
    segmenter: Runner
    encoder: Runner
    starter: Classifier
