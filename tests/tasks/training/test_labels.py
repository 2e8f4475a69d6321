import numpy as np
import polars as pl
import pytest

from dawnchorus.core.storage.schemas import NOISE
from dawnchorus.tasks.training.labels import FOLD_COUNT, assign_folds, list_call_types, merge_synonyms


@pytest.mark.parametrize("seed", range(3))
def test_every_species_has_recordings_in_every_fold(seed):
    order = np.random.default_rng(seed).permutation(40)
    labels = pl.DataFrame({"recording": [f"r{n}" for n in order], "label": [f"s{n % 10}" for n in order]})
    fold_counts = labels.group_by("label").agg(pl.col("recording").replace_strict(assign_folds(labels)).n_unique())
    assert (fold_counts["recording"] == FOLD_COUNT).all()


def test_classes_are_call_types_within_species():
    rows = [
        ("a", "song", False),
        ("a", "call", False),
        ("a", None, False),
        ("b", None, False),
        ("c", None, True),
        (NOISE, None, False),
    ]
    classes = list_call_types(pl.DataFrame(rows, schema=["label", "call_type", "is_not"], orient="row"))
    assert [(item.species, item.call_type, item.labels) for item in classes] == [
        ("a", "call", 2),
        ("a", "song", 1),
        ("b", None, 1),
    ]


def test_a_synonym_from_an_earlier_release_is_trained_as_its_class():
    labels = pl.DataFrame({"label": ["Thinornis dubius", "Charadrius dubius", "Noise"]})
    assert merge_synonyms(labels)["label"].to_list() == ["Charadrius dubius", "Charadrius dubius", "Noise"]
    assert merge_synonyms(labels.clear()).is_empty()
