"""Cross-correlate a note with other channels: band-limited and partly whitened."""

import math
import zlib

import numpy as np
from scipy import fft

from dawnchorus.core.audio.reader import Audio
from dawnchorus.tasks.localization.envelopes import STEP_S, Envelope, Window, encode_heights, get_template_span_s
from dawnchorus.tasks.localization.observations import Observation

WHITENING = 0.7  # 1 is the phase transform, which weights a tone's empty bins as much as the tone
MIN_BAND_HZ = 100


class Template:
    """The spectrum of one event, padded for windows of `step_count` steps."""

    def __init__(self, event: Observation, audio: Audio, step_count: int) -> None:
        self._event, self._rate_hz = event, audio.sample_rate_hz
        self._start_s, length_s = get_template_span_s(event)
        self._duration_s = math.ceil((length_s + step_count * STEP_S) * 10) / 10  # whole samples at the usual rates
        samples = _read_padded(audio, event["channel"], self._start_s, length_s)
        self._spectrum = fft.rfft(samples, round(self._duration_s * self._rate_hz)).conj()

    def measure_envelope(self, audio: Audio, window: Window) -> Envelope:
        """Raise AudioError if the window cannot be read from `audio`."""
        samples = _read_padded(audio, window.channel, window.first_step * STEP_S, self._duration_s)
        if window[:2] == (self._event["recording_id"], self._event["channel"]):
            heights = np.zeros(window.step_count)
            heights[round(self._start_s / STEP_S) - window.first_step], rms = 1, 0.0
        else:
            heights, rms = self._correlate_samples(samples, audio.sample_rate_hz, window.step_count)
        return Envelope(self._event["event_id"], window, zlib.crc32(samples.data), rms, *encode_heights(heights))

    def _correlate_samples(self, samples: np.ndarray, rate_hz: int, step_count: int) -> tuple[np.ndarray, float]:
        """Return the envelope's maximum in each step and its root mean square, both relative to the highest step."""
        top_hz = min(self._event["high_hz"], self._rate_hz / 2, rate_hz / 2)
        low_hz = max(min(self._event["low_hz"], top_hz - MIN_BAND_HZ), 0)
        band = slice(int(low_hz * self._duration_s), int(top_hz * self._duration_s))
        cross = fft.rfft(samples)[band] * self._spectrum[band]
        magnitudes = np.abs(cross)
        cross /= (magnitudes + 0.1 * magnitudes.mean() + 1e-30) ** WHITENING
        circular_count = round(self._duration_s / STEP_S)
        oversampling = math.ceil(2 * len(cross) / circular_count)
        envelope = np.roll(np.abs(fft.ifft(cross, oversampling * circular_count)), oversampling // 2)
        envelope = envelope[: oversampling * step_count]
        envelope /= envelope.max() + 1e-30
        rms = np.float16(np.sqrt(np.mean(envelope**2)))  # exact in the stored column, and compressible
        return envelope.reshape(step_count, oversampling).max(axis=1), float(rms)


def _read_padded(audio: Audio, channel: int, from_s: float, duration_s: float) -> np.ndarray:
    """Return zeros for the times outside the file."""
    start = round(from_s * audio.sample_rate_hz)
    padded = np.zeros(round(duration_s * audio.sample_rate_hz), np.float32)
    samples = audio.read(max(start, 0), len(padded) + min(start, 0))[:, channel - 1]
    padded[max(-start, 0) :][: len(samples)] = samples
    return padded
