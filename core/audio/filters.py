"""Zero-phase filtering in the frequency domain."""

from collections.abc import Callable

import numpy as np
from scipy import fft


def filter_spectrum(
    samples: np.ndarray, sample_rate_hz: int, compute_gain: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Multiply the spectrum by `compute_gain(frequencies_hz)`. The convolution is circular; pad to avoid wraparound."""
    fft_size = fft.next_fast_len(len(samples), real=True)
    gain = compute_gain(fft.rfftfreq(fft_size, 1 / sample_rate_hz).astype(np.float32))
    return filter_samples(samples, gain, fft_size)[: len(samples)]


def filter_samples(samples: np.ndarray, gain: np.ndarray, size: int, response: np.ndarray | None = None) -> np.ndarray:
    """Return `size` samples: `samples` convolved with `response`, with `gain` applied to each bin of that FFT size."""
    spectrum = fft.rfft(samples, size)
    if response is not None:
        spectrum *= fft.rfft(response, size)  # with `*`, NumPy may swap the operands, which changes the rounding
    return fft.irfft(spectrum * gain, size)
