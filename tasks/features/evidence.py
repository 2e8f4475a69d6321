"""Select each vocalization's candidate species from the whole taxonomy, and compute the evidence for each."""

import numpy as np

from dawnchorus.core.storage.features import Features
from dawnchorus.models.fusion import CANDIDATE_COUNT, EVIDENCE
from dawnchorus.models.lcc.outputs import DESCRIPTORS, Vocalizations
from dawnchorus.models.probability import sigmoid, softmax
from dawnchorus.tasks.features.global_context import GlobalContext
from dawnchorus.tasks.features.local_context import REPEAT_SIMILARITY, LocalContext

FLOOR_LOGIT = -9.0
CONTEXT_S = 30.0
# A window's logit is limited to the local logit plus this times the sound's share of the surrounding foreground.
# Without the limit, every sound in a chorus is classified as the one species that dominates the window.
MAX_SUPPORT_LOGIT = 5.0
SIMILARITY_TEMPERATURE = 0.1
_CLASSES_PER_ROW = 8  # only the top classes of some window or exemplar can be candidates


def build_features(sounds: Vocalizations, windows: GlobalContext, local: LocalContext, is_bird: np.ndarray) -> Features:
    classes = _select_classes(np.vstack([windows.output.logits, local.output.logits]), is_bird)
    window_logits, exemplar_logits = (_reduce_logits(item.output.logits, classes, is_bird) for item in (windows, local))
    similarities, gaps_s, log_cells = sounds.similarities, sounds.gaps_s, sounds.get_descriptor("log_cells")
    exemplar_similarities, overlaps = similarities[:, local.exemplars], windows.compute_overlaps(sounds.boxes)
    # Where no exemplar is similar enough, -1 selects a padding row.
    nearest = np.column_stack([np.full(len(sounds), REPEAT_SIMILARITY - 0.1), exemplar_similarities]).argmax(axis=1) - 1
    padded_logits = np.pad(exemplar_logits, ((0, 1), (0, 0)), constant_values=FLOOR_LOGIT)
    padded_similarities = np.column_stack([exemplar_similarities, np.full(len(sounds), 0.4, np.float32)])
    local_logits = padded_logits[nearest]
    pooled_logits = _compute_masked_max(overlaps >= 0.5 * overlaps.max(axis=1, keepdims=True).clip(1e-6), window_logits)
    weights = np.exp((similarities - 1) / (2 * SIMILARITY_TEMPERATURE)) * (similarities > 0.5)
    in_context = (windows.compute_overlaps(sounds.boxes, CONTEXT_S) > 0).astype(np.float32)
    odds = np.exp(exemplar_logits)
    total_odds = odds.sum(axis=0) + np.exp(FLOOR_LOGIT + 2)
    by_class = {
        "local": local_logits,
        "repeats_local": softmax(padded_similarities / (2 * SIMILARITY_TEMPERATURE)) @ padded_logits,
        "window": pooled_logits,
        "repeats_window": weights @ pooled_logits / weights.sum(axis=1, keepdims=True),
        "context": np.log(in_context @ sigmoid(window_logits) / in_context.sum(axis=1, keepdims=True).clip(1) + 1e-4),
        # A different sound nearby may explain a window's score, and a larger simultaneous one may be the same bird.
        "rival": _compute_masked_max((gaps_s < 2) & (similarities < 0.6), local_logits),
        "larger": _compute_masked_max((gaps_s < 0.2) & (log_cells > log_cells[:, None]), local_logits),
        # The exemplars that score highest for a species show its song and its band in this recording.
        "best_similarity": exemplar_similarities @ odds / total_odds,
        "best_band_overlap": sounds.band_overlaps[:, local.exemplars] @ odds / total_odds,
    }
    prior = local_logits + 0.5 * by_class["repeats_local"] + 0.4 * (pooled_logits + by_class["repeats_window"])
    selected = np.argsort(-prior[:, :-1], axis=1, kind="stable")[:, :CANDIDATE_COUNT]
    evidence = _stack_evidence(sounds, by_class, selected, weights.sum(axis=1, keepdims=True))
    local_embeddings = np.pad(local.output.embeddings, ((0, 1), (0, 0)))[nearest]
    arrays = evidence, sounds.embeddings, local_embeddings, windows.output.embeddings[overlaps.argmax(axis=1)]
    return Features(classes[selected].astype(np.int16), *(array.astype(np.float16) for array in arrays))


def _stack_evidence(sounds: Vocalizations, by_class: dict, selected: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Return [n, CANDIDATE_COUNT, EVIDENCE] for the `selected` columns of the [n, classes + 1] arrays in `by_class`."""
    values = {name: np.take_along_axis(array, selected, axis=1) for name, array in by_class.items()}
    values |= {f"best_{name}": by_class[name][:, :-1].max(axis=1, keepdims=True) for name in ("local", "window")}
    values |= {f"non_bird_{name}": by_class[name][:, -1:] for name in ("local", "window")}
    limit = values["local"] + MAX_SUPPORT_LOGIT * sounds.shares[:, None]
    values |= {name: np.minimum(values[name], limit) for name in ("window", "repeats_window", "context")}
    values |= {name: sounds.descriptors[:, [index]] for index, name in enumerate(DESCRIPTORS)}
    values["log_share"] = np.log(sounds.shares)[:, None]
    values["log_duration"] = np.log(sounds.boxes[:, 1:2] - sounds.boxes[:, :1]).clip(max=1.5)
    values["log_repeats"] = np.log(repeats).clip(max=2)
    return np.stack([np.broadcast_to(values[name], selected.shape) for name in EVIDENCE], 2)


def _select_classes(logits: np.ndarray, is_bird: np.ndarray) -> np.ndarray:
    birds = np.flatnonzero(is_bird)
    count = min(_CLASSES_PER_ROW, len(birds) - 1)
    return birds[np.unique(np.argpartition(-logits[:, birds], count, axis=1)[:, : count + 1])]


def _reduce_logits(logits: np.ndarray, classes: np.ndarray, is_bird: np.ndarray) -> np.ndarray:
    """Return the logits of `classes`, followed by a column with the highest non-bird logit."""
    non_bird_logits = logits[:, ~is_bird].max(axis=1, initial=FLOOR_LOGIT)
    return np.column_stack([logits[:, classes], non_bird_logits]).clip(FLOOR_LOGIT, 8)


def _compute_masked_max(masks: np.ndarray, logits: np.ndarray) -> np.ndarray:
    rows = [logits[mask].max(axis=0, initial=FLOOR_LOGIT) for mask in masks]
    return np.array(rows, np.float32).reshape(len(masks), logits.shape[1])
