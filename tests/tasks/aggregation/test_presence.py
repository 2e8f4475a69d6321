"""Species that the verdicts reject, and corrected counts."""

import numpy as np
import polars as pl
import pytest
from support.explicit_survey import OWL, ROBIN

from dawnchorus.core.storage.label_log import append_action
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.aggregation.corrected_counts import CONFIDENCE_BIN, estimate_counts

NO_MINUTES = pl.DataFrame(schema={"call_count": pl.Int32, "right_count": pl.Int32})
RATE_RELATIONS = ("site_species", "vocalizations", "detections", "bouts", "hourly_activity", "daily_activity")
RATE_RELATIONS += ("diel_activity", "recorder_activity", "song_times", "best_detections", "corrected_counts")


def record_verdicts(explicit_survey, calls, source="import"):
    """`calls` are pairs of an event's row and its verdict."""
    entries = [
        row | {"kind": "verdict", "verdict": verdict, "label": row["scientific_name"] if verdict == "right" else None}
        for row, verdict in calls
    ]
    append_action(Survey.open(explicit_survey.root, create=True), "script", source, entries)


def add_calls(explicit_survey, site, species, confidences):
    """Add a recording with one call each minute, and return the calls' rows."""
    calls = [(60 * index + 1, species, confidence) for index, confidence in enumerate(confidences)]
    start = f"2024-05-{len(explicit_survey.files) + 1:02} 03:00"
    explicit_survey.add_recording(start, 3600, calls, site=site, recorder=site)
    return explicit_survey.event_rows[-len(calls) :]


def list_counted(explicit_survey, relation):
    return explicit_survey.query_rows(f"SELECT DISTINCT site, scientific_name FROM {relation} ORDER BY ALL")


def test_a_species_whose_best_detections_are_wrong_leaves_that_site_until_one_is_right(explicit_survey):
    calls = add_calls(explicit_survey, "Wood", OWL, np.linspace(0.95, 0.6, 14))
    add_calls(explicit_survey, "Marsh", OWL, [0.9])
    record_verdicts(explicit_survey, [(row, "wrong") for row in calls[:9] + calls[10:12]], "best_first")
    assert explicit_survey.publish_survey().vocalizations == 15
    record_verdicts(explicit_survey, [(calls[9], "wrong")], "best_first")
    assert explicit_survey.publish_survey().vocalizations == 1
    for relation in RATE_RELATIONS[:-1]:
        assert list_counted(explicit_survey, relation) == [("Marsh", OWL)], relation
    presence = "SELECT site, status, vocalizations, verdicts, true_positives FROM presence"
    assert explicit_survey.query_rows(presence) == [("Marsh", "unconfirmed", 1, 0, 0), ("Wood", "rejected", 14, 12, 0)]
    assert explicit_survey.query_rows("FROM validation") == []
    record_verdicts(explicit_survey, [(calls[13], "right")], "best_first")
    assert explicit_survey.publish_survey().vocalizations == 15
    assert explicit_survey.query_rows(presence)[1] == ("Wood", "confirmed", 14, 13, 1)


def test_a_species_with_no_reliable_threshold_is_rejected_unless_the_user_sets_one(explicit_survey):
    calls = add_calls(explicit_survey, "Wood", OWL, np.linspace(0.95, 0.3, 40))
    add_calls(explicit_survey, "Wood", ROBIN, [0.9])
    add_calls(explicit_survey, "Marsh", OWL, [0.9])
    record_verdicts(explicit_survey, [(row, "wrong" if index % 4 else "right") for index, row in enumerate(calls)])
    explicit_survey.publish_survey()
    assert {row for relation in RATE_RELATIONS for row in list_counted(explicit_survey, relation)} == {("Wood", ROBIN)}
    [(note,)] = explicit_survey.query_rows("SELECT DISTINCT note FROM presence WHERE status = 'rejected'")
    assert "7 of 28 reviewed detections were right" in note
    explicit_survey.write_file("survey.toml", '[thresholds]\n"Tawny Owl" = 0.7\n')
    explicit_survey.publish_survey()
    assert len(list_counted(explicit_survey, "site_species")) == 3
    assert explicit_survey.query_rows("SELECT note FROM validation")[0][0].startswith("Your threshold")


def test_corrected_counts_use_all_sounds_in_counted_time(explicit_survey):
    calls = add_calls(explicit_survey, "Wood", OWL, np.linspace(0.95, 0.05, 30))
    record_verdicts(explicit_survey, [(row, "right" if index < 24 else "wrong") for index, row in enumerate(calls)])
    explicit_survey.write_file("exclusions.csv", "site,from,to\nWood,2024-05-01 05:30,2024-05-01 06:00\n")
    explicit_survey.publish_survey()
    columns = "sounds, vocalizations, per_hour_low, per_hour, per_hour_high, is_recall_corrected"
    assert explicit_survey.query_rows(f"SELECT {columns} FROM corrected_counts") == [(30, 24, 48, 48, 48, False)]
    explicit_survey.write_file("exclusions.csv", "site,from,to\nWood,2024-05-01 05:00,2024-05-01 05:10\n")
    explicit_survey.publish_survey()
    assert explicit_survey.query_rows("SELECT sounds, recorded_s FROM corrected_counts") == [(20, 3000)]


def count_bins(sounds):
    return sounds.group_by("site", bin=CONFIDENCE_BIN).len("sounds").with_columns(recorded_s=3600.0)


def test_the_intervals_cover_each_sites_true_count(simulated_sounds, simulated_reviews):
    truth = dict(simulated_sounds.group_by("site").agg(pl.sum("is_right")).iter_rows())
    rows = [
        row for review in simulated_reviews for row in estimate_counts(count_bins(simulated_sounds), review, NO_MINUTES)
    ]
    assert np.mean([row["vocalizations_low"] <= truth[row["site"]] <= row["vocalizations_high"] for row in rows]) >= 0.9
    assert np.mean([row["vocalizations"] / truth[row["site"]] for row in rows]) == pytest.approx(1, abs=0.08)


def test_annotated_minutes_add_the_missed_calls(simulated_sounds, simulated_reviews):
    minutes = pl.DataFrame({"call_count": [4, 9, 6, 1, 10, 2] * 3, "right_count": [2, 4, 3, 0, 6, 1] * 3})
    plain, corrected = (
        estimate_counts(count_bins(simulated_sounds), simulated_reviews[0], table)[0] for table in (NO_MINUTES, minutes)
    )
    assert corrected["is_recall_corrected"] and not plain["is_recall_corrected"]
    assert corrected["per_hour"] == pytest.approx(2 * plain["per_hour"], rel=0.05)
