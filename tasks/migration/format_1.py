"""Migrate format 1, which classified single notes, to format 2. Needs no audio, deletes nothing, and is idempotent.

Notes of one species are grouped into detections, which keep their species and `model_id` until `run --reanalyse`.
"""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow as pa
import soundfile

from dawnchorus.core.atomic_io import rename_path, write_directory_atomically, write_file_atomically
from dawnchorus.core.audio.clips import Clip, encode_clip
from dawnchorus.core.boxes import compute_run_ids
from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.progress import show_progress
from dawnchorus.core.settings import STARTER_MODEL
from dawnchorus.core.storage.clip_files import get_example_clip_path, list_example_clip_ids, read_example_clip_span
from dawnchorus.core.storage.database import is_published
from dawnchorus.core.storage.paths import AnalysisPaths
from dawnchorus.core.storage.schemas import DETECTION_PREFIX, DETECTIONS, EVENTS, NAMES
from dawnchorus.core.storage.shards import CHUNK_INDEX, ORIGIN
from dawnchorus.core.storage.stage_outputs import Metadata
from dawnchorus.core.storage.survey import Survey, save_settings
from dawnchorus.core.storage.tables import create_table, write_table
from dawnchorus.models.registry import CARD_FILE, SavedModel

BACKBONE_ID = "birdnet-2.4"  # the only one of format 1
MIN_CONFIDENCE = 0.1  # less confident notes are grouped separately, or they would link a bird's songs
_CHUNK_KEY = ["recording_id", "chunk_s"]


def migrate_analyses(survey: Survey, metadata: Metadata) -> None:
    """Convert the stored results. The caller holds the lock, calls `freeze_model` first, and publishes afterwards."""
    list_ids = {site: compute_fingerprint(sorted(expected))[:8] for site, expected in metadata.expected.items()}
    lists = metadata.recordings.select("recording_id", list_id=pl.col("site").replace(list_ids))
    model_id = SavedModel.from_directory(survey.models / survey.frozen_model).model_id if survey.frozen_model else ""
    for source in sorted((survey.data / "analysis").glob("[!.]*")):
        target = source.with_name(f"{BACKBONE_ID}-{source.name}")
        if re.fullmatch("[0-9a-f]{8}", source.name) and not target.exists():
            with write_directory_atomically(target) as temporary:
                _migrate_analysis(survey, source, AnalysisPaths(temporary, temporary), model_id, lists)


def freeze_model(survey: Survey) -> Survey:
    """Record which model classified the survey, and rename the old starter so that the new one is installed."""
    starter = survey.models / STARTER_MODEL
    old_starter = SavedModel.from_directory(starter) if (starter / CARD_FILE).exists() else None
    old_starter = old_starter if old_starter and old_starter.card.format == 1 else None
    if survey.format_version == 1:
        if is_published(survey):
            _read_table(survey.file_index)  # the earlier release can still rebuild it, if the format is unchanged
        name = survey.settings.model
        frozen = (old_starter.model_id if old_starter else "") if name == STARTER_MODEL else name
        survey.write_format(is_migrating=True, frozen_model=frozen)
    if old_starter:
        rename_path(starter, survey.models / old_starter.model_id)
    return save_settings(Survey(survey.root), model=STARTER_MODEL)


