import io

import numpy as np
import pytest
from PIL import Image

from dawnchorus.tasks.report.spectrogram import render_spectrogram


def test_a_tone_is_drawn_at_its_time_and_frequency():
    time_s = np.arange(66_000) / 22_000
    samples = np.sin(2 * np.pi * 3000 * time_s) * (abs(time_s - 2.25) < 0.25)
    samples += np.random.default_rng(0).normal(0, 0.01, len(time_s))
    image = Image.open(io.BytesIO(render_spectrogram(samples, 22_000, top_hz=4000, size=(300, 200))))
    rows, columns = np.nonzero(np.array(image)[..., 0] < 60)
    assert (np.median(columns), np.median(rows)) == pytest.approx((225, 49.5), abs=1.5)
