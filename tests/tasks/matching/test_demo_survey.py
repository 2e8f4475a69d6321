"""Matching in a whole survey of the demo card."""

import pytest
from support.surveys import build_survey

from dawnchorus.core.storage.database import connect_database
from dawnchorus.tasks.simulate.demo import DEMO_SITE, write_demo_card


def query_survey(survey, sql):
    with connect_database(survey) as database:
        return database.sql(sql).pl()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    write_demo_card(directory / "card", hours=[1, 7, 8, 23])
    return directory / "card", build_survey(directory / "survey", directory / "card", site=DEMO_SITE)


def test_the_demo_card_has_songbirds_by_day_and_owls_by_night(demo):
    activity = query_survey(
        demo[1], "SELECT DISTINCT scientific_name, light FROM hourly_activity WHERE vocalizations > 0"
    )
    assert {("Parus major", "day"), ("Cuculus canorus", "day"), ("Otus scops", "night")} <= set(activity.rows())
    assert ("Parus major", "night") not in activity.rows()
    assert query_survey(demo[1], "FROM problems").is_empty()


def test_the_demo_cards_clocks_are_aligned(demo):
    offsets = query_survey(demo[1], "SELECT recorder, median(offset_s) FROM clock_offsets GROUP BY 1 ORDER BY 1")
    assert offsets[:, 1].to_list() == pytest.approx([2.2, 1.4], abs=0.25)
    assert query_survey(demo[1], "SELECT median(microphones) FROM vocalizations").item() == 4


def test_a_late_card_gives_the_same_tables(demo, tmp_path):
    card, expected = demo
    build_survey(tmp_path, [card / "song-meter", card / "audiomoth-2"], site=DEMO_SITE)
    incremental = build_survey(tmp_path, card / "audiomoth-1", site=DEMO_SITE)
    for relation in ("vocalizations", "hourly_activity", "clock_offsets"):
        assert query_survey(incremental, f"FROM {relation} ORDER BY ALL").equals(
            query_survey(expected, f"FROM {relation} ORDER BY ALL")
        )
