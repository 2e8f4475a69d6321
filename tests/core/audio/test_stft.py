import librosa
import numpy as np
import pytest

from dawnchorus.core.audio.stft import BIN_COUNT, compute_power_spectrogram


@pytest.mark.parametrize("length", [1024, 1407, 1408, 6784, 7168, 50_001])
@pytest.mark.parametrize("hop", [280, 384])
def test_spectrogram_matches_librosa(length, hop):
    samples = np.random.default_rng(length).standard_normal(length, np.float32)
    expected = np.abs(librosa.stft(samples, n_fft=1024, hop_length=hop, center=False)[:BIN_COUNT].T) ** 2
    np.testing.assert_allclose(compute_power_spectrogram(samples, hop), expected, rtol=1e-3, atol=1e-3)


def test_input_shorter_than_a_frame_gives_no_frames():
    assert compute_power_spectrogram(np.ones(1023, np.float32), 384).shape == (0, BIN_COUNT)
