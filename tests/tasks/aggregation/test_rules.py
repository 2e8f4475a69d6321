"""Thresholds, exclusions, patterns and masking."""

from datetime import datetime

import pytest
from support.explicit_survey import CRICKET, OWL, ROBIN, ExplicitSurvey

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.label_schemas import THRESHOLDS
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.aggregation.exclusions import read_exclusions
from dawnchorus.tasks.aggregation.rules import merge_thresholds

WOODCOCK, MALLARD, CROW = "Scolopax rusticola", "Anas platyrhynchos", "Corvus corone"
COUNTS = (
    "SELECT count(*) FROM vocalizations UNION ALL SELECT count(*) FROM detections"
    " UNION ALL SELECT sum(vocalizations) FROM hourly_activity"
)


def republish_without_analysis(explicit_survey):
    stages = explicit_survey.build_stages()
    stages.source = None
    return stages.publish_survey(explicit_survey.root)


def test_a_threshold_takes_effect_without_the_analysis(explicit_survey):
    explicit_survey.add_recording(
        "2024-05-01 03:00", 60, [(1, ROBIN, 0.7), (9, ROBIN, 0.55), (20, OWL, 0.35), (30, OWL, 0.2)]
    )
    first = explicit_survey.publish_survey()
    assert explicit_survey.query_rows(COUNTS) == [(2,)] * 3
    explicit_survey.write_file(
        "survey.toml", 'threshold = 0.7\n[thresholds]\n"tawny owl" = 0.2\n"Strix alucco" = 0.1\n'
    )
    second = republish_without_analysis(explicit_survey)
    assert explicit_survey.query_rows(COUNTS) == [(3,)] * 3
    assert (second.new_species, second.added_s) == ((OWL,), 0)
    assert second.state_id != first.state_id
    assert explicit_survey.query_rows("SELECT threshold, source FROM thresholds")[:2] == [
        (0.7, "default"),
        (0.1, "user"),
    ]
    assert explicit_survey.query_rows("SELECT count(*) FROM candidates") == [(4,)]
    [(message,)] = explicit_survey.query_rows("SELECT message FROM problems WHERE kind = 'unknown_species'")
    assert "Did you mean Strix aluco" in message


def test_a_user_threshold_overrides_a_calibrated_one(explicit_survey):
    explicit_survey.write_file("survey.toml", f'[thresholds]\n"{OWL}" = 0.2\n')
    estimates = [(OWL, 0.8), (ROBIN, 0.3), (CROW, None)]
    calibrated = create_table(
        ({"scientific_name": name, "threshold": value, "model_id": "m"} for name, value in estimates), THRESHOLDS
    )
    thresholds = merge_thresholds(Survey.open(explicit_survey.root).settings.thresholds, calibrated, ["m"])
    assert thresholds.drop("note", "model_id").rows() == [
        (CROW, None, None),
        (ROBIN, 0.3, "calibrated"),
        (OWL, 0.2, "user"),
    ]


def test_exclusions_remove_effort_and_vocalizations(explicit_survey):
    explicit_survey.add_recording("2024-05-01 03:00", 600, [10, 130, 250])
    explicit_survey.add_recording("2024-05-01 03:20", 60, [10], recorder="B")
    explicit_survey.add_recording("2024-05-02 03:00", 60, [10], recorder="B")
    explicit_survey.publish_survey()
    explicit_survey.write_file(
        "exclusions.csv",
        "site,recorder,from,to,reason\nwood,,2024-05-01 05:02,2024-05-01 05:03:30,chainsaw\n,B,2024-05-02,,\nWod,,,,\n",
    )
    republish_without_analysis(explicit_survey)
    assert explicit_survey.query_rows("SELECT recorded_s, vocalizations FROM hourly_activity") == [(540, 3)]
    assert explicit_survey.query_rows("SELECT recorder, recorded_s, vocalizations FROM daily_activity ORDER BY 1") == [
        ("A", 480, 2),
        ("B", 60, 1),
    ]
    assert explicit_survey.query_rows("SELECT count(*) FILTER (is_counted), count(*) FROM vocalizations") == [(3, 5)]
    assert explicit_survey.query_rows("SELECT kind FROM problems") == [("unmatched_exclusion",)]


