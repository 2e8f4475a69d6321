"""Compare rates with values computed by hand. One survey holds every case, each at a separate site."""

from dataclasses import replace
from datetime import date, datetime

import polars as pl
import pytest
from support.explicit_survey import OWL, ROBIN, ExplicitSurvey

from dawnchorus.tasks.batches import sounds

MAY_1, MAY_2 = date(2024, 5, 1), date(2024, 5, 2)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    explicit_survey = ExplicitSurvey(tmp_path_factory.mktemp("rates"))

    def bind_site(name, **common):
        return lambda *arguments, **options: explicit_survey.add_recording(
            *arguments, **{"site": name, "recorder": name} | common | options
        )

    add_recording = bind_site("duty")
    add_recording("2024-05-01 03:00", 60, [1, 2, 30, (40, OWL)])
    add_recording("2024-05-01 03:30", 60, [(5, ROBIN, 0.4)])
    add_recording("2024-05-01 04:00", 600, [10, 70, 75, 500])
    add_recording("2024-05-01 07:00", 10)
    add_recording("2024-05-02 03:00", 480, [1, 100])
    add_recording("2024-05-01 21:58:30", 210, [10, 89.9, 90, 200], recorder="midnight")

    add_recording = bind_site("autumn")
    add_recording("2024-10-26 23:30", 3 * 3600, [10, 1810, 5410, 9010])
    add_recording = bind_site("spring")
    add_recording("2024-03-31 00:30", 3600, [10, 1810])
    bind_site("santiago", zone="America/Santiago")("2024-09-08 03:50", 1200, [10, 610])
    bind_site("nepal", zone="Asia/Kathmandu")("2024-05-01 00:00", 1800, [10, 910])

    add_recording = bind_site("uneven")
    add_recording("2024-05-01 03:00", 60, [1, 20, 40], recorder="north")
    add_recording(
        "2024-05-01 03:00", 120, [(70, OWL, 0.9, 2), (100, ROBIN, 0.9, 2)], channels=3, dead={1: (30, 120), 3: (0, 120)}
    )

    add_recording = bind_site("overlap")
    add_recording("2024-05-01 03:00:00", 60, [10, 45])
    add_recording("2024-05-01 03:00:40", 60, [5, 30])
    add_recording("2024-05-01 04:00:00", 120, [10], dead={1: (31, 120)})
    add_recording("2024-05-01 04:01:00", 60, [5])
    add_recording("2024-05-01 05:00:00", 60.6, [60.1])
    add_recording("2024-05-01 05:01:00", 60, [0.4])

    add_recording = bind_site("clocks", zone=None)
    add_recording("2024-05-01 05:00", 60, [1], started_utc=None)
    add_recording(None, 60, [1, 2, (3, OWL)])
    add_recording("1970-01-01 00:00", 60, [7], is_timed=False)
    bind_site("library")(None, 30, [(1, OWL)])
    bind_site("clips")(None, 40, [1, (9, OWL)])
    bind_site("offset", zone=None)("2024-05-01 03:00", 60, [1], started_clock=datetime(2024, 5, 1, 5))
    bind_site("drift")("2024-05-01 03:59:00", 60, [59.9], clock_rate=1.01)
    bind_site("polar", zone="Arctic/Longyearbyen")("2024-06-20 23:00", 60, [1])
    explicit_survey.publish_survey()
    return explicit_survey


def query_hours(explicit_survey, site, columns="hour, recorded_s, vocalizations", species=ROBIN):
    where = f"site = '{site}' AND scientific_name = '{species}'"
    return explicit_survey.query_rows(f"SELECT {columns} FROM hourly_activity WHERE {where} ORDER BY date, hour")