def _migrate_analysis(survey: Survey, source: Path, target: AnalysisPaths, model_id: str, lists: pl.DataFrame) -> None:
    old = AnalysisPaths(source, source)
    receipt_names = sorted(name for name in old.receipts.list_names() if name.endswith(".json"))
    receipts = [row for name in receipt_names for row in json.loads((old.receipts.directory / name).read_bytes())]
    is_merged = old.chunk_index_file.exists() or (not receipts and (source / "names").exists())
    stored = [_read_table(old.chunk_index_file)] if is_merged else []
    index = pl.concat([*stored, create_table(receipts, CHUNK_INDEX)], how="diagonal_relaxed")
    index = index.unique(["recording_id", "start_s"], keep="last").sort("recording_id", "start_s")
    # Results of other settings may come from another model. The latest is the one that was current then.
    models = sorted((source / "names").glob("[!.]*"), key=lambda path: (path.name == model_id, path.stat().st_mtime))
    model_id, clip_ids = models[-1].name if models else model_id, list_example_clip_ids(survey)
    name_files: dict[str, dict[str, Path]] = {}
    store = old.get_name_store(model_id)
    for name in sorted(name for name in store.list_names() if name.endswith(".parquet")):
        shard, list_id, _ = name.split(".")
        name_files.setdefault(shard, {})[list_id] = store.directory / name
    shards = index.filter("has_sound").join(lists, on="recording_id", how="left").partition_by("shard", as_dict=True)
    with show_progress("Upgrading the survey", len(shards)) as advance:
        for (shard,), chunks in shards.items():
            if shard not in name_files:
                raise DawnchorusError(
                    f"{store.directory} has no names for shard {shard}, so the survey cannot be upgraded. "
                    "Restore that directory, or finish the last run with dawnchorus 0.1.0 on a copy of the survey."
                )
            events = _read_table(old.get_table_path(shard, "events"))
            events, detections, names = group_notes(events, _read_names(name_files[shard], chunks))
            write_table(target.get_table_path(shard, "events"), events, pa.schema([*EVENTS, *ORIGIN]))
            write_table(target.get_table_path(shard, "detections"), detections, pa.schema([*DETECTIONS, *ORIGIN]))
            write_table(target.get_names_path(shard, model_id), names, pa.schema([*NAMES, *ORIGIN]))
            _link_file(old.get_table_path(shard, "windows"), target.get_table_path(shard, "windows"))
            _migrate_clips(survey, events.filter(pl.col("event_id").is_in(clip_ids)))
            advance(1)
    write_table(target.chunk_index_file, index.with_columns(frozen_model_id=pl.lit(model_id)), CHUNK_INDEX)


def group_notes(events: pl.DataFrame, names: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return the events with `detection_id`, the detections, and their names: those of their most confident note."""
    keys = [*_CHUNK_KEY, "channel", "scientific_name", "is_confident"]
    notes = events.join(names.filter(rank=1).select("event_id", "scientific_name", "confidence"), on="event_id")
    notes = notes.with_columns(is_confident=pl.col("confidence") >= MIN_CONFIDENCE).sort(*keys, "start_s", "event_id")
    notes = notes.with_columns(run=compute_run_ids(keys)).sort(
        "run", "snr_db", "event_id", descending=[False, True, False]
    )
    detections = notes.group_by("run", maintain_order=True).agg(
        pl.col("event_id", *_CHUNK_KEY, "shard", "channel", "snr_db", "peak_s", "peak_hz", "level_db").first(),
        pl.col("start_s", "low_hz").min(),
        pl.col("end_s", "high_hz", "is_cut").max(),
        best_note_id=pl.col("event_id").get(pl.col("confidence").arg_max()),
    )
    memberships = notes.join(detections.select("run", detection_id=DETECTION_PREFIX + pl.col("event_id")), on="run")
    events = events.join(
        memberships.select("event_id", "detection_id"), on="event_id", how="left", maintain_order="left"
    )
    names = detections.select("event_id", "best_note_id").join(
        names.rename({"event_id": "best_note_id"}), on="best_note_id"
    )
    return events, detections.sort(*_CHUNK_KEY, "channel", "start_s", "event_id"), names.sort("event_id", "rank")


def _read_names(files: dict[str, Path], chunks: pl.DataFrame) -> pl.DataFrame:
    """Read each chunk's names. Format 1 had a file for each species list, and fell back to the last file."""
    return pl.concat(
        _read_table(files.get(str(list_id)) or files[max(files)]).join(list_chunks, on="recording_id", how="semi")
        for (list_id,), list_chunks in chunks.group_by("list_id")
    )


def _migrate_clips(survey: Survey, events: pl.DataFrame) -> None:
    """Store each note's clip, which was centred on the note, under its detection's id and with its start time."""
    for event in events.drop_nulls("detection_id").iter_rows(named=True):
        anchor_file = get_example_clip_path(survey, event["detection_id"].removeprefix(DETECTION_PREFIX))
        if anchor_file.stem == event["event_id"] or not anchor_file.exists():
            with suppress(soundfile.LibsndfileError):  # the report recreates a damaged clip
                samples, rate_hz = soundfile.read(get_example_clip_path(survey, event["event_id"]), dtype="float32")
                content = encode_clip(Clip(samples, rate_hz, read_example_clip_span(survey, event)[0]))
                with write_file_atomically(anchor_file) as temporary:
                    temporary.write_bytes(content)
                for preview in survey.clips.glob(f"previews/{anchor_file.stem}.*"):
                    preview.unlink()


def _read_table(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path, glob=False, hive_partitioning=False)
    except OSError, pl.exceptions.PolarsError:
        raise DawnchorusError(
            f"{path} is missing or damaged, so the survey cannot be upgraded. Restore it, then run the command again."
        ) from None


def _link_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)
