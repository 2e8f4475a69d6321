"""Short clips of one channel: their span around a detection, and their encoding."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import soundfile

CLIP_S = 3.0
MAX_CLIP_S = 10.0
MIN_MARGIN_S = 0.25
CLIP_TITLE = "dawnchorus clip"  # in every clip's header, so that ingest skips it under any name
DetectionRow = Mapping[str, Any]  # a row with `path, recording_id, channel, start_s, end_s`


@dataclass(frozen=True)
class Clip:
    samples: np.ndarray  # float32 [n], one channel
    sample_rate_hz: int
    start_s: float  # in its recording

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.sample_rate_hz


def compute_clip_span(start_s: float, end_s: float, length_s: float = CLIP_S) -> tuple[float, float]:
    """Return a span centred on the detection, extended up to MAX_CLIP_S if `length_s` does not contain it."""
    length_s = min(max(length_s, end_s - start_s + 2 * MIN_MARGIN_S), max(length_s, MAX_CLIP_S))
    clip_start_s = max(0.0, round((start_s + end_s - length_s) / 2, 2))
    return clip_start_s, clip_start_s + length_s


def encode_clip(clip: Clip, audio_format: str = "FLAC") -> bytes:
    """Return a FLAC or WAV file at the recording's sample rate and level. The FLAC comment stores `start_s`."""
    samples = clip.samples / max(1.0, float(np.abs(clip.samples).max()))  # float recordings may exceed full scale
    fits_16_bits = np.array_equal(samples * 2**15, np.round(samples * 2**15))
    subtype = "PCM_16" if fits_16_bits else "PCM_24"
    level = 0 if audio_format == "FLAC" else None  # the fastest FLAC compression
    file = io.BytesIO()
    with soundfile.SoundFile(
        file, "w", clip.sample_rate_hz, 1, subtype, format=audio_format, compression_level=level
    ) as audio:
        audio.title = CLIP_TITLE
        if audio_format == "FLAC":
            audio.comment = repr(float(clip.start_s))
        audio.write(samples)
    return file.getvalue()
