"""A survey's models, and which of them is current."""

import shutil
from functools import lru_cache
from pathlib import Path

import polars as pl

from dawnchorus.core.atomic_io import TEMPORARY_SUFFIX, write_directory_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.settings import STARTER_MODEL
from dawnchorus.core.storage.survey import Survey
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.classifier import Classifier
from dawnchorus.models.registry import CARD_FILE, STARTER_DIRECTORY, SavedModel, read_model

OUT_OF_FOLD_FILE = "out_of_fold.parquet"
OUT_OF_FOLD = pl.Schema({"event_id": pl.String, "scientific_name": pl.String, "confidence": pl.Float32})


def get_current_model(survey: Survey) -> SavedModel:
    return require_compatible_model(survey, find_model(survey, survey.settings.model))


def require_compatible_model(survey: Survey, model: SavedModel) -> SavedModel:
    """Return `model` if it was trained with this survey's starter, whose features it reads."""
    starter = find_model(survey, STARTER_MODEL)
    if starter.model_id not in (model.model_id, model.card.settings.get("starter")):
        raise UsageError(
            f"Model {model.name} was made with another starter model, so it cannot read this survey's features. "
            "Make it again from its labels with `dawnchorus train`, or choose another with `dawnchorus model use`."
        )
    return model


def list_models_in_use(survey: Survey) -> list[SavedModel]:
    """Return the current model and, in a migrated survey, the one whose classifications the older recordings retain."""
    return [find_model(survey, name) for name in filter(None, (survey.settings.model, survey.frozen_model))]


def list_labelled_species(survey: Survey) -> set[str]:
    """Return BirdNET's species in the labels of a model in use. Labels take precedence over the range model."""
    if survey.settings.model == STARTER_MODEL and not survey.frozen_model:
        return set()
    trained = (model for model in list_models_in_use(survey) if model.card.kind == "trained")
    return {name for model in trained for name in model.labels_by_species.keys() - model.custom_species}


def find_model(survey: Survey, name: str) -> SavedModel:
    directory = survey.models / name
    if name == STARTER_MODEL and not directory.exists():
        # The survey keeps its own copy, so that an upgrade of the package does not change its numbers.
        copy_model(STARTER_DIRECTORY, directory)
    if not (directory / CARD_FILE).exists():
        names = ", ".join(model.name for model in list_models(survey))
        raise UsageError(f"{survey.models} has no model {name!r}. Choose one with `dawnchorus model use`: {names}.")
    return read_model(directory)


def import_model(survey: Survey, name: str) -> SavedModel:
    """Return the survey's model with this name or id. A model directory from elsewhere is copied in first."""
    models = list_models(survey)
    if matches := [model for model in models if name in (model.name, model.model_id)]:
        return matches[0]
    if not (source := Path(name).expanduser()).is_dir():
        return find_model(survey, name)
    model_id = SavedModel.from_directory(source).model_id
    if not any(model.model_id == model_id for model in models):
        copy_model(source, survey.models / model_id)
    return import_model(survey, model_id)


def list_models(survey: Survey) -> list[SavedModel]:
    directories = sorted(card.parent for card in survey.models.glob(f"[!.]*/{CARD_FILE}"))
    trained = [path for path in directories if path.name != STARTER_MODEL and path.suffix != TEMPORARY_SUFFIX]
    return [find_model(survey, STARTER_MODEL), *map(read_model, trained)]


def copy_model(source: Path, directory: Path) -> None:
    with write_directory_atomically(directory, may_lose_race=True) as temporary:
        for path in source.glob("*.*"):
            shutil.copyfile(path, temporary / path.name)


def read_out_of_fold(model: SavedModel) -> pl.DataFrame:
    path = model.directory / OUT_OF_FOLD_FILE
    return pl.read_parquet(path, glob=False) if path.exists() else pl.DataFrame(schema=OUT_OF_FOLD)


@lru_cache(maxsize=4)
def load_classifier(directory: Path) -> Classifier:
    model = read_model(directory)
    return Classifier(model.read_weights(), load_backbone().labels, model.card.classes)
