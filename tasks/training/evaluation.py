"""Evaluate a model against labels: the paper's Table 4, end-to-end detection, and the hit rates of Figure 6."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.progress import show_progress
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.core.storage.survey import Survey
from dawnchorus.models.classifier import Classifier
from dawnchorus.models.device import select_device
from dawnchorus.models.networks import load_survey_networks
from dawnchorus.models.probability import softmax
from dawnchorus.models.registry import SavedModel
from dawnchorus.models.survey_models import load_classifier, require_compatible_model
from dawnchorus.tasks.batches.channel import Channel
from dawnchorus.tasks.batches.planning import MAX_CHUNK_S
from dawnchorus.tasks.classification import CONFIDENCE_FLOOR
from dawnchorus.tasks.labels import describe_custom_names
from dawnchorus.tasks.training.clips import Calls, read_clips
from dawnchorus.tasks.training.labels import fingerprint_files, merge_synonyms, read_file_labels
from dawnchorus.tasks.training.metrics import compute_detection_scores, compute_f1_scores, match_detections
from dawnchorus.tasks.training.training import list_unexpected_notes, load_snapshot

# Table 4's rows: context and classifier, with the heads that it sums and the paper's micro and macro F1 on its data.
TABLE_4: dict[tuple[str, str], tuple[tuple[str, ...], float | None, float | None]] = {
    ("local", "LCC"): (("lcc",), 0.793, 0.685),
    ("local", "BN-PT isolated"): ((), 0.265, 0.296),
    ("local", "BN-FT isolated"): (("local",), 0.780, 0.717),
    ("local", "LCC + BN-FT isolated"): (("lcc", "local"), 0.883, 0.820),
    ("global", "BN-PT"): ((), 0.619, 0.622),
    ("global", "BN-FT"): (("window",), 0.877, 0.921),
    ("both", "starter"): ((), None, None),
    ("both", "DCC"): ((), 0.946, None),
}
_PREDICTION_COLUMNS = ("context", "classifier", "species", "call_type", "true_species", "true_type")


def evaluate_model(survey: Survey, model: SavedModel, labels_path: Path, exhaustive: bool) -> dict[str, Any]:
    snapshot, notes = load_snapshot(survey), list(select_device(survey.settings.device).notes)
    labels = read_file_labels(labels_path, exhaustive, survey, snapshot.metadata.recordings, notes)
    labels = merge_synonyms(labels, model.labels_by_species)
    networks, threshold = load_survey_networks(survey), survey.settings.threshold
    classifier = load_classifier(require_compatible_model(survey, model).directory)
    predictions, outcomes, recordings = [], [], set()
    # By recording, for those that are labelled as a whole.
    present, detected = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    with show_progress("Evaluating", labels["recording"].n_unique()) as advance:
        # Exhaustive labels make `read_clips` read whole files.
        for clip in read_clips(labels.with_columns(is_exhaustive=True), MAX_CHUNK_S, notes):
            channel = Channel.from_samples(networks, clip.samples, clip.top_hz)
            vocalizations, features = channel.detect_vocalizations(isolate_every=survey.settings.isolated)
            species, _, confidence = (values[:, 0] for values in classifier.rank_species(features))
            is_selected = confidence >= CONFIDENCE_FLOOR
            if expected := snapshot.get_expected_species(clip.recording):
                is_selected &= np.isin(species, [*expected, *model.labels_by_species])
            boxes, species, confidence = (values[is_selected] for values in (vocalizations.boxes, species, confidence))
            if clip.present:
                present[clip.recording].update(clip.present)
                detected[clip.recording].update(species[confidence >= threshold])
            else:
                outcomes.append(match_detections(boxes, species, confidence, clip.calls))
            if len(calls := clip.calls.take(clip.calls.has_species)):
                rows = _classify_calls(channel, classifier, calls)
                predictions.append(rows.with_columns(recording=pl.lit(clip.recording)))
            advance(clip.recording not in recordings)
            recordings.add(clip.recording)
    if not recordings:
        raise DawnchorusError(" ".join([f"None of the recordings in {labels_path} can be read.", *notes[:3]]))

    if trained_on := set(fingerprint_files(labels)).intersection(model.card.data.get("files", ())):
        notes.append(f"The model was trained on {len(trained_on)} of these recordings, so the figures are optimistic.")
    if predictions and not exhaustive:
        notes.append("Without --exhaustive, unlabelled calls count as wrong detections, so precision is a lower bound.")
    names = set(labels["label"])
    return {
        "model": model.name,
        "model_id": model.model_id,
        "recordings": len(recordings),
        "threshold": threshold,
        "naming": _compute_table_4(pl.concat(predictions)) if predictions else [],
        "detection": compute_detection_scores(outcomes, threshold) if predictions else None,
        "hit_rates": _compute_hit_rates(present, detected, model),
        "notes": [*notes, *describe_custom_names(names), *list_unexpected_notes(snapshot, names)],
    }


def _classify_calls(channel: Channel, classifier: Classifier, calls: Calls) -> pl.DataFrame:
    """Return a row for each call and row of Table 4. BirdNET and the starter choose among all of BirdNET's birds."""
    backbone, (vocalizations, features, local) = channel.networks.backbone, channel.describe_boxes(calls.boxes)
    rankings = {("both", "starter"): channel.networks.starter.rank_species(features)}
    rankings["both", "DCC" if classifier.classes else "starter"] = classifier.rank_species(features)
    for key, (heads, *_) in TABLE_4.items():
        if heads and classifier.classes:
            # The call is known to be a bird, so the class of all other sounds is excluded.
            probabilities = softmax(np.sum([classifier.score_head(features, head) for head in heads], axis=0))
            rankings[key] = classifier.sum_call_types(probabilities).sort_species()
    best = {key: (ranking.species[:, 0], ranking.call_type[:, 0]) for key, ranking in rankings.items()}
    birds = np.array(backbone.labels, object)[backbone.is_bird]
    window_logits = channel.windows.output.logits[channel.windows.compute_overlaps(vocalizations.boxes).argmax(axis=1)]
    for key, logits in {("local", "BN-PT isolated"): local.output.logits, ("global", "BN-PT"): window_logits}.items():
        best[key] = birds[logits[:, backbone.is_bird].argmax(axis=1)], np.full(len(calls), None)
    rows = [(*key, *row) for key in best for row in zip(*best[key], calls.species, calls.call_type, strict=True)]
    return pl.DataFrame(rows, schema=dict.fromkeys(_PREDICTION_COLUMNS, pl.String), orient="row")


