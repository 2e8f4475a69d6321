"""Fit the heads for each fold, the DCC on their held-out scores, and then the final heads."""

from collections import Counter
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dawnchorus.models.classifier import DCC_INPUTS, HEADS, Classifier, prepare_embeddings
from dawnchorus.models.fusion import compute_confidences
from dawnchorus.models.probability import normalize_rows
from dawnchorus.models.registry import CallType
from dawnchorus.tasks.training.examples import Examples

HEAD_PENALTY = {"lcc": 1e-4, "local": 2e-5, "window": 2e-5}
# The DCC starts from these weights, and retains them where there are too few recordings to fit it.
DCC_PRIOR = {"lcc": 0.3, "local": 0.5, "window": 0.25, "starter": 0.6, "similarity": 3, "quality": 2, "is_custom": 2}
DCC_PRIOR_BIAS = -4.0
DCC_PENALTY = 1.0  # divided by the number of recordings, which are the independent observations
# In a single recording, the starter may be naming another bird that sings at the same time.
CONFUSION_CONFIDENCE, CONFUSION_RECORDINGS = 0.3, 2
_MASKED_LOGIT = -1e4


class FittedClassifiers(NamedTuple):
    final: Classifier
    by_fold: dict[int, Classifier]  # each without that fold's recordings


def fit_classifier(
    starter: Classifier, classes: tuple[CallType, ...], examples: Examples, folds: Mapping[str, int], expected: Set[str]
) -> FittedClassifiers:
    """`expected` has the species on the survey's lists, or is empty if it has none."""
    fold = np.array([folds.get(recording, -1) for recording in examples.recording], int)
    has_class = ~examples.allowed[:, -1]
    fold[examples.recording == ""] = np.arange((examples.recording == "").sum()) % (max(folds.values(), default=0) + 1)
    base = {name: values for name, values in starter.weights.items() if name.startswith("fusion.")}

    def fit_heads(rows: np.ndarray) -> Classifier:
        subset = examples.take(rows)
        overridable = find_overridable_species(starter, classes, subset, expected)
        return Classifier(base | _fit_heads(subset) | {"overridable": overridable}, starter.labels, classes)

    splits = [int(number) for number in np.unique(fold[has_class]) if (has_class & (fold != number)).any()]
    by_fold = {number: fit_heads(fold != number) for number in splits}
    originals = {number: examples.take((fold == number) & examples.is_original) for number in splits}
    held_out = {number: _score_held_out(by_fold[number], originals[number]) for number in splits}
    recording_count = len(set(examples.recording[has_class]))

    def add_dcc(classifier: Classifier, left_out: int | None) -> Classifier:
        parts = [part for number, part in held_out.items() if number != left_out]
        return replace(classifier, weights={**classifier.weights, **_fit_dcc(parts, DCC_PENALTY / recording_count)})

    final = add_dcc(fit_heads(np.ones(len(fold), bool)), None)
    return FittedClassifiers(final, {number: add_dcc(classifier, number) for number, classifier in by_fold.items()})


def find_overridable_species(
    starter: Classifier, classes: tuple[CallType, ...], examples: Examples, expected: Set[str]
) -> np.ndarray:
    """Return bool [labels, classes]: the species is not expected, or the starter gives it to that class's calls."""
    labels, class_species = np.array(starter.labels), np.array([item.species for item in classes])
    overridable = np.zeros((len(labels), len(classes)), bool)
    overridable[~np.isin(labels, list(expected or labels))] = True
    calls = examples.take(~examples.allowed[:, -1])
    is_named = compute_confidences(starter.weights, calls.features.evidence) >= CONFUSION_CONFIDENCE
    for species in set(class_species):
        is_own = calls.allowed[:, :-1][:, class_species == species].any(axis=1)
        rows, ranks = np.nonzero(is_named & is_own[:, None])
        pairs = set(zip(calls.features.candidates[rows, ranks], calls.recording[rows], strict=True))
        min_count = min(CONFUSION_RECORDINGS, len(set(calls.recording[is_own])))
        for label, count in Counter(label for label, _ in pairs).items():
            overridable[label] |= (class_species == species) & (count >= min_count)
    return overridable


