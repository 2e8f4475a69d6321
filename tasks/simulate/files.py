"""WAV files with the names and headers that real recorders give them."""

import struct
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from dawnchorus.core.atomic_io import write_file_atomically

NOTE = "Synthesized by dawnchorus. This is not a field recording."


@dataclass(frozen=True)
class Take:
    samples: np.ndarray  # [n, channels]
    sample_rate_hz: int
    started: datetime  # with the time zone of the recorder's clock
    position: tuple[float, float]  # latitude and longitude
    battery_v: float
    temperature_c: float


def write_audiomoth(directory: Path, serial: str, take: Take) -> None:
    started = take.started.astimezone(UTC)
    comment = (
        f"Recorded at {started:%H:%M:%S %d/%m/%Y} (UTC) by AudioMoth {serial} at medium gain "
        f"while battery was {take.battery_v:.1f}V and temperature was {take.temperature_c:.1f}C."
    )
    info = _pack_chunk(b"ICMT", comment.encode().ljust(384, b"\0"))
    info += _pack_chunk(b"IART", f"AudioMoth {serial}\0\0".encode())
    fields = {"Make": "Open Acoustic Devices", "Model": "AudioMoth", "Serial": serial}
    fields |= {"Timestamp": f"{started:%Y-%m-%dT%H:%M:%S}Z", "OAD|Battery Voltage": f"{take.battery_v:.1f}"}
    _write_wav(directory / f"{started:%Y%m%d_%H%M%S}.WAV", take, fields, _pack_chunk(b"LIST", b"INFO" + info))


def write_song_meter(directory: Path, prefix: str, serial: str, take: Take) -> None:
    fields = {"Make": "Wildlife Acoustics, Inc.", "Model": "Song Meter Mini", "Serial": serial}
    fields |= {"Timestamp": take.started.isoformat(" "), "WA|Song Meter|Prefix": prefix}
    _write_wav(directory / "Data" / f"{prefix}_{take.started:%Y%m%d_%H%M%S}.wav", take, fields)


def _write_wav(path: Path, take: Take, fields: dict[str, str], before_audio: bytes = b"") -> None:
    fields = {"GUANO|Version": "1.0", **fields, "Loc Position": "{:.5f} {:.5f}".format(*take.position)}
    fields |= {"Temperature Int": f"{take.temperature_c:.1f}", "Note": NOTE}
    channels, rate_hz = take.samples.shape[1], take.sample_rate_hz
    chunks = [
        _pack_chunk(b"fmt ", struct.pack("<HHIIHH", 1, channels, rate_hz, 2 * channels * rate_hz, 2 * channels, 16)),
        before_audio,
        _pack_chunk(b"data", np.rint(take.samples.clip(-1, 1) * 32767).astype("<i2").tobytes()),
        _pack_chunk(b"guan", "\n".join(f"{key}:{value}" for key, value in fields.items()).encode()),
    ]
    with write_file_atomically(path) as temporary:
        temporary.write_bytes(_pack_chunk(b"RIFF", b"WAVE" + b"".join(chunks)))


def _pack_chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)
