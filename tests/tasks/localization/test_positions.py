"""Locate the sounds in simulated audio."""

import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from support.array_audio import SOURCE_M, SQUARE_M, create_sweep, extract_tables, find_sounds, render_audio

from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.batches.sounds import match_and_locate_sounds
from dawnchorus.tasks.simulate.scene import Call


@pytest.fixture
def survey(tmp_path):
    return Survey.open(tmp_path / "survey", create=True)


def create_calls(source_m):
    return [Call(create_sweep(2500 + 300 * repeat, 6000), 0.7 + 1.3 * repeat, source_m) for repeat in range(4)]


def compute_errors_m(sounds):
    return np.hypot(sounds["x_m"].to_numpy() - SOURCE_M[0], sounds["y_m"].to_numpy() - SOURCE_M[1])


def test_import_loads_neither_numba_nor_scipy():
    script = "import sys, dawnchorus.tasks.localization.positions; print({'numba', 'scipy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_channels_of_one_file_locate_a_bird_within_the_stated_error(survey):
    sounds = find_sounds(survey, [render_audio(SQUARE_M[:4], create_calls(SOURCE_M))], SQUARE_M)
    assert len(sounds) == 4
    assert (compute_errors_m(sounds) < sounds["error_m"].to_numpy()).all()
    # Four coplanar microphones do not resolve the height (z_m is null), and the horizontal position varies with it.
    # The error includes that spread, and is 3.2 to 3.3 m here.
    assert sounds["error_m"].max() < 3.5


@pytest.mark.parametrize(
    ("microphones_m", "source_m"),
    [
        pytest.param(SQUARE_M[:3], SOURCE_M, id="three microphones"),
        pytest.param(tuple((12 * step, 0, 1) for step in range(5)), SOURCE_M, id="in a line"),
        pytest.param(tuple((x / 40, y / 40, z) for x, y, z in SQUARE_M), SOURCE_M, id="colocated"),
        pytest.param(tuple((x / 10, y / 10, z) for x, y, z in SQUARE_M), (50, 30, 5), id="far outside"),
    ],
)
def test_no_position_where_the_geometry_cannot_give_one(survey, microphones_m, source_m):
    sounds = find_sounds(survey, [render_audio(microphones_m, create_calls(source_m))], microphones_m)
    assert sounds["x_m"].to_list() == [None] * 4


def test_no_position_from_one_microphone_on_every_channel(survey):
    sounds = find_sounds(survey, [np.tile(render_audio(SQUARE_M[:1], create_calls(SOURCE_M)), 4)], SQUARE_M)
    assert sounds["x_m"].to_list() == [None] * 4


@pytest.mark.parametrize(("error_s", "expected_count"), [(0, 4), (0.04, 0), (0.008, 0)])
def test_undeclared_synchronization_is_verified_from_the_delays(survey, error_s, expected_count):
    offsets_s = np.random.default_rng(0).uniform(-error_s, error_s, 6)
    files = [
        render_audio((position_m,), create_calls(SOURCE_M), offset_s=offset_s)
        for position_m, offset_s in zip(SQUARE_M, offsets_s, strict=True)
    ]
    sounds = find_sounds(survey, files, SQUARE_M)
    assert len(sounds) == 4
    assert (compute_errors_m(sounds) < 2).sum() == sounds["x_m"].count() == expected_count


def test_stored_positions_need_no_audio_when_a_late_card_adds_a_microphone(survey):
    files = [render_audio((position_m,), create_calls(SOURCE_M)) for position_m in SQUARE_M[:5]]
    recordings, microphones, *tables = extract_tables(survey, files, SQUARE_M, is_synchronized=True)
    before = match_and_locate_sounds(survey, recordings[:4], microphones, *tables).sounds
    shutil.rmtree(survey.root.parent / "cards")
    assert (compute_errors_m(before) < 2).all()
    assert match_and_locate_sounds(survey, recordings[:4], microphones, *tables).sounds.equals(before)

    with_late_card = match_and_locate_sounds(survey, recordings, microphones, *tables).sounds
    assert with_late_card["x_m"].sort().equals(before["x_m"].sort())
    moved = microphones.with_columns(pl.col("x_m") + 100)
    after = match_and_locate_sounds(survey, recordings, moved, *tables).sounds
    assert (after["x_m"] - 100).round(1).equals(with_late_card["x_m"])