def test_duty_cycles_and_midnight(cases):
    assert query_hours(cases, "duty", "date, hour, recorded_s, vocalizations, per_hour, active_share, bouts") == [
        (MAY_1, 5, 120, 3, 90, 1 / 2, 2),
        (MAY_1, 6, 600, 4, 24, 3 / 10, 4),
        (MAY_1, 9, 10, 0, 0, 0, 0),
        (MAY_1, 23, 90, 2, 80, 1, 2),
        (MAY_2, 0, 120, 2, 60, 1, 2),
        (MAY_2, 5, 480, 2, 15, 2 / 8, 2),
    ]
    assert [row[2] for row in query_hours(cases, "duty", species=OWL)] == [1, 0, 0, 0, 0, 0]


def test_days_are_pooled_by_their_effort(cases):
    where = f"site = 'duty' AND hour = 5 AND scientific_name = '{ROBIN}'"
    assert cases.query_rows(f"SELECT per_hour, active_share, days FROM diel_activity WHERE {where}") == [
        (30, 3 / 10, 2)
    ]


def test_daylight_saving_neither_doubles_nor_drops_effort(cases):
    assert query_hours(cases, "autumn") == [(1, 1800, 1), (2, 7200, 2), (3, 1800, 1)]
    assert query_hours(cases, "autumn", "recorded_minutes, active_minutes")[1] == (120, 2)
    assert query_hours(cases, "spring") == [(1, 1800, 1), (3, 1800, 1)]


def test_zones_with_a_skipped_midnight_or_a_fractional_offset(cases):
    assert query_hours(cases, "santiago") == [(23, 600, 1), (1, 600, 1)]
    assert query_hours(cases, "nepal") == [(5, 900, 1), (6, 900, 1)]


def test_channels_count_once_and_other_recorders_add_calls_and_time(cases):
    assert query_hours(cases, "uneven", "recorded_s, vocalizations, per_hour, microphones") == [(180, 4, 80, 3)]
    where = f"site = 'uneven' AND scientific_name = '{ROBIN}' ORDER BY recorder"
    for relation in ("recorder_activity", "daily_activity"):
        assert cases.query_rows(f"SELECT recorder, recorded_s, per_hour FROM {relation} WHERE {where}") == [
            ("north", 60, 180),
            ("uneven", 120, 30),
        ]


def test_dead_channels_are_reported(cases):
    health = "SELECT channel, usable_s, dead_s FROM recorder_health WHERE recorder = 'uneven' ORDER BY channel"
    assert cases.query_rows(health) == [(1, 30, 90), (2, 120, 0), (3, 0, 120)]
    messages = [
        text for (text,) in cases.query_rows("SELECT message FROM problems WHERE kind = 'dead_channel' ORDER BY 1")
    ]
    assert [text.split(".")[0] for text in messages] == [
        "Channel 1 has signal for only 30 s",
        "Channel 3 has no signal",
    ]


def test_overlaps_and_padding_add_no_effort_and_no_double_calls(cases):
    repeated, padded, rounded = query_hours(cases, "overlap")
    assert repeated == (5, 100, 3)
    assert padded == (6, 91, 2)  # the padding of one file does not hide the next
    assert rounded == (7, 120, 2)  # a start time rounded to whole seconds does not drop a call
    assert cases.query_rows("SELECT count(*) FROM events WHERE site = 'overlap'") == [(8,)]


def test_unknown_times_are_null(cases):
    assert query_hours(cases, "clocks", "hour, recorded_s, vocalizations, light") == [(5, 60, 1, "unknown")]
    times = "SELECT time_utc, time_local, is_counted, count(*) FROM vocalizations WHERE site = 'clocks' GROUP BY ALL"
    assert set(cases.query_rows(times)) == {(None, datetime(2024, 5, 1, 5, 0, 1), True, 1), (None, None, False, 4)}
    assert cases.query_rows("SELECT DISTINCT pattern FROM site_species WHERE site = 'clocks'") == [("unknown",)]


def test_untimed_files_keep_their_sites(cases):
    where = "WHERE site IN ('clocks', 'library', 'clips')"
    assert cases.query_rows(f"SELECT site, scientific_name, vocalizations FROM site_species {where} ORDER BY ALL") == [
        *[("clips", ROBIN, 1), ("clips", OWL, 1)],
        *[("clocks", ROBIN, 4), ("clocks", OWL, 1), ("library", OWL, 1)],
    ]
    assert cases.query_rows(f"SELECT count(DISTINCT (site, scientific_name)) FROM best_detections {where}") == [(5,)]


