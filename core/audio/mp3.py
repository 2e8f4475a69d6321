"""MP3, read through an index of its packets (MPEG frames; "frame" means one sample per channel, as elsewhere).

Given a whole file, libsndfile 1.2.2 drops the audio beyond its estimate of an undeclared length, returns wrong samples
after a seek, and writes to stderr for each damaged packet. It is therefore given only valid, contiguous packets.
tinytag 2.3.4 exposes neither packet offsets, on which recording ids depend, nor the encoder delay.
"""

import io
import re
from array import array
from dataclasses import dataclass
from functools import cache
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from dawnchorus.core.audio.stream import FileProblem, Stream, describe_truncation, read_bytes

_SYNC_WORD = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_DECODER_DELAY_FRAMES = 529
_RESERVOIR_BYTES = 2_048  # a packet uses up to 511 bytes of the preceding packets, not counting their headers
_SEARCH_BYTES = 2**16


class _Packet(NamedTuple):
    size: int
    sample_rate_hz: int
    channels: int
    frames: int


@dataclass(kw_only=True)
class Mp3Stream(Stream):
    offsets: np.ndarray  # of each packet, in bytes
    sizes: np.ndarray
    packet_frames: int
    delay: int  # frames that the encoder inserted before the audio
    is_lossy: bool = True

    def read_frames(self, file: BinaryIO, start: int, frames: int) -> np.ndarray:
        first, end = self._get_packet_range(start, frames)
        warm_up = max(first - 2, 0)  # a packet overlaps the preceding one, and the synthesis filters have state
        first = max(0, int(np.searchsorted(self.offsets, self.offsets[warm_up] - _RESERVOIR_BYTES)) - 1)
        packets = self._read_packets(file, first, end)
        encoded = b"".join([*map(_mute_packet, packets[: warm_up - first]), *packets[warm_up - first :]])
        skipped_frames = start + self.delay - (first - 1) * self.packet_frames
        samples = np.full((frames, self.channels), np.nan, np.float32)
        try:
            with soundfile.SoundFile(io.BytesIO(_create_silent_packet(encoded) + encoded)) as decoder:
                decoded = decoder.read(skipped_frames + frames, dtype="float32", always_2d=True)[skipped_frames:]
        except soundfile.SoundFileError:
            return samples
        samples[: len(decoded)] = decoded
        return samples

    def read_probe(self, file: BinaryIO, start: int, frames: int) -> bytes:
        """Return the encoded bytes, because decoders round differently."""
        return b"".join(self._read_packets(file, *self._get_packet_range(start, frames)))

    def _get_packet_range(self, start: int, frames: int) -> tuple[int, int]:
        """Include one extra packet if there is one, because the decoder reads the following header."""
        first, last = ((frame + self.delay) // self.packet_frames for frame in (start, start + frames))
        return first, min(last + 2, len(self.offsets))

    def _read_packets(self, file: BinaryIO, first: int, end: int) -> list[bytes]:
        starts, sizes = (self.offsets[first:end] - self.offsets[first]).tolist(), self.sizes[first:end].tolist()
        raw = read_bytes(file, int(self.offsets[first]), starts[-1] + sizes[-1])
        return [raw[start : start + size] for start, size in zip(starts, sizes, strict=True)]


def open_mp3_stream(file: BinaryIO, size: int, start: int) -> Mp3Stream | None:
    """Return None unless a run of MPEG layer III packets begins within _SEARCH_BYTES of `start`."""
    offset = _find_packet_run(file, start, start + _SEARCH_BYTES)
    if offset is None or (first := _read_packet_header(file, offset)) is None:
        return None
    declared_count, delay, padding = _parse_xing_packet(read_bytes(file, offset, first.size))
    offsets, sizes = _index_packets(file, size, offset + (first.size if declared_count is not None else 0), first)
    if len(offsets) < (declared_count or 0):
        padding = 0
    return Mp3Stream(
        sample_rate_hz=first.sample_rate_hz,
        channels=first.channels,
        frames=max(0, len(offsets) * first.frames - delay - padding),
        damage=_describe_damage(offsets, sizes, declared_count or 0, first.frames / first.sample_rate_hz),
        offsets=offsets,
        sizes=sizes,
        packet_frames=first.frames,
        delay=delay,
    )


@cache
def _parse_packet_header(version_byte: int, rate_byte: int, is_mono: bool) -> _Packet | None:
    divisor = {0xFA: 1, 0xF2: 2, 0xE2: 4}.get(version_byte & 0xFE)
    kbps = (_MPEG1_KBPS if divisor == 1 else _MPEG2_KBPS)[rate_byte >> 4]
    base_hz = (44_100, 48_000, 32_000, 0)[rate_byte >> 2 & 3]
    if not (divisor and kbps and base_hz):
        return None
    rate_hz, frames = base_hz // divisor, 1152 if divisor == 1 else 576
    return _Packet(frames * 125 * kbps // rate_hz + (rate_byte >> 1 & 1), rate_hz, 1 if is_mono else 2, frames)


def _read_packet_header(file: BinaryIO, offset: int) -> _Packet | None:
    file.seek(offset)
    head = file.read(4)
    return _parse_packet_header(head[1], head[2], head[3] >= 0xC0) if len(head) == 4 and head[0] == 0xFF else None


def _find_packet_run(file: BinaryIO, start: int, end: int) -> int | None:
    """Return the offset of four consecutive packets, which random bytes almost never form."""
    for block_offset in range(start, end, _SEARCH_BYTES):
        file.seek(block_offset)
        for match in _SYNC_WORD.finditer(file.read(_SEARCH_BYTES + 1)):
            offset, packet_count = block_offset + match.start(), 0
            while packet_count < 4 and (packet := _read_packet_header(file, offset)):
                offset, packet_count = offset + packet.size, packet_count + 1
            if packet_count == 4:
                return block_offset + match.start()
    return None


def _index_packets(file: BinaryIO, size: int, offset: int | None, first: _Packet) -> tuple[np.ndarray, np.ndarray]:
    offsets, sizes = array("q"), array("q")
    while offset is not None:
        packet = _read_packet_header(file, offset)
        if packet is None or offset + packet.size > size:
            offset = _find_packet_run(file, offset + 1, size)
            continue
        if packet.sample_rate_hz == first.sample_rate_hz and packet.channels == first.channels:
            offsets.append(offset)
            sizes.append(packet.size)
        offset += packet.size
    return np.array(offsets, np.int64), np.array(sizes, np.int64)


def _parse_xing_packet(packet: bytes) -> tuple[int | None, int, int]:
    """Return the number of audio packets (None if `packet` is one), and the frames to drop at the start and the end."""
    if not (match := re.search(rb"Xing|Info", packet[:44])):
        return None, 0, 0
    body = packet[match.end() :].ljust(160, b"\0")
    lame_offset = 4 + sum(length for bit, length in enumerate((4, 4, 100, 4)) if body[3] >> bit & 1)
    delay, padding = divmod(int.from_bytes(body[lame_offset + 21 : lame_offset + 24]), 4096)
    packet_count = int.from_bytes(body[4:8]) * (body[3] & 1)
    return packet_count, delay + _DECODER_DELAY_FRAMES, max(0, padding - _DECODER_DELAY_FRAMES)


def _create_silent_packet(encoded: bytes) -> bytes:
    """Use the lowest bit rate: as the first packet, it makes libsndfile overestimate the length."""
    head = bytes([0xFF, encoded[1] | 1, encoded[2] & 0x0C | 0x10, encoded[3]])
    packet = _parse_packet_header(head[1], head[2], head[3] >= 0xC0)
    return head.ljust(packet.size if packet else 0, b"\0")


def _mute_packet(packet: bytes) -> bytes:
    """Zero the side information, so that the packet fills the bit reservoir but decodes nothing from it."""
    is_mpeg1, is_mono, start = packet[1] >= 0xFA, packet[3] >= 0xC0, 4 if packet[1] & 1 else 6
    length = (17 if is_mono else 32) if is_mpeg1 else (9 if is_mono else 17)
    main_data_begin = bytes([packet[start], packet[start + 1] & 0x80 * is_mpeg1])
    return packet[:start] + main_data_begin.ljust(length, b"\0") + packet[start + length :]


def _describe_damage(offsets: np.ndarray, sizes: np.ndarray, declared: int, packet_s: float) -> FileProblem | None:
    if len(gaps := np.flatnonzero(np.diff(offsets) > sizes[:-1])):
        return "damaged", (
            f"The MP3 is damaged at {gaps[0] * packet_s:.1f} s. The rest is used, but times after the damage may be "
            "early. Copy it from the card again."
        )
    return describe_truncation(len(offsets) * packet_s, declared * packet_s) if len(offsets) < declared - 2 else None
