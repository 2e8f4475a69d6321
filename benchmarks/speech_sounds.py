"""Load voices and birdsong to fit and evaluate the speech probe. No voice or recording is in both splits."""

import csv
import io
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, sosfilt

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.tasks.simulate.noise import generate_background

LANGUAGES = {
    "train": ["en-us", "en-gb", "de", "es", "it", "pl", "nl", "sv", "tr", "id", "cs", "hu", "ro"],
    "test": ["en-us", "fr", "pt", "fi", "da", "sw", "el"],
}
AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3"}
_TEXT = """
    I think we should put the recorder on that tree because the stream is too loud down here did you bring the spare
    batteries no they are still in the car with my lunch come on then good dog leave it alone my sister said she would
    ring on Thursday about the house but you know what she is like how much further is it about two miles if the bridge
    is open look over there just behind the gate oh yes I see it now what a lovely morning although they say it will
    rain by four o'clock hello are you lost we usually walk round by the church and have coffee in the village shop
    he never told anyone why he changed his job last year please wait for your brother and mind those nettles
"""
_WORDS = _TEXT.split()


def read_mono(file: Path | io.BytesIO) -> np.ndarray:
    samples, rate_hz = soundfile.read(file, dtype="float32", always_2d=True)
    return soxr.resample(samples[:, 0], rate_hz, SAMPLE_RATE_HZ)


def draw_sentence(rng: np.random.Generator) -> str:
    start = rng.integers(len(_WORDS) - 30)
    return " ".join(word + rng.choice(["", ",", "?"], p=[0.88, 0.08, 0.04]) for word in _WORDS[start : start + 20])


def generate_espeak_voices(split: str, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    listing = subprocess.check_output(["espeak-ng", "--voices=variant"], text=True)
    variants = sorted(re.findall(r"!v/(\S+)", listing))
    variants = [name for index, name in enumerate(variants) if (index % 3 == 0) == (split == "test")]
    for _ in range(count):
        voice = f"{rng.choice(LANGUAGES[split])}+{rng.choice(variants)}"
        prosody_flags = ["-p", str(rng.integers(20, 85)), "-s", str(rng.integers(120, 210))]
        command = ["espeak-ng", "--stdout", "-v", voice, *prosody_flags, draw_sentence(rng)]
        yield read_mono(io.BytesIO(subprocess.check_output(command)))


def generate_piper_voices(model_paths: list[Path], count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield `count` sentences for each neural voice in `model_paths`. This needs `pip install piper-tts`."""
    for model_path in model_paths:
        from piper import PiperVoice

        voice = PiperVoice.load(model_path)
        for _ in range(count):
            samples = np.concatenate([part.audio_float_array for part in voice.synthesize(draw_sentence(rng))])
            yield soxr.resample(samples, voice.config.sample_rate, SAMPLE_RATE_HZ)


def load_recorded_voices(directories: list[Path], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield one passage for each directory of audio files, by concatenating files that may be single words."""
    paths = sorted(
        path for directory in directories for path in directory.rglob("*") if path.suffix.lower() in AUDIO_SUFFIXES
    )
    for speaker_directory in sorted({path.parent for path in paths}):
        speaker_paths = [path for path in paths if path.parent == speaker_directory]
        yield np.concatenate([read_mono(speaker_paths[index]) for index in rng.permutation(len(speaker_paths))[:40]])


def load_birdsong(data_directory: Path, split: str) -> list[np.ndarray]:
    """Return recordings of birds, insects and frogs. A few also contain speech, which counts as false alarms."""
    paths = []
    for name in ("nips4b", "nbm"):
        rows = list(csv.DictReader((data_directory / name / f"{split}.csv").read_text(encoding="utf-8").splitlines()))
        paths += sorted({data_directory / name / row["file"] for row in rows})
    paths += sorted((data_directory / "jura-day").glob("*.flac"))[split == "test" :: 2]
    paths += sorted((data_directory / ("focal-europe" if split == "test" else "focal-puerto-rico")).glob("audio/*/*"))
    paths += sorted((data_directory / "soundscapes").glob("*.wav"))[split == "test" :: 2]
    return [read_mono(path)[: 60 * SAMPLE_RATE_HZ] for path in paths]


def generate_hoots(count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield low, nearly pure tones in quiet noise, because the recordings have too few cuckoos, doves and owls."""
    for _ in range(count):
        pitch_hz, notes = np.exp(rng.uniform(np.log(300), np.log(2000))), []
        while sum(map(len, notes)) < 6 * SAMPLE_RATE_HZ:
            progress = np.linspace(0, 1, int(rng.uniform(0.08, 0.7) * SAMPLE_RATE_HZ))
            glide = rng.uniform(0.8, 1.2) + rng.normal(0, 0.06) * progress + rng.normal(0, 0.08) * progress**2
            phase = 2 * np.pi * np.cumsum(pitch_hz * glide) / SAMPLE_RATE_HZ
            note = (np.sin(phase) + rng.choice([0, 0.03, 0.15]) * np.sin(2 * phase)) * np.sin(np.pi * progress) ** 0.5
            notes += [note, np.zeros(int(rng.exponential(0.3) * SAMPLE_RATE_HZ))]
        samples = simulate_distance(np.concatenate(notes)[: 6 * SAMPLE_RATE_HZ], rng)
        yield mix_sounds(generate_background(6, int(rng.integers(2**31))), samples, rng.uniform(-5, 35))


def draw_excerpt(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    start = rng.integers(max(1, len(samples) - length))
    return np.resize(samples[start : start + length], length)


def simulate_distance(voice: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a random band-pass filter and forest reverberation to `voice`."""
    band_hz = [rng.uniform(60, 300), rng.uniform(2000, 12000)]
    voice = sosfilt(butter(1, band_hz, "bandpass", fs=SAMPLE_RATE_HZ, output="sos"), voice)
    length = int(rng.uniform(0.1, 0.8) * SAMPLE_RATE_HZ)
    impulse_response = rng.standard_normal(length) * np.logspace(0, -3, length)
    impulse_response *= 10 ** (rng.uniform(-25, 3) / 20) / np.linalg.norm(impulse_response)
    impulse_response[0] += 1
    return fftconvolve(voice, impulse_response)[: len(voice)]


def mix_sounds(ambient: np.ndarray, voice: np.ndarray, level_db: float) -> np.ndarray:
    """Add `voice` to `ambient` at a power ratio of `level_db`, measured above 200 Hz."""
    high_pass = butter(2, 200, "highpass", fs=SAMPLE_RATE_HZ, output="sos")
    gain = 10 ** (level_db / 20) * np.std(sosfilt(high_pass, ambient)) / (np.std(sosfilt(high_pass, voice)) + 1e-9)
    return (ambient + gain * voice).astype(np.float32)
