import json
import shutil
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import crowsetta
import duckdb
import polars as pl
import pytest
import soundfile
from support.surveys import build_survey, run_command

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.label_log import append_action
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export.formats import export_survey
from dawnchorus.tasks.export.selection import Filters
from dawnchorus.tasks.labels.reading import read_labels
from dawnchorus.tasks.report.page import write_snapshot_report

OWL = "Strix aluco"


def query_survey(survey, sql):
    with connect_database(survey) as database:
        return database.sql(sql).pl()


def round_boxes(boxes):
    return sorted(
        (*map(int, rest), round(a, 3), round(b, 3), round(low), round(high), name)
        for *rest, a, b, low, high, name in boxes
    )


def fetch_boxes(survey, columns=""):
    bounds = "round(start_s, 6), round(end_s, 6), round(low_hz::DOUBLE, 1), round(high_hz::DOUBLE, 1)"
    return round_boxes(query_survey(survey, f"SELECT {columns} {bounds}, scientific_name FROM detections").rows())


def test_crowsetta_reads_raven_tables_back(demo_survey, tmp_path):
    directory, _ = export_survey(demo_survey, "raven", tmp_path / "raven")
    boxes = []
    for path in directory.glob("*.selections.txt"):
        table = crowsetta.formats.bbox.Raven.from_file(path)
        assert list(table.df["Selection"]) == list(range(1, len(table.df) + 1))
        for channel, box in zip(table.df["Channel"], table.to_bbox(), strict=True):
            boxes.append((channel, box.onset, box.offset, box.low_freq, box.high_freq, box.label))
    assert round_boxes(boxes) == fetch_boxes(demo_survey, "channel,")
    assert {box[0] for box in boxes} == {1, 2}
    with pytest.raises(UsageError, match="unreviewed results"):
        read_labels(directory)
    for path in directory.glob("*.selections.txt"):
        path.write_text(path.read_text().replace("\tConfidence\t", "\tnote_confidence\t"))
    assert read_labels(directory).height == len(boxes)
    assert (
        json.loads((directory / "export.json").read_text())["state_id"]
        == query_survey(demo_survey, "FROM survey_state")[0, 0]
    )


def test_crowsetta_reads_audacity_labels_back(demo_survey, tmp_path):
    directory, _ = export_survey(demo_survey, "audacity", tmp_path)
    boxes = [
        box for path in directory.glob("*.txt") for box in crowsetta.formats.bbox.AudBBox.from_file(path).to_bbox()
    ]
    assert round_boxes((b.onset, b.offset, b.low_freq, b.high_freq, b.label) for b in boxes) == fetch_boxes(demo_survey)
    assert list(directory.glob("*.channel2.txt"))


def test_birdnet_csv_has_a_file_for_every_recording(demo_survey, tmp_path):
    directory, _ = export_survey(
        demo_survey, "birdnet", tmp_path, Filters(species=("Common Cuckoo",), min_confidence=0.1)
    )
    files = list(directory.glob("*.BirdNET.results.csv"))
    assert len(files) == query_survey(demo_survey, "FROM recordings").height
    rows = pl.concat(table for path in files if (table := pl.read_csv(path)).height)
    assert rows.columns == ["Start (s)", "End (s)", "Scientific name", "Common name", "Confidence", "File"]
    condition = "scientific_name = 'Cuculus canorus' AND confidence >= 0.1"
    stored = query_survey(
        demo_survey, f"SELECT path, start_s, max(confidence) AS best FROM window_scores WHERE {condition} GROUP BY ALL"
    )
    assert sorted(rows["Confidence"]) == pytest.approx(sorted(stored["best"]), abs=1e-4)


