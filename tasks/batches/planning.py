"""Split the audio that is not analysed yet into chunks, and group those into batches."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from dawnchorus.core.audio.constants import WINDOW_S
from dawnchorus.core.storage.shards import load_analysis, read_unfrozen_chunks, select_unfinished_recordings
from dawnchorus.core.storage.stage_outputs import Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.classification.scoring import list_unclassified_shards

MAX_CHUNK_S, MIN_CHUNK_S = 300, 15
BATCH_MICROPHONE_S = 1200  # about four seconds of work, and 250 MB of samples
MIN_BATCH_MICROPHONE_S = 120
FILE_COST_S = 3  # opening a file costs as much as analysing this much audio


@dataclass(frozen=True)
class Chunk:
    recording_id: str
    path: str
    channels: int
    start_s: int
    end_s: float

    @property
    def microphone_s(self) -> float:
        return self.channels * (self.end_s - self.start_s)


@dataclass(frozen=True)
class Batch:
    chunks: tuple[Chunk, ...]

    @property
    def microphone_s(self) -> float:
        return sum(chunk.microphone_s for chunk in self.chunks)

    def __str__(self) -> str:
        first, others = self.chunks[0], len(self.chunks) - 1
        return f"Analyse {Path(first.path).name} from {first.start_s} s" + (f" and {others} more" if others else "")


@dataclass(frozen=True)
class BatchResult:
    problems: list[dict[str, str]]  # rows of PROBLEMS for the files that the next run retries
    notes: tuple[str, ...] = ()  # for the user


def plan_batches(
    survey: Survey,
    metadata: Metadata,
    available_ids: Collection[str] | None,
    lost_shards: Collection[str] = (),
    *,
    reanalyse: bool = False,
) -> list[Batch]:
    """Return the remaining work for the recordings in `available_ids`, and for others whose files still exist.

    That includes the chunks of `lost_shards`, and is limited to their recordings if `available_ids` is None. With
    `reanalyse`, it includes the recordings whose results were migrated from an earlier format.
    """
    if available_ids is None and not lost_shards:
        return []
    analysis = load_analysis(survey, metadata.recordings)
    # A shard that needs classification and has no features must be analysed again.
    stale = [shard for shard in list_unclassified_shards(survey, analysis) if not analysis.paths.has_features(shard)]
    chunks = read_unfrozen_chunks(analysis).filter(~pl.col("shard").is_in([*stale, *lost_shards]))
    recordings = select_unfinished_recordings(metadata.recordings, chunks)
    if available_ids is None:
        lost = analysis.chunks.filter(pl.col("shard").is_in(list(lost_shards)))
        recordings = recordings.join(lost, on="recording_id", how="semi")
    if not reanalyse:
        recordings = select_unfinished_recordings(recordings, analysis.chunks.drop_nulls("frozen_model_id"))
    stored = chunks.join(recordings, on="recording_id", how="semi").select("recording_id", "start_s", "end_s")
    # The last chunk grows if audio is found beyond the length that a header declares.
    finished = {(recording_id, start_s): end_s + 0.001 for recording_id, start_s, end_s in stored.iter_rows()}
    rows = recordings.sort("site", "path").select("recording_id", "path", "channels", "duration_s")
    pending = []
    for recording_id, path, channels, duration_s in rows.iter_rows():
        spans = compute_chunk_spans(duration_s, channels)
        spans = [(start_s, end_s) for start_s, end_s in spans if finished.get((recording_id, start_s), 0) < end_s]
        if spans and (recording_id in (available_ids or ()) or Path(path).exists()):
            pending += [Chunk(recording_id, path, channels, *span) for span in spans]
    return list(_group_chunks(pending))


def compute_chunk_spans(duration_s: float, channel_count: int) -> list[tuple[int, float]]:
    """Return (start_s, end_s) pairs. They depend only on the file, so results do not depend on the batches."""
    length_s = min(max(BATCH_MICROPHONE_S // channel_count // WINDOW_S * WINDOW_S, MIN_CHUNK_S), MAX_CHUNK_S)
    # A remainder shorter than a window would have no context, so it joins the preceding chunk.
    starts = range(0, max(int(duration_s) - WINDOW_S + 1, 1), length_s)
    return list(zip(starts, [*starts[1:], duration_s], strict=True))


def _group_chunks(pending: list[Chunk]) -> Iterator[Batch]:
    """Yield batches that shrink towards the end, so that the workers finish together."""
    remaining_s = sum(chunk.microphone_s + FILE_COST_S for chunk in pending)
    first, cost_s = 0, 0.0
    for end, chunk in enumerate(pending, 1):
        cost_s += chunk.microphone_s + FILE_COST_S
        if cost_s >= min(max(remaining_s / 6, MIN_BATCH_MICROPHONE_S), BATCH_MICROPHONE_S) or end == len(pending):
            yield Batch(tuple(pending[first:end]))
            first, cost_s, remaining_s = end, 0.0, remaining_s - cost_s
