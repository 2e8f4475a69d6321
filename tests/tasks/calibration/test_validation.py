"""Verdicts and annotations on a real survey, from the pages' requests to its relations."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.review_session import create_session, find_most_frequent_species, get_next_sound, record_verdict
from support.surveys import build_survey

from dawnchorus.core.storage.label_log import append_action, read_entries
from dawnchorus.core.storage.shards import read_analysis
from dawnchorus.review import requests
from dawnchorus.tasks.calibration.validation import calibrate_survey
from dawnchorus.tasks.classification.scoring import load_classification
from dawnchorus.tasks.ingest.inventory import scan_cards
from dawnchorus.tasks.metadata.placements import resolve_metadata

pytestmark = pytest.mark.usefixtures("no_speech", "inline_refresh")


def test_verdicts_set_the_threshold_and_wrong_detections_remain_counted(review_survey):
    session = create_session(review_survey)
    species, run_query = find_most_frequent_species(session), session.context.run_query
    wrong_sound = None
    for index in range(60):
        if sound := get_next_sound(session, species):
            assert "confidence" not in str(sound) and "stratum" not in str(sound)
            score = run_query(
                "SELECT confidence FROM sounds WHERE vocalization_id = $id", id=sound["vocalization_id"]
            ).item()
            is_wrong = wrong_sound is None and score > 0.5 and index > 8
            wrong_sound = sound if is_wrong else wrong_sound
            record_verdict(session, species, "wrong" if is_wrong else "right")
    review_survey.settings_file.write_text("target_precision = 0.8\n")
    (row,) = session.apply_entries()["rows"]
    assert (row["scientific_name"], row["source"]) == (species, "calibrated")
    assert row["true_positives"] == row["detections"] - 1
    assert row["precision_low"] < row["precision"] < 1
    count_sql = "SELECT count(*) FROM {} WHERE scientific_name = $name AND confidence >= $min_confidence::FLOAT"
    expected = run_query(count_sql.format("sounds"), name=species, min_confidence=row["threshold"]).item()
    assert run_query(count_sql.format("vocalizations"), name=species, min_confidence=0).item() == expected
    detections = run_query(
        "SELECT DISTINCT verdict FROM detections WHERE vocalization_id = $id", id=wrong_sound["vocalization_id"]
    )
    assert "wrong" in detections["verdict"]
    assert session.count_unapplied_entries() == 0


def test_calibration_uses_the_confidence_pooled_over_microphones(review_survey):
    session = create_session(review_survey)
    species = find_most_frequent_species(session)
    assert any([record_verdict(session, species, "right")["others"] for _ in range(12)])  # noqa: C419
    scores = np.sort(read_entries(review_survey)["confidence"].to_numpy())
    review_survey.settings_file.write_text(f"threshold = {scores[-6:-4].mean()}\n")
    (row,) = session.apply_entries()["rows"]
    assert row["detections"] == (scores >= scores[-6:-4].mean()).sum()


def test_verdicts_survive_a_new_analysis(review_survey, review_template):
    session = create_session(review_survey)
    old_event_ids = [
        record_verdict(session, find_most_frequent_species(session), "right")["box"]["event_id"] for _ in range(8)
    ]
    review_survey.settings_file.write_text("[extractor]\nlowest_hz = 130\n")
    build_survey(review_survey.root, review_template.root.parent / "card")
    session.reload_pages()
    new_event_ids = session.context.run_query("SELECT event_id FROM verdicts")["event_id"]
    assert new_event_ids.count() >= 7
    assert not set(new_event_ids) & set(old_event_ids)


def test_a_detection_that_trained_the_model_is_scored_out_of_fold(review_survey):
    session = create_session(review_survey)
    species = find_most_frequent_species(session)
    for _ in range(6):
        record_verdict(session, species, "right")
    metadata = resolve_metadata(review_survey, scan_cards(review_survey, ()))
    analysis = read_analysis(review_survey, metadata.recordings)
    classification = load_classification(review_survey, analysis)
    out_of_fold = analysis.read_detections(classification.model_ids).select(
        "event_id", scientific_name=pl.lit("Otus scops"), confidence=0.9
    )
    table = calibrate_survey(
        review_survey, metadata, analysis, replace(classification, out_of_fold=out_of_fold)
    ).validation
    assert table.filter(pl.col("verdicts") > 0).select("scientific_name", "precision").rows() == [("Otus scops", 0)]


def test_annotated_minutes_give_recall(review_survey):
    session = create_session(review_survey)
    species, page = find_most_frequent_species(session), session.annotate
    candidates = session.context.run_query(
        "FROM candidates WHERE scientific_name = $name ORDER BY confidence DESC", name=species
    )
    call = candidates.row(0, named=True)
    span_s = (0.1, 0.5) if call["start_s"] > 2 else (14, 14.5)  # a closer box would be joined to the same song
    missed = call | {"low_hz": 20_000, "high_hz": 21_000} | dict(zip(("start_s", "end_s"), span_s, strict=True))
    for box in (call, missed):
        page.add_box(requests.AnnotationRequest(**box, label=f"{species}, song"))
    assert page.find_next_minute(requests.MinuteRequest())["minute"]["recording_id"] == call["recording_id"]
    page.finish_minute(requests.Interval(**call | {"start_s": 0, "end_s": 15}))
    assert page.find_next_minute(requests.MinuteRequest())["boxes"] == []
    row = next(row for row in session.apply_entries()["rows"] if row["scientific_name"] == species)
    assert (row["annotated_calls"], row["recall"]) == (2, 0.5)


def test_a_window_verdict_marks_only_its_own_species(review_survey):
    session = create_session(review_survey)
    species, run_query = find_most_frequent_species(session), session.context.run_query
    call = run_query("FROM detections WHERE scientific_name = $name ORDER BY confidence DESC", name=species)[0]
    window = call.select("recording_id", "channel", pl.col("start_s") - 0.1, pl.col("end_s") + 0.1).row(0, named=True)
    query = "SELECT DISTINCT scientific_name, verdict FROM detections WHERE verdict IS NOT NULL"
    for name, verdict, expected in (("Bubo bubo", "right", []), (species, "wrong", [(species, "wrong")])):
        entry = {"kind": "verdict", "scientific_name": name, "verdict": verdict, "label": "Bubo bubo"}
        append_action(review_survey, "a", "import", [window | entry])
        session.apply_entries()
        assert session.context.run_query(query).rows() == expected
