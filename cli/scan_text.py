"""The output of `dawnchorus scan`. It is plain text, so that no name is truncated or parsed as markup."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from dawnchorus.cli.text_table import format_table
from dawnchorus.core.progress import format_bytes, format_duration
from dawnchorus.core.spreadsheets.values import format_offset
from dawnchorus.core.storage.shards import read_analysis
from dawnchorus.core.storage.stage_outputs import Inventory, Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.local_workers import count_usable_cores
from dawnchorus.tasks.metadata.summary import find_gaps, summarise_recorders

# Estimates for a microphone-hour of chorus on a recent processor; a quiet one takes less of both.
_CORE_S_PER_HOUR, _START_S = 50, 10
_BYTES_PER_HOUR = 15e6
_MAX_GAPS, _MAX_FILES = 3, 10
_HEADINGS = ("site", "recorder", "make", "files", "audio", "channels", "first", "last", "clock", "position")


def describe_scan(survey: Survey, cards: Sequence[Path], inventory: Inventory, metadata: Metadata) -> str:
    recordings = metadata.recordings.filter(pl.col("recording_id").is_in(inventory.available_ids))
    problems = pl.concat([inventory.problems, metadata.problems])
    is_relevant = [pl.col("path").str.starts_with(str(root)) for root in (*cards, survey.root)]
    is_relevant.append(pl.col("path").is_in(recordings["path"].implode()) | (pl.col("kind") == "no_time"))
    parts = [_describe_problems(problems.filter(pl.any_horizontal(is_relevant)))]
    if len(recordings):
        parts = [
            _describe_recorders(recordings),
            _describe_gaps(recordings),
            *parts,
            _estimate_resources(survey, recordings),
        ]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _describe_recorders(recordings: pl.DataFrame) -> Iterator[str]:
    return format_table(_HEADINGS, map(_format_recorder, summarise_recorders(recordings).iter_rows(named=True)))


def _format_recorder(row: dict[str, Any]) -> tuple[str, ...]:
    clock = ["offset unknown" if offset_s is None else format_offset(offset_s) for offset_s in row["offsets_s"]]
    clock += [f"{row['untimed']:,} untimed"] * bool(row["untimed"])
    return (
        "-" if row["site"] == row["recorder"] else row["site"],
        row["recorder"],
        row["make"] or "-",
        f"{row['files']:,}",
        format_duration(row["duration_s"]),
        str(row["channels"]),
        *(f"{row[end]:%Y-%m-%d %H:%M}" if row[end] else "-" for end in ("first", "last")),
        ", ".join(clock),
        "-" if row["latitude"] is None else f"{row['latitude']:.3f}, {row['longitude']:.3f}",
    )


def _describe_gaps(recordings: pl.DataFrame) -> Iterator[str]:
    for (recorder,), recorder_gaps in find_gaps(recordings).group_by("recorder", maintain_order=True):
        longest = (
            recorder_gaps.top_k(_MAX_GAPS, by="duration_s").sort("from_local").drop("site", "recorder").iter_rows()
        )
        shown = [f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} ({format_duration(s)})" for start, end, s in longest]
        more = [f"{len(recorder_gaps) - _MAX_GAPS:,} shorter"] * (len(recorder_gaps) > _MAX_GAPS)
        yield f"Gaps in {recorder}: {'; '.join(shown + more)}"


def _describe_problems(problems: pl.DataFrame) -> Iterator[str]:
    if problems.is_empty():
        yield "No problems."
    for (kind,), rows in problems.sort("kind", "path").group_by("kind", maintain_order=True):
        yield f"{kind} ({len(rows):,})"
        for (message,), group in rows.head(_MAX_FILES).group_by("message", maintain_order=True):
            yield from (f"  {path}" for path in group["path"])
            yield f"    {message}"
        if len(rows) > _MAX_FILES:
            yield f"  and {len(rows) - _MAX_FILES:,} more; after a run, the table `problems` has them all"


def _estimate_resources(survey: Survey, recordings: pl.DataFrame) -> Iterator[str]:
    done = read_analysis(survey, recordings).chunks.group_by("recording_id")
    done_s = done.agg(done_s=(pl.col("end_s") - pl.col("start_s")).sum())
    remaining_s = (pl.col("duration_s") - pl.col("done_s").fill_null(0)).clip(0) * pl.col("channels")
    hours = recordings.join(done_s, on="recording_id", how="left").select(remaining_s.sum()).item() / 3600
    workers = survey.settings.workers or count_usable_cores()
    required, free = hours * _BYTES_PER_HOUR, shutil.disk_usage(survey.root).free
    yield f"{len(recordings):,} usable files from {recordings['recorder'].n_unique():,} recorders."
    if hours * 3600 < 0.01:
        yield "All of them have been analysed."
    else:
        yield (
            f"{hours:,.2f} microphone-hours are still to analyse: about "
            f"{format_duration(_START_S + hours * _CORE_S_PER_HOUR / workers)} on {workers} cores, and about "
            f"{format_bytes(required)} of disk ({format_bytes(free)} free)."
        )
    if required > free:
        yield "That may not fit. Free some space, or set `features` in survey.toml to a directory on a larger disk."
    yield f"Check sites, coordinates and clocks in {survey.recorders_file}, then give the cards to `dawnchorus run`."
