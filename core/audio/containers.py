"""Detect a file's format from its first bytes, because recorders and users both assign wrong extensions."""

import os
from pathlib import Path
from typing import BinaryIO

from dawnchorus.core.audio.libsndfile import open_flac_stream, open_sndfile_stream
from dawnchorus.core.audio.mp3 import open_mp3_stream
from dawnchorus.core.audio.stream import (
    MAX_DURATION_S,
    NOT_AUDIO,
    Stream,
    check_header_size,
    create_empty_error,
    create_limit_error,
    create_unreadable_error,
)
from dawnchorus.core.audio.triggered import expand_triggered_stream
from dawnchorus.core.audio.wave import PCM_SAMPLE_BYTES, create_pcm_stream, read_wave_header
from dawnchorus.core.errors import AudioError

_KALEIDOSCOPE = "Convert it to WAV with Wildlife Acoustics' Kaleidoscope (free for this), keeping its name"
_FFMPEG = "Convert it to FLAC, for instance with `ffmpeg -i FILE NAME.flac`, keeping the time in its name"
_WAVE_SUFFIXES = {".wav", ".wave", ".bwf", ".rf64", ".w64"}
_SUPPORTED_SUFFIXES = _WAVE_SUFFIXES | {".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".caf"}
_REMEDIES = {
    **dict.fromkeys((".w4v", ".wac"), _KALEIDOSCOPE),
    **dict.fromkeys((".aac", ".m4a", ".mp4", ".wma", ".wv", ".ape", ".amr", ".3gp", ".webm", ".mpg"), _FFMPEG),
    **dict.fromkeys((".zip", ".7z", ".tar", ".tgz", ".rar"), "If it contains recordings, unpack it"),
    ".sud": "Convert it to WAV with SoundTrap Host",
}
_SNDFILE_SIGNATURES = (b"OggS", b"FORM", b"caff", b"riff", b"RIFX", b".snd")
_W4V_ENCODING = 0x5741
_HEADER_TEXT_BYTES = 8_192


def open_stream(path: Path, file: BinaryIO) -> Stream:
    """Raise AudioError for an unusable file: of kind NOT_AUDIO if neither its name nor its content suggests audio."""
    stream = _open_by_signature(path, file, os.fstat(file.fileno()).st_size)
    if not stream.frames:
        raise create_empty_error()
    stream.header_text = _read_header_text(file, stream)
    stream = expand_triggered_stream(file, path.name, stream)
    if (duration_s := stream.frames / stream.sample_rate_hz) > MAX_DURATION_S:
        cause = f"It lasts {duration_s / 86_400:,.1f} days, and the limit is {MAX_DURATION_S // 86_400}"
        raise create_limit_error(cause, "cut it into shorter files")
    return stream


def _read_header_text(file: BinaryIO, stream: Stream) -> bytes:
    """Include every tag, because each converter stores a WAV file's comment under another key."""
    if stream.tags.keys() - {"ICMT"}:  # WAV and FLAC, whose tags are all parsed
        text = b"\n".join(value[:_HEADER_TEXT_BYTES] for value in stream.tags.values())
    else:
        file.seek(0)
        head = file.read(10)
        text = head + file.read(_get_id3_size(head) or _HEADER_TEXT_BYTES) + stream.tags.get("ICMT", b"")
    return text.replace(b"\0", b"")


def _open_by_signature(path: Path, file: BinaryIO, size: int) -> Stream:
    suffix, start = path.suffix.lower(), _get_id3_size(file.read(10))
    file.seek(start)
    head = file.read(12)
    if head.startswith(b"WAac") or (suffix == ".wac" and not head.startswith(b"RIFF")):
        raise _create_format_error(".wac")
    if head.startswith((b"RIFF", b"RF64", b"BW64")) and head[8:] == b"WAVE":
        return _open_wave_stream(path, file, size)
    if head.startswith(b"fLaC"):
        return open_flac_stream(path, file, size, start)
    if head.startswith(_SNDFILE_SIGNATURES):
        return open_sndfile_stream(path, size, {})
    if (start or suffix == ".mp3" or head.startswith(b"\xff")) and (stream := open_mp3_stream(file, size, start)):
        return stream
    if (is_m4a := head[4:11] == b"ftypM4A") or suffix in _REMEDIES:
        raise _create_format_error(".m4a" if is_m4a else suffix)
    if suffix not in _SUPPORTED_SUFFIXES:
        raise AudioError(NOT_AUDIO, "It is not audio in a format that dawnchorus reads.")
    file.seek(0)
    if size < 256 or not any(file.read(2**17)):
        raise create_empty_error()
    raise create_unreadable_error("It has no audio header that can be read")


def _open_wave_stream(path: Path, file: BinaryIO, size: int) -> Stream:
    has_w4v_suffix = path.suffix.lower() == ".w4v"
    try:
        header = read_wave_header(file, size)
    except AudioError as error:
        raise (_create_format_error(".w4v") if has_w4v_suffix else error) from None
    if header.encoding in PCM_SAMPLE_BYTES:
        return create_pcm_stream(header)
    if has_w4v_suffix or header.encoding == _W4V_ENCODING:
        raise _create_format_error(".w4v")
    return open_sndfile_stream(path, size, header.tags)


def _get_id3_size(head: bytes) -> int:
    if len(head) < 10 or not head.startswith(b"ID3") or head[3] > 4:
        return 0
    size = 10 + sum((byte & 0x7F) << shift for byte, shift in zip(head[6:], (21, 14, 7, 0), strict=True))
    check_header_size(size, 1)
    return size


def _create_format_error(suffix: str) -> AudioError:
    message = f"{suffix[1:].upper()} files cannot be read, so it was not analysed. {_REMEDIES[suffix]}."
    return AudioError("unsupported_format", message)
