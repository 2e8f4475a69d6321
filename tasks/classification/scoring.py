"""Classify a survey's detections from their stored features: one file for each shard and model."""

from dataclasses import dataclass
from itertools import batched

import numpy as np
import polars as pl
import pyarrow as pa

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.checksums import verify_files
from dawnchorus.core.storage.feature_files import read_arrays
from dawnchorus.core.storage.features import Features
from dawnchorus.core.storage.paths import AnalysisPaths, get_shard_file_name
from dawnchorus.core.storage.schemas import NAMES
from dawnchorus.core.storage.shards import ORIGIN, Analysis
from dawnchorus.core.storage.stage_outputs import Classification
from dawnchorus.core.storage.survey import Survey
from dawnchorus.models.classifier import Ranking
from dawnchorus.models.survey_models import get_current_model, list_models_in_use, load_classifier, read_out_of_fold

CONFIDENCE_FLOOR = 0.01
SHARDS_PER_JOB = 16


@dataclass(frozen=True)
class ClassificationJob:
    survey: Survey
    shards: tuple[str, ...]

    def __str__(self) -> str:
        return f"Classify shards {self.shards[0]} to {self.shards[-1]}"


def plan_classification(survey: Survey, analysis: Analysis) -> list[ClassificationJob]:
    shards = filter(analysis.paths.has_features, list_unclassified_shards(survey, analysis))
    return [ClassificationJob(survey, group) for group in batched(shards, SHARDS_PER_JOB, strict=False)]


def classify_shards(job: ClassificationJob) -> None:
    model, paths = get_current_model(job.survey), AnalysisPaths.from_survey(job.survey)
    classifier, store = load_classifier(model.directory), paths.get_name_store(model.model_id)
    for shard in job.shards:
        verify_files([paths.get_features_path(shard)])
        keys, arrays = read_arrays(paths.get_features_path(shard), Features._fields)
        keys, features = keys.with_row_index("row"), Features(*arrays)
        # One chunk at a time, because a matrix product's rounding depends on its size, and a shard's size on the run.
        chunks = keys.partition_by("recording_id", "chunk_s") or [keys]
        rankings = (classifier.rank_species(features.take(rows["row"].to_numpy())) for rows in chunks)
        names = map(tabulate_ranking, chunks, rankings, strict=True)
        store.write_result(get_shard_file_name(shard), pl.concat(names), pa.schema([*NAMES, *ORIGIN]))


def tabulate_ranking(keys: pl.DataFrame, ranking: Ranking) -> pl.DataFrame:
    """Return the rows of `keys`, once for each species that reaches CONFIDENCE_FLOOR, with the columns of NAMES."""
    rows, ranks = np.nonzero(ranking.confidence >= CONFIDENCE_FLOOR)
    return keys[rows].with_columns(
        rank=pl.Series(ranks + 1, dtype=pl.Int8),
        scientific_name=pl.Series(ranking.species[rows, ranks].tolist(), dtype=pl.String),
        call_type=pl.Series(ranking.call_type[rows, ranks].tolist(), dtype=pl.String),
        confidence=pl.Series(ranking.confidence[rows, ranks].round(4), dtype=pl.Float32),
    )


def list_unclassified_shards(survey: Survey, analysis: Analysis) -> list[str]:
    """Return the shards that the current model has not classified."""
    finished = analysis.paths.get_name_store(get_current_model(survey).model_id).list_names()
    shards = analysis.chunks.filter("has_sound", pl.col("frozen_model_id").is_null())["shard"].unique().sort()
    return [shard for shard in shards if get_shard_file_name(shard) not in finished]


def load_classification(survey: Survey, analysis: Analysis) -> Classification:
    model, models = get_current_model(survey), list_models_in_use(survey)
    if unclassified := list_unclassified_shards(survey, analysis):
        count = analysis.chunks.filter(pl.col("shard").is_in(unclassified))["recording_id"].n_unique()
        raise DawnchorusError(
            f"Model {model.name} cannot classify {count} recordings, because their features are not in "
            f"{survey.features}, and tables never mix two models. Restore the features, run on that audio again, or "
            "select the previous model with `dawnchorus model use`. `dawnchorus check` lists any missing results."
        )
    chunks = analysis.chunks.with_columns(model_id=pl.col("frozen_model_id").fill_null(model.model_id))
    return Classification(
        model.model_id,
        dict(chunks.select("recording_id", "model_id").iter_rows()),
        pl.concat(map(read_out_of_fold, models)),
        model.labels_by_species,
        sorted({name for item in models for name in item.custom_species}),
        analysis.paths,
        chunks,
    )
