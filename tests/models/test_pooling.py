import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dawnchorus.core.storage.schemas import NAMES
from dawnchorus.core.storage.tables import create_table
from dawnchorus.models.pooling import pool_names


def pool_observations(*observations):
    """Pool observations, each (strength_db, {species: confidence}), best species first."""
    members = pl.DataFrame(
        [(0, index, str(index), float(strength_db)) for index, (strength_db, _) in enumerate(observations)],
        ["sound", "microphone", "event_id", "strength_db"],
        orient="row",
    )
    names = [
        {"event_id": str(index), "rank": rank, "scientific_name": species, "confidence": confidence}
        for index, (_, scores) in enumerate(observations)
        for rank, (species, confidence) in enumerate(scores.items(), 1)
    ]
    return pool_names(members, create_table(names, NAMES)).select("scientific_name", "confidence").rows()


@pytest.mark.parametrize("microphone_count", [1, 2, 9])
def test_more_microphones_add_no_confidence(microphone_count):
    assert pool_observations(*[(20, {"tit": 0.4, "wren": 0.3})] * microphone_count) == [("tit", pytest.approx(0.4))]


def test_weak_observations_do_not_lower_a_strong_confidence():
    assert pool_observations((30, {"tit": 0.9}), *[(22, {})] * 4, *[(15, {"wren": 0.6})] * 4) == [
        ("tit", pytest.approx(0.9))
    ]


def test_equally_strong_microphones_have_equal_weight():
    assert pool_observations((20, {"wren": 0.8}), (20, {"tit": 0.6}), (20, {"tit": 0.6})) == [
        ("tit", pytest.approx(0.4))
    ]


def test_weaker_microphones_classify_what_the_strongest_did_not():
    [(species, confidence)] = pool_observations((24, {}), *[(20, {"tit": 0.9})] * 4)
    assert species == "tit"
    assert 0.5 < confidence < 0.9


def test_an_unclassified_sound_has_no_row():
    assert pool_observations((20, {}), (10, {})) == []


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.floats(0, 50), st.floats(0.05, 1)), min_size=1, max_size=8))
def test_the_pooled_confidence_is_within_the_range_of_its_inputs(observations):
    [(_, pooled)] = pool_observations(*[(strength_db, {"tit": confidence}) for strength_db, confidence in observations])
    confidences = [confidence for _, confidence in observations]
    assert min(confidences) - 1e-6 <= pooled <= max(confidences) + 1e-6
