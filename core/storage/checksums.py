"""Checksums of stored files.

A file contains its own checksum, so one rename commits both, and no index can go stale. The writer puts PLACEHOLDER
in the file's metadata, and its digits are then replaced by the CRC-32 of all other bytes.
"""

import errno
import hashlib
import json
import tomllib
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.errors import DamagedFileError

_MARKER, _DIGIT_COUNT = b"dawnchorus-crc32:", 8
PLACEHOLDER = _MARKER.decode() + "0" * _DIGIT_COUNT
CHECKSUM_KEY = "checksum"
_PARQUET_MAGIC = b"PAR1"


def fill_checksum(content: bytes) -> bytes:
    digits = _locate_digits(content)
    return content[: digits.start] + _compute_digits(content, digits) + content[digits.stop :]


@contextmanager
def write_with_checksum(path: Path) -> Iterator[Path]:
    """Like `write_file_atomically`, for content that includes PLACEHOLDER."""
    with write_file_atomically(path) as temporary:
        yield temporary
        with temporary.open("rb+") as file:
            digits = _locate_digits(content := file.read())
            file.seek(digits.start)
            file.write(_compute_digits(content, digits))


def has_wrong_checksum(content: bytes) -> bool:
    """Return False also for content without a checksum, as survey format 1 wrote it."""
    if content.rfind(_MARKER) < 0:
        return False
    digits = _locate_digits(content)
    return content[digits] != _compute_digits(content, digits)


def compute_file_checksum(path: Path) -> str:
    """For a file that cannot contain its checksum. That of a database is in its name."""
    return f"{zlib.crc32(path.read_bytes()):08x}"


def read_verified(path: Path) -> bytes:
    """Raise DamagedFileError if the file is missing or damaged. A file without a checksum is decoded instead."""
    try:
        content = path.read_bytes()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EIO):
            raise DamagedFileError(path) from None
        raise
    if has_wrong_checksum(content) or (content.rfind(_MARKER) < 0 and not _can_decode(path, content)):
        raise DamagedFileError(path)
    return content


def verify_files(paths: Iterable[Path]) -> None:
    for path in paths:
        read_verified(path)


def is_intact(path: Path) -> bool:
    try:
        read_verified(path)
    except DamagedFileError:
        return False
    return True


def has_parquet_footer(path: Path) -> bool:
    """Return False for a missing or truncated file. It reads only four bytes."""
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, 2) - len(_PARQUET_MAGIC), 0))
            return file.read() == _PARQUET_MAGIC
    except FileNotFoundError:
        return False


def _locate_digits(content: bytes) -> slice:
    # The last marker is ours, because metadata follows any text of the user's.
    start = content.rindex(_MARKER) + len(_MARKER)
    return slice(start, start + _DIGIT_COUNT)


def _compute_digits(content: bytes, digits: slice) -> bytes:
    view = memoryview(content)
    return b"%08x" % zlib.crc32(view[digits.stop :], zlib.crc32(view[: digits.start]))


def _can_decode(path: Path, content: bytes) -> bool:
    """`content` has no marker. If it has CHECKSUM_KEY, the marker itself is damaged."""
    decode = _DECODERS.get(path.name) or _DECODERS.get(path.suffix)
    try:
        return decode is None or decode(path, content)
    except Exception:  # each library has its own errors for invalid input
        return False


def _decode_parquet(path: Path, content: bytes) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(content))
    file.read().validate(full=True)
    return CHECKSUM_KEY.encode() not in (file.metadata.metadata or {})


def _decode_flac(path: Path, content: bytes) -> bool:
    import soundfile

    with path.open("rb") as file, soundfile.SoundFile(file) as audio:  # each FLAC frame has a CRC
        return len(audio.read(dtype="int16")) == audio.frames


def _decode_model(path: Path, content: bytes) -> bool:
    """The card holds the weights' checksum, so a mismatch counts against both files."""
    card = json.loads(path.with_name("model.json").read_bytes())
    return card["weights_sha256"] == hashlib.sha256(path.with_name("weights.safetensors").read_bytes()).hexdigest()


_DECODERS: dict[str, Callable[[Path, bytes], bool]] = {
    ".parquet": _decode_parquet,
    ".flac": _decode_flac,
    ".8bit": _decode_flac,  # a clip's preview, like the next
    ".jpg": lambda _, content: content.endswith(b"\xff\xd9"),
    ".json": lambda _, content: CHECKSUM_KEY not in json.loads(content),
    ".duckdb": lambda path, _: path.suffixes[:-1] in ([], [f".{compute_file_checksum(path)}"]),
    "format.toml": lambda _, content: int(tomllib.loads(content.decode())["version"]) > 0,
    "model.json": _decode_model,
    "weights.safetensors": _decode_model,
}
