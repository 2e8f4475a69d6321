"""Pretrained species classifiers, behind one interface. No other package depends on their shapes."""

from functools import cache

from dawnchorus.models.backbones.base import Backbone


@cache
def load_backbone(device: str = "cpu") -> Backbone:
    """Return the backbone. Its weights are read when it first runs."""
    from dawnchorus.models.backbones.birdnet_v2.runtime import BirdNetV2  # imports numba

    return BirdNetV2(device)
