import numpy as np
import pytest
import soundfile
import soxr
from ai_edge_litert.interpreter import Interpreter

from dawnchorus.core import taxonomy
from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, WINDOW_SAMPLES
from dawnchorus.core.birdnet_files import NETWORK_FILE, RANGE_MODEL_FILE, get_birdnet_path
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.backbones.birdnet_v2.range_model import compute_range_scores, list_expected_birds
from dawnchorus.models.probability import sigmoid
from dawnchorus.tasks.simulate import noise, voices


def run_litert(name, rows):
    model = Interpreter(str(get_birdnet_path(name)), num_threads=1)
    model.allocate_tensors()
    outputs = []
    for row in rows:
        model.set_tensor(model.get_input_details()[0]["index"], np.float32(row)[None])
        model.invoke()
        outputs.append(model.get_tensor(model.get_output_details()[0]["index"])[0].copy())
    return np.array(outputs)


def synthesize_windows():
    rng = np.random.default_rng(0)
    songs = [np.resize(voice(rng), WINDOW_SAMPLES) for voice in (voices.cuckoo, voices.great_tit)]
    return np.array([*(song + noise.generate_background(3, rng) for song in songs), noise.generate_rain(3, rng)])


def test_confidences_equal_litert_on_real_audio(shared_data):
    windows = []
    for path in sorted([*shared_data.glob("soundscapes/*.wav"), *shared_data.glob("nbm/audio/*.flac")])[::4]:
        samples, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        windows.append(np.resize(soxr.resample(samples[:, 0], rate_hz, SAMPLE_RATE_HZ), WINDOW_SAMPLES))
    actual, expected = (
        sigmoid(load_backbone().run_inference(np.array(windows)).logits),
        sigmoid(run_litert(NETWORK_FILE, windows)),
    )
    assert expected.max() > 0.9
    assert np.abs(actual - expected).max() < 0.001


def test_confidences_equal_litert_at_any_level():
    windows = synthesize_windows() * np.float32([[1], [1e-3], [20]])
    actual, expected = (
        sigmoid(load_backbone().run_inference(windows).logits),
        sigmoid(run_litert(NETWORK_FILE, windows)),
    )
    assert np.abs(actual - expected).max() < 0.001


def test_the_torch_module_that_a_gpu_runs_equals_the_exported_one():
    windows = synthesize_windows()
    on_torch, exported = load_backbone("cpu:0").run_inference(windows), load_backbone().run_inference(windows)
    assert np.abs(sigmoid(on_torch.logits) - sigmoid(exported.logits)).max() < 0.001
    assert load_backbone().labels[exported.logits[1].argmax()] == "Parus major"


@pytest.mark.parametrize("location", [(46.5, 6.1), (1.3, 103.8), (-41.3, 174.8), (18.2, -66.5)])
def test_range_scores_equal_litert(location):
    assert np.abs(compute_range_scores(*location) - run_litert(RANGE_MODEL_FILE, [[*location, -1]])[0]).max() < 1e-4


def test_the_range_model_lists_only_local_birds():
    jura = set(list_expected_birds(46.5, 6.1, 0.03))
    assert {"Strix aluco", "Cuculus canorus"} <= jura <= set(taxonomy.list_bird_names())
    assert "Cardinalis cardinalis" not in jura
