"""Run a stock BirdNET tool on a directory, with one process for each core. `speed.py` times this script.

    python benchmarks/stock.py TOOL AUDIO_DIRECTORY WEIGHTS_DIRECTORY

It does not import dawnchorus, because BirdNET-Analyzer and birdnet run in separate environments. Every tool uses the
same float32 V2.4 file, which birdnetlib contains.
"""

import argparse
import contextlib
import io
import os
import sys
import tempfile
import types
from functools import cache
from multiprocessing import Pool
from pathlib import Path

# These are parsed on import, because spawned worker processes need them too.
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("tool", choices=["birdnetlib", "litert", "recipe", "analyzer", "birdnet"])
parser.add_argument("audio_directory", type=Path)
parser.add_argument("weights_directory", type=Path)
arguments = parser.parse_args()
MODEL_PATH = arguments.weights_directory / "BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite"
LABELS_PATH = arguments.weights_directory / "BirdNET_GLOBAL_6K_V2.4_Labels.txt"
CORE_COUNT = os.cpu_count() or 1
RATE_HZ, WINDOW_SAMPLES = 48_000, 144_000


@cache
def load_birdnetlib():
    """Load birdnetlib on LiteRT, the successor of the `tflite_runtime` that it imports."""
    from ai_edge_litert import interpreter

    sys.modules["tflite_runtime"] = types.SimpleNamespace(interpreter=interpreter)
    sys.modules["tflite_runtime.interpreter"] = interpreter
    from birdnetlib.analyzer import Analyzer

    return Analyzer()


def run_birdnetlib(path: Path) -> int:
    with contextlib.redirect_stdout(io.StringIO()):
        model = load_birdnetlib()
        from birdnetlib import Recording

        recording = Recording(model, str(path), min_conf=0.1)
        recording.analyze()
        return len(recording.detections)


@cache
def load_litert():
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(str(MODEL_PATH), num_threads=1)
    model.allocate_tensors()
    return model


def run_litert(path: Path) -> int:
    import soundfile

    model, result_count = load_litert(), 0
    for window in soundfile.blocks(path, WINDOW_SAMPLES, dtype="float32", fill_value=0):
        model.set_tensor(model.get_input_details()[0]["index"], window[None])
        model.invoke()
        result_count += int((model.get_tensor(model.get_output_details()[0]["index"]) > -2.2).sum())
    return result_count


def run_watershed_pipeline(path: Path) -> int:
    """Run the paper's method with stock libraries: birdnetlib on each window and on each watershed region."""
    import librosa
    import numpy as np
    from scipy import ndimage
    from skimage.segmentation import watershed

    result_count = run_birdnetlib(path)
    samples, _ = librosa.load(path, sr=RATE_HZ)
    for minute in np.array_split(samples, max(len(samples) // (60 * RATE_HZ), 1)):
        spectrum = librosa.stft(minute, n_fft=1024, hop_length=384)
        power = ndimage.gaussian_filter(np.abs(spectrum[:321]) ** 2, 1.5)
        level_db = librosa.power_to_db(power / np.median(power, axis=1, keepdims=True), top_db=None)
        regions = watershed(-level_db, ndimage.label(level_db > 12)[0], mask=level_db > 6)
        for region_id, (rows, columns) in enumerate(ndimage.find_objects(regions), 1):
            if columns.stop - columns.start >= 4:
                isolated = np.zeros_like(spectrum[:, columns])
                isolated[rows] = spectrum[rows, columns] * (regions[rows, columns] == region_id)
                load_birdnetlib().predict(
                    librosa.util.fix_length(librosa.istft(isolated, hop_length=384), size=WINDOW_SAMPLES)
                )
                result_count += 1
    return result_count


def run_birdnet_analyzer() -> None:
    from birdnet_analyzer import analyze, config, utils

    config.BIRDNET_MODEL_PATH, config.BIRDNET_LABELS_FILE = str(MODEL_PATH), str(LABELS_PATH)
    utils.ensure_model_exists = lambda **_: None  # it would download these same weights
    with tempfile.TemporaryDirectory() as output_directory:
        analyze(str(arguments.audio_directory), output_directory, threads=CORE_COUNT, rtype="csv")


def run_birdnet_package() -> None:
    import birdnet

    model = birdnet.load_custom(
        "acoustic", "2.4", "tf", MODEL_PATH, LABELS_PATH, check_validity=False, library="litert"
    )
    model.predict(arguments.audio_directory, n_workers=CORE_COUNT)


if __name__ == "__main__":
    file_runners = {"birdnetlib": run_birdnetlib, "litert": run_litert, "recipe": run_watershed_pipeline}
    if arguments.tool in file_runners:
        with Pool(CORE_COUNT) as pool:
            paths = sorted(arguments.audio_directory.iterdir())
            print(sum(pool.imap_unordered(file_runners[arguments.tool], paths)), "results")
    else:
        {"analyzer": run_birdnet_analyzer, "birdnet": run_birdnet_package}[arguments.tool]()
