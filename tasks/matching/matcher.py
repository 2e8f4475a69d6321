"""Reduce about one day of a site's detections to sounds, each counted once however many microphones recorded it."""

from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa

from dawnchorus.core.storage.schemas import DETECTION_PREFIX, REAL, TEXT, TIME
from dawnchorus.core.storage.tables import create_table
from dawnchorus.models.pooling import STRENGTH_DB, pool_names
from dawnchorus.tasks.matching.timeline import build_timeline, number_microphones
from dawnchorus.tasks.matching.vocalizations import match_detections

CLOCK_OFFSETS = pa.schema(
    {
        "recorder": TEXT,
        "reference": TEXT,  # the recorder whose clock the group uses
        "time": TIME,  # on the recorder's corrected clock
        "offset_s": REAL,  # add to the recorder's times to get the reference's
        "drift_ppm": REAL,  # the offset's slope on that day; null with under six hours of recordings
        "quality": REAL,  # 1 where no other offset has any evidence, 0 where one has as much
        "shared": REAL,  # the share of its clear sounds that its neighbour also recorded
    }
)


@dataclass(frozen=True)
class MatchResult:
    sounds: pl.DataFrame  # those with a species, at any confidence
    members: pl.DataFrame  # vocalization_id for the event_id of each detection
    groups: pl.DataFrame  # recording_id, group_id, offset_s
    clock_offsets: pl.DataFrame  # CLOCK_OFFSETS
    notes: pl.DataFrame | None  # the events with their `sound` and `note`; None if there is only one microphone
    channels: pl.DataFrame  # one row for each recording and channel, with its `microphone` number and position


def match_sounds(
    spacing_m: float,
    recordings: pl.DataFrame,
    microphones: pl.DataFrame,
    events: pl.DataFrame,
    detections: pl.DataFrame,
    names: pl.DataFrame,
) -> MatchResult:
    """Match the detections across microphones. The result does not depend on the row order of the input tables.

    Detections are counted, but clock alignment and localization use events, because a note has a precise time.
    """
    channels = number_microphones(build_timeline(recordings), microphones)
    best = names.filter(rank=1).select("event_id", "scientific_name", "confidence")
    detections = _add_timeline(detections.join(best, on="event_id", how="left"), channels)
    offsets: list[dict[str, Any]] = []
    notes = None
    if channels.select((pl.struct("track", "input", "channel").n_unique().over("time_base") > 1).any()).item():
        from dawnchorus.tasks.matching.event_matching import match_site  # defers numba

        owners = detections.with_row_index("row")
        owners = owners.select("row", "confidence", detection_id=DETECTION_PREFIX + pl.col("event_id"))
        notes = _add_timeline(events.join(owners, on="detection_id", how="left"), channels)
        notes, groups, offsets = match_site(channels, notes, spacing_m)
        notes = notes.drop("shape").drop_nulls("row")
        shifts = notes.select("event_id", shift_s=pl.col("aligned_s") - pl.col("time_s"))
        aligned = detections.join(shifts, on="event_id", how="left", maintain_order="left")
        aligned = aligned.join(groups, on="recording_id", maintain_order="left")
        aligned = aligned.with_columns(aligned_s=pl.col("time_s") + pl.coalesce("shift_s", "offset_s"))
        detections = detections.with_columns(sound=match_detections(aligned, notes))
    else:
        detections = detections.with_columns(sound=pl.int_range(pl.len()))
        groups = channels.select("recording_id", group_id="track", offset_s=0.0)

    detections = detections.with_columns(vocalization_id="v" + pl.col("event_id").gather("sound"))
    sounds = _build_sounds(detections, names, groups).sort("vocalization_id")
    members = detections.join(sounds, on="sound", how="semi").select("event_id", "vocalization_id").sort("event_id")
    if notes is not None:
        notes = notes.rename({"sound": "note"}).with_columns(sound=detections["sound"].gather(notes["row"]))
    clock_offsets = create_table(offsets, CLOCK_OFFSETS).sort("recorder", "time", "offset_s")
    return MatchResult(sounds, members, groups.sort("recording_id"), clock_offsets, notes, channels)


def _add_timeline(boxes: pl.DataFrame, channels: pl.DataFrame) -> pl.DataFrame:
    sources = channels.select("recording_id", "channel", "microphone", "from_s", "clock_rate")
    time_s = pl.col("from_s") + pl.col("start_s") * pl.col("clock_rate")
    boxes = boxes.join(sources, on=["recording_id", "channel"])
    boxes = boxes.with_columns(pl.col("confidence").fill_null(0), time_s=time_s, strength_db=STRENGTH_DB)
    return boxes.sort("time_s", "microphone", "low_hz", "event_id")


def _build_sounds(detections: pl.DataFrame, names: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    pooled = pool_names(detections.select("sound", "microphone", "event_id", "strength_db"), names.drop("recording_id"))
    is_anchor = pl.col("sound") == pl.int_range(pl.len())
    anchors = detections.select("sound", "vocalization_id", "event_id", "recording_id").filter(is_anchor)
    counts = detections.select("sound", "microphone").unique().group_by("sound").len("microphones")
    sounds = pooled.join(anchors, on="sound").join(counts, on="sound").join(groups, on="recording_id")
    return sounds.select(
        "vocalization_id", "event_id", "scientific_name", "call_type", "confidence", "microphones", "group_id", "sound"
    ).cast({"microphones": pl.Int16})
