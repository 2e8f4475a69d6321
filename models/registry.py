"""A model on disk: a directory with `model.json` and `weights.safetensors`, and no other dependency."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors.numpy import load_file, save

from dawnchorus.core.birdnet_files import BACKBONE_ID
from dawnchorus.core.errors import UsageError
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.runtime import get_network_cache_directory

MODEL_FORMAT = 2
STARTER_DIRECTORY = Path(__file__).parent / "starter"
CARD_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"


class CallType(BaseModel, frozen=True):
    species: str
    call_type: str | None = None
    labels: int = 0


class Card(BaseModel, frozen=True):
    format: int = MODEL_FORMAT
    kind: Literal["starter", "trained", "adapted"]
    backbone: str = ""
    weights_sha256: str = ""
    classes: tuple[CallType, ...] = ()
    settings: dict[str, Any] = {}
    data: dict[str, Any] = {}
    scores: dict[str, Any] = {}


@dataclass(frozen=True)
class SavedModel:
    directory: Path
    card: Card

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        remedy = "Copy the model's whole directory again, run `dawnchorus check --repair`, or use another model."
        try:
            card = Card.model_validate_json((directory / CARD_FILE).read_bytes())
            digest = hashlib.sha256((directory / WEIGHTS_FILE).read_bytes()).hexdigest()
        except OSError, ValidationError:
            raise UsageError(f"{directory} has no readable {CARD_FILE} and {WEIGHTS_FILE}. {remedy}") from None
        if card.format > MODEL_FORMAT:
            raise UsageError(f"{directory} has model format {card.format}. Upgrade dawnchorus to use it.")
        if digest != card.weights_sha256:
            raise UsageError(f"{directory / WEIGHTS_FILE} is not the file that {CARD_FILE} describes. {remedy}")
        return cls(directory, card)

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def model_id(self) -> str:
        """The same in every survey, whatever the directory's name."""
        return f"{self.card.kind}-{self.card.weights_sha256[:8]}"

    @property
    def custom_species(self) -> list[str]:
        """The trained species that the backbone lacks."""
        return sorted(name for name in self.labels_by_species if name not in load_backbone().label_indices)

    @property
    def labels_by_species(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for item in self.card.classes:
            counts[item.species] = counts.get(item.species, 0) + item.labels
        return counts

    def read_weights(self) -> dict[str, np.ndarray]:
        return load_file(self.directory / WEIGHTS_FILE)

    def get_onnx_path(self, network: str) -> Path:
        return get_network_cache_directory() / f"{self.card.backbone}-{self.model_id}" / f"{network}.onnx"


@cache
def read_model(directory: Path) -> SavedModel:
    """Read each model once, because models are never overwritten."""
    return SavedModel.from_directory(directory)


def write_model(directory: Path, weights: Mapping[str, np.ndarray], card: Card) -> None:
    content = save({name: np.array(values, order="C") for name, values in weights.items()})
    (directory / WEIGHTS_FILE).write_bytes(content)
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(content).hexdigest(), "backbone": BACKBONE_ID})
    (directory / CARD_FILE).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
