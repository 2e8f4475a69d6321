"""Synthetic signals give the expected events."""

import io

import numpy as np
import pytest
import soundfile
import soxr
from support.signals import NOISE_RMS, add_note, create_noise, detect_events

from dawnchorus.core.audio.constants import NOISE_BAND_EDGES_HZ, SAMPLE_RATE_HZ
from dawnchorus.tasks.detection.events.measurement import PATCH_ROW_HZ, PATCH_SHAPE
from dawnchorus.tasks.simulate import noise


@pytest.mark.parametrize(
    ("hz", "duration_s"), [(120, 0.6), (170, 0.5), (400, 0.3), (900, 0.2), (3000, 0.06), (3000, 1.9), (10_000, 0.15)]
)
@pytest.mark.parametrize("snr_db", [15, 30, 55])
def test_tone_gives_one_enclosing_event(hz, duration_s, snr_db):
    events = detect_events(add_note(create_noise(8), 2.1, duration_s, hz, snr_db=snr_db))
    assert len(events) == 1
    assert events.start_s[0] == pytest.approx(2.1, abs=0.06)
    assert events.end_s[0] == pytest.approx(2.1 + duration_s, abs=0.08)
    assert hz - 400 < events.low_hz[0] < hz < events.high_hz[0] < hz + 450
    assert events.peak_hz[0] == pytest.approx(hz, abs=50)
    assert events.peak_s[0] == pytest.approx(2.1 + duration_s / 2, abs=0.05)
    assert not events.is_cut[0]


def test_levels_match_the_signal():
    events = detect_events(add_note(create_noise(6), 1, 0.8, 4000, snr_db=25))
    assert events.snr_db[0] == pytest.approx(25, abs=2)
    density_db = 10 * np.log10(2 * NOISE_RMS**2 / (SAMPLE_RATE_HZ / 2))  # per hertz
    assert events.level_db[0] == pytest.approx(density_db + 10 * np.log10(280) + 25, abs=1)
    expected_db = density_db + 10 * np.log10(np.diff(NOISE_BAND_EDGES_HZ))
    assert events.noise_db.shape == (6, len(expected_db))
    np.testing.assert_allclose(events.noise_db.mean(axis=0), expected_db, atol=1)


def test_patch_contains_only_its_event():
    samples = add_note(add_note(create_noise(4), 1, 0.4, 3000, to_hz=5000), 0.6, 1.2, 1200)
    events = detect_events(samples)
    patch = events.patch[np.argmax(events.peak_hz)]
    assert (patch.shape, patch.dtype) == (PATCH_SHAPE, np.uint8)
    ridge_hz = PATCH_ROW_HZ[patch.argmax(axis=0)][2:-4]
    np.testing.assert_allclose(ridge_hz, np.linspace(3100, 4850, len(ridge_hz)), atol=200)
    assert not patch[PATCH_ROW_HZ < 2400].any()


def test_event_count_is_not_limited():
    samples = create_noise(12)
    for note in range(50):
        for singer, hz in enumerate((1500, 4000, 7500)):
            add_note(samples, 0.5 + 0.21 * note + 0.07 * singer, 0.06, hz)
    assert len(detect_events(samples)) == 150


def test_harmonics_are_joined():
    events = detect_events(add_note(create_noise(4), 1, 0.3, 1500, to_hz=1700, snr_db=30, harmonics=4))
    assert len(events) == 1
    assert events.low_hz[0] < 1500 < 6500 < events.high_hz[0]


@pytest.mark.parametrize(("other_hz", "other_db"), [(500, 25), (500, 10), (7000, 35), (4800, 40)])
def test_calls_that_overlap_only_in_time_are_separate_events(other_hz, other_db):
    events = detect_events(
        add_note(add_note(create_noise(4), 1, 0.4, 3500, snr_db=40), 1.25, 0.4, other_hz, snr_db=other_db)
    )
    np.testing.assert_allclose(events.peak_hz, [3500, other_hz], atol=50)


def test_join_gap_merges_adjacent_notes():
    samples = create_noise(4)
    for note in range(5):
        add_note(samples, 1 + 0.2 * note, 0.1, 4000)
    assert len(detect_events(samples)) == 5
    assert len(detect_events(samples, settings={"join_gap_s": 0.15})) == 1


def test_connected_notes_are_split_at_their_saddle():
    samples = add_note(create_noise(8), 0.1, 1.3, 4000, snr_db=10)
    add_note(add_note(samples, 0.1, 0.6, 4000), 0.8, 0.6, 4000)
    assert detect_events(samples, settings={"splitting": 4}).start_s == pytest.approx([0.1, 0.77], abs=0.05)
    assert len(detect_events(samples, settings={"splitting": 0})) == 1


