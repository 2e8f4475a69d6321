"""Paths of the analysis results.

A shard is the result of one batch. It is committed by its receipt, and is immutable. Each set of analysis settings has
its own directories, so results never mix, and restoring a setting restores its results.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dawnchorus.core.birdnet_files import BACKBONE_ID
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.settings import Settings
from dawnchorus.core.storage.results import ResultStore
from dawnchorus.core.storage.survey import Survey

# Increment it, with a migration, when the same audio, settings and starter model would give different results.
ANALYSIS_VERSION = 1
SHARD_TABLES = ("events", "detections", "windows")


def get_settings_id(settings: Settings) -> str:
    # Defaults are excluded, so that a setting added by a later release does not change this id.
    changed = settings.extractor.model_dump(exclude_defaults=True)
    return f"{BACKBONE_ID}-{compute_fingerprint(ANALYSIS_VERSION, changed, settings.isolated)[:8]}"


@dataclass(frozen=True)
class AnalysisPaths:
    results: Path
    features: Path

    @classmethod
    def from_survey(cls, survey: Survey) -> Self:
        name = get_settings_id(survey.settings)
        return cls(survey.data / "analysis" / name, survey.features / name)

    @property
    def chunk_index_file(self) -> Path:
        """The receipts of earlier runs, merged into one file."""
        return self.results / "ledger.parquet"

    @property
    def receipts(self) -> ResultStore:
        return ResultStore(self.results / "receipts")

    @property
    def names(self) -> Path:
        return self.results / "names"

    def get_name_store(self, model_id: str) -> ResultStore:
        return ResultStore(self.names / model_id)

    def get_names_path(self, shard: str, model_id: str) -> Path:
        return self.get_name_store(model_id).directory / get_shard_file_name(shard)

    def get_table_path(self, shard: str, kind: str) -> Path:
        return self.results / kind / shard[0] / get_shard_file_name(shard)

    def list_table_paths(self, shard: str) -> list[Path]:
        return [self.get_table_path(shard, kind) for kind in SHARD_TABLES]

    def get_features_path(self, shard: str) -> Path:
        return self.features / shard[0] / get_shard_file_name(shard)

    def has_features(self, shard: str) -> bool:
        return self.get_features_path(shard).exists()


def get_shard_file_name(shard: str) -> str:
    return f"{shard}.parquet"
