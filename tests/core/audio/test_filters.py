import numpy as np

from dawnchorus.core.audio.filters import filter_spectrum


def test_filter_spectrum_applies_the_gain_at_each_frequency():
    low, high = (np.sin(2 * np.pi * hz * np.arange(8000) / 8000).astype(np.float32) for hz in (100, 2000))
    filtered = filter_spectrum(low + high, 8000, lambda hz: hz > 1000)
    assert filtered.dtype == np.float32
    np.testing.assert_allclose(filtered, high, atol=1e-5)
