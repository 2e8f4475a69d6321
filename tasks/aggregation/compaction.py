"""Assign blocks to parts. A site's month is kept in a few large parts: stale blocks are dropped, small parts merged."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import polars as pl

from dawnchorus.core.local_time import HOUR_US, UNTIMED
from dawnchorus.core.storage.manifest import FACTS, Manifest, Part
from dawnchorus.tasks.aggregation.blocks import BLOCK_KEY

# Large enough that a query opens few files, and small enough to rewrite in every run.
PART_ROWS = 300_000
JOB_MICROPHONE_HOURS = 12
# A stored part, and the same part with only its current blocks.
Source = tuple[Part, Part]


def plan_parts(previous: Manifest, blocks: pl.DataFrame, stored_names: set[str]) -> tuple[list[Source], list[Part]]:
    """Return the stored parts that hold current blocks, and new parts for all other blocks."""
    if blocks.is_empty():  # a view takes its column types from a file, so an empty survey needs one part without rows
        return [], [Part("", UNTIMED, {})]
    keys = {(site, block): key for site, block, key in blocks.select(*BLOCK_KEY, "key").iter_rows()}
    reused = []
    for part in previous.parts:
        current = {block: key for block, key in part.keys.items() if keys.get((part.site, block)) == key}
        if current and stored_names.issuperset(part.get_file_names(FACTS).values()):
            reused.append((part, replace(part, keys=current, rows={block: part.rows[block] for block in current})))
    finished = {(part.site, block) for _, part in reused for block in part.keys}
    return reused, _pack_blocks(blocks.filter(pl.Series([block not in finished for block in keys])))


def _pack_blocks(blocks: pl.DataFrame) -> list[Part]:
    """Put small blocks in one part, so that a day with a few files does not need a job of its own."""
    parts: list[Part] = []
    job_us = 0
    for site, block, month, load_us, key in blocks.sort(BLOCK_KEY).select(*BLOCK_KEY, "month", "load_us", "key").rows():
        job_us += load_us
        if not parts or (parts[-1].site, parts[-1].month) != (site, month) or job_us > JOB_MICROPHONE_HOURS * HOUR_US:
            parts.append(Part(site, month, {}))
            job_us = load_us
        parts[-1].keys[block] = key
    return parts


def group_sources(sources: Iterable[Source]) -> list[list[Source]]:
    """Return the sources of each merged part. Parts fill in time order, so full ones do not change as a month grows."""
    groups: list[list[Source]] = []
    ordered = sorted(sources, key=lambda source: (source[1].site, source[1].month, min(source[1].keys, default="")))
    for _, month in groupby(ordered, key=lambda source: (source[1].site, source[1].month)):
        free_rows = -1
        for source in month:
            row_count = sum(source[1].rows.values())
            if row_count > free_rows:
                groups.append([])
                free_rows = PART_ROWS
            groups[-1].append(source)
            free_rows -= row_count
    return groups


def merge_parts(sources: list[Source], rules_key: str) -> Part:
    keys = dict(sorted(item for _, part in sources for item in part.keys.items()))
    rows = dict(sorted(item for _, part in sources for item in part.rows.items()))
    return replace(sources[0][1], keys=keys, rows=rows, rules=rules_key)