def test_clip_samples_equal_the_recording(demo_survey, tmp_path):
    directory, _ = export_survey(demo_survey, "clips", tmp_path, limit=2)
    clips = pl.read_csv(directory / "clips.csv", schema_overrides={"event_id": pl.String}).filter(status="written")
    assert clips["scientific_name"].value_counts()["count"].max() == 2
    for clip in clips.join(query_survey(demo_survey, "FROM detections"), on="event_id", suffix="_in_file").iter_rows(
        named=True
    ):
        samples, rate_hz = soundfile.read(directory / clip["file"])
        first = round((clip["start_s_in_file"] - clip["start_s"]) * rate_hz / 10) * 10
        source, _ = soundfile.read(clip["path"], len(samples), first, always_2d=True)
        assert (samples == source[:, clip["channel"] - 1]).all()


def test_tables_apply_filters_and_record_the_state_id(two_summer_survey, site_with_markup, tmp_path):
    filters = Filters((site_with_markup,), (OWL,), date(2023, 7, 1), date(2023, 7, 2), 0.8)
    stored = query_survey(
        two_summer_survey, "FROM vocalizations WHERE date IN ('2023-07-01', '2023-07-02') AND confidence >= 0.8::FLOAT"
    )
    expected = sorted(stored.filter(site=site_with_markup, scientific_name=OWL)["vocalization_id"])
    sheet = pl.read_csv(export_survey(two_summer_survey, "csv", tmp_path / "a.csv", filters)[0], infer_schema=False)
    table = pl.read_parquet(export_survey(two_summer_survey, "parquet", tmp_path, filters)[0])
    assert expected and sorted(sheet["vocalization_id"]) == sorted(table["vocalization_id"]) == expected
    assert (sheet["site"][0], table["site"][0]) == (f"'{site_with_markup}", site_with_markup)
    assert {*sheet["state_id"], *table["state_id"]} == set(
        query_survey(two_summer_survey, "FROM survey_state")["state_id"]
    )


def test_occupancy_distinguishes_absent_from_unrecorded(two_summer_survey, tmp_path):
    filters = Filters(("Wood 1",), (OWL, "Bubo bubo", "Erithacus rubecula"), date(2023, 7, 2), date(2023, 7, 4))
    directory, _ = export_survey(two_summer_survey, "occupancy", tmp_path / "days", filters)

    def read_row(name):
        return pl.read_csv(directory / name, null_values="NA").row(0)[1:]

    assert (directory / "Strix_aluco.csv").read_text() == "site,2023-07-02,2023-07-03,2023-07-04\nWood 1,1,NA,1\n"
    assert read_row("Strix_aluco.effort.csv") == pytest.approx((24 * 30 / 3600, 0, 24 * 30 / 3600))
    assert read_row("Erithacus_rubecula.effort.csv")[0] == pytest.approx(20 * 30 / 3600, abs=1e-6)  # minus masked hours
    assert read_row("Bubo_bubo.csv") == (None, None, None)  # not on the list

    directory, _ = export_survey(
        two_summer_survey,
        "occupancy",
        tmp_path / "confident",
        Filters(species=(OWL,), min_confidence=1.1),
        occasion_days=7,
    )
    assert set(read_row("Strix_aluco.csv")) == {0, None}


def test_darwin_core_blurs_sensitive_species(two_summer_survey, tmp_path):
    filters = Filters(("Wood 1",), last_date=date(2023, 6, 28))
    directory, _ = export_survey(
        two_summer_survey, "darwin-core", tmp_path / "vocalizations", filters, blur=["Tawny Owl"]
    )
    rows = pl.read_csv(directory / "occurrence.csv")
    fields = ElementTree.parse(directory / "meta.xml").findall(".//{*}field")
    assert [field.get("term").rpartition("/")[2] for field in fields] == rows.columns
    assert rows["occurrenceID"].is_unique().all()
    assert set(rows["identificationVerificationStatus"]) == {"unverified"}
    owls, others = rows.filter(scientificName=OWL), rows.filter(pl.col("scientificName") != OWL)
    assert set(owls["locality"]) == {None} and set(owls["eventDate"]) == {"2023-06-27", "2023-06-28"}
    assert set(others["locality"]) == {"Wood 1"} and others["eventDate"].str.ends_with("Z").all()
    days = pl.read_csv(
        export_survey(two_summer_survey, "darwin-core", tmp_path / "days", filters, daily=True)[0] / "occurrence.csv"
    )
    assert days.height <= 16 and days["organismQuantity"].sum() == rows.height


