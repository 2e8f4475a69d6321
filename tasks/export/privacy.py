"""Decide which intervals of audio may contain speech, and must therefore not be released as clips."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import duckdb
import numpy as np

from dawnchorus.tasks.export.selection import format_literal

SPEECH_THRESHOLD = 0.5
# Higher for other recordings, or the false positives of many recorders would add up and withhold every clip.
NEIGHBOUR_THRESHOLD = 0.9
# Speech is detected in some windows and missed in others, so the neighbours of a positive window are withheld too.
SPEECH_MARGIN_S = 6.0
_TOLERANCE_S = 0.05

# Speech continues across file boundaries, and may be clear on one recorder and faint on the next. So speech in any
# recording of the site counts, shifted to the target recording's timeline.
_SPEECH = f"""
    WITH timed AS (
        -- One row per recording and day, so that the self-join does not compare every pair of files.
        SELECT
            recording_id, site, epoch(started_local) AS from_s, from_s + duration_s + {SPEECH_MARGIN_S} AS until_s,
            unnest(generate_series(floor(from_s / 86400)::BIGINT, floor(until_s / 86400)::BIGINT)) AS day
        FROM recordings WHERE is_timed
    ),
    neighbours AS (
        SELECT target.recording_id, other.recording_id AS source_id, other.from_s - target.from_s AS shift_s
        FROM timed AS target JOIN timed AS other USING (site, day)
        WHERE target.recording_id IN {{ids}} AND other.from_s <= target.until_s AND target.from_s <= other.until_s
        UNION SELECT recording_id, recording_id, 0 FROM recordings WHERE recording_id IN {{ids}}
    )
    SELECT neighbours.recording_id, start_s + shift_s AS start_s, end_s + shift_s AS end_s
    FROM neighbours JOIN speech_windows ON speech_windows.recording_id = source_id
    WHERE coalesce(speech, 1) >= if(source_id = neighbours.recording_id, {SPEECH_THRESHOLD}, {NEIGHBOUR_THRESHOLD})
"""
_UNANALYSED = """
    WITH selected AS (FROM recordings WHERE recording_id IN {ids}),
    spans AS (
        SELECT recording_id, start_s, end_s FROM analysed_spans SEMI JOIN selected USING (recording_id)
        UNION ALL SELECT recording_id, duration_s, duration_s FROM selected
    )
    SELECT recording_id, lag(spans.end_s, 1, 0) OVER in_order AS start_s, spans.start_s AS end_s
    FROM spans WINDOW in_order AS (PARTITION BY recording_id ORDER BY spans.start_s)
"""

Spans = dict[str, np.ndarray]  # by recording_id: [n, 2], start_s and end_s


@dataclass(frozen=True)
class SpeechGuard:
    """Speech intervals by recording. They apply to all channels, because speech on one is present on the others."""

    speech: Spans
    unanalysed: Spans  # an interrupted run leaves recordings partly analysed; a missing key means not analysed at all

    @classmethod
    def from_database(cls, database: duckdb.DuckDBPyConnection, recording_ids: Iterable[str]) -> Self:
        """Query the published tables, which include the speech in neighbouring recordings."""
        ids = format_literal(sorted(set(recording_ids)))
        return cls(*(_fetch_spans(database, query.format(ids=ids)) for query in (_SPEECH, _UNANALYSED)))

    def has_speech(self, recording_id: str, start_s: float, end_s: float) -> bool:
        spans = self.speech.get(recording_id, np.empty((0, 2)))
        return bool(np.any((spans[:, 0] < end_s + SPEECH_MARGIN_S) & (spans[:, 1] > start_s - SPEECH_MARGIN_S)))

    def is_analysed(self, recording_id: str, start_s: float, end_s: float) -> bool:
        spans = self.unanalysed.get(recording_id, np.array([[0, np.inf]]))
        return not np.any(np.minimum(spans[:, 1], end_s) - np.maximum(spans[:, 0], start_s) > _TOLERANCE_S)


def _fetch_spans(database: duckdb.DuckDBPyConnection, query: str) -> Spans:
    rows = database.sql(query).pl().group_by("recording_id").agg("start_s", "end_s").iter_rows()
    return {recording_id: np.column_stack(edges) for recording_id, *edges in rows}
