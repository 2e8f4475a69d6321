"""Identify a recording by its content. A few short probes suffice, because microphone noise never repeats."""

import bisect
import hashlib
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np

from dawnchorus.core.audio.headers import RecordingFields
from dawnchorus.core.audio.stream import Stream
from dawnchorus.core.audio.triggered import TriggeredStream
from dawnchorus.core.fingerprints import compute_fingerprint

ID_SEPARATOR = "-"  # between a content id and a suffix that disambiguates it
_PROBE_FRAMES = 1_024
_SCAN_FRAMES = 2**16
_DETAIL_PROBE_COUNT, _DETAIL_PROBE_FRAMES = 128, 8_192


class Identity(NamedTuple):
    content_id: str  # the recording_id, unless two files with this id have different detail hashes
    audio_id: str  # of the audio without the header
    opening_id: str | None  # of the first signal, which a partial copy shares with the original; None for silence
    has_constant_end: bool  # true of a preallocated copy that Windows is still writing


def compute_identity(file: BinaryIO, stream: Stream, header: RecordingFields) -> Identity:
    """`header` is `parse_header(stream.tags)`. Stored results refer to the ids, so their inputs must never change."""
    stream = _limit_to_declared_length(stream.stored if isinstance(stream, TriggeredStream) else stream)
    head, middle, tail = _read_probes(file, stream, 3, _PROBE_FRAMES)
    if _is_constant(head):
        # All digital silence is identical, so probe where there is signal.
        head = _probe_first_signal(file, stream)
        if head and _is_constant(middle):
            middle = _hash_bytes(*(stream.read_probe(file, *span) for span in _list_spans(stream))).encode()
    has_constant_end = _is_constant(tail)
    if head and has_constant_end:
        # Use the approximate end of the signal, which advances while a preallocated copy is written.
        starts = range(0, stream.frames - _PROBE_FRAMES, _PROBE_FRAMES)
        end = bisect.bisect_left(starts, True, key=lambda at: _is_constant(stream.read_probe(file, at, _PROBE_FRAMES)))
        tail = b"%d" % end
    audio_format = (stream.sample_rate_hz, stream.channels)
    audio_id = compute_fingerprint(*audio_format, stream.frames, _hash_bytes(head, middle, tail))
    timestamp = header.clock and (header.clock.time.isoformat(), header.clock.offset_s)
    content_id = compute_fingerprint(audio_id, header.serial, timestamp, header.track)
    opening_id = compute_fingerprint(*audio_format, _hash_bytes(head)) if head else None
    return Identity(content_id, audio_id, opening_id, has_constant_end)


def compute_detail_hash(file: BinaryIO, stream: Stream) -> str:
    """Hash many more probes, to distinguish files such as edited copies that have the same content id."""
    probes = _read_probes(file, _limit_to_declared_length(stream), _DETAIL_PROBE_COUNT, _DETAIL_PROBE_FRAMES)
    return _hash_bytes(*probes)[:8]


def _limit_to_declared_length(stream: Stream) -> Stream:
    return replace(stream, frames=stream.declared_frames) if stream.declared_frames else stream


def _read_probes(file: BinaryIO, stream: Stream, count: int, frames: int) -> list[bytes]:
    frames = min(frames, stream.frames)
    return [stream.read_probe(file, (stream.frames - frames) * index // (count - 1), frames) for index in range(count)]


def _list_spans(stream: Stream) -> list[tuple[int, int]]:
    return [(start, min(_SCAN_FRAMES, stream.frames - start)) for start in range(0, stream.frames, _SCAN_FRAMES)]


def _probe_first_signal(file: BinaryIO, stream: Stream) -> bytes:
    level = stream.read_frames(file, 0, 1)[0, 0]
    for start, frames in _list_spans(stream):
        if len(signal_indices := np.flatnonzero(stream.read_frames(file, start, frames) != level)):
            first = start + int(signal_indices[0]) // stream.channels
            return b"%d" % first + stream.read_probe(file, first, min(_PROBE_FRAMES, stream.frames - first))
    return b""


def _is_constant(probe: bytes) -> bool:
    """Return True for zeros, and for the constant level at which some recorders start."""
    return probe[4:] == probe[:-4]


def _hash_bytes(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()
