"""Import of a verdict export that a spreadsheet has saved again."""

import csv
import random

import polars as pl
import pytest

from dawnchorus.core.storage.label_log import append_action, read_entries
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.labels.exporting import export_entries
from dawnchorus.tasks.labels.importing import import_entries

RECORDING = {"recording_id": "1234567890123456", "path": "/cards/a.wav"}
RECORDINGS = pl.DataFrame([RECORDING | {"duration_s": 60.0, "channels": 1, "sample_rate_hz": 48_000}])
SAMPLING = {"confidence": 0.812345, "model_id": "1234e567", "stratum": 2, "stratum_size": 40}


def create_survey(directory, rng):
    survey, verdict = Survey.open(directory, create=True), {"kind": "verdict", "channel": 1, "verdict": "right"}
    verdict |= RECORDING | SAMPLING | dict.fromkeys(("label", "scientific_name"), "Strix aluco")
    for start_s in (3 * index + rng.random() for index in range(8)):
        box = {"start_s": start_s, "end_s": start_s + 1, "low_hz": rng.uniform(300, 900), "high_hz": 1234.56}
        append_action(survey, "ann", "validate", [verdict | box])
    return survey


def export_through_spreadsheet(survey, path, rng, first_verdict):
    export_entries(survey, RECORDINGS, path)
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    decimals, (delimiter, mark) = rng.randint(0, 5), rng.choice([",.", ";,"])
    changes = {
        "given_utc": rng.choice(["08:16.1", "04/05/2026 13:08", "4/5/26 1:08 PM", "46146.54"]),
        "recording_id": f"1{mark}23457E+15",
        "model_id": f"1{mark}23E+99",
    }
    for row in rows:
        numbers = ("start_s", "end_s", "low_hz", "high_hz", "confidence")
        row |= changes | {key: f"{float(row[key]):.{decimals}f}".replace(".", mark) for key in numbers}
    rows[0]["verdict"] = first_verdict
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter).writerows([rows[0], *(row.values() for row in rows)])


@pytest.mark.parametrize("seed", range(12))
def test_only_the_changed_verdict_is_added(tmp_path, seed):
    rng = random.Random(seed)
    survey = create_survey(tmp_path / "survey", rng)
    for verdict in ("wrong", "right"):
        export_through_spreadsheet(survey, path := tmp_path / f"{verdict}.csv", rng, verdict)
        counts = [import_entries(survey, RECORDINGS, path, "bob", exhaustive=False).added_count for _ in range(2)]
        latest = read_entries(survey).filter("is_latest")
        assert (counts, latest.height) == ([1, 0], 8)
        assert latest.select("verdict", "reviewer", *SAMPLING).row(-1) == (verdict, "bob", *SAMPLING.values())


def test_an_empty_raven_table_adds_only_a_span(tmp_path):
    survey, path = Survey.open(tmp_path / "survey", create=True), tmp_path / "a.Table.1.selections.txt"
    path.write_text("Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\n")
    import_entries(survey, RECORDINGS, path, "bob", exhaustive=True)
    assert read_entries(survey).select("kind", "start_s", "end_s", "label").rows() == [("span", 0, 60, None)]
