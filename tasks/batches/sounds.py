"""Compose matching and localization for the blocks of one fact job."""

import os
from dataclasses import replace

import polars as pl

from dawnchorus.core.geometry import MIN_LOCATING_MICROPHONES
from dawnchorus.core.local_time import SECOND_US, UNTIMED
from dawnchorus.core.storage.schemas import DETECTIONS, EVENTS
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.aggregation.blocks import select_array_recordings
from dawnchorus.tasks.aggregation.detection_facts import add_common_names, is_in_block
from dawnchorus.tasks.aggregation.effort import drop_overlapping_events
from dawnchorus.tasks.aggregation.fact_jobs import FactJob
from dawnchorus.tasks.localization.measuring import measure_delays
from dawnchorus.tasks.localization.notes import select_events
from dawnchorus.tasks.localization.positions import locate_sounds
from dawnchorus.tasks.matching.matcher import MatchResult, match_sounds

_SOUND_COLUMNS = ("microphones", "group_id", "x_m", "y_m", "z_m", "error_m")


def match_events(
    job: FactJob, events: pl.DataFrame, detections: pl.DataFrame, names: pl.DataFrame, intervals: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return the members of the sounds that begin in each block, each piece's group, and the clock offsets."""
    events, detections = (drop_overlapping_events(boxes, intervals) for boxes in (events, detections))
    members, groups, offsets = [], [], []
    for pieces in _partition_pieces(job.pieces):
        keys = pieces.select("block", "recording_id")
        batch_events, batch = (boxes.join(keys, on=keys.columns, how="semi") for boxes in (events, detections))
        result = match_and_locate_sounds(
            job.survey,
            *(table.join(keys, on="recording_id", how="semi") for table in (job.recordings, job.microphones)),
            _deduplicate_events(batch_events, pieces).select(EVENTS.names),
            _deduplicate_events(batch, pieces).select(DETECTIONS.names),
            names.join(batch, on="event_id", how="semi"),
        )
        groups.append(_assign_groups(pieces, result.groups))
        members.append(_build_member_rows(batch, result, groups[-1]))
        # Only recorders that are matched with others have offsets, and those are matched one block at a time.
        offsets.append(result.clock_offsets.with_columns(block=pl.lit(pieces["block"].min(), pl.String)))
    return pl.concat(members), pl.concat(groups), pl.concat(offsets)


def match_and_locate_sounds(
    survey: Survey, recordings: pl.DataFrame, microphones: pl.DataFrame, *tables: pl.DataFrame
) -> MatchResult:
    """The tables are the arguments of `match_sounds`."""
    matched = match_sounds(survey.settings.spacing_m, recordings, microphones, *tables)
    paths, events = select_array_recordings(recordings, microphones)["path"], None
    if len(paths) and matched.channels["microphone"].n_unique() >= MIN_LOCATING_MICROPHONES:
        events = _measure_sounds(survey, matched)
        has_settings = microphones["x_m"].count() or recordings["is_synchronized"].any()
        if has_settings and any(os.access(path, os.R_OK) for path in paths):
            # A wrong position or clock hides a microphone from matching. Its delays are needed after the correction,
            # so they are also measured with no positions, and with every clock offset estimated from the calls.
            unverified = recordings.with_columns(is_synchronized=False), microphones.clear()
            _measure_sounds(survey, match_sounds(survey.settings.spacing_m, *unverified, *tables))
    return replace(matched, sounds=locate_sounds(survey, matched.sounds, events).drop("sound"))


def _measure_sounds(survey: Survey, matched: MatchResult) -> pl.DataFrame | None:
    """Store the delays of the sounds that are worth locating, and return their events."""
    if matched.notes is None:
        return None
    events = select_events(survey.settings, matched.sounds, matched.notes, matched.channels)
    measure_delays(survey, events)
    return events


def _partition_pieces(pieces: pl.DataFrame) -> list[pl.DataFrame]:
    """Return a batch for each block. A single recorder's blocks, and untimed files, are one batch for each model."""
    recorder = pl.when(pl.col("timeline") == UNTIMED).then(pl.lit("")).otherwise("recorder")
    pieces = pieces.with_columns(batch=pl.when("is_independent").then(recorder).otherwise("block"))
    return pieces.partition_by("timeline", "is_independent", "batch", "model_id") or [pieces]


def _deduplicate_events(events: pl.DataFrame, pieces: pl.DataFrame) -> pl.DataFrame:
    return events.unique("event_id") if pieces["recording_id"].is_duplicated().any() else events


def _assign_groups(pieces: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    return pieces.join(groups, on="recording_id", how="left").select(
        "block",
        "recording_id",
        group_id=pl.when("is_independent").then("recorder").otherwise(pl.coalesce("group_id", "recorder")),
        offset_us=(pl.col("offset_s") * SECOND_US).round().cast(pl.Int64).fill_null(0),
    )


def _build_member_rows(detections: pl.DataFrame, result: MatchResult, groups: pl.DataFrame) -> pl.DataFrame:
    """Assign each sound to the block of its best event's unshifted time, which is the same for all blocks."""
    anchors = detections.filter(is_in_block(pl.col("at_us")))
    anchors = anchors.select("event_id", "block", "recording_id", "at_us", "from_us", "to_us")
    shifted = pl.col("at_us") + pl.col("offset_us")
    is_best = pl.col("event_id") == pl.col("best_id")
    return (
        add_common_names(result.sounds.drop("group_id"))
        .rename({"event_id": "best_id"})
        .join(anchors, left_on="best_id", right_on="event_id")
        .join(groups, on=["block", "recording_id"])
        .with_columns(sound_us=pl.when(is_in_block(shifted)).then(shifted).otherwise("at_us"))
        .join(result.members, on="vocalization_id")
        .select(
            *("block", "event_id", "vocalization_id"),
            *(pl.when(is_best).then(column).alias(column) for column in (*_SOUND_COLUMNS, "sound_us")),
            is_best=is_best,
            sound_species="scientific_name",
            sound_common_name="common_name",
            sound_call_type=pl.col("call_type").cast(pl.String),
            sound_confidence=pl.col("confidence").cast(pl.Float32),
        )
    )
