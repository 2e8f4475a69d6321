"""What Prefect's UI shows of a nightly run: logs for each card and problem, and an artifact by recorder."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact

from dawnchorus.core.progress import format_count
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.summary import Summary

_COLUMNS = ("Site", "Recorder", "Recordings", "Hours", "Vocalizations", "Species", "Files with problems")
_RECORDERS = """
    WITH audio AS (FROM recordings WHERE recording_id IN (SELECT unnest($ids))),
    birds AS (
        SELECT audio.site, audio.recorder, count(DISTINCT vocalization_id) AS vocalizations,
            count(DISTINCT scientific_name) AS species
        FROM detections JOIN audio USING (recording_id) GROUP BY ALL
    )
    SELECT site, recorder, count(*), round(sum(analysed_s) / 3600, 2), coalesce(any_value(vocalizations), 0),
        coalesce(any_value(species), 0), count(*) FILTER (path IN (SELECT path FROM problems))
    FROM audio LEFT JOIN birds USING (site, recorder) GROUP BY site, recorder ORDER BY site, recorder
"""


def record_run(summary: Summary, cards: Sequence[Path], usable: pl.DataFrame) -> None:
    """`usable` has the `recording_id` and `path` of the recordings on `cards`."""
    logger = get_run_logger()
    for card, count in _count_files_by_card(cards, usable["path"]).items():
        logger.info("%s: %s", card, format_count(count, "usable recording"))
    for level, line in summary.list_lines():
        logger.log(level, "%s", line)
    with connect_database(Survey(summary.survey)) as database:
        recorders = database.execute(_RECORDERS, {"ids": usable["recording_id"].to_list()}).fetchall()
    header, *rows = (" | ".join(map(_escape_markdown, row)) for row in (_COLUMNS, *recorders))
    table = "\n".join([header, " | ".join(["---"] * len(_COLUMNS)), *rows])
    code_block = "\n".join(f"    {line}" for line in str(summary).splitlines())
    create_markdown_artifact(f"{table}\n\n{code_block}", key="night-summary", description="Results by recorder")


def _count_files_by_card(cards: Sequence[Path], paths: pl.Series) -> Counter[Path]:
    """Each subdirectory counts as a card, as in an inbox."""
    counts = Counter[Path]()
    for directory, count in Counter(path.rpartition(os.sep)[0] for path in paths).items():
        root = next((card for card in cards if Path(directory).is_relative_to(card)), Path(directory))
        counts[root.joinpath(*Path(directory).relative_to(root).parts[:1])] += count
    return counts


def _escape_markdown(value: object) -> str:
    """Replace punctuation by character references, so that a user's text is never markup."""
    return re.sub(r"[^\w .]|_", lambda match: f"&#{ord(match[0])};", str(value))