def test_a_site_with_no_zone_keeps_its_recorders_offset(cases):
    times = cases.query_rows("SELECT time_utc, time_local FROM vocalizations WHERE site = 'offset'")
    assert times == [(datetime(2024, 5, 1, 3, 0, 1), datetime(2024, 5, 1, 5, 0, 1))]


def test_clock_drift_scales_the_duration(cases):
    assert query_hours(cases, "drift") == [(5, 60, 0), (6, 0.6, 1)]


def test_light_follows_the_sun_even_in_polar_day(cases):
    assert [light for (light,) in query_hours(cases, "duty", "light")] == [
        "night",
        "twilight",
        "day",
        "night",
        "night",
        "night",
    ]
    assert query_hours(cases, "polar", "hour, light, hours_from_sunrise") == [(1, "day", None)]
    # The sun rises at 06:21 there, and the recorded time of that hour centres on 06:05.
    assert query_hours(cases, "duty", "hours_from_sunrise")[1][0] == pytest.approx(-16 / 60, abs=0.03)


def test_bouts_join_notes(cases):
    bouts = f"SELECT duration_s, vocalizations FROM bouts WHERE site = 'duty' AND scientific_name = '{ROBIN}'"
    assert cases.query_rows(f"{bouts} ORDER BY time_local LIMIT 2") == [(1.25, 2), (0.25, 1)]
    sizes = "SELECT bout_id, count(*) FROM vocalizations GROUP BY ALL ORDER BY ALL"
    assert cases.query_rows(sizes) == cases.query_rows("SELECT bout_id, vocalizations FROM bouts ORDER BY ALL")


def test_only_analysed_audio_counts(explicit_survey):
    recording_id = explicit_survey.add_recording("2024-05-01 03:00", 120, [10])
    explicit_survey.window_rows = [explicit_survey.window_rows[0].filter(pl.col("start_s") < 60)]
    explicit_survey.add_recording("2024-05-01 05:00", 60, [10])
    stages = explicit_survey.build_stages()
    stages.chunks = stages.chunks.filter(recording_id=recording_id).with_columns(end_s=60.0)
    assert stages.publish_survey(explicit_survey.root).analysed_s == 60
    assert query_hours(explicit_survey, "Wood") == [(5, 60, 1)]
    assert explicit_survey.query_rows("SELECT analysed_s, usable_s FROM recordings ORDER BY started_utc") == [
        (60, 60),
        (0, 0),
    ]


def test_matched_recorders_count_once_on_their_groups_clock(explicit_survey, monkeypatch):
    """B's clock is 20 s slow. Its last call would shift to the next day, and must be counted exactly once."""

    def match_as_one_group(survey, recordings, *tables):
        groups = recordings.select("recording_id", group_id=pl.lit("A"), offset_s=(pl.col("recorder") == "B") * 20.0)
        return replace(match_and_locate(survey, recordings, *tables), groups=groups)

    match_and_locate = sounds.match_and_locate_sounds
    monkeypatch.setattr(sounds, "match_and_locate_sounds", match_as_one_group)
    explicit_survey.add_recording("2024-05-01 03:00", 60, [10])
    explicit_survey.add_recording("2024-05-01 03:00", 60, [50], recorder="B")
    explicit_survey.add_recording("2024-05-01 21:59", 120, [5])
    explicit_survey.add_recording("2024-05-01 21:59", 120, [50], recorder="B")
    explicit_survey.publish_survey()
    assert query_hours(explicit_survey, "Wood") == [(5, 80, 2), (23, 60, 2), (0, 80, 0)]
    assert explicit_survey.query_rows("SELECT time_local FROM vocalizations ORDER BY 1")[1] == (
        datetime(2024, 5, 1, 5, 1, 10),
    )
