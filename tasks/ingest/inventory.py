"""Build the inventory: the recordings on the cards and all those that the survey has seen before."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from dawnchorus.core.card_paths import resolve_card_paths
from dawnchorus.core.storage.removals import read_removals
from dawnchorus.core.storage.schemas import PROBLEMS, RECORDINGS
from dawnchorus.core.storage.stage_outputs import Inventory
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.ingest import deduplication
from dawnchorus.tasks.ingest.extracted_clips import CLIP_KIND, summarise_clips
from dawnchorus.tasks.ingest.file_index import read_file_index, write_file_index
from dawnchorus.tasks.ingest.recorders import disambiguate_recorders, infer_missing_headers
from dawnchorus.tasks.ingest.scanner import CardScanner

_THREAD_COUNT = 8  # hides the latency of a network drive; the parsing itself uses one core
_SAVE_INTERVAL_S = 30
_MIX_MESSAGE = "It mixes or duplicates tracks that have separate files, so it was not analysed. No action is needed."
_DUPLICATE_MESSAGE = (
    "It has the same audio as {}, though its name states another time. They are counted once, at {}. "
    "Delete the copy whose name is wrong."
)


def scan_cards(
    survey: Survey,
    cards: Sequence[Path],
    progress: Callable[[int, int], object] = lambda done, total: None,
    *,
    take: bool = True,
) -> Inventory:
    """Read the headers of new files, calling `progress(done, total)` after each batch.

    If `take` is false, the cards' recordings are in the returned inventory but are not added to the survey.
    """
    index = read_file_index(survey)
    if not cards:
        return _build_inventory(index, read_removals(survey), [], scan_number=-1)
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        scanner, saved_at = CardScanner(index, resolve_card_paths(cards), pool), time.monotonic()
        for done, total in scanner.read_headers():
            progress(done, total)
            if time.monotonic() - saved_at > _SAVE_INTERVAL_S:
                write_file_index(survey, scanner.index)
                saved_at = time.monotonic()
        scanner.finish_scan(take=take)
    write_file_index(survey, scanner.index)
    return _build_inventory(scanner.index, read_removals(survey), scanner.transient_problems, scanner.scan_number)


def _build_inventory(
    index: pl.DataFrame, removals: pl.DataFrame, transient_problems: list[dict[str, str]], scan_number: int
) -> Inventory:
    is_on_cards = (pl.col("last_seen") == scan_number) & ~pl.col("is_gone")
    index = index.filter(pl.col("is_taken") | is_on_cards)
    files = deduplication.assign_recording_ids(index)
    recordings = deduplication.drop_superseded(deduplication.merge_copies(files))
    mixes = deduplication.find_mix_tracks(recordings)
    recordings = deduplication.shift_continuation_files(recordings.join(mixes, on="recording_id", how="anti"))
    recordings = disambiguate_recorders(infer_missing_headers(recordings), files)
    # After the names are assigned, because recorders.csv refers to those of the remaining recorders.
    removed, recordings = (recordings.join(removals, on="recording_id", how=how) for how in ("semi", "anti"))
    tables = (_select_unusable_files(index), recordings)
    notes = pl.concat(table.select("path", "folder", "is_gone", "notes") for table in tables)
    notes = notes.filter(pl.col("notes").list.len() > 0).explode("notes").unnest("notes")
    problems = [
        notes.filter(pl.col("kind") != CLIP_KIND).select(PROBLEMS.names),
        summarise_clips(notes.filter(~pl.col("is_gone"), kind=CLIP_KIND)),
        mixes.select("path", kind=pl.lit("mix_track"), message=pl.lit(_MIX_MESSAGE)),
        _find_duplicate_problems(files, recordings),
        create_table(transient_problems, PROBLEMS),
    ]
    removed_files = removals.filter(pl.col("recording_id").is_null())
    return Inventory(
        recordings=recordings.select(RECORDINGS.names).sort("recorder", "clock_time", "recording_id"),
        problems=pl.concat(problems).join(removed_files, on="path", how="anti").sort(PROBLEMS.names),
        available_ids=set(recordings.filter(is_on_cards)["recording_id"]),
        removed=removed.select(RECORDINGS.names),
        skipped_count=len(removed.filter(is_on_cards)),
    )


def _select_unusable_files(index: pl.DataFrame) -> pl.DataFrame:
    """Keep reporting a bad file after its card is erased, but not after the file is moved, fixed or deleted."""
    is_present, is_usable = ~pl.col("is_gone"), pl.col("content_id").is_not_null()
    index = index.with_columns(has_present_copy=is_usable & is_present.any().over("content_id"))
    has_newer_copy = pl.col("first_seen") < pl.col("first_seen").max().over("name", "size")
    is_resolved = pl.col("has_present_copy").any().over("folder") | (~is_usable.any().over("folder") & has_newer_copy)
    return index.filter(~is_usable & (is_present | ~is_resolved))


def _find_duplicate_problems(files: pl.DataFrame, recordings: pl.DataFrame) -> pl.DataFrame:
    copies = files.filter(~pl.col("is_gone")).select("recording_id", "path", copy_time="clock_time")
    copies = copies.join(recordings.select("recording_id", "clock_time", "time_source"), on="recording_id")
    selected_path = pl.col("path").filter(pl.col("copy_time") == pl.col("clock_time")).min().over("recording_id")
    message = pl.format(_DUPLICATE_MESSAGE, selected_path, pl.col("clock_time").dt.strftime("%Y-%m-%d %H:%M:%S"))
    is_duplicate = (pl.col("copy_time") != pl.col("clock_time")) & (pl.col("time_source") == "file_name")
    return copies.with_columns(kind=pl.lit("duplicate"), message=message).filter(is_duplicate).select(PROBLEMS.names)
