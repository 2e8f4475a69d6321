"""The review's figures. Each prints a line of JSON.

python benchmarks/review.py thresholds [--rule box|ear] [--verdicts 50] [--split train]
python benchmarks/review.py counts [--rule box|ear] [--split train]
python benchmarks/review.py clips      from a key to the next clip, in Chromium, on the Jura day
python benchmarks/review.py similar    "more like this" over a million detections
python benchmarks/review.py kills      verdicts that were confirmed, and are missing after SIGKILL
"""

import argparse
import json
import random
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from review_thresholds import load_split, measure_counts, measure_thresholds  # noqa: E402
from support.review_server import ReviewServer, open_page  # noqa: E402
from support.surveys import build_survey  # noqa: E402

from dawnchorus.core.storage.feature_files import KEYS  # noqa: E402
from dawnchorus.core.storage.label_log import read_entries  # noqa: E402
from dawnchorus.core.storage.survey import Survey  # noqa: E402
from dawnchorus.core.storage.tables import write_table  # noqa: E402
from dawnchorus.review.context import ReviewContext  # noqa: E402
from dawnchorus.review.similarity import ROW_DTYPE  # noqa: E402

# Resolves once the next sound's image is decoded and the page accepts key presses again.
_TIME_KEY_PRESS_JS = """async () => {
    const [before, started] = [document.querySelector("#sound img"), performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "u", bubbles: true }));
    while (document.body.ariaBusy === "true") await new Promise((done) => setTimeout(done, 1));
    const after = document.querySelector("#sound img");
    if (after === before) throw new Error("no new clip");
    await after.decode();
    return performance.now() - started;
}"""


def print_figures(name: str, **figures: object) -> None:
    print(json.dumps({"measure": name, **figures}), flush=True)


def build_jura_survey(shared: Path, work_directory: Path) -> Survey:
    return build_survey(
        work_directory / "jura", shared / "data" / "jura-day", latitude=46.5, longitude=6.1, utc_offset="+02:00"
    )


def measure_clips(survey: Survey) -> None:
    """Time a key press without a pause, which leaves no time to prefetch, and with 0.5 s of listening."""
    with ReviewServer(survey.root) as server, open_page(server.url) as page:
        for pause_s in (0.0, 0.5):
            times_ms = [time.sleep(pause_s) or page.evaluate(_TIME_KEY_PRESS_JS) for _ in range(40)]
            median, high, worst = np.percentile(times_ms, [50, 95, 100]).round().tolist()
            print_figures("next clip", pause_s=pause_s, median_ms=median, percentile_95_ms=high, worst_ms=worst)


def measure_similar(survey: Survey, event_count: int) -> None:
    """Copy the day's shards until they contain `event_count` events, so that hits span many files, as in a season."""
    with ReviewServer(survey.root) as server:
        started = time.perf_counter()
        while (overview := server.call_api("discover/clusters"))["progress"] < 1:
            time.sleep(0.2)
        print_figures("index", seconds=round(time.perf_counter() - started, 1))
    total = _multiply_shards(survey, event_count)
    with ReviewServer(survey.root) as server:
        time.sleep(3)  # the time that a reviewer takes to choose an event
        times_s, process = [], psutil.Process(server.process.pid)
        for tile in overview["clusters"][:10]:
            started, started_cpu_s = time.perf_counter(), sum(process.cpu_times()[:2])
            grid = server.call_api("discover/similar", **(tile | {"image_url": ""}))
            times_s.append(round(time.perf_counter() - started, 2))
            assert grid["progress"] == 1 and len(grid["tiles"]) > 30
        last_cpu_s = round(sum(process.cpu_times()[:2]) - started_cpu_s, 2)
        print_figures("more like this", events=total, seconds=times_s, last_cpu_s=last_cpu_s)


def _multiply_shards(survey: Survey, event_count: int) -> int:
    """Write copies of the whole day, one shard each, later in the same recordings and with perturbed embeddings."""
    paths, rng = ReviewContext(survey, "script").analysis.paths, np.random.default_rng(0)
    parts = sorted(paths.features.glob("similar/*.rows"))
    day, chunk_index = (
        np.concatenate([np.fromfile(path, ROW_DTYPE) for path in parts], dtype=ROW_DTYPE),
        pl.read_parquet(paths.chunk_index_file),
    )
    stored = [paths.get_features_path(path.stem) for path in parts]
    patches = pa.concat_tables(pq.read_table(path, columns=[*KEYS, "lcc", "patch"]) for path in stored)
    copy_count, chunk_indices = -(-event_count // len(day)), [chunk_index]
    for copy in range(1, copy_count):
        shard, rows = f"{copy:04}", day.copy()
        rows["event_id"] = [key[:-4] + shard.encode() for key in rows["event_id"]]
        rows["start_s"], rows["end_s"] = rows["start_s"] + 100 * copy, rows["end_s"] + 100 * copy
        rows["embedding"] += rng.integers(-100, 101, rows["embedding"].shape, np.int16)
        rows.tofile(parts[0].with_stem(shard))
        renamed = pa.array([key[:-4] + shard for key in patches["event_id"].to_pylist()])
        write_table(paths.get_features_path(shard), patches.set_column(0, "event_id", renamed))
        chunk_indices.append(chunk_index.with_columns(pl.col("start_s", "end_s") + 100 * copy, shard=pl.lit(shard)))
    pl.concat(chunk_indices).write_parquet(paths.chunk_index_file)
    return copy_count * len(day)


def measure_kills(survey: Survey, kill_count: int) -> None:
    confirmed: set[str] = set()
    for _ in range(kill_count):
        with ReviewServer(survey.root) as server:
            rows = server.call_api("validate/species")["species"]
            species = min(rows, key=lambda row: row["verdict_count"] - row["sound_count"])["scientific_name"]
            threading.Timer(random.uniform(0.2, 0.8), server.process.kill).start()
            with suppress(httpx.TransportError):
                while sounds := server.call_api("validate/upcoming", species=species)["sounds"]:
                    key = sounds[0]["vocalization_id"]
                    saved = server.call_api("validate/verdict", species=species, vocalization_id=key, verdict="unsure")
                    confirmed.add(saved["entries"][0]["entry_id"])
    print_figures(
        "kills", kills=kill_count, confirmed=len(confirmed), lost=len(confirmed - set(read_entries(survey)["entry_id"]))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["thresholds", "counts", "clips", "similar", "kills"])
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--work", type=Path, help="keep the surveys in this new directory")
    parser.add_argument("--rule", choices=["box", "ear"], default="box", help="what makes a detection right")
    parser.add_argument("--verdicts", type=int, default=50, help="at most, for each species")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=20)
    args = parser.parse_args()
    with TemporaryDirectory() as temporary_directory:
        work_directory = args.work or Path(temporary_directory)
        if args.measure == "thresholds":
            sounds, _ = load_split(args.shared, work_directory, args.split, args.rule)
            print_figures("thresholds", rule=args.rule, **measure_thresholds(sounds, args.verdicts, args.seeds))
        elif args.measure == "counts":
            sounds, calls = load_split(args.shared, work_directory, args.split, args.rule)
            for share in (0, 0.4):
                print_figures(
                    "counts", rule=args.rule, annotated_share=share, **measure_counts(sounds, calls, share, args.seeds)
                )
        elif args.measure == "clips":
            measure_clips(build_jura_survey(args.shared, work_directory))
        elif args.measure == "similar":
            measure_similar(build_jura_survey(args.shared, work_directory), args.events)
        else:
            measure_kills(build_jura_survey(args.shared, work_directory), args.kills)


if __name__ == "__main__":
    main()
