"""Train a new model for a survey: on labels and verdicts or, without enough of them, by adaptation."""

from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from pathlib import Path

from dawnchorus.core.atomic_io import write_directory_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.settings import STARTER_MODEL
from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.shards import load_analysis
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import write_table
from dawnchorus.core.taxonomy import list_bird_names
from dawnchorus.models.device import select_device
from dawnchorus.models.registry import SavedModel, read_model, write_model
from dawnchorus.models.survey_models import OUT_OF_FOLD_FILE, find_model, load_classifier
from dawnchorus.tasks.ingest import scan_cards
from dawnchorus.tasks.labels import describe_custom_names
from dawnchorus.tasks.metadata import resolve_metadata
from dawnchorus.tasks.training.adaptation import adapt_to_survey
from dawnchorus.tasks.training.labels import IS_SPECIES, read_all_labels
from dawnchorus.tasks.training.sources import SurveySnapshot
from dawnchorus.tasks.training.supervised import TrainedClassifier, train_on_labels

MIN_VERDICTS = 10


@dataclass(frozen=True)
class TrainingResult:
    model: SavedModel
    baseline_name: str
    notes: list[str]


def load_snapshot(survey: Survey) -> SurveySnapshot:
    """Hold the lock only while reading, so that a nightly run need not wait for training."""
    with lock_survey(survey):
        metadata = resolve_metadata(survey, scan_cards(survey, ()))
        return SurveySnapshot(survey, metadata, load_analysis(survey, metadata.recordings))


def train_model(survey: Survey, labels_path: Path | None, exhaustive: bool) -> TrainingResult:
    if exhaustive and labels_path is None:
        raise UsageError("--exhaustive describes the files given with --labels. Give those too, or leave it out.")
    snapshot, starter = load_snapshot(survey), find_model(survey, STARTER_MODEL)
    notes = list(select_device(survey.settings.device).notes)
    labels = read_all_labels(survey, snapshot.metadata.recordings, labels_path, exhaustive, notes)
    calls = labels.filter(IS_SPECIES)
    if labels_path and calls.is_empty():
        raise UsageError(f"{labels_path} names no species, only noise and unknown sounds. Label some calls too.")
    notes += describe_custom_names(calls["label"])
    if labels_path or len(calls) >= MIN_VERDICTS:
        trained = train_on_labels(snapshot, labels)
        notes += list_unexpected_notes(snapshot, set(calls["label"]))
    else:
        trained = adapt_to_survey(snapshot, load_classifier(starter.directory))
        if len(labels):
            notes.append(f"Verdicts are used once they confirm {MIN_VERDICTS} calls; so far they confirm {len(calls)}.")
    return TrainingResult(_save_model(survey, starter, trained), survey.settings.model, [*notes, *trained.notes])


def list_unexpected_notes(snapshot: SurveySnapshot, species: set[str]) -> list[str]:
    expected = snapshot.get_expected_species()
    unexpected = sorted(species.intersection(list_bird_names()) - expected)
    note = (
        f"No site expects {', '.join(unexpected)} now. Once a model that was trained on them is current, the range "
        "model's lists gain them; a species list of your own must be edited."
    )
    return [note] if expected and unexpected else []


def _save_model(survey: Survey, starter: SavedModel, trained: TrainedClassifier) -> SavedModel:
    extractor = survey.settings.extractor.model_dump()
    settings = {"starter": starter.model_id, "dawnchorus": version("dawnchorus"), "extractor": extractor}
    paths = (survey.models / f"{trained.card.kind}-{number}" for number in count(1))
    directory = next(path for path in paths if not path.exists())
    with write_directory_atomically(directory) as temporary:
        write_model(temporary, trained.classifier.weights, trained.card.model_copy(update={"settings": settings}))
        if trained.out_of_fold is not None:
            write_table(temporary / OUT_OF_FOLD_FILE, trained.out_of_fold)
    return read_model(directory)
