"""Measure the speech probe's misses and false alarms on voices mixed into real birdsong. With --fit, refit it.

    python benchmarks/speech.py ../shared/data [--piper VOICE.onnx ...] [--voices DIRECTORY ...]

The shipped probe was fitted with `--fit --piper en_US-ljspeech-medium.onnx en_US-john-medium.onnx`, two voices of
rhasspy/piper-voices; evaluate it with others. `--voices` are directories of recorded speech, for evaluation only.
"""

import argparse
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from pathlib import Path

import numpy as np
import soxr
from safetensors.numpy import save_file
from sklearn.neural_network import MLPClassifier
from speech_sounds import (
    draw_excerpt,
    generate_espeak_voices,
    generate_hoots,
    generate_piper_voices,
    load_birdsong,
    load_recorded_voices,
    mix_sounds,
    simulate_distance,
)

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, WINDOW_SAMPLES
from dawnchorus.core.audio.stft import compute_power_spectrogram
from dawnchorus.core.taxonomy import get_class_indices
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.backbones.birdnet_v2.speech import (
    PROBE_FILE,
    compute_probe_inputs,
    compute_probe_logits,
    compute_speech_scores,
)
from dawnchorus.models.probability import sigmoid
from dawnchorus.tasks.export.privacy import SPEECH_THRESHOLD
from dawnchorus.tasks.simulate.noise import generate_background, generate_insect_chorus, generate_rain, generate_wind

LEVELS_DB = (10, 0, -10, -20)
PASSAGE_WINDOWS = 3
MIN_EXPOSED_SHARE = 0.02  # the probe misses no voice above this share on the training split
FALSE_ALARM_RATE = 0.01  # the share of training windows without speech that score above 0.5
BIRDNET_THRESHOLD = 0.01  # for comparison: BirdNET's own "Human vocal", far below its usual 0.1
Sounds = list[np.ndarray]