def compute_partial_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Return, for each row, minus the log of the probability of the allowed classes. The last class has logit 0."""
    logits = functional.pad(logits, (0, 1))
    return logits.logsumexp(-1) - logits.masked_fill(~allowed, _MASKED_LOGIT).logsumexp(-1)


def minimize_loss(parameters: list[Tensor], compute_loss: Callable[[], Tensor], iteration_count: int = 80) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=iteration_count, history_size=20, line_search_fn="strong_wolfe")

    def compute_gradients() -> Tensor:
        optimizer.zero_grad()
        (loss := compute_loss()).backward()
        return loss

    optimizer.step(compute_gradients)


def _fit_heads(examples: Examples) -> dict[str, np.ndarray]:
    shares = examples.allowed / examples.allowed.sum(axis=1, keepdims=True)
    # Rare classes count more than their share, though not as much as common ones.
    balance = shares @ (1 / np.sqrt(shares.sum(axis=0) + 1))
    weights: dict[str, np.ndarray] = {}
    for head in HEADS:
        inputs = prepare_embeddings(examples.features, head)
        weights |= _fit_head(head, inputs, examples.allowed, balance / balance.sum())
    local = prepare_embeddings(examples.features, "local")
    members = (shares * ~examples.allowed[:, -1:])[:, :-1]
    prototypes = normalize_rows(members.T @ normalize_rows(local - local.mean(axis=0))).T
    return weights | {"local.mean": local.mean(axis=0), "local.prototypes": prototypes.astype(np.float32)}


def _fit_head(head: str, inputs: np.ndarray, allowed: np.ndarray, balance: np.ndarray) -> dict[str, np.ndarray]:
    mean, scale = inputs.mean(axis=0), 5.0  # the scale only conditions the problem for L-BFGS
    values, targets = torch.tensor((inputs - mean) * scale), torch.tensor(allowed)
    shares = torch.tensor(balance).float()
    weight = torch.zeros(inputs.shape[1], allowed.shape[1] - 1, requires_grad=True)
    bias = torch.full((allowed.shape[1] - 1,), -3.0, requires_grad=True)

    def compute_loss() -> Tensor:
        penalty = HEAD_PENALTY[head] * (scale**2 * weight.square().sum() + 0.1 * bias.square().sum())
        return compute_partial_loss(values @ weight + bias, targets) @ shares + penalty

    minimize_loss([weight, bias], compute_loss)
    scaled = weight.detach().numpy() * np.float32(scale)
    return {f"{head}.weight": scaled, f"{head}.bias": bias.detach().numpy() - mean @ scaled}


def _score_held_out(classifier: Classifier, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Return the DCC's inputs and the allowed classes. A class that the fold lacks counts as other sounds."""
    is_seen = classifier.weights["local.prototypes"].any(axis=0)
    inputs, allowed = classifier.collect_dcc_inputs(examples.features), examples.allowed & np.append(is_seen, True)
    inputs[:, ~is_seen] = np.nan
    allowed[~allowed.any(axis=1), -1] = True
    return inputs, allowed


def _fit_dcc(parts: list[tuple[np.ndarray, np.ndarray]], penalty: float) -> dict[str, np.ndarray]:
    prior = torch.tensor([*(DCC_PRIOR[name] for name in DCC_INPUTS), DCC_PRIOR_BIAS])
    change = torch.zeros_like(prior, requires_grad=True)
    if parts:
        inputs, allowed = (torch.tensor(np.concatenate(column)) for column in zip(*parts, strict=True))
        is_unseen, inputs = inputs[:, :, 0].isnan(), functional.pad(inputs.nan_to_num(), (0, 1), value=1)

        def compute_loss() -> Tensor:
            logits = (inputs @ (prior * (1 + change))).masked_fill(is_unseen, _MASKED_LOGIT)
            return compute_partial_loss(logits, allowed).mean() + penalty * change.square().sum()

        minimize_loss([change], compute_loss)
    fitted = (prior * (1 + change)).detach().numpy()
    return {"dcc.weight": fitted[:-1], "dcc.bias": fitted[-1:]}
