"""Measure matching, clock alignment and localization on two real arrays and on simulated scenes of real songs.

    python benchmarks/arrays.py [real] [scenes] [locating] [corrections] [loss] [growth] [--minutes 10]

`real` runs the installed command. The simulated benchmarks call analysis and matching directly.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from array_scenes import FILE_S, analyse_scene, create_recorders, extract_repertoire, schedule_calls, simulate_scene
from recordings import DATA_DIRECTORY
from speed import DAWNCHORUS

from dawnchorus.core.geometry import POSITION_COLUMNS
from dawnchorus.core.storage.schemas import MICROPHONES
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.batches.sounds import match_and_locate_sounds

NEAREST_RECORDER = "Ex-8"  # to the vireo in array-nine
SCENES = ((2, 3), (1, 3), (2, 8))  # channels per recorder, simultaneous birds
THRESHOLD = 0.5
RESULT_TABLES = ("events", "detections", "species")


def run_array(directory, stations, *flags):
    """Run the command on `stations`, each (audio path, file name, x_m, y_m, z_m), and return the vocalizations."""
    survey_directory = directory / "survey"
    survey_directory.mkdir(parents=True)
    rows = ["folder,x_m,y_m,z_m"]
    for audio_path, file_name, *position_m in stations:
        card = directory / "cards" / file_name.partition("_")[0]
        card.mkdir(parents=True)
        shutil.copyfile(audio_path, card / file_name)
        rows.append(",".join(map(str, [card, *position_m])))
    (survey_directory / "recorders.csv").write_text("\n".join(rows))
    command = [DAWNCHORUS, "run", directory / "cards", "--survey", survey_directory, "--site", "Array", *flags]
    subprocess.run(command, check=True, capture_output=True)
    with duckdb.connect(survey_directory / "survey.duckdb", read_only=True) as database:
        return database.sql("SELECT v.*, e.start_s FROM vocalizations v JOIN events e USING (event_id)").pl()


def measure_real_arrays(directory, _duration_s):
    source = DATA_DIRECTORY / "array-nine"
    stations = [
        (path := next(source.glob(f"{name}_*.wav")), path.name, *position_m)
        for name, _, *position_m in pl.read_csv(source / "coordinates.csv").rows()
    ]
    flags = ("--lat", "53.54", "--lon=-112.94", "--utc-offset=-06:00")
    nearest = [station for station in stations if station[1].startswith(NEAREST_RECORDER)]
    tables = run_array(directory / "nine", stations, *flags), run_array(directory / "one", nearest, *flags)
    print(f"array-nine: Red-eyed Vireo rows from all nine and from {NEAREST_RECORDER}; distance to locaR's position")
    for phrase in pl.read_csv(source / "located.csv").filter(Species="REVI").iter_rows(named=True):
        in_phrase = pl.col("start_s").is_between(phrase["From"] - 0.2, phrase["From"] + 0.7)
        array, single = (table.filter(in_phrase, scientific_name="Vireo olivaceus") for table in tables)
        errors_m = np.hypot(array["x_m"].to_numpy() - phrase["Easting"], array["y_m"].to_numpy() - phrase["Northing"])
        print(f"  {phrase['From']:.1f} s: {len(array)} and {len(single)}; {errors_m.round(1).tolist()} m")

    source = DATA_DIRECTORY / "array-six"
    stations = [
        (source / Path(path).name, f"ARU{number}_20210924_065200.wav", *map(float, position_m))
        for number, (path, *position_m) in enumerate(pl.read_csv(source / "LOCA_2021_aru_coords.csv").rows()[:6], 1)
    ]
    vocalizations = run_array(directory / "six", stations, "--utc-offset=-04:00")
    print("array-six: vocalizations", vocalizations.select("scientific_name", "confidence", "microphones").rows())


@cache
def load_repertoires():
    return list(filter(None, map(extract_repertoire, sorted(DATA_DIRECTORY.glob("focal-europe/audio/*/*")))))


def match_scene(survey, scene, microphone_rows=()):
    """Return the result of matching and localization, and its CPU seconds."""
    started_s = time.process_time()
    microphones, detections = create_table(microphone_rows, MICROPHONES), scene.detections.drop("call")
    result = match_and_locate_sounds(survey, scene.recordings, microphones, scene.events, detections, scene.species)
    return result, time.process_time() - started_s


def count_pairs(detections, *keys):
    """Count the ordered pairs of detections that have the same `keys` and are on different microphones."""

    def count_within_groups(*columns):
        sizes = detections.drop_nulls(keys).group_by(columns).len()["len"]
        return float((sizes * (sizes - 1)).sum())

    return count_within_groups(*keys) - count_within_groups(*keys, "recorder", "channel")


def measure_matching(directory, duration_s):
    print("Simulated. Vocalizations against songs that any single microphone classifies; pair precision and recall")
    survey = Survey.open(directory, create=True)
    for seed, (channel_count, bird_count) in enumerate(SCENES, 1):
        scene = simulate_scene(
            survey, load_repertoires(), duration_s, seed, channel_count=channel_count, bird_count=bird_count
        )
        result, cpu_s = match_scene(survey, scene)
        is_confident = pl.col("confidence") >= THRESHOLD
        confident = scene.detections.join(scene.species.filter(is_confident), on="event_id", how="semi")
        expected_count, actual_count = (
            confident["call"].drop_nulls().n_unique(),
            len(result.sounds.filter(is_confident)),
        )
        call_count = sum(0 <= call.start_s < duration_s for call in scene.calls)
        members = confident.join(result.members, on="event_id").join(scene.recordings, on="recording_id")
        correct_count = count_pairs(members, "vocalization_id", "call")
        precision, recall = (correct_count / count_pairs(members, key) for key in ("vocalization_id", "call"))
        print(
            f"  {len(scene.recorders)} recorders, {bird_count} birds: {actual_count} for {expected_count} "
            f"({actual_count / expected_count - 1:+.1%}), of {call_count} simulated; {precision:.3f} {recall:.3f}; "
            f"{result.groups['group_id'].n_unique()} group, "
            f"max offset error {compute_max_offset_error_s(scene, result):.2f} s; {cpu_s:.2f} CPU s"
        )


def compute_max_offset_error_s(scene, result):
    recorders, origin = {item.name: item for item in scene.recorders}, scene.recordings["started_clock"].min()
    errors_s = []
    for row in result.groups.join(scene.recordings, on="recording_id").iter_rows(named=True):
        time_s = (row["started_clock"] - origin).total_seconds() + row["duration_s"] / 2
        recorder, reference = recorders[row["recorder"]], recorders[row["group_id"]]
        expected_s = reference.offset_s - recorder.offset_s + (reference.drift_ppm - recorder.drift_ppm) * 1e-6 * time_s
        errors_s.append(abs(row["offset_s"] - expected_s))
    return max(errors_s)


def simulate_array(survey, recorder_count, clock_error_s, duration_s, seed=11):
    """Return a scene of mono recorders with one file each, and its rows of MICROPHONES, surveyed to 0.3 m."""
    rng, duration_s = np.random.default_rng(seed), min(duration_s, FILE_S)
    recorders = [replace(item, offset_s=rng.normal(0, clock_error_s), drift_ppm=0) for item in create_recorders(1, rng)]
    recorders = recorders[: recorder_count - 2] + recorders[-2:]
    scene = analyse_scene(survey, recorders, schedule_calls(load_repertoires(), duration_s, 3, rng), duration_s, seed)
    scene.recordings = scene.recordings.with_columns(is_synchronized=clock_error_s == 0)
    return scene, [
        {"recording_id": recording_id, "channel": 1}
        | dict(zip(POSITION_COLUMNS, rng.normal(recorder.microphones_m[0], 0.3), strict=True))
        for recording_id, recorder in zip(scene.recordings["recording_id"], recorders, strict=True)
    ]


def measure_localization(directory, duration_s):
    print("Simulated. Positions of sounds detected on four or more microphones, which are surveyed to 0.3 m")
    cases = {"6 synchronized": (6, 0), "4 synchronized": (4, 0), "6 with 30 ms clock errors": (6, 0.03)}
    for label, (recorder_count, clock_error_s) in cases.items():
        survey = Survey.open(directory / label, create=True)
        scene, microphone_rows = simulate_array(survey, recorder_count, clock_error_s, duration_s)
        result, cpu_s = match_scene(survey, scene, microphone_rows)
        sounds = result.sounds.filter(pl.col("microphones") >= 4)
        sounds = sounds.join(scene.detections.drop_nulls("call"), on="event_id")
        located = sounds.drop_nulls("x_m")
        print(f"  {label}: {len(located)} of {len(sounds)} located; {1000 * cpu_s / len(sounds):.1f} CPU ms each")
        if len(located):
            expected_m = np.array([scene.calls[index].position_m[:2] for index in located["call"]])
            errors_m = np.linalg.norm(located.select("x_m", "y_m").to_numpy() - expected_m, axis=1)
            print(
                f"    median error {np.median(errors_m):.1f} m, {np.mean(errors_m <= 3):.0%} within 3 m, "
                f"{np.mean(errors_m <= 2 * located['error_m'].to_numpy()):.0%} within twice error_m, "
                f"{np.mean(errors_m > 20):.1%} over 20 m"
            )
            stored_bytes = sum(path.stat().st_size for path in (survey.data / "positions").rglob("*.parquet"))
            print(f"    {stored_bytes / len(located):.0f} stored bytes for each located sound")


def list_mistakes(scene, rows):
    """Return, by label, `scene` and its rows of MICROPHONES with one mistake in the settings."""

    def move_microphone(**shifts_m):
        return scene, [rows[0], rows[1] | {key: rows[1][key] + shift_m for key, shift_m in shifts_m.items()}, *rows[2:]]

    def shift_clocks(*shifts_s):
        shifts = pl.Series([timedelta(seconds=value) for value in (*shifts_s, *[0] * len(rows))[: len(rows)]])
        recordings = scene.recordings.with_columns(pl.col("started_clock", "started_utc") + shifts)
        return replace(scene, recordings=recordings), rows

    swapped = [
        row | {"recording_id": other["recording_id"]} for row, other in ((rows[0], rows[-1]), (rows[-1], rows[0]))
    ]
    return {
        "no positions": (scene, []),
        "no heights": (scene, [row | {"z_m": None} for row in rows]),
        "another origin": (scene, [row | {"x_m": row["x_m"] + 371_000, "y_m": row["y_m"] + 5e6} for row in rows]),
        "one position 4 m off": move_microphone(x_m=4),
        "one position 40 m off": move_microphone(x_m=24, y_m=32),
        "one position 1 km off": move_microphone(x_m=1000),
        "two positions swapped": (scene, swapped + rows[1:-1]),
        "not marked as synchronized": (
            replace(scene, recordings=scene.recordings.with_columns(is_synchronized=False)),
            rows,
        ),
        "one clock 20 ms off": shift_clocks(0.02),
        "one clock 0.3 s off": shift_clocks(0.3),
        "one clock 5 s off": shift_clocks(5),
        "all clocks up to 30 s off": shift_clocks(1.3, -0.4, 30, 7, -12, 0.1),
        "all clocks 1 h off": shift_clocks(*[3600] * len(rows)),
    }


def compare_corrections(directory, scene, rows):
    def locate_sounds(name, *inputs):
        return match_scene(Survey.open(directory / name, create=True), *inputs)[0].sounds.drop_nulls("x_m")

    expected = locate_sounds("correct", scene, rows)
    erased = replace(scene, recordings=scene.recordings.with_columns(path=pl.col("path") + ".erased"))
    distance_m = ((pl.col("x_m") - pl.col("x_m_right")) ** 2 + (pl.col("y_m") - pl.col("y_m_right")) ** 2).sqrt()
    for label, inputs in list_mistakes(scene, rows).items():
        locate_sounds(label, *inputs)
        actual = locate_sounds(label, erased, rows)
        common = expected.join(actual, on="vocalization_id")
        close_count = len(common.filter(distance_m <= pl.col("error_m")))
        print(f"  {label}: {len(common)} of {len(expected)}; {close_count}; {len(actual) - len(common)}")


def measure_corrections(directory, duration_s):
    print("Simulated. Six recorders are measured with a mistake, which is corrected without the audio. Of the sounds")
    print("that a correct first run locates: those located; those within error_m of its position; then any others")
    compare_corrections(directory, *simulate_array(Survey.open(directory / "scene", create=True), 6, 0, duration_s))


def measure_recorder_loss(directory, duration_s, seed=21):
    """Compare the site's rate with and without each of three recorders that sample different birds at one rate."""
    survey, rng = Survey.open(directory, create=True), np.random.default_rng(seed)
    scenes = [
        analyse_scene(survey, [recorder], schedule_calls(load_repertoires(), duration_s, 3, rng), duration_s, seed)
        for recorder in create_recorders(1, rng)[:3]
    ]
    print("Simulated. Sounds per hour at a site of independent recorders, with the standard error over files")
    for subset in (scenes, scenes[1:], scenes[::2], scenes[:2]):
        tables = {name: pl.concat(getattr(scene, name) for scene in subset) for name in ("recordings", *RESULT_TABLES)}
        result, _ = match_scene(survey, replace(scenes[0], **tables))
        group_count = result.groups["group_id"].n_unique()
        effort_hours = group_count * duration_s / 3600
        counts = result.sounds.join(tables["events"], on="event_id").group_by("recording_id").len()["len"]
        rates = counts * 3600 / FILE_S
        print(
            f"  {len(subset)} recorders in {group_count} groups: "
            f"{len(result.sounds) / effort_hours:.0f} +- {rates.std() / len(rates) ** 0.5:.0f}"
        )