def test_threshold_and_lowest_frequency_filter_events():
    samples = add_note(add_note(create_noise(4), 1, 0.3, 400, snr_db=30), 2, 0.3, 4000, snr_db=12)
    assert len(detect_events(samples)) == 2
    assert detect_events(samples, settings={"threshold_db": 20}).peak_hz == pytest.approx([400], abs=50)
    assert detect_events(samples, settings={"lowest_hz": 1000}).peak_hz == pytest.approx([4000], abs=50)


def test_an_event_at_either_end_is_flagged():
    samples = create_noise(4)
    for start_s in (0, 1.5, 3.7):
        add_note(samples, start_s, 0.3, 3000)
    assert detect_events(samples).is_cut.tolist() == [True, False, True]


@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_white_pink_and_brown_noise_give_no_events(slope):
    spectrum = np.fft.rfft(create_noise(60, seed=1))
    assert len(detect_events(np.fft.irfft(spectrum / np.maximum(np.arange(len(spectrum)) / 1200, 1) ** slope))) == 0


def test_clicks_and_steady_tones_give_no_events():
    samples = add_note(add_note(create_noise(12), 0, 12, 5000, snr_db=30), 0, 12, 150, snr_db=30, harmonics=5)
    samples[7_777::23_456] += np.geomspace(0.02, 0.9, 25)
    assert len(detect_events(samples)) == 0


@pytest.mark.parametrize(
    "create_interference", [noise.generate_rain, noise.generate_wind, noise.generate_insect_chorus]
)
def test_loud_call_is_detected_in_weather_and_insect_noise(create_interference):
    events = detect_events(add_note(create_interference(30, 1) + create_noise(30), 10, 0.3, 1500, snr_db=50))
    assert ((abs(events.start_s - 10) < 0.1) & (abs(events.peak_hz - 1500) < 100)).sum() == 1


@pytest.mark.parametrize("top_hz", [11_025, 15_000])
def test_upsampled_audio_gives_no_events_at_its_band_edge(top_hz):
    downsampled = soxr.resample(add_note(create_noise(20), 5, 0.3, 3000, snr_db=50), SAMPLE_RATE_HZ, 22_050)
    assert detect_events(soxr.resample(downsampled, 22_050, SAMPLE_RATE_HZ), top_hz=top_hz).peak_hz == pytest.approx(
        [3000], abs=50
    )


def test_mp3_gives_no_events_at_its_cutoff():
    encoded = io.BytesIO()
    samples = 20 * add_note(create_noise(20), 5, 0.3, 3000)
    soundfile.write(encoded, samples, SAMPLE_RATE_HZ, format="MP3", compression_level=0.95, bitrate_mode="CONSTANT")
    encoded.seek(0)
    events = detect_events(soundfile.read(encoded, dtype="float32")[0])  # 48 kbit/s, cut off at 11.3 kHz
    assert events.peak_hz[events.snr_db > 7] == pytest.approx([3000], abs=50)
    assert events.peak_hz.max() < 9000


def test_digital_silence_neither_clicks_nor_lowers_the_background():
    samples = add_note(create_noise(20), 9, 0.3, 3000)
    samples[: 8 * SAMPLE_RATE_HZ + 100] = samples[round(10.3 * SAMPLE_RATE_HZ) : 17 * SAMPLE_RATE_HZ] = 0
    events = detect_events(samples)
    assert events.start_s == pytest.approx([9], abs=0.03)
    assert events.snr_db == pytest.approx([25], abs=2.5)


@pytest.mark.parametrize("hz", [600, 2500, 7000])
def test_clean_tones_between_digital_silences_are_found(hz):
    samples = np.zeros(10 * SAMPLE_RATE_HZ, np.float32)
    for start_s in (1, 1.6, 7):
        add_note(samples, start_s, 0.3, hz, snr_db=60)
    events = detect_events(samples)
    assert events.start_s == pytest.approx([1, 1.6, 7], abs=0.05)
    assert events.peak_hz == pytest.approx([hz] * 3, abs=50)


@pytest.mark.parametrize("length", [0, 1, 1023, 1024, 2500, 5000, SAMPLE_RATE_HZ + 1])
@pytest.mark.parametrize("gain", [0, 1])
def test_short_or_silent_input_gives_no_events(length, gain):
    samples = gain * create_noise(length / SAMPLE_RATE_HZ)
    events = detect_events(samples)
    assert events.patch.shape == (0, *PATCH_SHAPE)
    assert len(events.noise_db) == -(-length // SAMPLE_RATE_HZ)
