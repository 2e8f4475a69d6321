"""AudioMoth's triggered recordings: T.WAV files, converted copies of them, and those that its tools have expanded."""

import re
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from dawnchorus.core.audio.stream import Stream
from dawnchorus.core.errors import AudioError

# A gap marker has _COUNT_BITS samples of plus or minus one 16-bit step, and then zeros.
_MARKER_FRAMES, _COUNT_BITS, _STEP = 256, 32, 2.0**-15
_FRAMES_PER_READ = 2**22
_TRIGGER_COMMENT = re.compile(rb"Amplitude threshold|Frequency trigger")
_TRIGGER_NAME = re.compile(r"\d{6}T\.\w+$", re.IGNORECASE)
# The tools keep the comment if they write one file. Otherwise they replace it with one of these.
_EXPANDED_COMMENT = re.compile(rb"Expanded from .{1,255}? as file \d")
_SPLIT_COMMENT = re.compile(rb"Split from .{1,255}? as file \d")
_RECORDING_SETTINGS = re.compile(rb"OAD\|Recording Settings:.*")
_TRIGGER_SETTING = re.compile(rb" (AMP|FREQ) ")
_PROBE_COUNT, _PROBE_FRAMES = 64, 256
_LOSSY_MESSAGE = (
    "It is a triggered AudioMoth recording in a lossy format, so its gaps and times cannot be restored. "
    "It was not analysed. Use the original T.WAV file, or expand that before converting it."
)


@dataclass(kw_only=True)
class TriggeredStream(Stream):
    """A T.WAV file, in which one marker block replaces each interval below the trigger threshold."""

    stored: Stream
    # One element for each segment of stored audio, in frames.
    timeline_starts: np.ndarray
    stored_starts: np.ndarray
    lengths: np.ndarray

    def read_frames(self, file: BinaryIO, start: int, frames: int) -> np.ndarray:
        samples = np.zeros((frames, 1), np.float32)
        firsts = np.maximum(self.timeline_starts, start)
        ends = np.minimum(self.timeline_starts + self.lengths, start + frames)
        for index in np.flatnonzero(ends > firsts):
            first, end = int(firsts[index]), int(ends[index])
            stored_start = first + int(self.stored_starts[index] - self.timeline_starts[index])
            samples[first - start : end - start] = self.stored.read_frames(file, stored_start, end - first)
        return samples


def expand_triggered_stream(file: BinaryIO, file_name: str, stored: Stream) -> Stream:
    """Restore the omitted intervals of a triggered recording as zeros. Return any other stream unchanged."""
    if _is_expanded(file, stored):
        return replace(stored, is_triggered=True)
    has_trigger_name = bool(_TRIGGER_NAME.search(file_name))
    if stored.channels != 1 or not (has_trigger_name or _TRIGGER_COMMENT.search(stored.header_text)):
        return stored
    if stored.is_lossy and has_trigger_name:
        raise AudioError("unsupported_format", _LOSSY_MESSAGE)
    gap_starts, gap_frames = _find_gap_markers(file, stored)
    if not len(gap_starts):  # the trigger was always active, or the manufacturer's tool has expanded the file
        return replace(stored, is_triggered=True)
    stored_starts = np.append(0, gap_starts + _MARKER_FRAMES)
    added_frames = np.append(0, np.cumsum(gap_frames - _MARKER_FRAMES))
    return TriggeredStream(
        sample_rate_hz=stored.sample_rate_hz,
        channels=1,
        frames=stored.frames + int(added_frames[-1]),
        tags=stored.tags,
        header_text=stored.header_text,
        damage=stored.damage,
        is_triggered=True,
        stored=stored,
        timeline_starts=stored_starts + added_frames,
        stored_starts=stored_starts,
        lengths=np.append(gap_starts, stored.frames) - stored_starts,
    )


def _is_expanded(file: BinaryIO, stream: Stream) -> bool:
    """Return True for one of several files into which the manufacturer's tools divided a triggered recording."""
    text = stream.header_text
    if not _SPLIT_COMMENT.search(text):
        return bool(_EXPANDED_COMMENT.search(text))
    if settings := _RECORDING_SETTINGS.search(text):
        return bool(_TRIGGER_SETTING.search(settings[0]))
    # Before firmware 1.10, a split file's only trace of the trigger is its zeros, which a microphone does not produce.
    starts = range(0, stream.frames - _PROBE_FRAMES, max(stream.frames // _PROBE_COUNT, _PROBE_FRAMES))
    return any(not stream.read_frames(file, start, _PROBE_FRAMES).any() for start in starts)


def _find_gap_markers(file: BinaryIO, stored: Stream) -> tuple[np.ndarray, np.ndarray]:
    """Return each marker's first frame and its gap's length in frames. Conversion changes the markers' alignment."""
    starts, counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for first in range(0, 0 if stored.is_lossy else stored.frames - _MARKER_FRAMES + 1, _FRAMES_PER_READ):
        samples = stored.read_frames(file, first, min(_FRAMES_PER_READ + _MARKER_FRAMES - 1, stored.frames - first))
        blocks = np.lib.stride_tricks.sliding_window_view(samples[:, 0], _MARKER_FRAMES)
        indices = np.flatnonzero((blocks[:, _COUNT_BITS] == 0) & (np.abs(blocks[:, _COUNT_BITS - 1]) == _STEP))
        for bit in range(_COUNT_BITS):
            indices = indices[np.abs(blocks[indices, bit]) == _STEP]
        indices = indices[~blocks[indices, _COUNT_BITS:].any(axis=1)]
        starts.append(first + indices)
        counts.append((blocks[indices, :_COUNT_BITS] > 0) @ (1 << np.arange(_COUNT_BITS, dtype=np.int64)))
    return np.concatenate(starts), np.concatenate(counts) * _MARKER_FRAMES
