"""Measure classification accuracy through the installed command and the independent scorer.

    python benchmarks/naming.py DIRECTORY PART...

windows   BirdNET's confident windows that contain a detection
noise     detections with insects, rain and speech added
adapted   nips4b after `train` with no labels
trained   nips4b after `train` on its training split, with Table 4
few       nips4b after `train` on ten vocalizations of each species
untaught  the recall of the other species after `train` on ten vocalizations of half of them
own       the two Puerto Rican species that BirdNET lacks, from four recordings each

DIRECTORY stores the surveys, so that each set is analysed once.
"""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import soundfile
import soxr
from recordings import DATA_DIRECTORY, SITE_FLAGS
from speed import DAWNCHORUS

from dawnchorus.core.boxes import join_notes
from dawnchorus.tasks.simulate import noise

FLAGS = {
    "nips4b": ["--species-list", DATA_DIRECTORY / "nips4b/species.txt"],
    "jura-day": SITE_FLAGS,
    "focal-europe": ["--species-list", DATA_DIRECTORY / "nips4b/species.txt"],
    "focal-puerto-rico": ["--site", "Puerto Rico", "--lat", "18.2", "--lon", "-66.5"],
}
WINDOWS_SQL = """
    select count(*), avg(exists(
        from detections as d where d.path = w.path and d.channel = w.channel and d.scientific_name = w.scientific_name
        and d.end_s > w.start_s and d.start_s < w.end_s)::int)
    from window_scores as w where is_expected and confidence >= 0.7
"""
SPEECH = "Here we are at the second plot, a little after five. I will swap the card while you write down the weather."


def run_command(*arguments) -> str:
    return subprocess.check_output(list(map(str, arguments)), text=True)


def ensure_survey(directory: Path, name: str, cards: Path | None = None, flags: list | None = None) -> Path:
    survey = directory / name
    if not (survey / "survey.duckdb").exists():
        run_command(DAWNCHORUS, "run", cards or DATA_DIRECTORY / name, "--survey", survey, *(flags or FLAGS[name]))
    return survey


def copy_survey(directory: Path, name: str, purpose: str) -> Path:
    shutil.rmtree(copy := directory / f"{name}-{purpose}", ignore_errors=True)
    return shutil.copytree(ensure_survey(directory, name), copy)


def query_row(survey: Path, sql: str) -> tuple:
    with duckdb.connect(survey / "survey.duckdb", read_only=True) as database:
        return database.sql(sql).fetchall()[0]


def print_scores(title: str, survey: Path, view: str) -> None:
    scorer = sys.executable, DATA_DIRECTORY.parent / "tools/score.py", DATA_DIRECTORY / "nips4b/test.csv"
    scores = run_command(*scorer, survey / "survey.duckdb", "--view", view, "--join", "0.5")
    print(f"nips4b, {title}, {view}:", scores.strip())


def train_model(survey: Path, *flags) -> None:
    started = time.perf_counter()
    output = run_command(DAWNCHORUS, "train", "--survey", survey, "--use", *flags)
    print(output, f"{time.perf_counter() - started:.0f} s", flush=True)


def measure_windows(directory: Path) -> None:
    for name in ("jura-day", "focal-europe", "focal-puerto-rico"):
        count, share = query_row(ensure_survey(directory, name), WINDOWS_SQL)
        print(f"{name}: {count} windows, {share:.3f} with a detection")


def measure_noise(directory: Path) -> None:
    """Add each sound to every Jura file, 10 and 30 dB below the file's RMS level, which is mostly rumble."""
    count = "select count(*) from detections"
    print("jura-day:", *query_row(ensure_survey(directory, "jura-day"), count))
    run_command("espeak-ng", "-v", "en-gb+m5", "-w", directory / "speech.wav", SPEECH)
    speech = soxr.resample(*soundfile.read(directory / "speech.wav"), 48_000)
    sounds = {
        "insects": noise.generate_insect_chorus,
        "rain": noise.generate_rain,
        "speech": lambda _, seed: np.roll(speech, 997 * seed),
    }
    for name, level_db in product(sounds, (-10, -30)):
        (cards := directory / f"cards-{name}{level_db}").mkdir(exist_ok=True)
        for seed, path in enumerate(sorted(DATA_DIRECTORY.glob("jura-day/**/*.flac")), 1000):
            samples, rate_hz = soundfile.read(path)
            added = np.resize(soxr.resample(sounds[name](10, seed), 48_000, rate_hz), len(samples))
            mixture = samples + added * samples.std() / added.std() * 10 ** (level_db / 20)
            soundfile.write(cards / f"{path.stem}.wav", mixture, rate_hz, "FLOAT")
        survey = ensure_survey(directory, f"{name}{level_db}", cards, SITE_FLAGS)
        print(f"with {name} at {level_db} dB:", *query_row(survey, count))


