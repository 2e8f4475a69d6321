"""The audio and spectrogram of a box. Audio is read from the card, or else from the clip stored with a log entry."""

import base64
import io
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import soundfile
import soxr
from PIL import Image

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.audio.clips import CLIP_S, Clip, compute_clip_span, encode_clip
from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.audio.filters import filter_spectrum
from dawnchorus.core.errors import AudioError, DawnchorusError
from dawnchorus.core.storage.clip_files import get_review_clip_path, list_review_clips
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.label_log import SPAN, Entry
from dawnchorus.review.context import ReviewContext
from dawnchorus.review.requests import DEFAULT_LENGTH_S, PlaybackRequest, SpectrogramRequest
from dawnchorus.tasks.detection.measures import PATCH_BAND_HZ
from dawnchorus.tasks.export.clip_extraction import SPEECH_KIND, extract_clip, require_no_speech
from dawnchorus.tasks.export.privacy import SpeechGuard
from dawnchorus.tasks.report.spectrogram import BACKGROUND_RGB, FOREGROUND_RGB, choose_top_hz, render_spectrogram

MAX_STORED_CLIP_S, TOLERANCE_S = 60.0, 0.01
LARGE_SIZE_PX, SMALL_SIZE_PX, TILE_WIDTH_PX = (1100, 400), (360, 120), 72
LOW_CALL_HZ, DEFAULT_TOP_HZ = 1500, 10_000
MIN_TILE_S, MIN_TILE_ROWS = 0.3, 48
MIN_PLAYBACK_HZ = 80.0  # wind below this frequency would determine the gain
BOX_MARGIN_S, BOX_MARGIN_HZ = 0.04, 100.0
PLAYBACK_PEAK, MAX_GAIN = 0.6, 1000.0


