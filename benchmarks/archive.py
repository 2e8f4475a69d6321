"""Time queries, the report and one more nightly run on a survey with years of results.

    python benchmarks/archive.py DIRECTORY [--detections 50000000] [--night CARD]

DIRECTORY keeps the survey, about 7 GB at full size, and the night's audio, which is one of the cards of speed.py.
"""

import argparse
import math
import os
import shutil
import sys
import time
from pathlib import Path

import duckdb
from archive_survey import build_archive
from recordings import LOCATION_FLAGS
from speed import CARDS, DAWNCHORUS, time_command, write_card
from support.cookbook import read_examples  # in tests/, which archive_survey adds to sys.path

from dawnchorus.core.storage.database import connect_database, is_published
from dawnchorus.core.storage.manifest import get_published_directory, read_manifest
from dawnchorus.core.storage.survey import Survey

MAX_QUERY_S, MAX_STATUS_S, MAX_REPORT_S, MAX_REPORT_MB = 2, 1, 60, 25
MAX_RUN_RATIO = 2  # of a run into the archive to the same run into an empty survey
failures: list[str] = []


def check_limit(label: str, value: float, limit: float, unit: str = "s") -> None:
    print(f"{value:7.2f} {unit:2} {label}", flush=True)
    if value > limit:
        failures.append(f"{label} exceeds {limit:.3g} {unit}")


def check_command(label: str, limit_s: float, *arguments: object) -> float:
    elapsed_s, peak_mb = time_command([DAWNCHORUS, *arguments])
    check_limit(f"{label} (largest process {peak_mb:.0f} MB)", elapsed_s, limit_s)
    return elapsed_s


def print_survey_size(survey: Survey) -> None:
    with connect_database(survey) as connection:
        query = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM recordings), count(*) FROM detections"
        [(event_count, recording_count, detection_count)] = connection.sql(query).fetchall()
    file_names = read_manifest(survey).list_file_names()
    size_bytes = sum((get_published_directory(survey) / name).stat().st_size for name in file_names)
    print(f"{detection_count:,} detections of {event_count:,} events in {recording_count:,} recordings")
    print(f"{size_bytes / event_count:.0f} bytes per event in {len(file_names):,} files")


def time_queries(survey: Survey) -> None:
    for heading, query in read_examples("sql").items():
        started_s = time.perf_counter()
        with duckdb.connect(survey.database, read_only=True) as connection:
            connection.execute(query).fetchall()
        check_limit(heading, time.perf_counter() - started_s, MAX_QUERY_S)
    check_command("status", MAX_STATUS_S, "status", "--survey", survey.root)
    check_command("query", MAX_STATUS_S, "query", "FROM site_species", "--survey", survey.root)


def time_report(survey: Survey) -> None:
    check_command("report", MAX_REPORT_S, "report", "--survey", survey.root)
    check_limit("report page", (survey.reports / "index.html").stat().st_size / 1e6, MAX_REPORT_MB, "MB")


def time_nightly_run(survey: Survey, card: Path) -> None:
    """Time `run` on a hard-linked copy of `survey`, so that the archive is not modified."""
    empty_directory, copy_directory = survey.root.with_name("empty"), survey.root.with_name("copy")
    for directory in (empty_directory, copy_directory):
        shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(survey.root, copy_directory, copy_function=os.link)
    connect_database(Survey.open(copy_directory)).close()
    arguments = ["run", card, "--site", "Wood 1", *LOCATION_FLAGS, "--survey"]
    baseline_s = check_command("run into an empty survey", math.inf, *arguments, empty_directory)
    check_command("run into the archive", MAX_RUN_RATIO * baseline_s, *arguments, copy_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--detections", type=int, default=50_000_000)
    parser.add_argument("--night", default="standard", choices=CARDS)
    arguments = parser.parse_args()
    survey = Survey.open(arguments.directory / f"archive-{arguments.detections}", create=True)
    if not is_published(survey):
        build_archive(survey, arguments.detections)
    print_survey_size(survey)
    time_queries(survey)
    time_report(survey)
    time_nightly_run(survey, write_card(arguments.directory, arguments.night))
    print(*(f"Failed: {failure}" for failure in failures), sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
