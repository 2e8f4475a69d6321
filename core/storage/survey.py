"""The survey directory: its paths and its format version."""

import json
import os
import sys
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dawnchorus.core.atomic_io import write_text_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.backup import STATE_PATTERNS, restore_files
from dawnchorus.core.storage.user_files import find_user_file

if TYPE_CHECKING:
    from dawnchorus.core.settings import Settings

FORMAT_VERSION = 2


@dataclass(unsafe_hash=True)
class Survey:
    root: Path

    def __post_init__(self) -> None:
        self.database = self.root / "survey.duckdb"
        self.data = self.root / "data"
        self.format_file = self.data / "format.toml"
        self.file_index = self.data / "catalogue.parquet"
        self.removals_file = self.data / "removed.parquet"
        self.reports = self.root / "reports"
        self.labels = self.root / "labels"
        self.models = self.root / "models"
        self.clips = self.root / "clips"
        self.exports = self.root / "exports"

    @property
    def settings_file(self) -> Path:
        return find_user_file(self.root / "survey.toml")

    @property
    def recorders_file(self) -> Path:
        return find_user_file(self.root / "recorders.csv")

    @property
    def species_file(self) -> Path:
        return find_user_file(self.root / "species.txt")

    @property
    def exclusions_file(self) -> Path:
        return find_user_file(self.root / "exclusions.csv")

    @classmethod
    def open(cls, path: Path | str, *, create: bool = False) -> Self:
        survey = cls(Path(path).expanduser().resolve())
        if os.access(survey.data, os.W_OK):
            for note in restore_files(survey.root, STATE_PATTERNS):
                print(note, file=sys.stderr)
        if create and not (survey.format_file.exists() or survey.database.exists()):
            try:
                survey.write_format()
            except OSError as error:
                raise UsageError(
                    f"Cannot create a survey in {survey.root}: {error.strerror}. Use another path."
                ) from None
        survey.check_format()
        return survey

    def write_format(self, *, is_migrating: bool = False, frozen_model: str = "") -> None:
        lines = ["is_migrating = true"] * is_migrating
        lines += [f"frozen_model = {json.dumps(frozen_model, ensure_ascii=False)}"] * bool(frozen_model)
        lines.append(f"version = {FORMAT_VERSION}")  # last, so that a truncated file is invalid
        write_text_atomically(self.format_file, "".join(f"{line}\n" for line in lines))

    def _read_format(self) -> dict[str, Any]:
        return tomllib.loads(self.format_file.read_text(encoding="utf-8"))

    @property
    def format_version(self) -> int:
        return int(self._read_format()["version"])

    @property
    def needs_migration(self) -> bool:
        return self.format_version < FORMAT_VERSION or "is_migrating" in self._read_format()

    @property
    def frozen_model(self) -> str:
        """The name of the model that classified the recordings migrated from format 1; empty if there are none."""
        return str(self._read_format().get("frozen_model", ""))

    def check_format(self) -> None:
        try:
            version = self.format_version
        except FileNotFoundError, NotADirectoryError:
            if self.database.exists():
                raise UsageError(
                    f"{self.format_file} is missing, although {self.database.name} has results. Restore {self.data} "
                    f"from a backup, or delete it and {self.database.name} to analyse all cards again."
                ) from None
            raise UsageError(
                f"{self.root} is not a survey. Create it with `dawnchorus run CARDS --survey {self.root}`."
            ) from None
        except ValueError, KeyError, TypeError:
            raise UsageError(f"{self.format_file} does not state a format version. Restore it from a backup.") from None
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{self.root} has survey format {version}, and this dawnchorus reads up to format {FORMAT_VERSION}. "
                "Upgrade dawnchorus to open it."
            )

    @cached_property
    def settings(self) -> Settings:
        """The settings at first access, so that an edit cannot take effect during a run."""
        from dawnchorus.core.settings_file import read_settings  # loads pydantic

        return read_settings(self.settings_file)

    @property
    def features(self) -> Path:
        return self.root / Path(self.settings.features).expanduser()


def save_settings(survey: Survey, **values: Any) -> Survey:
    """Store the values that are not None, and return the survey with them applied."""
    from dawnchorus.core.settings_file import update_settings  # loads pydantic

    update_settings(survey.settings_file, values)
    return Survey(survey.root)
