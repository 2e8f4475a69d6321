"""Read samples from any file that ingest accepts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dawnchorus.core.audio.containers import open_stream
from dawnchorus.core.audio.headers import parse_header
from dawnchorus.core.audio.identity import ID_SEPARATOR, compute_identity
from dawnchorus.core.audio.stream import Stream
from dawnchorus.core.errors import AudioError

_MAX_AMPLITUDE = 1e6  # float recorders exceed 1.0 by far less; a larger sample is corrupt, and its square overflows


class Audio:
    def __init__(self, file: BinaryIO, stream: Stream) -> None:
        self._file, self._stream = file, stream
        self.sample_rate_hz, self.channels, self.frames = stream.sample_rate_hz, stream.channels, stream.frames
        self.is_triggered = stream.is_triggered
        self.bad_samples = 0  # count of the NaN or undecodable samples read so far

    def read(self, start_frame: int, frames: int) -> np.ndarray:
        """Return float32 [frames, channels], or fewer frames at the end. Trigger gaps and bad samples are zeros."""
        frames = min(frames, self.frames - start_frame)
        if frames <= 0:
            return np.zeros((0, self.channels), np.float32)
        with _convert_os_errors():
            samples = self._stream.read_frames(self._file, int(start_frame), int(frames))
        if self._stream.may_contain_nan and not -_MAX_AMPLITUDE < samples.min() <= samples.max() < _MAX_AMPLITUDE:
            is_bad = ~(np.abs(samples) < _MAX_AMPLITUDE)
            self.bad_samples += int(is_bad.sum())
            samples[is_bad] = 0
        return samples


@contextmanager
def open_audio(path: Path | str, recording_id: str | None = None) -> Iterator[Audio]:
    """Raise AudioError on failure: of kind "unavailable" if a later run should retry, of another for a bad file."""
    path = Path(path)
    with _convert_os_errors():
        file = path.open("rb")
    with file:
        with _convert_os_errors():
            stat = os.fstat(file.fileno())
            stream = _open_verified_stream(path, recording_id, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        yield Audio(file, stream)


def read_span(
    path: Path | str, start_s: float, end_s: float, channel: int | None = None, recording_id: str | None = None
) -> tuple[np.ndarray, int]:
    """Return the span, clipped to the file, and its sample rate. With a 1-based `channel`, the array is 1-D."""
    with open_audio(path, recording_id) as audio:
        if channel is not None and not 1 <= channel <= audio.channels:
            raise AudioError("no_such_channel", f"It has no channel {channel}; its channels are 1 to {audio.channels}.")
        start = max(0, round(start_s * audio.sample_rate_hz))
        samples = audio.read(start, round(min(end_s * audio.sample_rate_hz, audio.frames)) - start)
    return samples if channel is None else np.ascontiguousarray(samples[:, channel - 1]), audio.sample_rate_hz


def create_unavailable_error(error: OSError) -> AudioError:
    return AudioError(
        "unavailable",
        f"It could not be read ({error.strerror or error}). The next run that includes it will retry. "
        "Check that the card or drive is connected, and that you have permission to read it.",
    )


@contextmanager
def _convert_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise create_unavailable_error(error) from None


@lru_cache(maxsize=8)
def _open_verified_stream(path: Path, recording_id: str | None, file_stamp: tuple[int, ...]) -> Stream:
    """Cache the stream until `file_stamp` changes, because opening an MP3 or a triggered file reads all of it."""
    changed_error = OSError("it has changed since it was listed")
    with path.open("rb") as file:
        try:
            stream = open_stream(path, file)
        except AudioError as error:
            raise (changed_error if recording_id else error) from None
        if recording_id:
            content_id = compute_identity(file, stream, parse_header(stream.tags)).content_id
            if content_id != recording_id.partition(ID_SEPARATOR)[0]:
                raise changed_error
    return stream
