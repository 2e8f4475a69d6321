"""The interface of all audio formats, with the limits and the errors that they share."""

from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from dawnchorus.core.errors import AudioError

type Tags = dict[str, bytes]  # WAV chunks and FLAC comments, by name
type FileProblem = tuple[str, str]  # kind and message

# Problem kinds that one module reports and another tests for.
NOT_AUDIO, UNCLEAR_TIME = "not_audio", "unclear_time"

# Each limit is well above what field recorders write.
MAX_CHANNELS = 64
MIN_SAMPLE_RATE_HZ = 2_000
MAX_SAMPLE_RATE_HZ = 1_000_000
MAX_DURATION_S = 7 * 86_400
MAX_HEADER_BYTES = 16 * 2**20
MAX_HEADER_PARTS = 1_000


@dataclass(kw_only=True)
class Stream:
    """The format and layout of a file's samples. It holds no open file, so it can be cached between reads."""

    sample_rate_hz: int
    channels: int
    frames: int
    tags: Tags = field(default_factory=dict)
    header_text: bytes = b""  # the metadata of any format, without NUL bytes so that UTF-16 text can be searched too
    declared_frames: int | None = None  # set only where a FLAC header declares fewer than `frames`
    damage: FileProblem | None = None
    is_triggered: bool = False  # if true, zeros are effort during which the recorder's trigger did not fire
    may_contain_nan: bool = True
    is_lossy: bool = False

    def read_frames(self, file: BinaryIO, start: int, frames: int) -> np.ndarray:
        """Return float32 [frames, channels] for a span inside the stream, with NaN for undecodable samples."""
        raise NotImplementedError

    def read_probe(self, file: BinaryIO, start: int, frames: int) -> bytes:
        """Return bytes that identify the span and are the same on every machine."""
        return self.read_frames(file, start, frames).tobytes()


def read_bytes(file: BinaryIO, offset: int, size: int) -> bytes:
    """Return exactly `size` bytes, or raise OSError."""
    file.seek(offset)
    if len(data := file.read(size)) < size:
        raise OSError("it became shorter while it was read")
    return data


def check_format(sample_rate_hz: int, channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        cause = f"It declares {channels} channels, and the limit is 1 to {MAX_CHANNELS}"
        raise create_limit_error(cause, "split its channels")
    if not MIN_SAMPLE_RATE_HZ <= sample_rate_hz <= MAX_SAMPLE_RATE_HZ:
        limit = f"{MIN_SAMPLE_RATE_HZ:,} to {MAX_SAMPLE_RATE_HZ:,} Hz"
        raise create_limit_error(f"Its sample rate is {sample_rate_hz:,} Hz, and the limit is {limit}", "resample it")


def check_header_size(size_bytes: int, part_count: int) -> None:
    if size_bytes > MAX_HEADER_BYTES or part_count > MAX_HEADER_PARTS:
        limit = f"{MAX_HEADER_BYTES // 2**20} MB or {MAX_HEADER_PARTS:,} parts"
        raise create_limit_error(f"Its header exceeds the limit of {limit}", "save it again without its tags")


def describe_truncation(actual_s: float, declared_s: float) -> FileProblem:
    return "truncated", (
        f"Its header declares {declared_s:.1f} s of audio, and it contains {actual_s:.1f} s, which are used. "
        "If the copy from the card is unfinished, finish it: the complete file will replace this one."
    )


def describe_unfinished_header(actual_s: float, declared_s: float) -> FileProblem:
    return "unfinished_header", (
        f"The recorder stopped before it finished the header, which declares {declared_s:.1f} s. "
        f"All {actual_s:.1f} s in the file were recovered. Check the recorder's battery."
    )


def create_limit_error(cause: str, remedy: str) -> AudioError:
    return AudioError("over_limit", f"{cause}. It was not analysed. If it is a real recording, {remedy}.")


def create_unreadable_error(cause: str) -> AudioError:
    return AudioError("unreadable", f"{cause}. It was not analysed. Copy it from the card again, or delete it.")


def create_empty_error() -> AudioError:
    message = "It contains no audio, as happens when a battery runs low. It adds no effort, and can be deleted."
    return AudioError("empty", message)
