"""Restore or delete damaged files. The stages then rebuild what is missing, as they do any unfinished work."""

from collections.abc import Sequence

import polars as pl

from dawnchorus.core.settings import STARTER_MODEL
from dawnchorus.core.storage.backup import restore_files, update_backup
from dawnchorus.core.storage.label_log import open_log
from dawnchorus.core.storage.manifest import get_manifest_path, get_published_directory, read_manifest
from dawnchorus.core.storage.paths import AnalysisPaths
from dawnchorus.core.storage.shards import CHUNK_INDEX, merge_receipts, read_chunk_index
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import write_table
from dawnchorus.tasks.integrity.inspection import AUTOMATIC_REMEDIES, Damage, Remedy

# The history of runs cannot be recomputed, and the others show whether the next publication would lose anything.
_BACKED_UP_TABLES = ("runs", "recordings", "verdicts", "labels")


def restore_survey(survey: Survey, *, verify_all: bool = False) -> list[str]:
    """Restore files from their second copies, and return notes for the user."""
    return [*restore_files(survey.root, verify_all=verify_all), *open_log(survey).restore_copies()]


def back_up_survey(survey: Survey) -> list[str]:
    """Update the second copies after a publication. Return notes about files that were lost during the run."""
    notes, given = restore_files(survey.root), read_manifest(survey).given
    paths = [survey.settings_file, survey.recorders_file, survey.format_file, survey.file_index, survey.removals_file]
    paths += [get_manifest_path(survey), *(get_published_directory(survey) / given[name] for name in _BACKED_UP_TABLES)]
    paths += survey.data.glob(f"analysis/*/{AnalysisPaths.from_survey(survey).chunk_index_file.name}")
    paths += survey.data.glob("positions/**/[!.]*.parquet")
    model_names = filter(None, (STARTER_MODEL, survey.settings.model, survey.frozen_model))
    paths += (path for name in model_names for path in (survey.models / name).glob("[!.]*.*"))
    update_backup(survey.root, (path for path in paths if path.is_file()))
    return notes


def delete_damaged_files(survey: Survey, damage: Sequence[Damage], *, accept_loss: bool) -> None:
    """With `accept_loss`, also delete the files that cannot be rebuilt, and forget the shards that need them."""
    lost = [item for item in damage if accept_loss and item.remedy not in AUTOMATIC_REMEDIES]
    for item in damage:
        if item in lost or item.remedy in (Remedy.REBUILD, Remedy.REANALYSE, Remedy.DISCARD):
            item.path.unlink(missing_ok=True)
    if shards := [item.shard for item in lost if item.shard]:
        merge_receipts(paths := AnalysisPaths.from_survey(survey))
        write_table(paths.chunk_index_file, read_chunk_index(paths).filter(~pl.col("shard").is_in(shards)), CHUNK_INDEX)