def measure_scaling(directory, _duration_s):
    """Time matching on repeats of one scene. Its ten minutes exceed the offset search, so repeats cannot match."""
    survey = Survey.open(directory, create=True)
    scene = simulate_scene(survey, load_repertoires(), 600, 31, channel_count=2, bird_count=5)
    match_scene(survey, scene)  # loads the compiled code
    print("Simulated. Matching and alignment of six microphones on three recorders")
    id_columns, time_columns = pl.col("^(recording|event|detection)_id$"), pl.col("started_clock", "started_utc")
    for hours in (1, 2, 4, 8):
        shifts = {f"-{index}": timedelta(minutes=10 * index) for index in range(6 * hours)}
        recordings = pl.concat(
            scene.recordings.with_columns(id_columns + suffix, time_columns + shift) for suffix, shift in shifts.items()
        )
        tables = {
            name: pl.concat(getattr(scene, name).with_columns(id_columns + suffix) for suffix in shifts)
            for name in RESULT_TABLES
        }
        _, cpu_s = match_scene(survey, replace(scene, recordings=recordings, **tables))
        event_count = len(tables["events"])
        print(f"  {hours} h, {event_count} events: {cpu_s:.2f} CPU s, {cpu_s / hours / 6:.3f} per microphone-hour")


BENCHMARKS = {
    "real": measure_real_arrays,
    "scenes": measure_matching,
    "locating": measure_localization,
    "corrections": measure_corrections,
    "loss": measure_recorder_loss,
    "growth": measure_scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmarks", nargs="*", choices=BENCHMARKS)
    parser.add_argument("--minutes", type=int, default=10, help="duration of a simulated scene")
    arguments = parser.parse_args()
    for name in arguments.benchmarks or BENCHMARKS:
        with tempfile.TemporaryDirectory() as directory:
            BENCHMARKS[name](Path(directory), 60 * arguments.minutes)
