"""Compare a survey's stored inputs with its published tables, so that no publication holds less than the last one."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from dawnchorus.core.audio.identity import ID_SEPARATOR
from dawnchorus.core.errors import DamagedFileError, DawnchorusError
from dawnchorus.core.progress import format_count
from dawnchorus.core.storage.backup import can_restore
from dawnchorus.core.storage.checksums import has_parquet_footer
from dawnchorus.core.storage.label_log import get_log_path, read_actions
from dawnchorus.core.storage.manifest import Manifest, read_manifest
from dawnchorus.core.storage.removals import list_removed_ids
from dawnchorus.core.storage.results import read_published_table
from dawnchorus.core.storage.shards import Analysis
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import read_table

_TOLERANCE_S = 0.01
_ANALYSIS_SETTINGS = {"extractor", "isolated"}


def require_no_loss(survey: Survey, analysis: Analysis, recordings: pl.DataFrame) -> None:
    if losses := list(describe_losses(survey, analysis, recordings)):
        raise DawnchorusError(
            f"{' '.join(losses)} The published tables are unchanged, and finished work is kept. To publish without "
            f"what is lost, run `dawnchorus check --repair --accept-loss` on {survey.root}."
        )


def require_complete_shards(analysis: Analysis, recording_ids: Collection[str]) -> None:
    """Raise DamagedFileError now for a shard of these recordings, which may be erased before a stage reads it."""
    is_rebuildable = pl.col("frozen_model_id").is_null() & pl.col("recording_id").is_in(list(recording_ids))
    for shard in analysis.chunks.filter("has_sound", is_rebuildable)["shard"].unique():
        for path in analysis.paths.list_table_paths(shard):
            if not has_parquet_footer(path):
                raise DamagedFileError(path)


def describe_losses(survey: Survey, analysis: Analysis, recordings: pl.DataFrame) -> Iterator[str]:
    """Yield the cause and the remedy of each kind of loss."""
    manifest = read_manifest(survey)
    published = read_published_table(survey, manifest, "recordings", ["recording_id", "path", "analysed_s", "usable_s"])
    if published is not None:
        published = published.filter(pl.col("usable_s") > 0)
        absent = published.join(recordings, on="recording_id", how="anti")
        if len(lost := _select_unindexed(survey, absent)):
            yield (
                f"{survey.file_index} is missing or out of date: it lacks {_describe_recordings(lost)}. "
                f"{_suggest_restore(survey, survey.file_index)}, or run on all the survey's cards again; they are not "
                "analysed twice."
            )
        if len(lost := _select_unanalysed(published.join(recordings, on="recording_id", how="semi"), analysis)):
            yield _describe_lost_analysis(survey, manifest, analysis, _describe_recordings(lost))
    if count := _count_lost_entries(survey, manifest):
        yield (
            f"{get_log_path(survey)} and its second copy lack {count:,} of the published verdicts and labels. Restore "
            "it from a backup. Until then, `dawnchorus export csv --table verdicts` still writes them."
        )


def _select_unindexed(survey: Survey, absent: pl.DataFrame) -> pl.DataFrame:
    """A recording that is absent but indexed was superseded, as a partial copy is by the complete file."""
    absent = absent.filter(~pl.col("recording_id").is_in(list_removed_ids(survey)))
    if absent.is_empty() or not survey.file_index.exists():
        return absent
    indexed = read_table(survey.file_index, ["content_id", "is_taken"]).filter("is_taken")["content_id"]
    content_id = pl.col("recording_id").str.split(ID_SEPARATOR).list.first()
    return absent.filter(~content_id.is_in(indexed.drop_nulls().str.split(ID_SEPARATOR).list.first().implode()))


def _select_unanalysed(published: pl.DataFrame, analysis: Analysis) -> pl.DataFrame:
    stored = analysis.chunks.group_by("recording_id").agg(stored_s=(pl.col("end_s") - pl.col("start_s")).sum())
    is_shorter = pl.col("stored_s").fill_null(0) < pl.col("analysed_s") - _TOLERANCE_S
    return published.join(stored, on="recording_id", how="left").filter(is_shorter)


def _describe_lost_analysis(survey: Survey, manifest: Manifest, analysis: Analysis, recordings: str) -> str:
    state = read_published_table(survey, manifest, "survey_state")
    current = survey.settings.model_dump(include=_ANALYSIS_SETTINGS)
    if state is not None and not json.loads(state["settings"].item()).items() >= current.items():
        return (
            f"[extractor] or `isolated` has changed in {survey.settings_file}, and there are no results with the new "
            f"settings for {recordings}. Run on those cards, or restore the settings."
        )
    return (
        f"{analysis.paths.chunk_index_file} is missing or out of date: it lacks {recordings}. "
        f"{_suggest_restore(survey, analysis.paths.chunk_index_file)}, or run on those cards again."
    )


def _suggest_restore(survey: Survey, path: Path) -> str:
    return (
        "Delete it, so that its second copy is used" if can_restore(survey.root, path) else "Restore it from a backup"
    )


def _count_lost_entries(survey: Survey, manifest: Manifest) -> int:
    """An entry that a reviewer withdrew is not lost, because its action remains in the log."""
    tables = (read_published_table(survey, manifest, name, ["entry_id"]) for name in ("verdicts", "labels"))
    entry_ids = [entry_id for table in tables if table is not None for entry_id in table["entry_id"]]
    action_ids = {action.action_id for action in read_actions(survey)} if entry_ids else set()
    return sum(entry_id.rpartition("-")[0] not in action_ids for entry_id in entry_ids)


def _describe_recordings(recordings: pl.DataFrame) -> str:
    return f"{format_count(len(recordings), 'published recording')}, such as {recordings['path'].sort()[0]}"
