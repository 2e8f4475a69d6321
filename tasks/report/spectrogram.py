"""Render spectrogram images with numpy and pillow.

Plotting libraries take seconds to import. librosa's `stft` and `amplitude_to_db` would save about four lines, but their
first call takes 0.58 s of process time even with scipy and numba loaded, which is 3 to 6% of a 10 to 20 s run.
"""

import io

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

BACKGROUND_RGB, FOREGROUND_RGB = np.array([252, 251, 248]), np.array([16, 30, 46])
DYNAMIC_RANGE_DB = (18.0, 45.0)  # minimum and maximum range between the background and the darkest pixel


def choose_top_hz(high_hz: float, sample_rate_hz: int) -> float:
    """Return the lowest axis limit with headroom above `high_hz`, so that a low call is not drawn as a thin line."""
    top_hz = next((limit_hz for limit_hz in (2000, 4000, 8000, 12000) if high_hz * 1.15 <= limit_hz), 16000)
    return float(min(top_hz, sample_rate_hz / 2))


def render_spectrogram(samples: np.ndarray, sample_rate_hz: int, *, top_hz: float, size: tuple[int, int]) -> bytes:
    """Draw dark on light, with linear axes: all of `samples` horizontally, and 0 to `top_hz` vertically."""
    width, height = size
    fft_size = 2 ** round(np.log2(min(height, 160) * sample_rate_hz / top_hz))
    windows = sliding_window_view(np.pad(samples.astype(np.float32), (0, max(0, fft_size - len(samples)))), fft_size)
    centres = ((np.arange(width) + 0.5) * len(samples) / width).astype(int)
    # The outermost frames stay inside the signal, because a step into zero padding would be drawn as a click.
    frames = windows[np.clip(centres - fft_size // 2, 0, len(windows) - 1)] * np.hanning(fft_size).astype(np.float32)
    top_bin = min(fft_size // 2, round(top_hz * fft_size / sample_rate_hz))
    level_db = 20 * np.log10(np.abs(np.fft.rfft(frames)[:, : top_bin + 1]).T + 1e-9)
    image = Image.fromarray((_normalize_levels(level_db)[::-1] * 255).astype(np.uint8))
    # Row centres lie on whole bins, so half a row is trimmed at either end to make the axis exact.
    image = image.resize(size, Image.Resampling.BILINEAR, box=(0, 0.5, width, top_bin + 0.5))
    image.putpalette(np.linspace(BACKGROUND_RGB, FOREGROUND_RGB, 256).astype(np.uint8).tobytes())
    file = io.BytesIO()
    image.convert("RGB").save(file, "JPEG", quality=70)
    return file.getvalue()


def _normalize_levels(level_db: np.ndarray) -> np.ndarray:
    """Scale to 0..1 above the background, which is estimated per frequency so that rumble does not hide calls."""
    background_db = np.sort(level_db[:, ::4], axis=1)[:, level_db.shape[1] // 12]  # the 1/3 quantile
    background_db = np.maximum(background_db, np.median(background_db) - 3)
    above_db = level_db - background_db[:, None]
    return np.clip(above_db / np.clip(above_db.max() - 3, *DYNAMIC_RANGE_DB), 0, 1) ** 1.3
