"""The tables depend on the survey's content, not on the order of its runs; an update computes only what changed."""

import os
import random
import time
from datetime import date

import polars as pl
import pytest
from support.explicit_survey import OWL, ROBIN, query_rows, read_all_relations
from support.synthetic import create_schedule, create_woodland_stages

from dawnchorus.core.storage.manifest import get_manifest_path, get_published_directory, read_manifest
from dawnchorus.core.storage.results import get_published_store
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.aggregation import blocks, compaction


def test_results_do_not_depend_on_run_order_or_part_size(explicit_survey, tmp_path, monkeypatch):
    rng = random.Random(1)
    for number in range(36):
        calls = [(rng.uniform(0, 130), rng.choice((ROBIN, OWL)), rng.uniform(0.3, 1)) for _ in range(12)]
        start = f"2024-05-{rng.randint(1, 4):02} {rng.choice((3, 21)):02}:{rng.randint(55, 59)}:{number:02}"
        explicit_survey.add_recording(
            None if number < 4 else start, 131, calls, recorder=rng.choice("AAB"), gains_db={6: number % 3 * 9}
        )
    single_run = explicit_survey.build_stages().publish_survey(tmp_path / "single_run")
    monkeypatch.setattr(compaction, "PART_ROWS", 200)
    monkeypatch.setattr(compaction, "JOB_MICROPHONE_HOURS", 0.3)
    rng.shuffle(explicit_survey.files)
    for count in (10, 30, 36):
        incremental = explicit_survey.publish_survey(explicit_survey.files[:count])
    assert incremental.state_id == single_run.state_id
    assert read_all_relations(explicit_survey.root) == read_all_relations(tmp_path / "single_run")
    assert explicit_survey.query_rows("SELECT count(*), count(DISTINCT event_id) FROM events") == [(36 * 12, 36 * 12)]
    assert explicit_survey.query_rows("SELECT added_recordings FROM runs") == [(10,), (20,), (6,)]


def test_a_large_day_is_sliced_without_loss(tmp_path, monkeypatch):
    stages = create_woodland_stages(
        create_schedule(sites=1, days=1, first=date(2023, 5, 9), every_minutes=1440, duration_s=8 * 3600),
        tries_per_window=1,
    )
    stages.publish_survey(tmp_path / "whole")
    monkeypatch.setattr(blocks, "BLOCK_MICROPHONE_HOURS", 4)
    monkeypatch.setattr(compaction, "JOB_MICROPHONE_HOURS", 4)
    stages.publish_survey(tmp_path / "sliced")
    assert len(read_manifest(Survey.open(tmp_path / "sliced")).parts[0].keys) == 3
    for columns in (
        "hour, scientific_name, recorded_s, vocalizations FROM hourly_activity",
        "* FROM events",
        "* FROM window_scores",
    ):
        sql = f"SELECT {columns} ORDER BY ALL"
        assert query_rows(tmp_path / "whole", sql) == query_rows(tmp_path / "sliced", sql) != []


def test_only_changed_days_are_read_again_and_small_files_merge(explicit_survey, monkeypatch):
    recording_ids = [explicit_survey.add_recording(f"2024-05-{day:02} 03:00", 60, [1]) for day in (1, 2, 3)]
    explicit_survey.publish_survey(explicit_survey.files[:2])
    read_ids = []
    monkeypatch.setattr(
        explicit_survey,
        "get_windows",
        lambda ids, windows=explicit_survey.get_windows: read_ids.extend(ids) or windows(ids),
    )
    published = explicit_survey.publish_survey()
    assert read_ids == recording_ids[2:]
    assert (published.added_s, published.added_recordings, published.vocalizations) == (60, 1, 3)
    assert len(read_manifest(Survey.open(explicit_survey.root)).parts) == 1

    written = {path: path.stat().st_mtime_ns for path in explicit_survey.root.rglob("*.*") if path.suffix != ".lock"}
    assert not explicit_survey.publish_survey().is_changed
    assert written == {
        path: path.stat().st_mtime_ns for path in explicit_survey.root.rglob("*.*") if path.suffix != ".lock"
    }

    explicit_survey.files[0]["path"] = "/archive/moved.wav"
    assert explicit_survey.publish_survey().state_id == published.state_id
    assert explicit_survey.query_rows("SELECT path FROM detections ORDER BY time_utc LIMIT 1") == [
        ("/archive/moved.wav",)
    ]
    assert read_ids == recording_ids[2:]


def test_a_changed_site_or_clock_updates_the_results(explicit_survey):
    explicit_survey.add_recording("2024-05-01 03:00", 60, [1])
    explicit_survey.add_recording("2024-05-02 03:00", 60, [1])
    explicit_survey.publish_survey()
    stages = explicit_survey.build_stages()
    is_first = pl.col("started_utc").dt.day() == 1
    stages.recordings = stages.recordings.with_columns(
        site=pl.when(is_first).then(pl.lit("O'Brien's <bog>/2")).otherwise("site"),
        started_utc=pl.col("started_utc") + pl.duration(hours=is_first * 2),
    )
    stages.publish_survey(explicit_survey.root)
    assert explicit_survey.query_rows("SELECT site, hour FROM hourly_activity ORDER BY 1") == [
        ("O'Brien's <bog>/2", 7),
        ("Wood", 5),
    ]


def test_superseded_files_are_retained_for_some_days(explicit_survey):
    explicit_survey.add_recording("2024-05-01 03:00", 60, [1])
    explicit_survey.publish_survey()
    survey = Survey.open(explicit_survey.root)

    def set_file_age(days):
        for name in get_published_store(survey).list_names():
            os.utime(get_published_directory(survey) / name, (time.time() - days * 86_400,) * 2)

    old = read_manifest(survey).list_file_names()
    set_file_age(100)
    explicit_survey.add_recording("2024-05-01 04:00", 60, [1])
    explicit_survey.publish_survey()
    assert old <= get_published_store(survey).list_names()
    set_file_age(6)
    explicit_survey.publish_survey()
    remaining = get_published_store(survey).list_names() - read_manifest(survey).list_file_names()
    assert [name.split("/")[0] for name in remaining] == ["databases"]
    assert explicit_survey.query_rows("SELECT count(*) FROM detections") == [(2,)]


@pytest.mark.parametrize("missing", ["manifest", "events"])
def test_missing_files_are_rebuilt(explicit_survey, missing):
    explicit_survey.add_recording("2024-05-01 03:00", 60, [1])
    explicit_survey.publish_survey()
    survey, before = Survey.open(explicit_survey.root), read_all_relations(explicit_survey.root)
    if missing == "manifest":
        get_manifest_path(survey).write_text("{")
    else:
        next(get_published_directory(survey).rglob("*.events.parquet")).unlink()
    explicit_survey.publish_survey()
    assert read_all_relations(explicit_survey.root) == before


def test_an_empty_survey_has_every_relation_with_its_types(synthetic_summer, tmp_path):
    published = create_woodland_stages(create_schedule(days=0)).publish_survey(tmp_path)
    assert (published.recordings, published.species) == (0, ())
    types = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"
    assert query_rows(tmp_path, types) == query_rows(synthetic_summer.root, types)
    assert [name for name, rows in read_all_relations(tmp_path).items() if rows] == ["survey_state", "taxa"]
