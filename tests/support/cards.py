"""Builders for audio files in the byte layouts that recorders write."""

import io
import struct

import numpy as np
import soundfile

from dawnchorus.core.metadata_flags import MetadataFlags
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.ingest.inventory import scan_cards
from dawnchorus.tasks.metadata.placements import resolve_metadata

RATE_HZ = 8_000
SERIAL = "24526B065D325963"


def make_noise(seed, duration_s=1.0, channels=1):
    return np.random.default_rng(seed).integers(-3000, 3000, (round(duration_s * RATE_HZ), channels), dtype=np.int16)


def make_chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def make_wav(samples, *, before=b"", after=b"", declared=None, rate_hz=RATE_HZ, channels=None, encoding=None):
    channels, width = samples.shape[1] if channels is None else channels, samples.itemsize
    encoding = encoding or (3 if samples.dtype.kind == "f" else 1)
    layout = struct.pack("<HHIIHH", encoding, channels, rate_hz, rate_hz * width, channels * width, 8 * width)
    size = samples.nbytes if declared is None else declared
    head = b"WAVE" + make_chunk(b"fmt ", layout) + before + b"data" + struct.pack("<I", size)
    return b"RIFF" + struct.pack("<I", min(len(head) + size + len(after), 2**32 - 1)) + head + samples.tobytes() + after


def make_info(comment, artist=""):
    """Use AudioMoth's field lengths, which put the first sample at byte 488."""
    tags = make_chunk(b"ICMT", comment.encode().ljust(384, b"\0")) + make_chunk(
        b"IART", artist.encode().ljust(32, b"\0")
    )
    return make_chunk(b"LIST", b"INFO" + tags)


def make_audiomoth(time_text="05:30:00 14/05/2024 (UTC)", serial=SERIAL, comment_suffix=""):
    comment = f"Recorded at {time_text} by AudioMoth {serial} at medium gain while battery was 4.5V.{comment_suffix}"
    return make_info(comment, f"AudioMoth {serial}")


def make_guano(*lines):
    return make_chunk(b"guan", "\n".join(["GUANO|Version:1.0", *lines]).encode())


def make_wamd(fields):
    return make_chunk(
        b"wamd", b"".join(struct.pack("<HI", key, len(text)) + text.encode() for key, text in fields.items())
    )


def make_bext(originator="ZOOM F8", timestamp="2024-05-1405:30:00", frames_since_midnight=0):
    return make_chunk(
        b"bext",
        bytes(256)
        + originator.encode().ljust(64, b"\0")
        + timestamp.encode()
        + struct.pack("<Q", frames_since_midnight)
        + bytes(256),
    )


class CardSetup:
    """A directory of cards and a survey for them."""

    def __init__(self, directory):
        self.cards = directory / "cards"
        self.cards.mkdir(parents=True)
        self.survey = Survey.open(directory / "survey", create=True)

    def write_file(self, name, content):
        """`content` is the file's bytes, or the seed for one second of noise in a WAV file without metadata."""
        path = self.cards / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(make_wav(make_noise(content)) if isinstance(content, int) else content)
        return path

    def write_recorders_csv(self, *lines):
        self.survey.recorders_file.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def scan_cards(self, *cards):
        return scan_cards(self.survey, [self.cards / card for card in cards] or [self.cards])

    def resolve_metadata(self, *cards, **flags):
        return resolve_metadata(self.survey, self.scan_cards(*cards), MetadataFlags(**flags))

    def get_only_recording(self):
        (row,) = self.scan_cards().recordings.iter_rows(named=True)
        return row


def get_problem_kinds(result):
    return sorted(result.problems["kind"])


def get_column(result, name):
    """Return the values sorted by path."""
    return result.recordings.sort("path")[name].to_list()


def encode_audio(samples, container="FLAC", subtype=None, rate_hz=RATE_HZ, **tags):
    buffer = io.BytesIO()
    channel_count = samples.shape[1] if samples.ndim > 1 else 1
    with soundfile.SoundFile(buffer, "w", rate_hz, channel_count, subtype, format=container) as audio:
        for key, text in tags.items():
            setattr(audio, key, text)
        audio.write(samples)
    return buffer.getvalue()
