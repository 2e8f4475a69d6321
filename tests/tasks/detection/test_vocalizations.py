"""Whole vocalizations, with the real networks on synthetic audio."""

import numpy as np
import pytest
import soundfile
from support.surveys import build_survey

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.storage.database import connect_database
from dawnchorus.models.backbones.base import Backbone, BackboneOutput
from dawnchorus.models.classifier import Classifier
from dawnchorus.models.lcc.outputs import Vocalizations
from dawnchorus.models.networks import load_networks
from dawnchorus.models.registry import STARTER_DIRECTORY
from dawnchorus.tasks.batches.channel import Channel
from dawnchorus.tasks.detection.vocalizations import merge_phrases
from dawnchorus.tasks.simulate import noise, voices


@pytest.fixture(scope="module")
def networks():
    return load_networks(STARTER_DIRECTORY)


def mix_songs(duration_s, songs):
    samples = noise.generate_background(duration_s)
    for start_s, song in songs:
        samples[round(start_s * SAMPLE_RATE_HZ) :][: len(song)] += song
    return samples


def detect_birds(networks, samples, threshold=0.5):
    sounds, features = Channel.from_samples(networks, samples).detect_vocalizations()
    species, _, confidence = (values[:, 0] for values in networks.starter.rank_species(features))
    return sounds.boxes[confidence >= threshold], species[confidence >= threshold].tolist()


def test_a_song_of_many_notes_is_one_row_with_its_whole_box(networks):
    rng = np.random.default_rng(0)
    songs = [(start_s, voices.great_tit(rng)) for start_s in (1, 7, 13.5)]
    boxes, species = detect_birds(networks, mix_songs(18, songs))
    assert species == ["Parus major"] * 3
    expected = [(start_s, start_s + len(song) / SAMPLE_RATE_HZ) for start_s, song in songs]
    np.testing.assert_allclose(boxes[:, :2], expected, atol=0.35)
    assert (boxes[:, 2] < 3700).all() and (boxes[:, 3] > 5000).all()


def test_count_increases_with_the_number_of_singers(networks):
    def create_song(hz, note_s):
        return voices.whistle([(note * (note_s + 0.06), note_s, [hz, hz * 1.08]) for note in range(round(1 / note_s))])

    singers = [
        create_song(hz, note_s) for hz, note_s in ((4200, 0.08), (1500, 0.2), (7000, 0.05), (2600, 0.12), (700, 0.25))
    ]
    counts = []
    for singer_count in range(1, 6):
        songs = [
            (0.5 + 0.45 * singer + 3 * repeat, singers[singer]) for singer in range(singer_count) for repeat in range(6)
        ]
        counts.append(len(detect_birds(networks, mix_songs(21, songs), threshold=0)[0]))
    assert counts == sorted(set(counts))
    assert counts == pytest.approx([6, 12, 18, 24, 30], rel=0.1)