def score_speech(windows: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the embeddings, and [n, 2] speech scores from the probe and from BirdNET."""
    embeddings, scores = [], []
    for batch in batched(windows, 32, strict=False):
        output = load_backbone().run_inference(np.stack(batch).astype(np.float32))
        birdnet_scores = sigmoid(output.logits[:, get_class_indices()["Human vocal"]])
        embeddings.append(output.embeddings)
        scores.append(np.column_stack([compute_speech_scores(output.embeddings, output.logits), birdnet_scores]))
    return np.concatenate(embeddings), np.concatenate(scores)


def draw_resampled_window(sound: np.ndarray, factor: float, rng: np.random.Generator) -> np.ndarray:
    """Return a random window of `sound`, played `factor` times as fast."""
    source = draw_excerpt(sound, int(WINDOW_SAMPLES * factor) + 64, rng)
    return soxr.resample(source, SAMPLE_RATE_HZ * factor, SAMPLE_RATE_HZ)[:WINDOW_SAMPLES]


def generate_training_windows(
    birds: Sounds, voices: Sounds, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield windows alternately without and with speech."""
    for index in range(count):
        # Slowed songbirds substitute for owls, doves and crows, which cause the most false alarms.
        window = draw_resampled_window(birds[rng.integers(len(birds))], rng.choice([1, rng.uniform(0.15, 1.2)]), rng)
        if rng.random() < 0.25:
            noise = rng.choice([generate_background, generate_insect_chorus, generate_rain, generate_wind])(
                3, int(rng.integers(2**31))
            )
            window = mix_sounds(window, noise, rng.uniform(-15, 25))
        if index % 2:
            voice = draw_resampled_window(voices[rng.integers(len(voices))], rng.uniform(0.8, 1.35), rng)
            if rng.random() < 0.4:  # a word or two
                is_retained = np.arange(WINDOW_SAMPLES) < rng.uniform(0.7, 2) * SAMPLE_RATE_HZ
                voice = np.roll(voice * is_retained, rng.integers(WINDOW_SAMPLES))
            window = mix_until_exposed(window, simulate_distance(voice, rng), rng.triangular(-35, -35, 15))
        yield window


def mix_until_exposed(ambient: np.ndarray, voice: np.ndarray, level_db: float) -> np.ndarray:
    """Mix at `level_db`, or higher until the voice is exposed, because a fully masked voice is label noise."""
    ambient = ambient.astype(np.float32)
    mixed = mix_sounds(ambient, voice, level_db)
    while compute_exposed_share(mixed - ambient, ambient) < MIN_EXPOSED_SHARE / 2 and level_db < 15:
        level_db += 4
        mixed = mix_sounds(ambient, voice, level_db)
    return mixed


def fit_probe(embeddings: np.ndarray, bird_embeddings: np.ndarray) -> None:
    """Fit on the `embeddings` of the training windows, and set the bias on those of the unmixed recordings."""
    inputs = compute_probe_inputs(embeddings)
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 0.05
    network = MLPClassifier((96,), alpha=1.0, max_iter=40, random_state=0)
    network.fit((inputs - mean) / scale, np.arange(len(inputs)) % 2)
    hidden = network.coefs_[0] / scale[:, None]
    weights = {
        "hidden": hidden,
        "hidden_bias": network.intercepts_[0] - mean @ hidden,
        "output": network.coefs_[1][:, 0],
        "output_bias": network.intercepts_[1],
    }
    threshold_logit = np.quantile(compute_probe_logits(bird_embeddings, weights), 1 - FALSE_ALARM_RATE)
    weights["output_bias"] = weights["output_bias"] - threshold_logit
    save_file({name: np.ascontiguousarray(values, np.float32) for name, values in weights.items()}, PROBE_FILE)


def generate_passages(birds: Sounds, voices: Sounds, level_db: float, count: int) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield each passage's windows, and whether its voice is exposed."""
    rng = np.random.default_rng(1)
    length = PASSAGE_WINDOWS * WINDOW_SAMPLES
    for index in range(count):
        voice = simulate_distance(draw_excerpt(voices[index % len(voices)], length, rng), rng)
        ambient = draw_excerpt(birds[rng.integers(len(birds))], length, rng)
        mixed = mix_sounds(ambient, voice, level_db)
        yield mixed.reshape(-1, WINDOW_SAMPLES), compute_exposed_share(mixed - ambient, ambient) >= MIN_EXPOSED_SHARE


def compute_exposed_share(voice: np.ndarray, ambient: np.ndarray) -> float:
    """Return the share of the spectrogram from 0.2 to 4 kHz in which `voice` is 3 dB above `ambient`."""
    voice_power, ambient_power = (compute_power_spectrogram(sound, 512)[:, 5:86] for sound in (voice, ambient))
    return float((voice_power > 2 * np.maximum(ambient_power, np.median(ambient_power, axis=0))).mean())


def split_windows(sounds: Sounds) -> Iterator[np.ndarray]:
    for sound in sounds:
        yield from sound[: len(sound) // WINDOW_SAMPLES * WINDOW_SAMPLES].reshape(-1, WINDOW_SAMPLES)


def evaluate_probe(birds: Sounds, voices: dict[str, Sounds], count: int) -> None:
    thresholds = np.array([SPEECH_THRESHOLD, BIRDNET_THRESHOLD])
    is_flagged = score_speech(split_windows(birds))[1] >= thresholds
    probe_rate, birdnet_rate = is_flagged.mean(axis=0)
    print(f"False alarms in {len(is_flagged)} windows: {probe_rate:.1%} (BirdNET alone {birdnet_rate:.1%})")
    print(f"Misses of {count} passages of 9 s, and of their single windows:")
    for voice_source, sounds in voices.items():
        for level_db in LEVELS_DB if sounds else ():
            windows, is_exposed = zip(*generate_passages(birds, sounds, level_db, count), strict=True)
            is_window_missed = score_speech(chain(*windows))[1] < thresholds
            is_passage_missed = is_window_missed.reshape(count, PASSAGE_WINDOWS, 2).all(axis=1)
            exposed_misses = is_passage_missed[list(is_exposed), 0]
            passage_rates, window_rates = is_passage_missed.mean(axis=0), is_window_missed.mean(axis=0)
            print(
                f"{voice_source:>9} {level_db:+3} dB: {passage_rates[0]:6.1%} {window_rates[0]:6.1%}"
                f"   (BirdNET alone {passage_rates[1]:6.1%} {window_rates[1]:6.1%})"
                f"   {exposed_misses.sum()} of the {len(exposed_misses)} in which the voice is exposed"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--piper", type=Path, nargs="*", default=[])
    parser.add_argument("--voices", type=Path, nargs="*", default=[])
    parser.add_argument("--passages", type=int, default=100)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    if arguments.fit:
        voices = [*generate_espeak_voices("train", 150, rng), *generate_piper_voices(arguments.piper, 60, rng)]
        birds = load_birdsong(arguments.data_directory, "train")
        bird_windows = generate_training_windows(birds, voices, 14_000, rng)
        hoot_windows = generate_training_windows(list(generate_hoots(200, rng)), voices, 2000, rng)
        fit_probe(score_speech(chain(bird_windows, hoot_windows))[0], score_speech(split_windows(birds))[0])
        return
    test_voices = {
        "espeak-ng": list(generate_espeak_voices("test", arguments.passages, rng)),
        "piper": list(generate_piper_voices(arguments.piper, 10, rng)),
        "people": list(load_recorded_voices(arguments.voices, rng)),
    }
    evaluate_probe(load_birdsong(arguments.data_directory, "test"), test_voices, arguments.passages)


if __name__ == "__main__":
    main()
