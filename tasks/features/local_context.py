"""Run the backbone on isolated vocalizations. Repeats of a sound reuse the output of their clearest example."""

from itertools import batched
from typing import NamedTuple

import numpy as np

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.models.backbones.base import Backbone, BackboneOutput
from dawnchorus.models.lcc.outputs import Vocalizations
from dawnchorus.tasks.features.global_context import GlobalContext, run_backbone
from dawnchorus.tasks.features.isolation import create_mask, isolate_window

REPEAT_SIMILARITY = 0.82  # a vocalization this similar to an exemplar needs no forward pass
GATE_LOGIT, GATE_MARGIN_S = -3.0, 3.0  # a faint sound is scored only if a bird reaches this logit within this margin
CLEAR_SNR_DB = 18.0
# A sound with a smaller share of the foreground is usually an echo or a harmonic, unless it is clear and as loud as
# any simultaneous one. Skipping those halves the forward passes in a chorus.
MIN_SHARE, LOUDEST_RANGE_DB = 0.17, 3.0
# A steady sound is a song if a bird reaches STEADY_LOGIT on it in isolation, is within STEADY_MARGIN of that in the
# mean of its windows, and drops by STEADY_MARGIN when the sound is erased.
STEADY_LOGIT, STEADY_MARGIN = 0.0, 2.0
_BATCH_SIZE = 64  # bounds the memory of the isolated windows


class LocalContext(NamedTuple):
    exemplars: np.ndarray  # indices of the scored vocalizations
    output: BackboneOutput  # one row for each exemplar


def select_exemplars(sounds: Vocalizations, windows: GlobalContext, is_bird: np.ndarray) -> np.ndarray:
    """Select, in descending order of clarity, each vocalization that resembles no earlier exemplar."""
    best_logits = windows.output.logits[:, is_bird].max(axis=1)
    has_bird = ((windows.compute_overlaps(sounds.boxes, GATE_MARGIN_S) > 0) & (best_logits >= GATE_LOGIT)).any(axis=1)
    snr_db, log_cells = sounds.get_descriptor("snr_db"), sounds.get_descriptor("log_cells")
    # A clear call of a species outside the backbone's classes still needs its embedding, for training.
    is_clear = (snr_db >= CLEAR_SNR_DB) & (sounds.get_descriptor("bird_logit") > 0)
    is_loudest = snr_db >= ((sounds.gaps_s < 0) * snr_db).max(axis=1, initial=0) - LOUDEST_RANGE_DB
    is_eligible = (has_bird | is_clear) & ((sounds.shares >= MIN_SHARE) | (is_loudest & (snr_db >= CLEAR_SNR_DB)))
    exemplars = []
    for index in np.argsort(-(snr_db + 3 * log_cells + 30 * sounds.get_descriptor("quality")), kind="stable"):
        if is_eligible[index]:
            exemplars.append(index)
            is_eligible &= sounds.similarities[index] < REPEAT_SIMILARITY
    return np.sort(np.array(exemplars, int))


class LocalScorer(NamedTuple):
    backbone: Backbone
    samples: np.ndarray
    floor: np.ndarray  # the background's power, [bands, seconds]

    def score_exemplars(self, sounds: Vocalizations, exemplars: np.ndarray, *, erase: bool = False) -> LocalContext:
        """Score a window centred on each exemplar. `erase` inverts the mask, which attenuates only the exemplar."""

        def create_window(index: int) -> np.ndarray:
            centre_s, first_column, mask = create_mask(sounds, index, self.backbone.window_s)
            window = isolate_window(self.samples, first_column, mask ^ erase, self.floor[:, int(centre_s)])
            return window[: round(self.backbone.window_s * SAMPLE_RATE_HZ)]

        batches = list(batched(exemplars, _BATCH_SIZE, strict=False)) or [()]
        outputs = [run_backbone(self.backbone, [create_window(index) for index in batch]) for batch in batches]
        return LocalContext(exemplars, BackboneOutput(*map(np.concatenate, zip(*outputs, strict=True))))

    def select_steady_songs(self, sounds: Vocalizations, windows: GlobalContext) -> tuple[Vocalizations, LocalContext]:
        """Return the steady sounds that are birds, each as its own exemplar."""
        overlaps = windows.compute_overlaps(sounds.boxes)
        mean_logits = overlaps / overlaps.sum(axis=1, keepdims=True).clip(1e-9) @ windows.output.logits
        is_candidate = (mean_logits >= STEADY_LOGIT - STEADY_MARGIN) & self.backbone.is_bird
        candidates, output = self.score_exemplars(sounds, np.flatnonzero(is_candidate.any(axis=1)))
        is_bird = is_candidate[candidates] & (output.logits >= STEADY_LOGIT)
        # A loud bird leaks into an insect's isolated band, but it also remains when that band is erased.
        rows = np.flatnonzero(is_bird.any(axis=1))
        erased = self.score_exemplars(sounds, candidates[rows], erase=True).output
        rows = rows[(is_bird[rows] & (erased.logits <= output.logits[rows] - STEADY_MARGIN)).any(axis=1)]
        local = LocalContext(np.arange(len(rows)), BackboneOutput(*(values[rows] for values in output)))
        return sounds.take(candidates[rows]), local
