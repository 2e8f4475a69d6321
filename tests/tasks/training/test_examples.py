from dataclasses import replace

import numpy as np
import polars as pl
import torch

from dawnchorus.core.storage.schemas import UNKNOWN
from dawnchorus.models.registry import CallType
from dawnchorus.tasks.training.clips import Calls
from dawnchorus.tasks.training.examples import NO_LABEL_APPLIES, assign_labels, label_boxes
from dawnchorus.tasks.training.fitting import compute_partial_loss


def test_a_label_matches_its_best_box_and_not_fragments_or_harmonics():
    calls = Calls.from_species(np.array([[1, 2, 2000, 4000], [5, 6, np.nan, np.nan]]), np.array(["a", UNKNOWN]))
    boxes = np.array(
        [[1, 1.8, 2000, 4000], [1.85, 2, 2000, 4000], [1, 2, 8000, 9000], [3, 4, 2000, 4000], [5, 6, 100, 900]]
    )
    classes = [CallType(species="a")]
    labelled, ambiguous, other = [True, False], [True, True], [False, True]
    assert label_boxes(classes, boxes, calls, is_exhaustive=True).tolist() == [
        labelled,
        ambiguous,
        ambiguous,
        other,
        ambiguous,
    ]
    assert label_boxes(classes, boxes, calls, is_exhaustive=False)[3].tolist() == ambiguous


def test_labels_on_notes_are_joined_and_a_single_note_labels_its_song():
    notes = pl.DataFrame({"start_s": [1.0, 1.4, 1.8, 4.0], "low_hz": [2e3, 3e3, 2e3, 2e3]}).with_columns(
        end_s=pl.col("start_s") + 0.1,
        high_hz=pl.col("low_hz") + 500,
        label=pl.lit("a"),
        call_type=pl.lit("song"),
        is_not=False,
    )
    calls = Calls.from_labels(notes)
    np.testing.assert_allclose(calls.boxes, [[1, 1.9, 2000, 3500], [4, 4.1, 2000, 2500]])
    assert assign_labels(np.array([[3.5, 6, 1500, 5000], [1, 2, 2000, 3500]]), calls).tolist() == [1, 0]


def test_the_partial_loss_is_zero_for_each_allowed_class():
    logits = torch.tensor([[18.0, 0], [0, 18]])
    assert compute_partial_loss(logits, torch.tensor([[True, True, False]] * 2)).max() < 1e-3
    assert compute_partial_loss(logits, torch.tensor([[False, False, True]] * 2)).min() > 10


def test_a_window_verdict_labels_only_a_detection_of_its_species():
    boxes, species = np.array([[0.1, 2.9, 2000, 8000], [1, 2, 1500, 3000]]), np.array(["robin", "blackbird"])
    calls = replace(Calls.from_duration("blackbird", 3), is_window=np.array([True]))
    assert assign_labels(boxes, calls, species).tolist() == [NO_LABEL_APPLIES, 0]
