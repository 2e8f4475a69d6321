"""Recognise clips that were cut from recordings around detections. Counting them would inflate effort and rates."""

import re

import polars as pl

from dawnchorus.core.audio.clips import CLIP_TITLE, MAX_CLIP_S
from dawnchorus.core.audio.stream import Stream

CLIP_KIND = "clips"

_COPY_SUFFIX = r"(?: ?\(\d+\)|[ -]+[^\W\d]+(?: \(?\d+\)?)?)?"  # ' (1)' or ' - Copy', from a file manager
# Clips of earlier releases have no CLIP_TITLE. Exports and the report's examples end in an event id.
_EVENT_CLIP_NAME = re.compile(rf"(?:.*_(?:\d{{8}}_\d{{6}}|undated)_)?[0-9a-f]{{16}}{_COPY_SUFFIX}")
_REVIEW_CLIP_NAME = re.compile(rf"\d\d?_(\d+)_(\d+){_COPY_SUFFIX}")  # channel, start and end in milliseconds
_TOLERANCE_S = 0.01
# These start with the detection's confidence or species.
_NAMES_BY_PROGRAM = {
    "BirdNET-Analyzer": re.compile(r"(?:0\.\d{3}|1\.000)_\d+_."),
    "BirdNET-Pi": re.compile(r"\D.*-\d{1,3}-\d{4}-\d\d-\d\d-birdnet-"),
    "BirdNET-Go": re.compile(r"[a-z][a-z_-]+_\d{1,3}p_\d{8}T\d{6}Z"),
}
_MESSAGE = (
    "Clips that {} cut from recordings were not analysed ({} here). Keep them outside the cards' directory. "
    "Once checked, they can train a model with `dawnchorus train --labels`."
)


def find_clip_program(stem: str, stream: Stream) -> str | None:
    """Return the program that extracted the file, or None for a recording. `stem` is its name without the extension."""
    if CLIP_TITLE.encode() in stream.header_text or _has_own_clip_name(stem, stream):
        return "dawnchorus"
    return next((program for program, pattern in _NAMES_BY_PROGRAM.items() if pattern.match(stem)), None)


def summarise_clips(notes: pl.DataFrame) -> pl.DataFrame:
    """Return one row of PROBLEMS for each `folder` of `notes`, in which each clip's `message` is its program."""
    message = pl.format(_MESSAGE, pl.col("message").unique().sort().str.join(" and "), pl.len())
    return notes.group_by(path="folder").agg(kind=pl.lit(CLIP_KIND), message=message)


def _has_own_clip_name(stem: str, stream: Stream) -> bool:
    """Also require a clip's format, because a recorder's serial and time could form the same name."""
    duration_s = stream.frames / stream.sample_rate_hz
    if stream.channels > 1 or b"AudioMoth" in stream.header_text:
        return False
    if match := _REVIEW_CLIP_NAME.fullmatch(stem):
        return abs((int(match[2]) - int(match[1])) / 1000 - duration_s) <= _TOLERANCE_S
    return duration_s <= MAX_CLIP_S + _TOLERANCE_S and bool(_EVENT_CLIP_NAME.fullmatch(stem))
