"""Write cards of any size and format from the real recordings in ../shared/data. Every file is unique."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from dawnchorus.tasks.simulate.noise import generate_rain

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
DENSE_SHARE = 0.2  # of the excerpts, which come from a dense chorus
LOCATION_FLAGS = ["--lat", "46.5", "--lon", "6.1", "--utc-offset", "+02:00"]
SITE_FLAGS = ["--site", "Bench", *LOCATION_FLAGS]


@dataclass(frozen=True)
class Card:
    file_count: int
    file_s: int
    rate_hz: int = 48_000
    channels: int = 1
    suffix: str = "wav"
    recorder_count: int = 2
    has_rain: bool = False

    @property
    def microphone_hours(self) -> float:
        return self.file_count * self.file_s * self.channels / 3600

    def write_files(self, directory: Path, seed: int = 0) -> Path:
        """Write the files that do not exist yet. The recorders share one schedule, with a 50% duty cycle."""
        for index in range(self.file_count):
            cycle, recorder = divmod(index, self.recorder_count)
            started = datetime(2024, 5, 20, 3) + timedelta(seconds=2 * self.file_s * cycle)
            path = directory / f"R{recorder}_{started:%Y%m%d_%H%M%S}.{self.suffix}"
            if not path.exists():
                self._write_file(path, np.random.default_rng([seed, index]))
        return directory

    def _write_file(self, path: Path, rng: np.random.Generator) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        remaining_frames = self.file_s * self.rate_hz
        file_format = "RF64" if remaining_frames * self.channels * 2 >= 2**32 else None  # WAV sizes have 32 bits
        with soundfile.SoundFile(path, "w", self.rate_hz, self.channels, format=file_format) as file:
            while remaining_frames:
                samples = self._draw_excerpt(rng)[:remaining_frames]
                # Each further channel is delayed and attenuated, and has independent noise.
                channels = [np.roll(samples, 700 * channel) / (1 + channel / 3) for channel in range(self.channels)]
                noise = rng.standard_normal((len(samples), self.channels), np.float32) * 1e-4
                file.write((np.column_stack(channels) + noise).clip(-1, 1))
                remaining_frames -= len(samples)

    def _draw_excerpt(self, rng: np.random.Generator) -> np.ndarray:
        dense_paths, other_paths = _list_sources()
        paths = dense_paths if rng.random() < DENSE_SHARE else other_paths
        samples, rate_hz = _read_first_channel(paths[rng.integers(len(paths))])
        samples = np.resize(np.roll(samples, rng.integers(len(samples))), min(self.file_s, 20) * rate_hz)
        samples = soxr.resample(samples, rate_hz * rng.uniform(0.98, 1.02), self.rate_hz)
        samples *= rng.uniform(0.01, 0.04) / samples.std()
        if self.has_rain:
            samples += np.resize(generate_rain(len(samples) / 48_000, rng, level_db=-34), len(samples))
        return samples


@cache
def _list_sources() -> tuple[list[Path], list[Path]]:
    dense_paths = [DATA_DIRECTORY / "soundscapes" / name for name in ("hawaii_30s.wav", "Recording_1_Segment_07.wav")]
    patterns = ("jura-day/**/*.flac", "focal-europe/**/*.flac", "soundscapes/kiwi*", "nbm/audio/*.flac")
    return dense_paths, sorted(path for pattern in patterns for path in DATA_DIRECTORY.glob(pattern))


@cache
def _read_first_channel(path: Path) -> tuple[np.ndarray, int]:
    samples, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    return samples[:, 0].copy(), rate_hz
