import numpy as np
import pytest

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.errors import UsageError
from dawnchorus.tasks.simulate import noise, voices
from dawnchorus.tasks.simulate.demo import write_demo_card
from dawnchorus.tasks.simulate.scene import Call, Recorder, propagate_sound, record


def measure_energy_db(samples):
    return 10 * np.log10(np.sum(samples.astype(float) ** 2))


@pytest.mark.parametrize(
    "generate", [noise.generate_background, noise.generate_rain, noise.generate_wind, noise.generate_insect_chorus]
)
def test_noise_has_the_requested_level_and_is_seeded(generate):
    samples = generate(2, 1, level_db=-30)
    assert 20 * np.log10(np.sqrt(np.mean(samples**2))) == pytest.approx(-30, abs=0.01)
    assert np.array_equal(samples, generate(2, 1, level_db=-30))
    assert not np.array_equal(samples, generate(2, 2, level_db=-30))


def test_distance_attenuates_high_frequencies_more():
    tones = [voices.whistle([(0, 0.2, [hz, hz])]) for hz in (500, 8000)]
    near_db, far_db = (
        np.array([measure_energy_db(propagate_sound(tone, distance_m, reverb_s=0)) for tone in tones])
        for distance_m in (10, 100)
    )
    low_db, high_db = near_db - far_db
    assert 20 < low_db < 24
    assert high_db - low_db == pytest.approx(8, abs=1)


def test_arrival_times_include_travel_time_and_clock_error():
    recorder = Recorder("R", ((34.3, 0, 0), (0, 68.6, 0)), offset_s=5, drift_ppm=20, noise_db=-120)
    audio = record(recorder, [Call(np.ones(1), 10_000.5, (0, 0, 0))], 10_005, 2)
    assert np.abs(audio).argmax(axis=0) / SAMPLE_RATE_HZ == pytest.approx([0.8, 0.9], abs=1e-4)


def test_the_demo_card_is_refused_in_a_non_empty_directory(tmp_path):
    (tmp_path / "20240501_050000.WAV").write_bytes(b"real")
    with pytest.raises(UsageError, match="new or empty directory"):
        write_demo_card(tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