def _compute_table_4(predictions: pl.DataFrame) -> list[dict[str, Any]]:
    table = []
    for (context, classifier), (_, micro, macro) in TABLE_4.items():
        if len(rows := predictions.filter(context=context, classifier=classifier)):
            typed = rows.drop_nulls("true_type").with_columns(
                true_species=pl.concat_str("true_species", "true_type", separator="/"),
                species=pl.concat_str("species", pl.col("call_type").fill_null(""), separator="/"),
            )
            has_types = len(typed) and rows["call_type"].is_not_null().any()
            table.append(
                {"context": context, "classifier": classifier, "calls": len(rows), "by_species": _score_f1(rows)}
                | {"by_call_type": _score_f1(typed) if has_types else None, "paper": {"micro": micro, "macro": macro}}
            )
    return table


def _score_f1(predictions: pl.DataFrame) -> dict[str, dict[str, float]]:
    return compute_f1_scores(*(predictions[name].to_numpy() for name in ("true_species", "species", "recording")))


def _compute_hit_rates(present: dict[str, set[str]], detected: dict[str, set[str]], model: SavedModel) -> list[dict]:
    rows = []
    for species in sorted(set().union(*present.values()) - {NOISE, UNKNOWN}):
        hits = [species in detected[key] for key in present if species in present[key]]
        false_hits = [species in detected[key] for key in present if species not in present[key]]
        rows.append(
            {
                "species": species,
                "training_labels": model.labels_by_species.get(species, 0),
                "recordings": len(hits),
                "hit_rate": round(sum(hits) / len(hits), 3),
                "other_recordings": len(false_hits),
                "false_rate": round(sum(false_hits) / len(false_hits), 3) if false_hits else None,
            }
        )
    return rows
