"""Fit the fusion on mixes, on the training splits and on sounds without birds."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dawnchorus.core.storage.features import Features
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.models.export_cache import ensure_exported
from dawnchorus.models.fusion import EVIDENCE
from dawnchorus.models.networks import load_networks
from dawnchorus.models.registry import read_model
from dawnchorus.tasks.batches.channel import Channel
from dawnchorus.tasks.training.fitting import minimize_loss
from dawnchorus.tasks.training.metrics import WHOLE_IOU, compare_boxes, compute_iou, match_boxes
from dawnchorus.tasks.training.starter.mixes import Scene

HIDDEN_WIDTH = 12
PENALTY = 4e-3
FRAGMENT_TARGET = 0.3  # the confidence that a part of a vocalization should get, when it has the correct species
FRAGMENT_SHARE = 0.4  # of its box, within the label
# The loss also requires the correct box, so its probabilities understate the accuracy of the species. With the logits
# scaled and shifted by these, its cross-validated precision at a confidence of 0.5 or more is about 94%.
LOGIT_SCALE, LOGIT_SHIFT = 1.4, 1.3
# Each source's share of the loss. Real recordings count more than their number, because mixes are cleaner.
SOURCE_WEIGHTS = {"mix": 1.0, "natural": 1.3, "nips4b": 1.5, "nbm": 2.0, "focal": 0.8, "no-birds": 1.0}
REFERENCES_PER_SPECIES, NON_BIRD_REFERENCES = 2, 60


class SceneExamples(NamedTuple):
    """One scene's detections. `targets` [n, candidates + 1] sum to 1, or to 0 where the labels are inconclusive."""

    source: str
    features: Features
    targets: np.ndarray
    species: np.ndarray  # the index of the true species, -1 for no bird, or -2 where it is not known


def describe_scenes(model_directory: Path, scenes: Iterator[Scene]) -> list[SceneExamples]:
    ensure_exported(read_model(model_directory))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(partial(_describe_scene, model_directory), scenes, buffersize=16))


def _describe_scene(model_directory: Path, scene: Scene) -> SceneExamples:
    networks = load_networks(model_directory)
    vocalizations, features, _ = Channel.from_samples(networks, scene.samples, scene.top_hz).find_phrases()
    boxes, calls, indices = vocalizations.boxes, scene.calls, networks.backbone.label_indices
    shared, areas, label_areas = compare_boxes(boxes, calls.boxes)
    iou = compute_iou(shared, areas, label_areas)
    classes = np.array([indices.get(name, -1) if name != NOISE else -1 for name in calls.species], int)
    is_candidate = features.candidates[:, :, None] == classes  # [detections, candidates, calls]
    # With times alone, simultaneous birds fit equally well, so the candidates' order decides between them.
    ranks = 1 + np.arange(is_candidate.shape[1])
    preference = (is_candidate / ranks[:, None]).max(axis=1) * np.isnan(calls.boxes[:, 2])
    matches = match_boxes((iou + preference) * (iou >= WHOLE_IOU) * (calls.species != NOISE))
    in_time = compare_boxes(boxes, calls.boxes * [1, 1, np.nan, np.nan])[0] > 0
    is_within = shared >= FRAGMENT_SHARE * areas
    low_hz, high_hz = calls.boxes[:, 2:].T
    in_band = ~((boxes[:, 2:3] > high_hz) | (boxes[:, 3:] < low_hz))
    targets, species = np.zeros((len(boxes), len(ranks) + 1), np.float32), np.full(len(boxes), -2)
    for row, match in enumerate(matches):
        is_part = (is_candidate[row] & is_within[row]).any(axis=1)
        # An unlabelled sound may be a faint song of a labelled species, but not in another band or excerpt.
        is_possible = is_candidate[row] & in_band[row]
        if scene.subjects is not None:
            subjects = scene.subjects[vocalizations.owner[: len(scene.subjects)] == row]
            is_possible &= (subjects[:, None] == calls.species).sum(axis=0) >= FRAGMENT_SHARE * len(subjects)
        is_part &= is_possible.any(axis=1)
        is_excluded = (is_candidate[row].any(axis=1) & ~is_possible.any(axis=1)).any() and not is_possible[0].any()
        if match >= 0 and calls.species[match] != UNKNOWN:
            targets[row, :-1] = is_candidate[row, :, match]
            species[row] = classes[match] if classes[match] >= 0 else -2
        elif is_part.any():
            targets[row, is_part.argmax()] = FRAGMENT_TARGET
        elif not (scene.is_exhaustive or is_excluded) or (in_time[row] & (calls.species == UNKNOWN)).any():
            continue
        elif scene.source == "no-birds":
            species[row] = -1
        targets[row, -1] = 1 - targets[row].sum()
    return SceneExamples(scene.source, features, targets, species)


def fit_fusion(parts: Sequence[SceneExamples]) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    targets = np.concatenate([part.targets * SOURCE_WEIGHTS[part.source] for part in parts])
    evidence = np.concatenate([part.features.evidence for part in parts]).astype(np.float32)[targets.any(axis=1)]
    mean, scale = evidence.mean(axis=(0, 1)), evidence.std(axis=(0, 1)) + 1e-3
    inputs = torch.tensor((evidence - mean) / scale)
    weights = torch.tensor(targets[targets.any(axis=1)] / targets.sum())
    shapes = {"hidden": (len(EVIDENCE), HIDDEN_WIDTH), "hidden_bias": (HIDDEN_WIDTH,), "output": (HIDDEN_WIDTH,)}
    shapes |= {"linear": (len(EVIDENCE),), "bias": (1,)}
    parameters = {name: (0.1 * torch.randn(shape)).requires_grad_() for name, shape in shapes.items()}

    def compute_loss() -> torch.Tensor:
        hidden = torch.tanh(inputs @ parameters["hidden"] + parameters["hidden_bias"])
        logits = inputs @ parameters["linear"] + hidden @ parameters["output"] + parameters["bias"]
        penalty = sum(parameters[name].square().sum() for name in ("hidden", "output", "linear"))
        return -(torch.nn.functional.pad(logits, (0, 1)).log_softmax(1) * weights).sum() + PENALTY * penalty

    minimize_loss(list(parameters.values()), compute_loss, 300)
    fitted = {name: values.detach().numpy() for name, values in parameters.items()} | {"mean": mean, "scale": scale}
    fitted |= {name: fitted[name] * LOGIT_SCALE for name in ("output", "linear", "bias")}
    fitted["bias"] += LOGIT_SHIFT
    return {f"fusion.{name}": values for name, values in fitted.items()}


def select_references(parts: Sequence[SceneExamples]) -> dict[str, np.ndarray]:
    """Return a few detections of each species and of other sounds, which `train` uses as negative examples."""
    features = Features.concatenate([part.features for part in parts])
    species = np.concatenate([part.species for part in parts])
    order = np.random.default_rng(0).permutation(np.flatnonzero((species > -2) & features.local.any(axis=1)))
    limits = {index: NON_BIRD_REFERENCES if index < 0 else REFERENCES_PER_SPECIES for index in np.unique(species)}
    rows = np.concatenate([order[species[order] == index][:limit] for index, limit in limits.items()])
    arrays = features.take(rows)._asdict() | {"species": species[rows].astype(np.int16)}
    return {f"reference.{name}": values for name, values in arrays.items()}
