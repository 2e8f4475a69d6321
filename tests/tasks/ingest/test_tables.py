"""Effort and hours in the published tables are correct for cards with irregular files."""

import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from support.cards import CardSetup, make_audiomoth, make_noise, make_wav
from support.surveys import build_survey

from dawnchorus.core.storage.database import connect_database
from dawnchorus.tasks.batches import analysis

NAME = "20240514_053000.wav"


def write_irregular_cards(card_setup):
    card_setup.write_file(
        f"padded/{NAME}", make_wav(np.concatenate([make_noise(1, 6), 0 * make_noise(1, 9)]), declared=44)
    )
    card_setup.write_file(f"dead/{NAME}", make_wav(make_noise(2, 6, channels=2) * np.int16([1, 0])))
    card_setup.write_file(f"overlap/{NAME}", make_wav(make_noise(3, 9)))
    card_setup.write_file("overlap/20240514_053006.wav", make_wav(make_noise(4, 9)))
    with_nan = make_noise(5, 6).astype(np.float32) / 32_768
    with_nan[1000:1010] = np.nan
    card_setup.write_file(f"nan/{NAME}", make_wav(with_nan))
    card_setup.write_file(f"silent/{NAME}", make_wav(0 * make_noise(6, 6)))
    card_setup.write_file("reset/19700101_000500.wav", make_wav(make_noise(7, 3)))
    card_setup.write_file("copying/20240514_053000.wav", make_wav(make_noise(8, 9))[:50_000])
    gap = np.zeros((256, 1), np.int16)
    gap[:32, 0] = [1 if 250 >> bit & 1 else -1 for bit in range(32)]  # 8 s
    stored = np.concatenate([make_noise(9, 2)[: 12 + 256 * 40], gap, make_noise(10, 3)[: 96_000 - 64_000 - 10_252]])
    card_setup.write_file("triggered/20240514_053000T.WAV", make_wav(stored, before=make_audiomoth()))
    for directory, first in (("spring", datetime(2024, 3, 30, 23, 30)), ("autumn", datetime(2024, 10, 26, 23, 30))):
        for hour in range(4):
            card_setup.write_file(
                f"{directory}/{first + timedelta(hours=hour):%Y%m%d_%H%M%S}.wav",
                make_wav(make_noise([first.month, hour], 3)),
            )
    card_setup.write_file("polar/20240621_230000.wav", make_wav(make_noise(11, 3)))
    card_setup.write_recorders_csv("folder,site,latitude,longitude", "triggered,triggered,,", "polar,,78.2,15.6")


@pytest.fixture(scope="module")
def analysed_cards(tmp_path_factory):
    card_setup = CardSetup(tmp_path_factory.mktemp("analysed_cards").resolve())
    write_irregular_cards(card_setup)
    build_survey(card_setup.survey.root, card_setup.cards, latitude=46.5, longitude=6.1, utc_offset="UTC")
    return card_setup


def query_rows(survey, sql):
    with connect_database(survey) as database:
        return database.execute(sql).fetchall()


def get_effort_s(survey):
    return dict(query_rows(survey, "select site, round(sum(recorded_s), 1) from hourly_effort group by site"))


@pytest.mark.parametrize(
    ("site", "expected_s"),
    [("padded", 6), ("dead", 6), ("overlap", 15), ("nan", 6), ("triggered", 12), ("silent", None), ("reset", None)],
)
def test_effort_counts_only_usable_audio(analysed_cards, site, expected_s):
    # "padded" measures 6.2 s: resampling from 8 kHz rings for 0.114 s into the zero padding, and effort is counted in
    # 0.1 s blocks, so two more blocks contain signal.
    tolerance_s = 0.25 if site == "padded" else 0.15
    assert get_effort_s(analysed_cards.survey).get(site) == pytest.approx(expected_s, abs=tolerance_s)


def test_each_defect_is_reported(analysed_cards):
    actual = {kind for (kind,) in query_rows(analysed_cards.survey, "select kind from problems")}
    assert actual >= {"unfinished_header", "dead_channel", "silent", "impossible_time", "truncated", "triggered"}


def test_daylight_saving_neither_doubles_nor_drops_effort(analysed_cards):
    hours = "select hour, recorded_s from hourly_effort where site = '{}' order by hour"
    assert query_rows(analysed_cards.survey, hours.format("spring")) == [(0, 3), (1, 3), (3, 3), (4, 3)]
    assert query_rows(analysed_cards.survey, hours.format("autumn")) == [(1, 3), (2, 6), (3, 3)]


def test_polar_midnight_is_day(analysed_cards):
    assert query_rows(analysed_cards.survey, "select hour, light from hourly_effort where site = 'polar'") == [
        (1, "day")
    ]


def test_later_runs_analyse_only_changed_files(analysed_cards, tmp_path, monkeypatch):
    root = shutil.copytree(analysed_cards.survey.root, tmp_path / "survey")
    cards = shutil.copytree(analysed_cards.cards, tmp_path / "moved")
    (cards / "copying" / NAME).write_bytes(make_wav(make_noise(8, 9)))
    analysed, analyse_batch = [], analysis.analyse_batch
    monkeypatch.setattr(
        analysis, "analyse_batch", lambda survey, work: analysed.extend(work.chunks) or analyse_batch(survey, work)
    )
    survey = build_survey(root, cards)
    assert [chunk.path for chunk in analysed] == [str(cards / "copying" / NAME)]
    assert get_effort_s(survey) == get_effort_s(analysed_cards.survey) | {"copying": 9}
    assert all(path.startswith(str(cards)) for (path,) in query_rows(survey, "select path from recordings"))

    shutil.rmtree(cards)
    survey.recorders_file.write_text("recorder,site,utc_offset,clock_shift_s\nreset,Corrected,0,1715664300\n")
    build_survey(root)
    assert query_rows(survey, "select started_utc from recordings where site = 'Corrected'") == [
        (datetime(2024, 5, 14, 5, 30),)
    ]
    assert (get_effort_s(survey)["Corrected"], len(analysed)) == (3, 1)
