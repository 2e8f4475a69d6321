"""BirdNET's range model: which birds to expect at a location."""

from functools import cache

import numpy as np

from dawnchorus.core.birdnet_files import RANGE_MODEL_FILE
from dawnchorus.core.taxonomy import list_bird_names, list_class_names
from dawnchorus.models.backbones.birdnet_v2.files import TfliteConstants
from dawnchorus.models.probability import sigmoid

# TFLite tensor indices.
_PHASES, _LATITUDE_SCALE, _LONGITUDE_SCALE, _AMPLITUDE, _FREQUENCY = 8, 10, 7, 11, 12
_LAYERS = ((22, 18), (23, 19), (24, 20), (25, 21))


@cache
def list_expected_birds(latitude: float, longitude: float, threshold: float) -> tuple[str, ...]:
    scores = dict(zip(list_class_names(), compute_range_scores(latitude, longitude), strict=True))
    return tuple(sorted(name for name in list_bird_names() if scores[name] >= threshold))


def compute_range_scores(latitude: float, longitude: float) -> np.ndarray:
    """Return the year-round score of each class, float32 [6522]."""
    tensors = _load_tensors()
    location = np.array([(latitude + 90) * tensors[_LATITUDE_SCALE], (longitude + 180) * tensors[_LONGITUDE_SCALE]])
    sinusoids = tensors[_AMPLITUDE] * np.sin(location.reshape(2, 1) * tensors[_FREQUENCY] + tensors[_PHASES])
    # The model reads zeros instead of the week's sinusoids as the whole year.
    values = np.concatenate([sinusoids.ravel(), np.zeros_like(sinusoids[0])]).astype(np.float32)
    for depth, (weights, bias) in enumerate(_LAYERS):
        values = tensors[weights] @ (np.maximum(values, 0) if depth else values) + tensors[bias]
    return sigmoid(values)


@cache
def _load_tensors() -> dict[int, np.ndarray]:
    constants = TfliteConstants(RANGE_MODEL_FILE)
    indices = (_PHASES, _LATITUDE_SCALE, _LONGITUDE_SCALE, _AMPLITUDE, _FREQUENCY, *np.ravel(_LAYERS).tolist())
    return {index: constants[index] for index in indices}
