"""Time `dawnchorus run` on an archive that is already analysed. The target is 20 s for 50,000 files.

    python benchmarks/rerun.py DIRECTORY [--files 50000]

DIRECTORY keeps the archive and its survey, so only the first call analyses the audio.
"""

import argparse
import statistics
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile
from recordings import LOCATION_FLAGS
from speed import DAWNCHORUS

TARGET_S = 20
RECORDER_COUNT = 40
RATE_HZ = 8_000  # a rerun does not read the audio, so the files are small
RERUN_COUNT = 3


def write_archive(directory: Path, file_count: int) -> None:
    """Write half a second of noise every ten minutes for each recorder, in daily directories."""
    for index in range(file_count):
        cycle, recorder = divmod(index, RECORDER_COUNT)
        started = datetime(2024, 4, 1) + timedelta(minutes=10 * cycle)
        path = directory / f"card{recorder}" / f"{started:%Y%m%d}" / f"R{recorder:02}_{started:%Y%m%d_%H%M%S}.wav"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, np.random.default_rng(index).normal(0, 0.01, RATE_HZ // 2), RATE_HZ)


def time_run(directory: Path) -> tuple[float, str]:
    """Return the elapsed seconds and the run's summary."""
    command = [DAWNCHORUS, "run", directory / "cards", "--survey", directory / "survey", *LOCATION_FLAGS]
    started_s = time.perf_counter()
    summary = subprocess.check_output(command, text=True)
    return time.perf_counter() - started_s, summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--files", type=int, default=50_000)
    arguments = parser.parse_args()
    write_archive(arguments.directory / "cards", arguments.files)
    print(f"First run: {time_run(arguments.directory)[0]:.1f} s")
    durations_s, summaries = zip(*(time_run(arguments.directory) for _ in range(RERUN_COUNT)), strict=True)
    print(summaries[-1])
    if not all("No new audio" in summary for summary in summaries):
        sys.exit("A rerun analysed audio again.")
    durations_text = ", ".join(f"{duration_s:.1f}" for duration_s in sorted(durations_s))
    print(f"Rerun over {arguments.files:,} files: {durations_text} s (target {TARGET_S} s)")
    sys.exit(statistics.median(durations_s) > TARGET_S)


if __name__ == "__main__":
    main()
