"""Events are invariant to the gain and to how a file is split into chunks."""

from dataclasses import asdict

import numpy as np
import pytest
import soundfile
import soxr
from support.signals import create_chorus, detect_events

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.tasks.detection.events.extractor import MARGIN_S


def assert_chunks_agree(samples, chunk_s):
    chunks = []
    for start_s in range(0, -(-len(samples) // SAMPLE_RATE_HZ), chunk_s):
        offset_s = max(start_s - MARGIN_S, 0)
        segment = samples[offset_s * SAMPLE_RATE_HZ : (start_s + chunk_s + MARGIN_S) * SAMPLE_RATE_HZ]
        chunks.append(asdict(detect_events(segment, offset_s=offset_s, span_s=(start_s, start_s + chunk_s))))
    expected = detect_events(samples)
    assert len(expected) > 20
    for name, column in asdict(expected).items():
        np.testing.assert_array_equal(np.concatenate([chunk[name] for chunk in chunks]), column, name)


@pytest.mark.parametrize("seed", range(12))
def test_chunks_give_exactly_the_whole_files_events(seed):
    rng = np.random.default_rng(seed)
    samples = create_chorus(rng.uniform(25, 35), seed)
    gap = rng.integers(len(samples))
    samples[gap : gap + rng.integers(4 * SAMPLE_RATE_HZ)] = 0
    assert_chunks_agree(samples, int(rng.choice([3, 6, 9])))


def test_chunks_agree_on_a_real_chorus(shared_data):
    samples, rate_hz = soundfile.read(shared_data / "soundscapes" / "hawaii_30s.wav", dtype="float32", always_2d=True)
    assert_chunks_agree(soxr.resample(samples[:, 0], rate_hz, SAMPLE_RATE_HZ), 3)


@pytest.mark.parametrize("gain", [2**-12, 0.0137, 3.3, 2**15])
def test_gain_changes_only_the_levels(gain):
    samples = create_chorus(15, seed=3)
    original, scaled = detect_events(samples), detect_events(samples * np.float32(gain))
    for name in ("start_s", "end_s", "low_hz", "high_hz"):
        np.testing.assert_array_equal(getattr(scaled, name), getattr(original, name))
    np.testing.assert_allclose(scaled.snr_db, original.snr_db, atol=0.05)
    np.testing.assert_allclose(scaled.level_db, original.level_db + 20 * np.log10(gain), atol=0.05)
    assert np.mean(scaled.patch == original.patch) > 0.999


@pytest.mark.parametrize("seed", range(6))
def test_events_are_ordered_distinct_and_inside_the_audio(seed):
    events = detect_events(create_chorus(10, seed), top_hz=8000)
    assert (np.diff(events.start_s) >= 0).all()
    assert len(set(zip(events.start_s, events.end_s, events.low_hz, events.high_hz, strict=True))) == len(events) > 5
    assert ((events.start_s >= 0) & (events.start_s < events.end_s) & (events.end_s <= 10)).all()
    assert ((events.low_hz > 0) & (events.low_hz < events.high_hz) & (events.high_hz <= 8000)).all()
    assert events.patch.any(axis=(1, 2)).all()