def create_reel(duration_s):
    """Return an imitation of a grasshopper warbler: 26 double clicks a second around 6 kHz."""
    element = voices.whistle([(0, 0.009, [7200, 5200]), (0.013, 0.011, [7000, 4600])])
    return np.resize(np.pad(element, (0, SAMPLE_RATE_HZ // 26 - len(element))), duration_s * SAMPLE_RATE_HZ)


@pytest.mark.parametrize(("start_s", "duration_s"), [(0, 30), (8, 45)])
def test_steady_song_that_birdnet_scores_is_one_detection(tmp_path, start_s, duration_s):
    (tmp_path / "card").mkdir()
    soundfile.write(
        tmp_path / "card/A_20240520_230000.wav", mix_songs(duration_s, [(start_s, create_reel(30))]), SAMPLE_RATE_HZ
    )
    with connect_database(build_survey(tmp_path / "survey", tmp_path / "card")) as database:
        top_species = database.sql("select mode(scientific_name) from window_scores where confidence > 0.5").fetchall()
        detections = database.sql("select scientific_name, start_s, end_s from detections").fetchall()
    assert top_species == [("Locustella naevia",)]
    assert detections == [("Locustella naevia", pytest.approx(start_s, abs=1), pytest.approx(start_s + 30, abs=1))]


@pytest.mark.parametrize(
    "create_interference", [noise.generate_insect_chorus, noise.generate_rain, noise.generate_wind]
)
def test_weather_and_insects_give_no_detections(networks, create_interference):
    assert detect_birds(networks, create_interference(30, 3) + noise.generate_background(30))[1] == []


@pytest.mark.parametrize("length", [1, 1023, 1024, 2500, 5000, SAMPLE_RATE_HZ + 1])
@pytest.mark.parametrize("gain", [0, 1])
def test_short_or_silent_input_gives_no_detections_and_finite_features(networks, length, gain):
    channel = Channel.from_samples(networks, gain * noise.generate_background(2)[:length])
    assert len(channel.detect_vocalizations()[0]) == 0
    sounds, features, _ = channel.describe_boxes(np.array([[0, 9, np.nan, np.nan]]))
    assert np.isfinite(sounds.boxes).all() and np.isfinite(features.evidence).all()


def test_missing_band_is_estimated_from_the_best_overlapping_call(networks):
    samples = mix_songs(
        4, [(1.5, voices.whistle([(0, 0.2, [6000, 6100])])), (0.8, voices.whistle([(0, 1.5, [2000, 2050])]))]
    )
    sounds, _, _ = Channel.from_samples(networks, samples).describe_boxes(np.array([[1.5, 1.7, np.nan, np.nan]]))
    assert sounds.boxes[0, 2:] == pytest.approx([6000, 6100], abs=600)


def test_detections_are_invariant_to_gain(networks):
    samples = mix_songs(8, [(2, voices.great_tit(np.random.default_rng(1)))])
    (loud, names), (quiet, quiet_names) = (detect_birds(networks, samples * np.float32(gain)) for gain in (5, 0.01))
    assert names == quiet_names == ["Parus major"]
    np.testing.assert_allclose(loud, quiet, rtol=1e-3)


class PitchBackbone(Backbone):
    """A backbone whose shapes all differ from BirdNET's. Its classes are bands of 1 kHz."""

    id, sample_rate_hz, window_s, embedding_width = "pitch", 32_000, 2.0, 16
    labels, is_bird = tuple(f"{khz} kHz" for khz in range(16)), np.arange(16) < 15

    def run_inference(self, windows):
        power = np.array([(np.abs(np.fft.rfft(window)[1:]) ** 2).reshape(16, -1).sum(axis=1) for window in windows])
        shares = (power / power.sum(axis=-1, keepdims=True)).reshape(-1, 16).astype(np.float32)
        return BackboneOutput(14 * shares - 8, shares)

    score_speech = is_exported = export_networks = None


def test_another_backbone_scores_simultaneous_sounds_in_isolation(networks):
    backbone = PitchBackbone()
    other = networks._replace(backbone=backbone, starter=Classifier(networks.starter.weights, backbone.labels))
    songs = [(2, voices.whistle([(0, 0.8, [hz, hz + 300])])) for hz in (1300, 6200)]
    boxes, species = detect_birds(other, mix_songs(6, songs), threshold=0)
    assert [species[index] for index in np.argsort(boxes[:, 2])] == ["1 kHz", "6 kHz"]


def test_phrases_and_harmonics_merge_only_within_a_species():
    boxes = np.array(
        [[0, 1, 2e3, 4e3], [0.1, 0.9, 5e3, 8e3], [0.5, 1.5, 500, 900], [1.1, 2, 3e3, 5e3], [3, 4, 2e3, 4e3]]
    )
    sounds = Vocalizations(boxes, np.zeros((5, 1)), np.zeros((5, 1)), np.arange(5)[None])
    merged, rows = merge_phrases(sounds, np.array(list("aabaa")), np.linspace(0.9, 0.6, 5), np.zeros(5, bool))
    assert merged.boxes.tolist() == [[0, 2, 2e3, 5e3], [0.5, 1.5, 500, 900], [3, 4, 2e3, 4e3]]
    assert (rows.tolist(), merged.owner.tolist()) == ([0, 2, 4], [[0, 0, 1, 0, 2]])
