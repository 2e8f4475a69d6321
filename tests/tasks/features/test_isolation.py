import numpy as np
import pytest

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.models.lcc.grid import BAND_COUNT, CELL_S, ROW_COUNT
from dawnchorus.tasks.features.isolation import isolate_window

CELL_SAMPLES = round(CELL_S * SAMPLE_RATE_HZ)


@pytest.mark.parametrize("first_column", [-20, 0, 7, 50])
def test_a_full_mask_returns_the_audio(first_column):
    samples = np.random.default_rng(0).standard_normal(60 * CELL_SAMPLES, np.float32)
    window = isolate_window(samples, first_column, np.ones((40, ROW_COUNT), bool), np.ones(BAND_COUNT, np.float32))
    expected = np.pad(samples, 40 * CELL_SAMPLES, "reflect")[(first_column + 40) * CELL_SAMPLES :][: 40 * CELL_SAMPLES]
    inside = slice(max(-first_column, 0) * CELL_SAMPLES, (60 - first_column) * CELL_SAMPLES)
    assert len(window) == 40 * CELL_SAMPLES
    np.testing.assert_allclose(window[inside], expected[inside], atol=1e-4)


def test_signal_outside_the_mask_is_attenuated():
    phase = 2 * np.pi * np.arange(SAMPLE_RATE_HZ * 2) / SAMPLE_RATE_HZ
    samples = (np.sin(1000 * phase) + np.sin(6000 * phase)).astype(np.float32)
    mask = np.tile(np.arange(ROW_COUNT) > ROW_COUNT // 2, (40, 1))
    window = isolate_window(samples, 5, mask, np.full(BAND_COUNT, 1e-4, np.float32))[:SAMPLE_RATE_HZ]
    amplitudes = np.abs(np.fft.rfft(window))[[1000, 6000]] / (SAMPLE_RATE_HZ / 2)
    assert amplitudes == pytest.approx([0, 1], abs=0.005)
