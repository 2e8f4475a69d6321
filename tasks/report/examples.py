"""Convert stored clips to page examples: a spectrogram, compact audio, and the boxes of all detections in the clip."""

import io
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import polars as pl
import soundfile
import soxr

from dawnchorus.core.atomic_io import rename_path
from dawnchorus.core.audio.clips import CLIP_TITLE, DetectionRow
from dawnchorus.core.storage.clip_files import get_example_clip_path, read_example_clip_span
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export import SPEECH_KIND, Selection, SiteSpecies, store_examples
from dawnchorus.tasks.report.spectrogram import choose_top_hz, render_spectrogram

MAX_BYTES = 7_000_000
MAX_EXAMPLES = 140
MAX_WITH_REPEATS = 60  # a site's second and third examples of a species are shown only up to this total
IMAGE_SIZE = (540, 200)
_THREAD_COUNT = 4
_HIGH_PASS_HZ = 80
_MIN_PREVIEW_RATE_HZ = 16_000
_BOXES = """
    SELECT recording_id, channel, event_id, start_s, end_s, low_hz, high_hz, scientific_name, common_name, confidence
    FROM {detections} WHERE recording_id IN {ids} ORDER BY start_s, low_hz
"""


def build_examples(survey: Survey, selection: Selection) -> tuple[list[dict[str, Any]], dict[SiteSpecies, str]]:
    """Return the examples, and the text to show for each site and species if it has none."""
    rows, error_kinds = store_examples(survey, selection)
    reasons = {
        key: "Withheld: people may be heard" if kind == SPEECH_KIND else "The audio was unavailable"
        for key, kind in error_kinds.items()
    }
    reasons |= {(row["site"], row["scientific_name"]): "In a report of this site or species alone" for row in rows}
    rows = rows[:MAX_WITH_REPEATS] + [row for row in rows[MAX_WITH_REPEATS:MAX_EXAMPLES] if row["rank_at_site"] == 1]
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        examples = list(filter(None, pool.map(partial(_build_example, survey), rows)))
    total_sizes = accumulate(len(example["picture"]) + len(example["audio"]) for example in examples)
    return _add_boxes(selection, examples[: sum(size <= MAX_BYTES for size in total_sizes)]), reasons


def _build_example(survey: Survey, detection: DetectionRow) -> dict[str, Any] | None:
    clip_path = get_example_clip_path(survey, detection["event_id"])
    image_path, audio_path = (clip_path.parent / "previews" / f"{clip_path.stem}.{kind}" for kind in ("jpg", "8bit"))
    try:
        clip_start_s, _ = read_example_clip_span(survey, detection)
        header = soundfile.info(clip_path)
        top_hz = choose_top_hz(max(detection["high_hz"], 3000), header.samplerate)
        if not (image_path.exists() and audio_path.exists()):
            samples, rate_hz = soundfile.read(clip_path, dtype="float32")
            _write_cache(image_path, render_spectrogram(samples, rate_hz, top_hz=top_hz, size=IMAGE_SIZE))
            _write_cache(audio_path, _encode_preview(samples, rate_hz, max(round(2 * top_hz), _MIN_PREVIEW_RATE_HZ)))
    except soundfile.LibsndfileError:
        clip_path.unlink(missing_ok=True)  # corrupt, so the next run extracts it again
        return None
    return {key: value for key, value in detection.items() if key != "path"} | {
        "file": PureWindowsPath(detection["path"]).name,
        "clip_start_s": clip_start_s,
        "duration_s": header.duration,
        "top_hz": top_hz,
        "picture": f"data:image/jpeg;base64,{b64encode(image_path.read_bytes()).decode()}",
        "audio": f"data:audio/flac;base64,{b64encode(audio_path.read_bytes()).decode()}",
    }


def _write_cache(path: Path, content: bytes) -> None:
    """Write and rename without fsync, which would take longer than regenerating the file."""
    path.parent.mkdir(exist_ok=True)
    temporary = path.with_name(f"{path.name}.partial")
    temporary.write_bytes(content)
    rename_path(temporary, path)


def _encode_preview(samples: np.ndarray, rate_hz: int, preview_rate_hz: int) -> bytes:
    """Return 8-bit FLAC, which every browser plays and which encodes twenty times faster than MP3."""
    preview = soxr.resample(samples, rate_hz, preview_rate_hz)
    # High-pass filter and normalize, so that the 8 bits cover the call and not the rumble.
    low_rate_hz = 2 * _HIGH_PASS_HZ
    rumble = soxr.resample(soxr.resample(preview, preview_rate_hz, low_rate_hz), low_rate_hz, preview_rate_hz)
    preview = preview[: len(rumble)] - rumble[: len(preview)]
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", preview_rate_hz, 1, "PCM_S8", format="FLAC") as audio:
        audio.title = CLIP_TITLE
        audio.write(preview * (0.9 / max(np.abs(preview).max(), 1e-9)))
    return file.getvalue()


def _add_boxes(selection: Selection, examples: list[dict[str, Any]]) -> list[dict[str, Any]]:
    boxes = selection.fetch_frame(_BOXES, ids=sorted({example["recording_id"] for example in examples}))
    by_channel = boxes.partition_by("recording_id", "channel", as_dict=True, include_key=False)
    for example in examples:
        offset_s = example["clip_start_s"]
        visible = by_channel[example["recording_id"], example["channel"]].filter(
            pl.col("end_s") > offset_s,
            pl.col("start_s") < offset_s + example["duration_s"],
            pl.col("low_hz") < example["top_hz"],
        )
        example["boxes"] = [
            box | {"start_s": round(box["start_s"] - offset_s, 3), "end_s": round(box["end_s"] - offset_s, 3)}
            for box in visible.iter_rows(named=True)
        ]
    return examples
