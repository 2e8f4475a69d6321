"""Read a segment of a file at 48 kHz, in bounded memory at any native sample rate."""

from typing import NamedTuple

import numpy as np
import soxr

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, TOP_HZ
from dawnchorus.core.audio.reader import open_audio

BLOCK_SAMPLES = 1 << 19


class AudioSegment(NamedTuple):
    samples: np.ndarray  # float32 [channels, samples]; shorter than requested at the end of the file
    top_hz: float  # the highest usable frequency
    bad_samples: int
    is_triggered: bool  # if true, zeros are effort during which the recorder's trigger did not fire


def read_resampled_segment(path: str, start_s: int, end_s: float, recording_id: str | None = None) -> AudioSegment:
    """`start_s` is an integer, so that it falls on a sample at both rates."""
    with open_audio(path, recording_id) as audio:
        rate_hz = audio.sample_rate_hz
        first, end = start_s * rate_hz, round(min(end_s * rate_hz, audio.frames))
        samples = np.empty((audio.channels, max(end - first, 0) * SAMPLE_RATE_HZ // rate_hz + 2), np.float32)
        resampler = None if rate_hz == SAMPLE_RATE_HZ else soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, audio.channels)
        block_frames, sample_count = BLOCK_SAMPLES // audio.channels, 0
        for position in range(first, end, block_frames):
            block = audio.read(position, min(block_frames, end - position))
            is_last = position + block_frames >= end or len(block) < block_frames
            if resampler:
                block = resampler.resample_chunk(block, last=is_last)
            samples[:, sample_count : sample_count + len(block)] = block.T
            sample_count += len(block)
            if is_last:
                break
        return AudioSegment(samples[:, :sample_count], min(TOP_HZ, rate_hz / 2), audio.bad_samples, audio.is_triggered)
