"""Verify every stored file of a survey, and find the remedy for each damaged one. Nothing is written."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import polars as pl

from dawnchorus.core.atomic_io import TEMPORARY_SUFFIX
from dawnchorus.core.errors import DamagedFileError
from dawnchorus.core.storage.backup import can_restore, get_backup_directory, get_backup_path, list_backed_up_files
from dawnchorus.core.storage.checksums import is_intact
from dawnchorus.core.storage.database import is_database_unmodified, is_published
from dawnchorus.core.storage.label_log import open_log
from dawnchorus.core.storage.manifest import get_manifest_path, get_published_directory, read_manifest
from dawnchorus.core.storage.paths import AnalysisPaths
from dawnchorus.core.storage.results import read_published_table
from dawnchorus.core.storage.shards import Analysis
from dawnchorus.core.storage.survey import Survey

_STORED_SUFFIXES = {".parquet", ".json", ".toml", ".duckdb", ".safetensors", ".flac", ".8bit", ".jpg"}
_THREAD_COUNT = 4  # hides the latency of a network drive; zlib releases the GIL
_ACCEPT_LOSS = "add --accept-loss to continue without"


class Remedy(Enum):
    RESTORE = "The repair restores it from its second copy."
    REBUILD = "The repair rebuilds it, without audio."
    REANALYSE = "The repair analyses its audio again."
    DISCARD = "No table depends on it. The repair deletes it, and it is made again when its audio is next used."
    POSTPONE = "Its remedy depends on the other damaged files, so check again after the repair."
    CONNECT_AUDIO = (
        "Restore it from your own backup, or run on the card of {audio} again. "
        f"If both are gone, run `dawnchorus check --repair` and {_ACCEPT_LOSS} the recordings in this file."
    )
    CHANGE_MODEL = (
        "An earlier model made it. Restore it from your own backup, or run on the card of {audio} with --reanalyse. "
        f"If both are gone, run `dawnchorus check --repair` and {_ACCEPT_LOSS} the recordings in this file."
    )
    RESCAN = (
        "Its second copy is damaged or missing too. Restore it from your own backup, or delete it and run on all the "
        "survey's cards again."
    )
    REPLACE = "It has no intact second copy. Restore it from your own backup, or delete it."


AUTOMATIC_REMEDIES = (Remedy.RESTORE, Remedy.REBUILD, Remedy.REANALYSE, Remedy.DISCARD, Remedy.POSTPONE)


@dataclass(frozen=True)
class Damage:
    path: Path
    is_missing: bool
    remedy: Remedy
    shard: str = ""  # the shard that is lost without this file
    audio_path: str = ""  # of one of that shard's recordings; an unreachable one, if there is any

    def __str__(self) -> str:
        state = "missing" if self.is_missing else "damaged"
        return f"{self.path} is {state}. {self.remedy.value.format(audio=self.audio_path)}"


@dataclass(frozen=True)
class Inspection:
    file_count: int
    size_bytes: int
    damage: list[Damage]
    pruned_count: int  # shards without features, which users may delete


def inspect_survey(
    survey: Survey,
    analysis: Analysis | None,
    recordings: pl.DataFrame | None,
    progress: Callable[[float, float], object] = lambda done, total: None,
) -> Inspection:
    """`analysis` and `recordings` are None if their indices cannot be read."""
    sizes = {path: path.stat().st_size for path in _list_stored_files(survey)}
    damaged, done_bytes, total_bytes = set(), 0, sum(sizes.values())
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        for (path, size_bytes), is_valid in zip(sizes.items(), pool.map(is_intact, sizes), strict=True):
            progress(done_bytes := done_bytes + size_bytes, total_bytes)
            if not is_valid:
                damaged.add(path)
    shard_files = _map_shard_files(survey, analysis) if analysis else {}
    features = {analysis.paths.get_features_path(shard): shard for shard in analysis.shards} if analysis else {}
    damaged |= {
        path for path in (*_list_required_files(survey), *shard_files) if path not in sizes and not path.exists()
    }
    damage = []
    for path in sorted(damaged):
        if analysis and recordings is not None and (shard := shard_files.get(path) or features.get(path)):
            damage.append(_describe_shard_damage(path, shard, analysis, recordings, damaged))
        else:
            damage.append(Damage(path, not path.exists(), _choose_remedy(survey, path, has_analysis=bool(analysis))))
    damage += _inspect_copies(survey)
    return Inspection(len(sizes), total_bytes, damage, len(features.keys() - sizes.keys()))


def _list_stored_files(survey: Survey) -> Iterator[Path]:
    features = AnalysisPaths.from_survey(survey).features
    for directory in (survey.data, features, survey.models, survey.labels / "clips", survey.clips):
        for parent, subdirectories, names in directory.walk(follow_symlinks=True):
            subdirectories[:] = [name for name in subdirectories if not name.endswith(TEMPORARY_SUFFIX)]
            paths = (parent / name for name in names if not name.startswith("."))
            yield from (path for path in paths if path.suffix in _STORED_SUFFIXES)


def _list_required_files(survey: Survey) -> Iterator[Path]:
    yield survey.format_file
    yield from list_backed_up_files(survey.root)
    manifest = read_manifest(survey)
    if manifest.totals.recordings:
        yield survey.file_index
    if manifest.size_bytes:  # otherwise it is of format 1, which has other files
        yield from (get_published_directory(survey) / name for name in manifest.list_file_names())
        indices = [survey.file_index, AnalysisPaths.from_survey(survey).chunk_index_file, get_manifest_path(survey)]
        yield from (
            get_backup_path(survey.root, path) for path in indices if manifest.totals.recordings and path.exists()
        )


def _map_shard_files(survey: Survey, analysis: Analysis) -> dict[Path, str]:
    """Return the shard of each file in use. Only a published shard is known to have been classified."""
    files = {path: shard for shard in analysis.shards for path in analysis.paths.list_table_paths(shard)}
    with suppress(DamagedFileError):
        manifest = read_manifest(survey)
        spans, state = (read_published_table(survey, manifest, name) for name in ("analysed_spans", "survey_state"))
        if spans is not None and state is not None:
            chunks = analysis.chunks.filter("has_sound").join(spans, on=["recording_id", "start_s"], how="semi")
            keys = chunks.select("shard", pl.col("frozen_model_id").fill_null(state["model_id"].item())).unique()
            files |= {analysis.paths.get_names_path(shard, model_id): shard for shard, model_id in keys.iter_rows()}
    return files


def _describe_shard_damage(
    path: Path, shard: str, analysis: Analysis, recordings: pl.DataFrame, damaged: set[Path]
) -> Damage:
    features, is_missing = analysis.paths.get_features_path(shard), not path.exists()
    if path.is_relative_to(analysis.paths.names) and features.exists() and features not in damaged:
        return Damage(path, is_missing, Remedy.REBUILD)
    chunks = analysis.chunks.filter(shard=shard).join(recordings, on="recording_id")
    unreachable = next((audio for audio in chunks["path"] if not os.access(audio, os.R_OK)), None)
    if chunks["frozen_model_id"].count():
        remedy = Remedy.CHANGE_MODEL
    elif unreachable:
        remedy = Remedy.DISCARD if path == features else Remedy.CONNECT_AUDIO
    else:
        remedy = Remedy.REANALYSE
    return Damage(path, is_missing, remedy, shard, unreachable or chunks["path"][0])


def _choose_remedy(survey: Survey, path: Path, *, has_analysis: bool) -> Remedy:
    if path.is_relative_to(get_backup_directory(survey.root)):
        return Remedy.REBUILD
    if can_restore(survey.root, path):
        return Remedy.RESTORE
    paths = AnalysisPaths.from_survey(survey)
    if path in (survey.file_index, paths.chunk_index_file):
        return Remedy.RESCAN
    caches = (get_published_directory(survey), survey.data / "sun", survey.data / "reviewed", get_manifest_path(survey))
    if any(map(path.is_relative_to, caches)):
        return Remedy.REBUILD
    if any(map(path.is_relative_to, (survey.clips, survey.labels / "clips", paths.receipts.directory))):
        return Remedy.DISCARD
    if path.is_relative_to(survey.data / "analysis") or path.is_relative_to(paths.features):
        return Remedy.DISCARD if has_analysis else Remedy.POSTPONE
    return Remedy.REPLACE


def _inspect_copies(survey: Survey) -> Iterator[Damage]:
    """The label log and `survey.duckdb` are verified against their other copies."""
    log = open_log(survey)
    for path in log.list_incomplete_copies():
        if path == log.path or read_manifest(survey).size_bytes:  # format 1 had no second copy
            yield Damage(path, not path.exists(), Remedy.RESTORE)
    if is_published(survey) and not (survey.database.exists() and is_database_unmodified(survey)):
        yield Damage(survey.database, not survey.database.exists(), Remedy.RESTORE)