class Media:
    def __init__(self, context: ReviewContext) -> None:
        self._context = context
        self._speech_guards: dict[str, SpeechGuard] = {}
        self._store_lock = threading.Lock()

    def render_view(self, request: SpectrogramRequest) -> dict[str, Any]:
        """Return a spectrogram around the box. Without audio, return the stored patch and an `audio_error`."""
        box, size_px = request.model_dump(), SMALL_SIZE_PX if request.is_small else LARGE_SIZE_PX
        rate_hz = (recording := self._context.get_recording(request.recording_id))["sample_rate_hz"]
        # A fixed axis is faster to read, but a low call (owl, bittern) is magnified unless more context is requested.
        is_low = request.high_hz < LOW_CALL_HZ and request.length_s <= DEFAULT_LENGTH_S
        top_hz = choose_top_hz(2 * LOW_CALL_HZ if is_low else max(request.high_hz, DEFAULT_TOP_HZ), rate_hz)
        try:
            return render_clip_view(self.read_clip(box, request.length_s), top_hz, size_px)
        except AudioError as error:
            message = str(error) if error.kind == SPEECH_KIND else _describe_missing_audio(recording, error)
        from_s, to_s = compute_clip_span(request.start_s, request.end_s, request.length_s)
        view = {"from_s": from_s, "to_s": to_s, "top_hz": top_hz, "audio_error": message}
        with suppress(DawnchorusError):
            (patch,) = self._context.analysis.find_feature_rows(pl.DataFrame([box]), "patch")
            times_s, rows_hz = np.linspace(from_s, to_s, size_px[0]), np.linspace(top_hz, 0, size_px[1])
            view["image_url"] = _render_patch(patch, box, times_s, rows_hz)
        return view

    def encode_playback(self, request: PlaybackRequest) -> bytes:
        """Return a normalized WAV file of the whole clip or, with `only_box`, of the box's time and band."""
        clip = self.read_clip(request.model_dump(), request.length_s)
        samples, rate_hz = clip.samples, min(clip.sample_rate_hz, SAMPLE_RATE_HZ)
        if rate_hz != clip.sample_rate_hz:
            samples = soxr.resample(samples, clip.sample_rate_hz, rate_hz)
        if request.only_box:
            samples = _filter_band(samples, rate_hz, request.low_hz - BOX_MARGIN_HZ, request.high_hz + BOX_MARGIN_HZ)
            start = round((request.start_s - BOX_MARGIN_S - clip.start_s) * rate_hz)
            samples = samples[max(0, start) : round((request.end_s + BOX_MARGIN_S - clip.start_s) * rate_hz)]
        else:
            samples = _filter_band(samples, rate_hz, MIN_PLAYBACK_HZ, rate_hz)
        return encode_clip(Clip(_normalize_playback(samples, rate_hz), rate_hz, 0), "WAV")

    def read_clip(self, box: Entry, length_s: float) -> Clip:
        """Return the audio around `box`, or raise AudioError with the reason why it is unavailable."""
        call, guard = self._resolve_box(box)
        try:
            return extract_clip(call, guard, length_s=length_s)
        except AudioError as error:
            if error.kind == SPEECH_KIND and length_s > CLIP_S and box["end_s"] - box["start_s"] < CLIP_S:
                return self.read_clip(box, CLIP_S)
            if error.kind == SPEECH_KIND or not (stored := self._find_stored_clip(box)):
                raise
        path, from_s = stored
        samples, rate_hz = soundfile.read(path, dtype="float32")
        half_s = max(length_s, box["end_s"] - box["start_s"]) / 2
        middle_s = (box["start_s"] + box["end_s"]) / 2 - from_s
        start, end = max(0, round((middle_s - half_s) * rate_hz)), round((middle_s + half_s) * rate_hz)
        clip = Clip(samples[start:end], rate_hz, from_s + start / rate_hz)
        require_no_speech(call, guard, clip.start_s, clip.end_s)
        return clip

    def store_clips(self, entries: Sequence[Entry]) -> None:
        """Copy the audio of `entries` to labels/clips/, unless it is stored, unavailable or may contain speech."""
        by_recording = defaultdict(list)
        for entry in entries:
            if entry.get("start_s") is not None and entry["recording_id"] in self._context.row_by_recording_id:
                by_recording[entry["recording_id"]].append(entry)
        with self._store_lock:
            pending_ids = [key for key, group in by_recording.items() if not all(map(self._find_stored_clip, group))]
            pending_ids = [key for key in pending_ids if Path(self._context.get_recording(key)["path"]).exists()]
            self._load_speech_guards(pending_ids)
            for key in pending_ids:
                # Longest first, because a long clip may contain shorter ones.
                for entry in sorted(by_recording[key], key=lambda entry: entry["start_s"] - entry["end_s"]):
                    with suppress(AudioError):
                        self._store_clip(entry)

    def _store_clip(self, entry: Entry) -> None:
        survey, length_s = self._context.survey, entry["end_s"] - entry["start_s"]
        if length_s <= MAX_STORED_CLIP_S + TOLERANCE_S and not self._find_stored_clip(entry):
            clip = extract_clip(
                *self._resolve_box(entry), length_s=max(length_s, 0 if entry["kind"] == SPAN else CLIP_S)
            )
            path = get_review_clip_path(survey, entry["recording_id"], entry["channel"], clip.start_s, clip.end_s)
            with write_file_atomically(path) as temporary:
                temporary.write_bytes(encode_clip(clip))

    def _find_stored_clip(self, box: Entry) -> tuple[Path, float] | None:
        """Return the path and start_s of a stored clip that contains `box`."""
        end_s = min(box["end_s"], self._context.get_recording(box["recording_id"])["duration_s"])
        for path, from_s, to_s in list_review_clips(self._context.survey, box["recording_id"], box["channel"]):
            if from_s - TOLERANCE_S <= box["start_s"] and end_s <= to_s + TOLERANCE_S:
                return path, from_s
        return None

    def _resolve_box(self, box: Entry) -> tuple[Entry, SpeechGuard]:
        """Return `box` with the path of its recording, and that recording's speech guard."""
        recording = self._context.get_recording(box["recording_id"])
        if box["channel"] > recording["channels"]:
            raise AudioError("unavailable", f"{recording['path']} has no channel {box['channel']}.")
        self._load_speech_guards([box["recording_id"]])
        return {**box, "path": recording["path"]}, self._speech_guards[box["recording_id"]]

    def _load_speech_guards(self, recording_ids: Iterable[str]) -> None:
        """Load the missing guards with one query, which is faster than a query per recording."""
        if missing_ids := set(recording_ids) - set(self._speech_guards):
            with connect_database(self._context.survey) as database:
                self._speech_guards |= dict.fromkeys(missing_ids, SpeechGuard.from_database(database, missing_ids))


