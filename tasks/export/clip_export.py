"""Export clips as WAV files in one directory per species, with a table that also lists the withheld ones."""

from pathlib import Path
from typing import Any

import polars as pl

from dawnchorus.core.audio.clips import DetectionRow, encode_clip
from dawnchorus.core.errors import AudioError
from dawnchorus.core.spreadsheets.writing import write_delimited
from dawnchorus.core.storage.clip_files import list_example_clip_ids
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import CURRENT_COLUMNS, get_taxon
from dawnchorus.tasks.export.clip_extraction import SPEECH_KIND
from dawnchorus.tasks.export.example_clips import load_clip
from dawnchorus.tasks.export.privacy import SpeechGuard
from dawnchorus.tasks.export.selection import NOT_REJECTED, Selection, sanitize_name

_DETAILS = ("site", "time_local", "scientific_name", "common_name", "confidence", "channel", "low_hz", "high_hz")
_HEADER = ("file", "start_s", "end_s", "status", *_DETAILS, "event_id", "recording_id", *CURRENT_COLUMNS)
# One clip per bout, because the vocalizations of a bout would give overlapping clips.
_DETECTIONS = f"""
    WITH bouts AS (
        SELECT site, scientific_name, confidence, event_id, event_id IN {{stored_ids}} AS stored
        FROM {{vocalizations}} WHERE {NOT_REJECTED}
        QUALIFY row_number() OVER (PARTITION BY bout_id ORDER BY stored DESC NULLS LAST, confidence DESC, event_id) = 1
    ),
    best AS (
        FROM bouts QUALIFY {{limit}} = 0 OR stored
            OR row_number() OVER (PARTITION BY site, scientific_name ORDER BY confidence DESC, event_id) <= {{limit}}
    )
    SELECT * FROM detections SEMI JOIN best USING (event_id) ORDER BY site, scientific_name, confidence DESC, event_id
"""


def write_clips(selection: Selection, directory: Path, *, survey: Survey, limit: int = 10) -> tuple[int, ...]:
    """Write `limit` clips per site and species (0: all). Return the written, withheld and no-audio counts."""
    detections = selection.fetch_frame(_DETECTIONS, limit=limit, stored_ids=sorted(list_example_clip_ids(survey)))
    detections = detections.with_columns(pl.col("confidence", "low_hz", "high_hz").cast(pl.Float64).round(4))
    guard = SpeechGuard.from_database(selection.database, detections["recording_id"])
    rows = []
    for group in detections.partition_by("site", "scientific_name"):
        written_count = 0
        for detection in group.iter_rows(named=True):
            names = get_taxon(detection["scientific_name"])._asdict()
            rows.append(names | detection | _write_clip(survey, detection, guard, directory))
            written_count += rows[-1]["status"] == "written"
            if written_count == limit > 0:
                break
    write_delimited(directory / "clips.csv", _HEADER, (map(row.get, _HEADER) for row in rows))
    return tuple(sum(row["status"] == status for row in rows) for status in ("written", "withheld", "no audio"))


def _write_clip(survey: Survey, detection: DetectionRow, guard: SpeechGuard, directory: Path) -> dict[str, Any]:
    """Return the clip's `file` and `status`, and the detection's `start_s` and `end_s` within that file."""
    try:
        clip = load_clip(survey, detection, guard)
    except AudioError as error:
        return {"start_s": None, "end_s": None, "status": "withheld" if error.kind == SPEECH_KIND else "no audio"}
    timestamp = f"{detection['time_local']:%Y%m%d_%H%M%S}" if detection["time_local"] else "undated"
    species, site = sanitize_name(detection["scientific_name"]), sanitize_name(detection["site"])
    file = f"{species}/{site}_{timestamp}_{detection['event_id']}.wav"
    (directory / species).mkdir(exist_ok=True)
    (directory / file).write_bytes(encode_clip(clip, "WAV"))
    start_s = round(max(detection["start_s"], clip.start_s) - clip.start_s, 4)
    end_s = round(min(detection["end_s"], clip.end_s) - clip.start_s, 4)
    return {"file": file, "start_s": start_s, "end_s": end_s, "status": "written"}