def measure_adapted(directory: Path) -> None:
    print_scores("starter", ensure_survey(directory, "nips4b"), "candidates")
    train_model(survey := copy_survey(directory, "nips4b", "adapted"))
    for view in ("candidates", "detections"):
        print_scores("adapted", survey, view)


def measure_trained(directory: Path) -> None:
    survey, labels = copy_survey(directory, "nips4b", "trained"), DATA_DIRECTORY / "nips4b"
    train_model(survey, "--labels", labels / "train.csv", "--exhaustive")
    for view in ("candidates", "detections"):
        print_scores("trained", survey, view)
    print(run_command(DAWNCHORUS, "evaluate", "--survey", survey, "--labels", labels / "test.csv", "--exhaustive"))


def write_few_labels(path: Path, species_step: int = 1) -> list[str]:
    """Write ten random training vocalizations of every `species_step`th species, and return those species."""
    labels = pl.read_csv(DATA_DIRECTORY / "nips4b/train.csv").filter(~pl.col("label").is_in(["Noise", "Unknown"]))
    species = labels["label"].unique().sort()[::species_step].to_list()
    calls = join_notes(labels.filter(pl.col("label").is_in(species)), ["file", "label", "call_type"])
    calls = calls.sample(fraction=1, shuffle=True, seed=0).filter(pl.int_range(pl.len()).over("label") < 10)
    calls.with_columns(file=f"{DATA_DIRECTORY}/nips4b/" + pl.col("file")).write_csv(path)
    return species


def measure_few(directory: Path) -> None:
    print_scores("starter", ensure_survey(directory, "nips4b"), "candidates")
    write_few_labels(path := directory / "few.csv")
    train_model(survey := copy_survey(directory, "nips4b", "few"), "--labels", path)
    for view in ("candidates", "detections"):
        print_scores("ten labels", survey, view)


def measure_untaught(directory: Path) -> None:
    taught = write_few_labels(path := directory / "half.csv", species_step=2)
    train_model(survey := copy_survey(directory, "nips4b", "half"), "--labels", path)
    for split in ("train", "test"):
        before, after = (count_found(item, split, taught) for item in (ensure_survey(directory, "nips4b"), survey))
        losses = {name: f"{count} to {after[name]}" for name, count in before.items() if after[name] < 0.95 * count}
        print(
            f"{split}: untaught calls found {sum(before.values())}, then {sum(after.values())}; over 5% lost:", losses
        )


def count_found(survey: Path, split: str, excluded: list[str]) -> dict[str, int]:
    """Return, for each species that is not `excluded`, the number of its calls that are detected."""
    scorer = runpy.run_path(str(DATA_DIRECTORY.parent / "tools/score.py"))
    labels = scorer["joined"](scorer["read_labels"](DATA_DIRECTORY / f"nips4b/{split}.csv"), 0.5)
    found, counts = scorer["read_detections"](survey / "survey.duckdb", "detections", labels), {}
    for name in sorted({box.label for box in labels} - {"Noise", "Unknown", *excluded}):
        scores = scorer["score"](*([box for box in boxes if box.label == name] for boxes in (found, labels)))
        counts[name] = round(scores["recall"] * scores["calls"])
    return counts


def measure_custom_species(directory: Path, pattern: str) -> None:
    """Train on the first four recordings of each species that matches `pattern`; test on the last four of all."""
    table = pl.read_csv(DATA_DIRECTORY / "focal-puerto-rico/recordings.csv").sort("file")
    table = table.select("label", file=f"{DATA_DIRECTORY}/focal-puerto-rico/" + pl.col("file"))
    is_first = pl.int_range(pl.len()).over("label") < 4
    table.filter(is_first, pl.col("label").str.contains(pattern)).write_csv(train_path := directory / "train.csv")
    table.filter(~is_first).write_csv(test_path := directory / "test.csv")
    train_model(survey := copy_survey(directory, "focal-puerto-rico", "trained"), "--labels", train_path)
    figures = json.loads(run_command(DAWNCHORUS, "evaluate", "--survey", survey, "--labels", test_path, "--json"))
    print(*figures["hit_rates"], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parts = {"windows": measure_windows, "noise": measure_noise, "adapted": measure_adapted, "trained": measure_trained}
    parts |= {"few": measure_few, "untaught": measure_untaught}
    parser.add_argument("parts", nargs="+", choices=[*parts, "own"])
    parser.add_argument("--taught", default=".", help="for `own`: a pattern of the species to train on; all by default")
    arguments = parser.parse_args()
    (directory := arguments.directory.resolve()).mkdir(parents=True, exist_ok=True)
    parts |= {"own": partial(measure_custom_species, pattern=arguments.taught)}
    for part in arguments.parts:
        parts[part](directory)


if __name__ == "__main__":
    main()
