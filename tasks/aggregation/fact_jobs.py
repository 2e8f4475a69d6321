"""The input of one fact job: the blocks of a part, and the recordings that they cover."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from dawnchorus.core.audio.constants import WINDOW_S
from dawnchorus.core.local_time import SECOND_US
from dawnchorus.core.storage.manifest import Part
from dawnchorus.core.storage.shards import Analysis, Span
from dawnchorus.core.storage.stage_outputs import Classification, Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.aggregation.blocks import MARGIN_US

# Increment it when a code change gives different facts from the same analysis, so that stored facts are recomputed.
FACTS_VERSION = 3
MAX_WHOLE_FILE_S = 900  # a file this short is read whole, together with others


@dataclass(frozen=True)
class FactJob:
    survey: Survey
    part: Part
    pieces: pl.DataFrame
    recordings: pl.DataFrame
    microphones: pl.DataFrame
    analysis: Analysis
    classification: Classification

    def __str__(self) -> str:
        return f"Match {self.part.site or 'untimed files'} {min(self.part.keys, default='')}"

    def read_rows(self, read: Callable[[list[str], Span], pl.DataFrame]) -> pl.DataFrame:
        """Return the rows that this job needs from a table of the analysis or the classification."""
        return pl.concat(read(ids, span) for span, ids in _group_by_span(self.pieces).items())


def create_fact_job(
    survey: Survey, part: Part, pieces: pl.DataFrame, metadata: Metadata, analysis: Analysis, classified: Classification
) -> FactJob:
    pieces = pieces.filter(pl.col("owner") == part.site, pl.col("block").is_in(list(part.keys))).drop("signature")
    recordings = metadata.recordings.join(pieces, on="recording_id", how="semi")
    microphones = metadata.microphones.join(pieces, on="recording_id", how="semi")
    return FactJob(survey, part, pieces, recordings, microphones, analysis, classified)


def _group_by_span(pieces: pl.DataFrame) -> dict[Span, list[str]]:
    """Return the recording ids to read for each span in seconds. The key None means the whole file."""

    def convert_to_file_s(at_us: pl.Expr) -> pl.Expr:
        return (at_us - pl.col("origin_us")) / pl.col("clock_rate") / SECOND_US

    extents = pieces.group_by("recording_id").agg(
        pl.col("duration_s").first(),
        from_s=convert_to_file_s(pl.col("from_us") - MARGIN_US).min() - 2 * WINDOW_S,
        to_s=convert_to_file_s(pl.col("to_us") + MARGIN_US).max() + WINDOW_S,
    )
    spans: dict[Span, list[str]] = {None: []}
    for recording_id, duration_s, from_s, to_s in extents.iter_rows():
        is_whole = duration_s <= MAX_WHOLE_FILE_S or (from_s <= 0 and to_s >= duration_s)
        spans.setdefault(None if is_whole else (from_s, to_s), []).append(recording_id)
    return spans