def _describe_missing_audio(recording: Entry, error: AudioError) -> str:
    path = Path(recording["path"])
    if path.exists():
        return f"{path} cannot be played. {error}"
    return (
        f"{path.name} cannot be played. Connect the card of {recording['recorder']} that was at {path.parent}. "
        "If it has moved, run dawnchorus on it there."
    )


def render_clip_view(clip: Clip, top_hz: float, size_px: tuple[int, int]) -> dict[str, Any]:
    image = render_spectrogram(clip.samples, clip.sample_rate_hz, top_hz=top_hz, size=size_px)
    return {"from_s": clip.start_s, "to_s": clip.end_s, "top_hz": top_hz, "image_url": _format_data_url("jpeg", image)}


def render_tiles(events: pl.DataFrame, patches: Sequence[np.ndarray]) -> list[dict[str, Any]]:
    """Return the rows of `events` with `image_url`: each patch centred, on a mel axis cropped to the events' bands."""
    edges_hz = events.select(pl.col("low_hz").min(), pl.col("high_hz").max()).fill_null(0).row(0)
    low, high = np.searchsorted(PATCH_BAND_HZ, edges_hz)
    padding = max(4, (MIN_TILE_ROWS - high + low) // 2)
    tiles, rows_hz = events.to_dicts(), PATCH_BAND_HZ[max(low - padding, 0) : high + padding][::-1]
    for tile, patch in zip(tiles, patches, strict=True):
        middle_s = (tile["start_s"] + tile["end_s"]) / 2
        half_s = max((tile["end_s"] - tile["start_s"]) * 0.55, MIN_TILE_S / 2)
        times_s = np.linspace(middle_s - half_s, middle_s + half_s, TILE_WIDTH_PX)
        tile["image_url"] = _render_patch(patch, tile, times_s, rows_hz)
    return tiles


def _render_patch(patch: np.ndarray, box: Entry, times_s: np.ndarray, rows_hz: np.ndarray) -> str:
    """Return a data URL of `patch` sampled at `times_s` and `rows_hz`. The patch's columns span `box`."""
    column_count = patch.shape[1]
    columns = np.floor((times_s - box["start_s"]) / (box["end_s"] - box["start_s"]) * column_count).astype(int)
    rows = np.abs(rows_hz[:, None] - PATCH_BAND_HZ).argmin(axis=1)
    is_inside = ((columns >= 0) & (columns < column_count)) & (rows_hz <= PATCH_BAND_HZ[-1])[:, None]
    intensity = patch[np.ix_(rows, columns.clip(0, column_count - 1))] * is_inside / max(int(patch.max()), 1)
    image = Image.fromarray((intensity * 255).astype(np.uint8))
    image.putpalette(np.linspace(BACKGROUND_RGB, FOREGROUND_RGB, 256).astype(np.uint8).tobytes())
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return _format_data_url("png", buffer.getvalue())


def _format_data_url(image_format: str, content: bytes) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def _filter_band(samples: np.ndarray, rate_hz: int, low_hz: float, high_hz: float) -> np.ndarray:
    """Apply a band-pass filter with linear transitions, because a step in the gain causes ringing."""
    low_hz = max(low_hz, MIN_PLAYBACK_HZ)
    corners_hz = [low_hz * 0.8, low_hz, high_hz, high_hz * 1.1]
    padded = np.pad(samples - samples.mean(), (0, (1 << len(samples).bit_length()) - len(samples)))
    filtered = filter_spectrum(padded, rate_hz, lambda hz: np.interp(hz, corners_hz, [0, 1, 1, 0]).astype(np.float32))
    return filtered[: len(samples)]


def _normalize_playback(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    """Fade both ends, scale the peak to PLAYBACK_PEAK, and quantize to 16 bits."""
    edge_distance = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    samples = np.append(samples * np.minimum(edge_distance / (0.01 * rate_hz), 1), 0)
    gain = min(PLAYBACK_PEAK / max(float(np.abs(samples).max()), 1e-9), MAX_GAIN)
    return (np.round(samples * gain * 2**15) / 2**15).astype(np.float32)
