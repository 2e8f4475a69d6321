"""WAV, RF64 and Broadcast WAV, parsed here because libsndfile trusts an unfinished header."""

import re
import struct
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from dawnchorus.core.audio.stream import (
    FileProblem,
    Stream,
    Tags,
    check_format,
    check_header_size,
    create_empty_error,
    create_unreadable_error,
    describe_truncation,
    describe_unfinished_header,
    read_bytes,
)

_INTEGER, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
PCM_SAMPLE_BYTES = {_INTEGER: (1, 2, 3, 4), _FLOAT: (4, 8)}  # by encoding
_SIZE_IN_DS64 = 0xFFFFFFFF
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_METADATA_CHUNKS = {b"fmt ", b"ds64", b"LIST", b"guan", b"wamd", b"bext", b"iXML"}
_TOLERANCE_BYTES = 512  # a BAR-LT declares 44 bytes too many, and tag editors append 128


class WaveHeader(NamedTuple):
    tags: Tags
    encoding: int
    audio_offset: int
    declared_bytes: int
    audio_bytes: int


@dataclass(kw_only=True)
class PcmStream(Stream):
    offset: int
    sample_bytes: int
    is_float: bool

    def read_frames(self, file: BinaryIO, start: int, frames: int) -> np.ndarray:
        frame_bytes = self.channels * self.sample_bytes
        raw = read_bytes(file, self.offset + start * frame_bytes, frames * frame_bytes)
        return self._decode_samples(raw).reshape(frames, self.channels)

    def _decode_samples(self, raw: bytes) -> np.ndarray:
        if self.is_float:
            with np.errstate(over="ignore", invalid="ignore"):
                return np.frombuffer(raw, f"<f{self.sample_bytes}").astype(np.float32)
        if self.sample_bytes == 1:
            return (np.frombuffer(raw, np.uint8) - np.float32(128)) / np.float32(128)
        if self.sample_bytes == 3:
            # Each sample is read together with the preceding byte, which the shift then drops.
            integers = np.ndarray(len(raw) // 3, "<i4", b"\0" + raw, strides=3) >> 8
        else:
            integers = np.frombuffer(raw, f"<i{self.sample_bytes}")
        return np.multiply(integers, 2.0 ** (1 - 8 * self.sample_bytes), dtype=np.float32)


def read_wave_header(file: BinaryIO, size: int) -> WaveHeader:
    tags: Tags = {}
    offset = 12
    chunk_count = audio_offset = declared_bytes = audio_bytes = 0
    while chunk_header := _read_chunk_header(file, offset):
        name, length = chunk_header
        chunk_count += 1
        if name == b"data" and not audio_offset:
            if length == _SIZE_IN_DS64:
                length = int.from_bytes(tags.get("ds64", b"")[8:16], "little")
            audio_offset, declared_bytes = offset + 8, length
            audio_bytes = length = _measure_audio_bytes(file, size, audio_offset, declared_bytes)
        elif offset + 8 + length > size:
            break
        else:
            check_header_size(offset + length - audio_bytes, chunk_count)
            if name in _METADATA_CHUNKS:
                tags |= _parse_info_list(file.read(length)) if name == b"LIST" else {name.decode(): file.read(length)}
        offset = _skip_padding(file, offset + 8 + length)
    if not audio_offset and size < 1024:
        raise create_empty_error()
    if not audio_offset or len(tags.get("fmt ", b"")) < 16:
        raise create_unreadable_error("Its WAV header is damaged")
    if (encoding := int.from_bytes(tags["fmt "][:2], "little")) == _EXTENSIBLE:
        encoding = int.from_bytes(tags["fmt "][24:26], "little")
    return WaveHeader(tags, encoding, audio_offset, declared_bytes, audio_bytes)


def create_pcm_stream(header: WaveHeader) -> PcmStream:
    channels, sample_rate_hz, _, _, bits = struct.unpack_from("<HIIHH", header.tags["fmt "], 2)
    check_format(sample_rate_hz, channels)
    sample_bytes = (bits + 7) // 8
    if sample_bytes not in PCM_SAMPLE_BYTES[header.encoding]:
        raise create_unreadable_error(f"Its WAV header declares samples of {bits} bits")
    return PcmStream(
        sample_rate_hz=sample_rate_hz,
        channels=channels,
        frames=header.audio_bytes // (channels * sample_bytes),
        tags=header.tags,
        damage=_describe_damage(header, sample_rate_hz * channels * sample_bytes),
        may_contain_nan=header.encoding == _FLOAT,
        offset=header.audio_offset,
        sample_bytes=sample_bytes,
        is_float=header.encoding == _FLOAT,
    )


def _read_chunk_header(file: BinaryIO, offset: int) -> tuple[bytes, int] | None:
    file.seek(offset)
    head = file.read(8)
    return (head[:4], int.from_bytes(head[4:], "little")) if len(head) == 8 and _CHUNK_NAME.match(head) else None


def _skip_padding(file: BinaryIO, end: int) -> int:
    """Return the offset of the next chunk. Some writers omit the pad byte after a chunk of odd length."""
    file.seek(end)
    return end + 1 if file.read(1) == b"\0" else end


def _measure_audio_bytes(file: BinaryIO, size: int, offset: int, declared_bytes: int) -> int:
    """Return `declared_bytes` if a chunk or padding follows the declared end, and otherwise the rest of the file."""
    if (end := offset + declared_bytes) >= size:
        return size - offset
    chunk = _read_chunk_header(file, _skip_padding(file, end))
    if size - end <= _TOLERANCE_BYTES or (chunk and (chunk[0] in _METADATA_CHUNKS or end + chunk[1] < size)):
        return declared_bytes
    file.seek(end)
    head = file.read(4096)
    has_more_audio = declared_bytes <= _TOLERANCE_BYTES or (any(head) and not head.startswith(b"ID3"))
    return size - offset if has_more_audio else declared_bytes


def _parse_info_list(body: bytes) -> Tags:
    tags, offset = {}, 4
    while body.startswith(b"INFO") and _CHUNK_NAME.match(body, offset) and offset < 2**16:
        end = offset + 8 + int.from_bytes(body[offset + 4 : offset + 8], "little")
        tags[body[offset : offset + 4].decode()] = body[offset + 8 : end]
        offset = end + (body[end : end + 1] == b"\0")
    return tags


def _describe_damage(header: WaveHeader, bytes_per_s: int) -> FileProblem | None:
    actual_s, declared_s = header.audio_bytes / bytes_per_s, header.declared_bytes / bytes_per_s
    if header.declared_bytes > header.audio_bytes + _TOLERANCE_BYTES:
        return describe_truncation(actual_s, declared_s)
    if header.declared_bytes < header.audio_bytes:
        return describe_unfinished_header(actual_s, declared_s)
    return None
