"""Training on some species must not remove the starter's detections of the others."""

from dataclasses import replace

import numpy as np
import pytest

from dawnchorus.models.registry import STARTER_DIRECTORY, CallType
from dawnchorus.models.survey_models import load_classifier
from dawnchorus.tasks.training.examples import Examples, get_allowed_classes
from dawnchorus.tasks.training.fitting import fit_classifier
from dawnchorus.tasks.training.sources import read_reference_examples

CUSTOM = "Mystery bird"
CLASSES = (CallType(species=CUSTOM),)


@pytest.fixture(scope="module")
def starter():
    return load_classifier(STARTER_DIRECTORY)


@pytest.fixture(scope="module")
def reference(starter):
    return read_reference_examples(starter, CLASSES)


def train_on_sound(starter, reference, row, recording_count, expected):
    """Label one reference sound as CUSTOM, in each of `recording_count` recordings."""
    allowed = get_allowed_classes(CLASSES, CUSTOM)[None].repeat(10, axis=0)
    folds = {str(number): number for number in range(recording_count)}
    parts = [Examples.from_features(reference.features.take(np.full(10, row)), allowed, key) for key in folds]
    examples = Examples.concatenate([*parts, reference.take(np.arange(len(reference.allowed)) != row)])
    return fit_classifier(starter, CLASSES, examples, folds, expected).final


@pytest.mark.parametrize("recording_count", [1, 3])
def test_a_class_overrides_only_the_species_that_its_calls_were_given(starter, reference, recording_count):
    before = starter.rank_species(reference.features)
    row = before.confidence[:, 0].argmax()
    trained = train_on_sound(starter, reference, row, recording_count, set())
    assert trained.rank_species(reference.features).species[row, 0] == CUSTOM

    # Even heads that claim every sound leave the other confident species unchanged.
    greedy = replace(trained, weights={**trained.weights, "dcc.bias": np.float32([100])})
    after = greedy.rank_species(reference.features)
    is_untaught = (before.confidence[:, 0] >= 0.5) & (before.species[:, 0] != before.species[row, 0])
    assert is_untaught.sum() >= 10
    assert (after.species[is_untaught, 0] == before.species[is_untaught, 0]).all()
    assert after.confidence[is_untaught, 0] == pytest.approx(before.confidence[is_untaught, 0])
    assert (after.confidence.sum(axis=1) <= 1.0001).all()


def test_a_class_may_override_species_that_no_site_expects(starter, reference):
    overridable = train_on_sound(starter, reference, 0, 1, {"Strix aluco"}).weights["overridable"]
    assert [starter.labels[index] for index in np.flatnonzero(~overridable)] == ["Strix aluco"]
