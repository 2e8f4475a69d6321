"""Read beyond the length that a FLAC header declares. libsndfile stops there, even if more blocks follow."""

import io
import re
import sys
from collections.abc import Buffer
from pathlib import Path
from typing import BinaryIO

_LENGTH_OFFSET, _LENGTH_BYTES = 21, 5  # from the signature; the low 36 bits are STREAMINFO's sample count
_LENGTH_MASK = 2**36 - 1
_TAIL_MARGIN_BYTES = 256  # tag editors append 128
_BLOCK_START = re.compile(rb"\xff\xf8(?=..(.{4}))", re.DOTALL)  # the group starts with the block's number


class PatchedFlacFile(io.FileIO):
    """A read-only view of the FLAC stream at byte `start` whose header declares `frames`, or no length if that is 0."""

    def __init__(self, path: Path, start: int, frames: int) -> None:
        super().__init__(path)
        self._offset = start + _LENGTH_OFFSET
        self.seek(self._offset)
        self._field = (int.from_bytes(self.read(_LENGTH_BYTES)) & ~_LENGTH_MASK | frames).to_bytes(_LENGTH_BYTES)
        self.seek(0)

    def readinto(self, buffer: Buffer, /) -> int:
        position, view = self.tell(), memoryview(buffer).cast("B")
        try:
            byte_count = super().readinto(view) or 0
        except OSError:  # it cannot propagate through libsndfile, which reports a short read as an error instead
            return 0
        for offset, byte in enumerate(self._field, self._offset - position):
            if 0 <= offset < byte_count:
                view[offset] = byte
        return byte_count


def ends_at_declared_length(file: BinaryIO, size: int, start: int, declared_frames: int) -> bool:
    """Return True if the file ends with the block that has the last declared frame. This avoids a slow, failed seek."""
    file.seek(start + 8)
    stream_info = file.read(10)
    block_frames, max_block_bytes = int.from_bytes(stream_info[2:4]), int.from_bytes(stream_info[7:10])
    last_number = (declared_frames - 1) // max(block_frames, 1)
    if not 0 <= last_number < sys.maxunicode:
        return False
    file.seek(max(size - max_block_bytes - _TAIL_MARGIN_BYTES, 0))
    numbers = _BLOCK_START.findall(file.read())
    # FLAC encodes a block's number as UTF-8 encodes a code point.
    last, following = (chr(number).encode(errors="surrogatepass") for number in (last_number, last_number + 1))
    return any(number.startswith(last) for number in numbers) and not any(n.startswith(following) for n in numbers)
