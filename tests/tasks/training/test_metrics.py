import importlib.util

import numpy as np
import pytest
from sklearn.metrics import f1_score

from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.tasks.training.clips import Calls
from dawnchorus.tasks.training.metrics import compute_detection_scores, compute_f1_scores, match_detections


def draw_boxes(rng, count):
    start_s, low_hz = rng.uniform(0, 3, count), rng.uniform(1000, 2000, count)
    return np.column_stack(
        [start_s, start_s + rng.uniform(0.1, 0.6, count), low_hz, low_hz + rng.uniform(1e3, 3e3, count)]
    )


@pytest.mark.parametrize("seed", range(6))
def test_detection_scores_equal_the_independent_scorers(shared_data, seed):
    spec = importlib.util.spec_from_file_location("score", shared_data.parent / "tools" / "score.py")
    spec.loader.exec_module(scorer := importlib.util.module_from_spec(spec))
    rng = np.random.default_rng(seed)
    calls = Calls.from_species(draw_boxes(rng, 30), rng.choice(["a", "b", NOISE, UNKNOWN], 30))
    calls.boxes[:, 2:] *= np.nan if seed % 2 else 1
    boxes, species, confidence = draw_boxes(rng, 60), rng.choice(["a", "b"], 60).astype(object), rng.random(60)
    expected = scorer.score(
        [scorer.Box("f", *box, name, score) for box, name, score in zip(boxes, species, confidence, strict=True)],
        [
            scorer.Box("f", *(None if np.isnan(v) else v for v in box), n)
            for box, n in zip(calls.boxes, calls.species, strict=True)
        ],
    )
    actual = compute_detection_scores([match_detections(boxes, species, confidence, calls)], threshold=0)
    assert actual == pytest.approx({name: expected[name] for name in actual}, abs=0.0011) and actual["recall"] > 0


@pytest.mark.parametrize("seed", range(3))
def test_f1_equals_scikit_learns_and_lies_within_its_interval(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list("abcde"), 300)
    predictions = np.where(rng.random(300) < 0.6, labels, rng.choice(list("abcdef"), 300))
    for average, f1 in compute_f1_scores(labels, predictions, rng.integers(30, size=300)).items():
        assert f1["f1"] == pytest.approx(
            f1_score(labels, predictions, average=average, labels=list("abcde") if average == "macro" else None),
            abs=1e-3,
        )
        assert f1["low"] < f1["f1"] < f1["high"]


def test_no_detections_score_zero():
    assert set(compute_detection_scores([], threshold=0.5).values()) == {0}