def test_exclusions_are_read_from_a_spreadsheet_export(explicit_survey):
    explicit_survey.write_file(
        "exclusions.csv",
        "\ufeffBad weather;;;\r\n;;;\r\nSite;Start;End;Notes\r\nWood;14.05.2024 05:30;15.05.2024;rain\r\n",
    )
    assert read_exclusions(Survey.open(explicit_survey.root)).rows() == [
        ("Wood", None, datetime(2024, 5, 14, 5, 30), datetime(2024, 5, 16), "rain")
    ]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("site,from,to\nWood,2024-05-03,2024-05-01", "line 2: to '2024-05-01' is not after"),
        ("site,from,to\n,2024-05-01,2024-05-03", "line 2: name the site or the recorder"),
        ("site,from,to\nWood,04/05/2024,", "day or the month first"),
        ("site,form,to\nWood,2024-05-01,2024-05-03", "no column named from"),
    ],
)
def test_an_invalid_exclusion_raises_usage_error(explicit_survey, text, expected_message):
    explicit_survey.write_file("exclusions.csv", text)
    with pytest.raises(UsageError, match=expected_message):
        read_exclusions(Survey.open(explicit_survey.root))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """In early May the sun is up from 04:20 to 18:50 UTC."""
    explicit_survey = ExplicitSurvey(tmp_path_factory.mktemp("days"))

    def create_calls(species, count):
        return [(1 + 58 * n / count, species) for n in range(count)]

    def get_pattern_calls(time):
        hours = {ROBIN: range(4, 19), OWL: (21, 22, 0, 1), WOODCOCK: (4, 19), MALLARD: range(24)}
        rare = create_calls(CROW, 2) if (time.day, time.hour) == (1, 9) else []
        return [
            call
            for species, active_hours in hours.items()
            if time.hour in active_hours
            for call in create_calls(species, 3)
        ] + rare

    def has_cicadas(time):
        return 10 <= time.hour < 16 and time.day != 2

    explicit_survey.add_days("2024-05-01", 3, get_pattern_calls, site="patterns", recorder="P")
    explicit_survey.add_days(
        *("2024-05-01", 3, lambda time: create_calls(ROBIN, 3 if has_cicadas(time) else 10) + create_calls(OWL, 2)),
        get_gains=lambda time: dict.fromkeys((6, 7), 25) if has_cicadas(time) else {},
        site="cicadas",
        recorder="C",
    )
    explicit_survey.add_days(
        *("2024-05-01", 3, lambda time: create_calls(ROBIN, 40 if time.hour in (4, 5) else 6 * (5 < time.hour < 19))),
        get_gains=lambda time: dict.fromkeys(range(4, 8), 20) if time.hour in (4, 5) else {},
        site="chorus",
        recorder="D",
    )
    explicit_survey.add_days(
        *(
            "2024-05-01",
            1,
            lambda time: (
                create_calls(CRICKET, 80) if time.hour == 20 else create_calls(ROBIN, 2) + create_calls(CRICKET, 9)
            ),
        ),
        site="crickets",
        recorder="K",
    )
    explicit_survey.add_days(
        "2024-05-01", 4, lambda time: create_calls("Turdus merula", 9 * (time.hour < 12)), site="early", recorder="E"
    )
    for hour in range(5, 12):
        explicit_survey.add_recording(
            f"2024-05-01 {hour:02}:00", 60, create_calls(ROBIN, 9), site="mornings", recorder="M"
        )
    explicit_survey.write_file("survey.toml", '[patterns]\n"Eurasian Blackbird" = "diurnal"\n')
    explicit_survey.publish_survey()
    return explicit_survey


def test_patterns_follow_the_rates_by_solar_period(days):
    patterns = "SELECT DISTINCT scientific_name, pattern FROM diel_activity WHERE site = "
    assert dict(days.query_rows(patterns + "'patterns'")) == {
        ROBIN: "diurnal",
        OWL: "nocturnal",
        WOODCOCK: "crepuscular",
        MALLARD: "cathemeral",
        CROW: "unknown",
    }
    assert days.query_rows(patterns + "'mornings'") == [(ROBIN, "unknown")]
    assert days.query_rows(patterns + "'early'") == [("Turdus merula", "diurnal")]


def test_masked_hours_are_excluded_from_diel_activity(days):
    robin = f"site = 'cicadas' AND scientific_name = '{ROBIN}'"
    assert days.query_rows(f"SELECT per_hour, pattern, count(*) FROM diel_activity WHERE {robin} GROUP BY ALL") == [
        (600, "cathemeral", 24)
    ]
    by_mask = f"SELECT is_masked, per_hour, count(*) FROM hourly_activity WHERE {robin} GROUP BY ALL ORDER BY 1"
    assert days.query_rows(by_mask) == [(False, 600, 60), (True, 180, 12)]


def test_insects_mask_their_own_band_and_a_dawn_chorus_does_not(days):
    masked = days.query_rows(
        "SELECT site, scientific_name, excess_db, count(*) FROM masked_hours GROUP BY ALL ORDER BY ALL"
    )
    assert masked == [("cicadas", ROBIN, 25, 12), ("crickets", ROBIN, 30, 1)]


def test_songbirds_in_deep_night_raise_the_clock_check(days):
    [(path, message)] = days.query_rows("SELECT path, message FROM problems WHERE kind = 'clock_suspect'")
    assert path.endswith("recorders.csv")
    assert "E at early" in message


def test_song_times_are_measured_from_the_sun(days):
    where = f"site = 'patterns' AND scientific_name = '{ROBIN}' AND date = '2024-05-02'"
    [(first, minutes)] = days.query_rows(f"SELECT first_local, first_from_sunrise_min FROM song_times WHERE {where}")
    assert first == datetime(2024, 5, 2, 6, 0, 1)
    assert minutes == pytest.approx(-19, abs=2)


def test_scheduled_breaks_are_not_gaps(explicit_survey):
    for day in (1, 2, 3, 7, 8):
        for hour in (3, 4):
            explicit_survey.add_recording(f"2024-05-{day:02} {hour:02}:00", 60)
    explicit_survey.publish_survey()
    assert explicit_survey.query_rows("SELECT from_local, to_local FROM gaps") == [
        (datetime(2024, 5, 3, 6, 1), datetime(2024, 5, 7, 5))
    ]
