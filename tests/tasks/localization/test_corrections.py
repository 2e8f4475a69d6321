"""Correct positions and clocks after the audio is erased."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from support.array_audio import SOURCE_M, SQUARE_M, create_sweep, extract_tables, render_audio

from dawnchorus.core.settings import Settings
from dawnchorus.core.storage.results import ResultStore
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.batches.sounds import match_and_locate_sounds
from dawnchorus.tasks.localization import correlation, steered_response
from dawnchorus.tasks.localization.notes import iterate_sounds, select_events
from dawnchorus.tasks.localization.stores import ATTEMPTS, hash_geometry
from dawnchorus.tasks.matching.matcher import match_sounds
from dawnchorus.tasks.simulate.scene import Call

CALL_COUNT, DURATION_S = 12, 26  # enough to estimate a clock offset
ROW = pl.int_range(pl.len())  # recordings and microphones both have one row for each recorder


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    rng = np.random.default_rng(0)
    starts_s = 0.5 + 2.1 * np.arange(CALL_COUNT) + rng.uniform(0, 1, CALL_COUNT)
    bands_hz = rng.permuted(rng.uniform((1500, 5000), (3500, 8000), (CALL_COUNT, 2)), axis=1)
    calls = [
        Call(create_sweep(*band_hz), start_s, SOURCE_M) for start_s, band_hz in zip(starts_s, bands_hz, strict=True)
    ]
    files = [render_audio((position_m,), calls, DURATION_S) for position_m in SQUARE_M]
    survey = Survey.open(tmp_path_factory.mktemp("array") / "survey", create=True)
    return extract_tables(survey, files, SQUARE_M, is_synchronized=True)


@pytest.fixture
def survey(tmp_path):
    return Survey.open(tmp_path / "survey", create=True)


@pytest.fixture(scope="module")
def expected(tables, tmp_path_factory):
    sounds = locate_calls(Survey.open(tmp_path_factory.mktemp("expected"), create=True), tables)
    assert sounds["x_m"].count() == CALL_COUNT
    return sounds


def locate_calls(survey, tables, recording_edits=(), microphone_edits=(), *, is_erased=False):
    recordings, microphones, *others = tables
    recordings = recordings.with_columns(*recording_edits).with_columns(pl.col("path") + ".erased" * is_erased)
    sounds = match_and_locate_sounds(survey, recordings, microphones.with_columns(*microphone_edits), *others).sounds
    return sounds.drop_nulls("x_m").select("vocalization_id", "x_m", "y_m", "z_m", "error_m")


def shift_clocks(*shifts_s):
    return [pl.col("started_clock") + pl.Series([timedelta(seconds=shift_s) for shift_s in shifts_s])]


def assert_within_error(actual, expected):
    assert actual["vocalization_id"].equals(expected["vocalization_id"])
    distances_m = np.hypot(actual["x_m"] - expected["x_m"], actual["y_m"] - expected["y_m"])
    assert (distances_m <= expected["error_m"]).all()


MISTAKES = {
    "position 4 m off": ([], [pl.col("x_m") + (ROW == 2) * 4]),
    "position 60 m off": ([], [pl.col("x_m") + (ROW == 2) * 60]),
    "position 1 km off": ([], [pl.col("x_m") + (ROW == 2) * 1000]),
    "positions swapped": ([], [pl.col("x_m", "y_m").gather([0, 2, 1, 3, 4, 5])]),
    "other origin": ([], [pl.col("x_m") + 371_000, pl.col("y_m") + 5_934_000]),
    "no heights": ([], [pl.lit(None, pl.Float64).alias("z_m")]),
    "no positions": ([], [pl.lit(None, pl.Float64).alias(name) for name in ("x_m", "y_m", "z_m")]),
    "one clock 15 ms off": (shift_clocks(0, 0, 0.015, 0, 0, 0), []),
    "one clock 3 s off": (shift_clocks(0, 0, 3, 0, 0, 0), []),
    "all clocks differ": (shift_clocks(0.01, -2, 0.15, 9, 0.6, -4), []),
    "other UTC offset": (shift_clocks(*[-25_200] * 6), []),
    "drift": ([(1 + ROW * 1e-3).alias("clock_rate")], []),
    "other names": ([("X" + (9 - ROW).cast(pl.String)).alias("recorder")], []),
    "not synchronized": ([pl.lit(False).alias("is_synchronized")], []),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_correction_without_audio_gives_the_positions_of_a_correct_run(survey, tables, expected, mistake):
    locate_calls(survey, tables, *MISTAKES[mistake])
    assert_within_error(locate_calls(survey, tables, is_erased=True), expected)


@pytest.mark.parametrize("is_erased", [False, True])
def test_reverted_edits_restore_the_same_positions(survey, tables, expected, is_erased):
    locate_calls(survey, tables)
    for mistake in ("positions swapped", "all clocks differ"):
        locate_calls(survey, tables, *MISTAKES[mistake], is_erased=is_erased)
    assert locate_calls(survey, tables, is_erased=is_erased).equals(expected)


def test_another_microphone_becomes_the_reference_if_the_strongest_gets_no_position(survey, tables, expected):
    locate_calls(survey, tables, *MISTAKES["no positions"])
    actual = locate_calls(survey, tables, [], [pl.when(ROW != 2).then(pl.col("x_m"))], is_erased=True)
    assert actual["vocalization_id"].equals(expected["vocalization_id"])
    assert (np.hypot(actual["x_m"] - SOURCE_M[0], actual["y_m"] - SOURCE_M[1]) <= actual["error_m"]).all()


def test_unchanged_settings_repeat_no_work_and_storage_is_small(survey, tables, expected, monkeypatch):
    locate_calls(survey, tables)
    names = ResultStore(survey.data / "positions").list_names()
    monkeypatch.delattr(steered_response, "locate_note")
    monkeypatch.delattr(correlation, "Template")
    assert locate_calls(survey, tables).equals(expected)
    assert ResultStore(survey.data / "positions").list_names() == names
    assert sum((survey.data / "positions" / name).stat().st_size for name in names) < 2000 * CALL_COUNT


def test_legacy_positions_are_kept_and_gain_delays_from_the_audio(survey, tables, expected):
    matched = match_sounds(survey.settings.spacing_m, *tables)
    events = select_events(survey.settings, matched.sounds, matched.notes, matched.channels)
    selections = [notes[0].selection.observations for notes in iterate_sounds(events) if notes[0].selection]
    rows = [
        {"event_ids": [item["event_id"] for item in items], "geometry": hash_geometry(items), "x_m": 99.0, "y_m": 0.0}
        for items in selections
    ]
    day = f"{tables[0]['clock_time'][0]:%Y-%m-%d}"
    ResultStore(survey.data / "positions" / day).write_result("legacy.parquet", create_table(rows, ATTEMPTS))
    for is_erased in (True, False):
        assert locate_calls(survey, tables, is_erased=is_erased)["x_m"].to_list() == [99] * CALL_COUNT
    moved = locate_calls(survey, tables, [], [pl.col("x_m") + 100], is_erased=True)
    assert_within_error(moved.with_columns(pl.col("x_m") - 100), expected)


@pytest.mark.parametrize("name", ["Parus major", "great tit"])
def test_a_species_threshold_selects_sounds_by_any_of_its_names(tables, name):
    matched = match_sounds(100, *tables)
    arguments = matched.sounds.with_columns(confidence=0.1), matched.notes, matched.channels
    assert select_events(Settings(threshold=0.5), *arguments).is_empty()
    assert not select_events(Settings(threshold=0.5, thresholds={name: 0.1}), *arguments).is_empty()
