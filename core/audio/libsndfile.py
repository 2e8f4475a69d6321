"""FLAC, Ogg and the other formats that libsndfile decodes.

FLAC metadata is parsed here, because recording ids depend on all of it. libsndfile 1.2.2 exposes only its standard
comment keys, and tinytag 2.3.4 skips APPLICATION blocks, which contain the GUANO, wamd and bext chunks of a WAV source.
"""

import bisect
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from dawnchorus.core.audio.flac_length import PatchedFlacFile, ends_at_declared_length
from dawnchorus.core.audio.stream import (
    MAX_DURATION_S,
    Stream,
    Tags,
    check_format,
    check_header_size,
    create_unreadable_error,
    describe_truncation,
    describe_unfinished_header,
    read_bytes,
)

_MIN_RECOVERY_FRAMES = 4_096
_LOSSY_SUBTYPES = ("VORBIS", "OPUS", "MPEG")
_FLAC_APPLICATION, _FLAC_COMMENTS = 2, 4
_FOREIGN_CHUNK = re.compile(rb"riff(guan|wamd|bext|iXML|LIST)")  # as `flac --keep-foreign-metadata` stores them


class _Source(NamedTuple):
    path: Path
    flac_patch: tuple[int, int] | None = None  # `start` and `frames` of a PatchedFlacFile


@dataclass(kw_only=True)
class SndfileStream(Stream):
    source: _Source
    size: int

    def read_frames(self, file: BinaryIO, start: int, frames: int) -> np.ndarray:
        if (samples := _decode_frames(self.source, start, frames)) is not None:
            return samples
        # libsndfile reports a removed card and damaged data alike. These calls raise OSError for a removed card.
        self.source.path.stat()
        read_bytes(file, self.size - 1, 1)
        if frames <= _MIN_RECOVERY_FRAMES:
            return np.full((frames, self.channels), np.nan, np.float32)
        half = frames // 2
        return np.vstack([self.read_frames(file, start, half), self.read_frames(file, start + half, frames - half)])

    def read_probe(self, file: BinaryIO, start: int, frames: int) -> bytes:
        if not self.is_lossy:
            return super().read_probe(file, start, frames)
        # Use the encoded bytes, because decoders round differently.
        file.seek(self.size * start // self.frames)
        return file.read(4 * frames)


def open_sndfile_stream(path: Path, size: int, tags: Tags) -> SndfileStream:
    source = _Source(path)
    try:
        with _open_decoder(source) as decoder:
            rate_hz, channels, declared, subtype = decoder.samplerate, decoder.channels, decoder.frames, decoder.subtype
            comment = {"ICMT": decoder.comment.encode()} if decoder.comment else {}
    except soundfile.LibsndfileError as error:
        raise create_unreadable_error(f"It cannot be decoded ({error.error_string.rstrip('.')})") from None
    check_format(rate_hz, channels)
    frames = min(declared, 2 * MAX_DURATION_S * rate_hz)
    # A truncated file still declares its full length, so search for the last frame that decodes.
    if frames and _decode_frames(source, frames - 1, 1) is None:
        frames = _count_decodable_frames(source, frames)
    is_truncated = frames < declared < 2**62  # a larger count means that the file declares no length
    return SndfileStream(
        sample_rate_hz=rate_hz,
        channels=channels,
        frames=frames,
        tags=comment | tags,
        damage=describe_truncation(frames / rate_hz, declared / rate_hz) if is_truncated else None,
        source=source,
        size=size,
        is_lossy=subtype.startswith(_LOSSY_SUBTYPES),
    )


def open_flac_stream(path: Path, file: BinaryIO, size: int, start: int) -> SndfileStream:
    """`start` is the offset of the FLAC signature. Audio beyond the declared length is included."""
    stream = open_sndfile_stream(path, size, _read_flac_tags(file, start))
    declared, rate_hz, unbounded = stream.frames, stream.sample_rate_hz, _Source(path, (start, 0))
    is_complete = stream.damage or ends_at_declared_length(file, size, start, declared)
    if is_complete or _decode_frames(unbounded, declared, 1) is None:
        return stream
    # The last frame decodes only once the length is declared, because soundfile seeks to the end of each read.
    frames = _count_decodable_frames(unbounded, 2 * MAX_DURATION_S * rate_hz) + 1
    damage = describe_unfinished_header(frames / rate_hz, declared / rate_hz)
    source = _Source(path, (start, frames))
    return replace(stream, frames=frames, declared_frames=declared, damage=damage, source=source)


def _read_flac_tags(file: BinaryIO, start: int) -> Tags:
    """Return the Vorbis comments by upper-case key, and any embedded WAV chunks."""
    tags: Tags = {}
    offset, block_count, is_last = start + 4, 0, False
    while not is_last:
        file.seek(offset)
        head = file.read(4).ljust(4, b"\xff")
        block_type, length, is_last = head[0] & 0x7F, int.from_bytes(head[1:]), head[0] >= 0x80
        if block_type > 6:
            break
        offset, block_count = offset + 4 + length, block_count + 1
        check_header_size(offset, block_count)
        if block_type == _FLAC_COMMENTS:
            tags |= _parse_vorbis_comments(file.read(length))
        elif block_type == _FLAC_APPLICATION and (match := _FOREIGN_CHUNK.match(body := file.read(length))):
            tags[match[1].decode()] = body[12:]
    return tags


def _parse_vorbis_comments(body: bytes) -> Tags:
    tags, offset = {}, 8 + int.from_bytes(body[:4], "little")
    while offset + 4 <= min(len(body), 2**16):
        end = offset + 4 + int.from_bytes(body[offset : offset + 4], "little")
        key, _, value = body[offset + 4 : end].partition(b"=")
        tags[key.decode("latin-1").upper()] = value
        offset = end
    return tags


def _count_decodable_frames(source: _Source, max_frames: int) -> int:
    return bisect.bisect_left(range(max_frames), True, key=lambda frame: _decode_frames(source, frame, 1) is None)


def _decode_frames(source: _Source, start: int, frames: int) -> np.ndarray | None:
    """Return None on failure. Each call opens a new decoder, because a decoder does not recover from an error."""
    try:
        with _open_decoder(source) as decoder:
            if start:
                decoder.seek(start)
            samples: np.ndarray = decoder.read(frames, dtype="float32", always_2d=True)
    except soundfile.SoundFileError:
        return None
    return samples if len(samples) == frames else None


@contextmanager
def _open_decoder(source: _Source) -> Iterator[soundfile.SoundFile]:
    if source.flac_patch:
        with PatchedFlacFile(source.path, *source.flac_patch) as file, soundfile.SoundFile(file, "r") as decoder:
            yield decoder
    else:
        # soundfile cannot encode every file name that POSIX allows.
        with soundfile.SoundFile(str(source.path) if os.name == "nt" else os.fsencode(source.path)) as decoder:
            yield decoder
