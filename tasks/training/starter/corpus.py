"""The training corpus: recordings at 24 kHz, and the vocalizations in them, which are cut out on loading."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import soundfile
from scipy import ndimage

from dawnchorus.models.lcc.grid import BIN_COUNT, BIN_HZ, HOP_S

RATE_HZ = 24_000
FRAME_SAMPLES, HOP_SAMPLES = 512, 192  # the same bins and hops as the pipeline has at 48 kHz
BOX_RANGE_DB = 20.0  # a box encloses what is within this range of its peak, as in the labels of `songs`
BIRD, NON_BIRD, BACKGROUND = "bird", "non_bird", "background"
INDEX_FILE = "index.json"
_WINDOW = librosa.filters.get_window("hann", FRAME_SAMPLES).astype(np.float32)  # float32 keeps the FFT single-precision
_PADDING = (FRAME_SAMPLES - HOP_SAMPLES) // 2
_LEAD_S, _TAIL_S = 0.04, 0.15
_NOTE_GAP_S = 0.1


class Cut(NamedTuple):
    """One vocalization with the rest of its recording removed."""

    samples: np.ndarray
    offset_s: float  # of `samples` in the recording
    notes: np.ndarray  # [n, 4]: start_s, end_s, low_hz, high_hz in `samples`
    peak: float  # the high_bin power of its smoothed spectrogram
    snr_db: float
    species: str | None


@dataclass(frozen=True)
class Recording:
    dataset: str
    kind: str
    is_validation: bool
    samples: np.ndarray
    cuts: list[Cut]


def compute_stft(samples: np.ndarray) -> np.ndarray:
    """Return complex64 [hops, BIN_COUNT]. Frame i is centred on the middle of hop i."""
    padded = np.pad(samples, (_PADDING, -len(samples) % HOP_SAMPLES + _PADDING))
    return librosa.stft(padded, n_fft=FRAME_SAMPLES, hop_length=HOP_SAMPLES, window=_WINDOW, center=False).T


def compute_power(samples: np.ndarray) -> np.ndarray:
    spectrum = compute_stft(samples)
    return spectrum.real**2 + spectrum.imag**2


def invert_stft(spectrum: np.ndarray) -> np.ndarray:
    return librosa.istft(spectrum.T, hop_length=HOP_SAMPLES, window=_WINDOW, center=False)[_PADDING:-_PADDING]


def measure_spectrum(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the STFT, its smoothed power, and the mean power of the background in each bin."""
    spectrum = compute_stft(samples)
    power = ndimage.uniform_filter(np.abs(spectrum) ** 2, 3).clip(0)
    signal = power[power.sum(axis=1) > 1e-9 * power.sum(axis=1).max()]
    noise = ndimage.uniform_filter1d(np.quantile(signal, 0.2, axis=0) * 1.7, 3)
    return spectrum, power, np.maximum(noise, max(1e-2 * np.median(noise[20:85]), 1e-7 * power.max()))


def create_cut(
    samples: np.ndarray, species: str | None = None, offset_s: float = 0.0, noise: np.ndarray | None = None
) -> Cut:
    power = ndimage.uniform_filter(compute_power(samples), 3)
    is_inside = power >= power.max() * librosa.db_to_power(-BOX_RANGE_DB)
    # The outer 1% of the energy is often rumble or another bird.
    energy = power.sum(axis=0).cumsum() / power.sum()
    low_bin, high_bin = np.searchsorted(energy, [0.008, 0.997])
    is_inside[:, :low_bin] = is_inside[:, high_bin + 1 :] = False
    hops, notes = np.flatnonzero(is_inside.any(axis=1)), []
    for run in np.split(hops, np.flatnonzero(np.diff(hops) * HOP_S > _NOTE_GAP_S) + 1):
        bins = np.flatnonzero(is_inside[run].any(axis=0))
        notes.append([run[0] * HOP_S, (run[-1] + 1) * HOP_S, (bins[0] - 0.5) * BIN_HZ, (bins[-1] + 0.5) * BIN_HZ])
    snr_db = 60.0 if noise is None else float(librosa.power_to_db((power / noise).max(), top_db=None))
    return Cut(samples, offset_s, np.array(notes).clip(0), float(power.max()), snr_db, species)


def extract_cuts(samples: np.ndarray, labels: list[dict]) -> list[Cut | None]:
    """Extract each label's connected regions above the background that peak in its box within its `range_db`."""
    spectrum, power, noise = measure_spectrum(samples)
    regions, _ = ndimage.label(power > 3.5 * noise)
    cuts: list[Cut | None] = []
    for label in labels:
        start, end = round(label["start_s"] / HOP_S), round(label["end_s"] / HOP_S) + 1
        first, last = max(start - round(_LEAD_S / HOP_S), 0), min(end + round(_TAIL_S / HOP_S), len(power))
        bins_hz = np.arange(BIN_COUNT) * BIN_HZ
        in_band = (bins_hz >= label["low_hz"] - 100) & (bins_hz <= label["high_hz"] + 100)
        inside = power[start:end] * (in_band & (power[start:end] > 6 * noise))
        if not inside.any():
            cuts.append(None)
            continue
        in_band &= bins_hz >= bins_hz[inside.max(axis=0).argmax()] / 4  # a lower sound is wind or another bird
        inside *= in_band
        cores = inside >= inside.max() * librosa.db_to_power(-label["range_db"])
        # Harmonics are far weaker than the fundamental, but they have a high SNR and are simultaneous with it.
        cores |= (inside > 40 * noise) & (inside.max(axis=1, keepdims=True) >= inside.max() / 20)
        mask = np.isin(regions[first:last], regions[start:end][cores]) & in_band
        gain = ndimage.binary_dilation(mask) * np.sqrt((1 - noise / np.maximum(power[first:last], 1e-30)).clip(0))
        fade = np.interp(np.arange(first, last), [first - 1, start, end, last + 1], [0, 1, 1, 0])[:, None]
        clean = invert_stft((spectrum[first:last] * gain * fade).astype(np.complex64))
        cuts.append(create_cut(clean, label["species"], first * HOP_S, noise))
    return cuts


def load_recording(directory: Path, entry: dict) -> Recording:
    samples, _ = soundfile.read(directory / entry["file"], dtype="float32")
    if entry["is_clean"]:
        cuts = [create_cut(samples, label["species"]) for label in entry["labels"]]
    else:
        cuts = [cut for cut in extract_cuts(samples, entry["labels"]) if cut] if entry["labels"] else []
    return Recording(entry["dataset"], entry["kind"], entry["is_validation"], samples, cuts)


def read_index(directory: Path) -> list[dict]:
    return json.loads((directory / INDEX_FILE).read_text(encoding="utf-8"))
