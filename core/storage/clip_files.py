"""Paths of stored audio clips. A review clip's file name is its channel, start and end in milliseconds."""

from pathlib import Path

import soundfile

from dawnchorus.core.audio.clips import DetectionRow, compute_clip_span
from dawnchorus.core.storage.survey import Survey


def get_review_clip_path(survey: Survey, recording_id: str, channel: int, start_s: float, end_s: float) -> Path:
    return survey.labels / "clips" / recording_id / f"{channel}_{round(start_s * 1000)}_{round(end_s * 1000)}.flac"


def list_review_clips(survey: Survey, recording_id: str, channel: int) -> list[tuple[Path, float, float]]:
    """Return each clip's path, start_s and end_s."""
    paths = sorted((survey.labels / "clips" / recording_id).glob(f"{channel}_*_*.flac"))
    return [(path, int(start) / 1000, int(end) / 1000) for path in paths for _, start, end in [path.stem.split("_")]]


def get_example_clip_path(survey: Survey, event_id: str) -> Path:
    # event_id does not depend on the model, threshold or site, so it alone is the file name.
    return survey.clips / f"{event_id}.flac"


def list_example_clip_ids(survey: Survey) -> set[str]:
    return {path.stem for path in survey.clips.glob("*.flac")}


def read_example_clip_span(survey: Survey, detection: DetectionRow) -> tuple[float, float]:
    """Return the start and end of a stored clip in its recording. Raise LibsndfileError if it is unreadable."""
    with soundfile.SoundFile(get_example_clip_path(survey, detection["event_id"])) as audio:
        start_s = float(audio.comment or compute_clip_span(detection["start_s"], detection["end_s"])[0])
        return start_s, start_s + audio.frames / audio.samplerate