def test_rejected_detections_are_not_exported(demo_survey, tmp_path):
    survey = Survey.open(shutil.copytree(demo_survey.root, tmp_path / "survey"))
    detections = query_survey(survey, "FROM detections WHERE is_best").to_dicts()
    wrong = [
        detection | {"kind": "verdict", "verdict": "wrong"}
        for detection in detections
        if detection["common_name"] == "Common Cuckoo"
    ]
    right = next(detection for detection in detections if detection["common_name"] == "Great Tit") | {
        "kind": "verdict",
        "verdict": "right",
    }
    right["label"] = right["scientific_name"]
    append_action(survey, "A reviewer", "validate", [*wrong, right])
    build_survey(survey.root, report=True)
    rows = pl.read_csv(export_survey(survey, "darwin-core")[0] / "occurrence.csv")
    assert wrong and rows.height == len(detections) - len(wrong)
    verified = rows.filter(identificationVerificationStatus="verified")
    assert verified["occurrenceID"].item() == f"urn:dawnchorus:{right['vocalization_id']}"
    directory, _ = export_survey(survey, "occupancy", filters=Filters(species=("Common Cuckoo",)))
    assert pl.read_csv(directory / "Cuculus_canorus.csv").row(0)[1:] == (0,)


def test_a_snapshot_is_self_contained_and_reproduces_the_report(two_summer_survey, tmp_path):
    path, _ = export_survey(two_summer_survey, "snapshot", tmp_path / "paper.duckdb")
    with duckdb.connect(path, read_only=True, config={"enable_external_access": False}) as snapshot:
        tables = dict(snapshot.sql("SELECT table_name, comment FROM duckdb_tables()").fetchall())
        assert {"detections", "placements", "thresholds", "verdicts", "survey_state"} <= set(tables)
        assert all(tables.values()) and "speech_windows" not in tables
        assert snapshot.sql("FROM detections").pl().height == query_survey(two_summer_survey, "FROM detections").height
    page = write_snapshot_report(path, Filters())
    assert (
        page.with_name("diel_activity.csv").read_bytes()
        == (two_summer_survey.reports / "diel_activity.csv").read_bytes()
    )


@pytest.mark.parametrize(
    ("name", "filters", "options", "message"),
    [
        ("csv", Filters(sites=("Wod",)), {}, "Its sites are"),
        ("csv", Filters(species=("Strix aluko",)), {}, "Did you mean Strix aluco"),
        ("csv", None, {"table": "calls; DROP"}, "has no table"),
        ("csv", Filters(min_confidence=0.9), {"table": "hourly_activity"}, "no confidences"),
        ("raven", None, {"limit": 3}, "--limit does not apply"),
        ("occupancy", Filters(last_date=date(2001, 1, 1)), {}, "no occasions"),
    ],
)
def test_invalid_arguments_are_explained_and_write_nothing(
    two_summer_survey, tmp_path, name, filters, options, message
):
    with pytest.raises(UsageError, match=message):
        export_survey(two_summer_survey, name, tmp_path / "out", filters, **options)
    assert not list(tmp_path.iterdir())


def test_export_and_report_commands(demo_survey, tmp_path):
    arguments = (
        "export",
        "raven",
        "--survey",
        demo_survey.root,
        "--species",
        "Great Tit",
        "--from",
        "14.5.2024",
        "-o",
        tmp_path,
    )
    assert run_command(*arguments).returncode == 0
    second_run = run_command(*arguments)
    assert second_run.returncode == 2 and "already exists" in second_run.stderr

    result = run_command("report", "--survey", demo_survey.root, "--species", "Great Tit")
    page = Path(result.stdout.rpartition("Report: ")[2].strip())
    assert page.parent.parent == demo_survey.reports, result.stderr
    assert set(pl.read_csv(page.with_name("site_species.csv"))["scientific_name"]) == {"Parus major"}
    assert run_command("report", "--survey", demo_survey.root, "-o", tmp_path).returncode == 2
