"""The Annotate page: random minutes in which the reviewer boxes and labels every bird."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dawnchorus.core.errors import AudioError, UsageError
from dawnchorus.core.storage.label_log import ANNOTATE, LABEL, SPAN, Action, Entry
from dawnchorus.review.context import ReviewContext
from dawnchorus.review.media import DEFAULT_TOP_HZ, Media, render_clip_view
from dawnchorus.review.requests import AnnotationRequest, Interval, MinuteRequest, RemovalRequest, Scope
from dawnchorus.tasks.report.spectrogram import choose_top_hz

MINUTE_S, MIN_DURATION_S = 60, 1
SAMPLE_SIZE = 5000
MAX_LISTED = 5
PIXELS_PER_S, HEIGHT_PX = 120, 440

# The hash gives every minute of every microphone the same probability, and the same order in every session.
_SAMPLE_SQL = f"""
    WITH channels AS (
        SELECT recording_id, duration_s, unnest(range(1, channels + 1)) AS channel FROM recordings
        WHERE recording_id IN (SELECT unnest($ids::VARCHAR[])) AND {{scope}}
    ),
    minutes AS (SELECT *, unnest(range(0, ceil(duration_s)::BIGINT, {MINUTE_S}))::DOUBLE AS start_s FROM channels)
    SELECT recording_id, channel, start_s, least(start_s + {MINUTE_S}, duration_s) AS end_s
    FROM minutes WHERE duration_s - start_s >= {MIN_DURATION_S}
    ORDER BY hash(recording_id, channel, start_s) LIMIT {SAMPLE_SIZE}
"""


class AnnotatePage:
    def __init__(self, context: ReviewContext, media: Media) -> None:
        self._context, self._media = context, media
        self._existing_directories: set[Path] = set()
        self._samples: dict[str, pl.DataFrame] = {}  # by scope

    def find_next_minute(self, request: MinuteRequest) -> dict[str, Any]:
        """Return this reviewer's unfinished minute, or else the next one that has audio and no speech."""
        spans = [entry for entry in self._context.list_entries() if entry["kind"] == SPAN]
        excluded = spans + [interval.model_dump() for interval in request.skipped]
        progress = {"finished_count": len(spans), "finished_s": sum(span["end_s"] - span["start_s"] for span in spans)}
        for minute in self._iterate_minutes(request):
            if any(_contains_midpoint(span, minute) for span in excluded):
                continue
            try:
                clip = self._media.read_clip(minute, minute["end_s"] - minute["start_s"])
            except AudioError:
                continue
            if np.ptp(clip.samples):  # a constant signal is a dead channel, which is not effort
                recording = self._context.get_recording(minute["recording_id"])
                minute |= {key: recording[key] for key in ("site", "recorder", "started_local")}
                width_px = round((clip.end_s - clip.start_s) * PIXELS_PER_S)
                top_hz = choose_top_hz(DEFAULT_TOP_HZ, clip.sample_rate_hz)
                minute["view"] = render_clip_view(clip, top_hz, (width_px, HEIGHT_PX)) | {"width_px": width_px}
                return progress | {"minute": minute} | self.list_boxes(Interval(**minute))
        missing = sorted(map(str, self._directories.keys() - self._existing_directories))
        return progress | {"minute": None, "missing_directories": missing[:MAX_LISTED], "missing_count": len(missing)}

    def list_boxes(self, request: Interval) -> dict[str, Any]:
        interval = request.model_dump()
        return {"boxes": [box for box in self._list_drawn_boxes() if _contains_midpoint(interval, box)]}

    def add_box(self, request: AnnotationRequest) -> Action:
        label, call_type = self._context.parse_label(request.label)
        entry = self._create_entry(request, kind=LABEL, label=label, call_type=call_type)
        withdraws = [self._require_box(request.replaces)] if request.replaces else []
        return self._context.append_action(ANNOTATE, [entry], withdraws)

    def remove_box(self, request: RemovalRequest) -> Action:
        return self._context.append_action(ANNOTATE, withdraws=[self._require_box(request.entry_id)])

    def finish_minute(self, request: Interval) -> Action:
        return self._context.append_action(ANNOTATE, [self._create_entry(request, kind=SPAN)])

    def _create_entry(self, interval: Interval, **fields: object) -> Entry:
        recording = self._context.get_recording(interval.recording_id)
        if interval.channel > recording["channels"] or interval.start_s >= recording["duration_s"]:
            raise UsageError("The channel or start time is outside the recording.")
        return interval.model_dump() | fields | {"path": recording["path"]}

    def _list_drawn_boxes(self) -> list[dict[str, Any]]:
        labels = (entry for entry in self._context.list_entries() if entry["kind"] == LABEL)
        return [entry for entry in labels if entry["source"] == ANNOTATE and entry.get("low_hz") is not None]

    def _require_box(self, entry_id: str) -> str:
        if not any(box["entry_id"] == entry_id for box in self._list_drawn_boxes()):
            raise UsageError("That box no longer exists. Reload the page.")
        return entry_id

    def _iterate_minutes(self, scope: Scope) -> Iterator[dict[str, Any]]:
        """Yield the minute of this reviewer's last box, then the random sample."""
        boxes = [box for box in self._list_drawn_boxes() if box["reviewer"] == self._context.reviewer]
        if boxes and (last := boxes[-1])["recording_id"] in self._context.row_by_recording_id:
            start_s = (last["start_s"] + last["end_s"]) / 2 // MINUTE_S * MINUTE_S
            end_s = min(start_s + MINUTE_S, self._context.get_recording(last["recording_id"])["duration_s"])
            yield {"recording_id": last["recording_id"], "channel": last["channel"], "start_s": start_s, "end_s": end_s}
        yield from self._sample_minutes(scope).iter_rows(named=True)

    def _sample_minutes(self, scope: Scope) -> pl.DataFrame:
        """Exclude erased cards by directory, because checking every file on a network drive is slow."""
        if reconnected := set(filter(Path.is_dir, self._directories.keys() - self._existing_directories)):
            self._existing_directories, self._samples = self._existing_directories | reconnected, {}
        if (condition := scope.format_condition("started_local::DATE")) not in self._samples:
            ids = [key for directory in self._existing_directories for key in self._directories[directory]]
            self._samples[condition] = self._context.run_query(_SAMPLE_SQL.format(scope=condition), ids=ids)
        return self._samples[condition]

    @cached_property
    def _directories(self) -> dict[Path, list[str]]:
        """The recording ids in each directory."""
        directories = defaultdict(list)
        for key, path in self._context.recordings["recording_id", "path"].iter_rows():
            directories[Path(path).parent].append(key)
        return directories


def _contains_midpoint(span: Entry, box: Entry) -> bool:
    is_same_channel = (span["recording_id"], span["channel"]) == (box["recording_id"], box["channel"])
    return is_same_channel and span["start_s"] <= (box["start_s"] + box["end_s"]) / 2 < span["end_s"]
