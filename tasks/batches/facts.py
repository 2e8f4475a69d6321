"""The fact job: compute the facts of one part from the analysis of its blocks."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import polars as pl

from dawnchorus.core.storage.checksums import CHECKSUM_KEY, PLACEHOLDER, read_verified, write_with_checksum
from dawnchorus.core.storage.manifest import FACTS, Part
from dawnchorus.core.storage.results import get_published_store
from dawnchorus.tasks.aggregation.detection_facts import assign_to_blocks, build_detection_rows, build_event_rows
from dawnchorus.tasks.aggregation.effort import build_effort_minutes, find_recorded_intervals
from dawnchorus.tasks.aggregation.fact_jobs import FactJob
from dawnchorus.tasks.aggregation.window_facts import add_window_ends, build_window_facts
from dawnchorus.tasks.batches.sounds import match_events

ROW_GROUP_SIZE = 122_880  # DuckDB's default; it scans row groups in parallel


def build_facts(job: FactJob) -> Part:
    """Write the part's facts, unless a killed run finished them, and return the part with its row counts."""
    store, names = get_published_store(job.survey), job.part.get_file_names(FACTS)
    paths = {table: store.directory / name for table, name in names.items()}
    if not store.is_finished(*names.values()):
        for table, rows in _compute_facts(job):
            _write_fact_table(paths[table], rows)
    blocks = [pl.scan_parquet(read_verified(paths[table])).select("block") for table in ("events", "window_scores")]
    row_counts = dict(pl.concat(blocks).group_by("block").len().collect().iter_rows())
    return replace(job.part, rows={block: row_counts.get(block, 0) for block in job.part.keys})


def _write_fact_table(path: Path, rows: pl.DataFrame) -> None:
    """Use polars, which is twice as fast as pyarrow on wide tables. The buffer makes a full disk an OSError."""
    content = BytesIO()
    rows.write_parquet(
        content, compression_level=1, row_group_size=ROW_GROUP_SIZE, metadata={CHECKSUM_KEY: PLACEHOLDER}
    )
    with write_with_checksum(path) as temporary:
        temporary.write_bytes(content.getbuffer())


def _compute_facts(job: FactJob) -> Iterator[tuple[str, pl.DataFrame]]:
    windows = add_window_ends(job.read_rows(job.analysis.read_windows), job.recordings)
    yield from build_window_facts(windows, job.pieces, job.microphones).items()
    intervals = find_recorded_intervals(windows, job.pieces, job.microphones)
    events = assign_to_blocks(job.read_rows(job.analysis.read_events), job.pieces)
    detections = assign_to_blocks(job.read_rows(job.analysis.read_detections), job.pieces)
    names = job.read_rows(job.classification.read_names)
    members, groups, offsets = match_events(job, events, detections, names, intervals)
    yield "listening", build_effort_minutes(intervals, groups, job.recordings)
    yield "clock_offsets", offsets.with_columns(site=pl.lit(job.part.site))
    yield "detections", build_detection_rows(job, detections, names, members)
    yield "events", build_event_rows(job, events.drop("shape"), names)
