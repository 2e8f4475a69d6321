"""A new card is neither filed at a distant site nor merged with another recorder on a guess."""

import random
import shutil

import polars as pl
import pytest
from support.cards import CardSetup, get_column, get_problem_kinds, make_guano, make_noise, make_wav

JURA = {"site": "Jura", "latitude": 46.5, "longitude": 6.1}


def write_located(card_setup, recorder, position, day=1):
    header = make_guano(f"Serial:{recorder}", f"Timestamp:2024-05-0{day}T05:00:00Z", f"Loc Position:{position}")
    card_setup.write_file(f"{recorder}/{day}.wav", make_wav(make_noise(day), after=header))


def write_swift(card_setup, directory, day, prefix="Swift", suffix=""):
    card_setup.write_file(f"{directory}/{prefix}_202405{day:02}_053000Z{suffix}.wav", day)


@pytest.mark.parametrize("flags", [JURA, {"site": "jura"}, {"site": "Jura", "timezone": "Europe/Zurich"}])
@pytest.mark.parametrize("is_first_run", [True, False])
def test_distant_recorder_gets_no_site_flags(card_setup, flags, is_first_run):
    write_located(card_setup, "A", "46.5 6.1")
    write_located(card_setup, "B", "46.55 6.1")
    if not is_first_run:
        card_setup.resolve_metadata(**flags)
    write_located(card_setup, "C", "52.1 -1.5")
    metadata = card_setup.resolve_metadata(**flags)
    assert get_column(metadata, "site") == [flags["site"]] * 2 + ["C"]
    assert metadata.sites.filter(site="C").rows() == [("C", 52.1, -1.5, "Europe/London")]
    assert get_problem_kinds(metadata) == ["distant_recorder"]


def test_two_distant_recorders_do_not_locate_a_new_site(card_setup):
    write_located(card_setup, "A", "46.5 6.1")
    write_located(card_setup, "B", "52.1 -1.5")
    assert get_column(card_setup.resolve_metadata(site="Jura"), "site") == ["A", "B"]


def test_row_overrides_a_stale_position(card_setup):
    write_located(card_setup, "A", "52.1 -1.5")
    assert "put site Jura, latitude 46.5, longitude 6.1" in card_setup.resolve_metadata(**JURA).problems["message"][0]
    card_setup.write_recorders_csv("recorder,site", "A,Jura")
    metadata = card_setup.resolve_metadata(**JURA)
    assert (metadata.sites.rows(), get_problem_kinds(metadata)) == ([("Jura", 46.5, 6.1, "Europe/Paris")], [])


def test_distant_recorder_at_its_own_site_keeps_its_position(card_setup):
    write_located(card_setup, "A", "52.1 -1.5")
    card_setup.write_recorders_csv("recorder,site", "A,Wood")
    metadata = card_setup.resolve_metadata(**JURA)
    assert (get_column(metadata, "latitude"), get_problem_kinds(metadata)) == ([52.1], ["flag_ignored"])


def test_move_of_a_filed_recorder_is_reported(card_setup):
    write_located(card_setup, "A", "46.5 6.1")
    card_setup.resolve_metadata(**JURA)
    write_located(card_setup, "A", "46.61 6.1", day=2)
    ((_, kind, message),) = card_setup.resolve_metadata(**JURA).problems.rows()
    assert (kind, "over 11 km" in message) == ("far_from_site", True)


def test_distant_card_does_not_inherit_the_site_of_its_prefix(card_setup):
    write_swift(card_setup, "a", 1, suffix="_+46.5+006.1")
    card_setup.resolve_metadata(**JURA)
    write_swift(card_setup, "b", 2, suffix="_+52.1-001.5")
    for _ in range(2):
        metadata = card_setup.resolve_metadata(**JURA)
        assert metadata.recordings.select("site", "latitude").rows() == [("Jura", 46.5), ("Swift (b)", 52.1)]


def test_zero_flags_are_no_position(card_setup):
    write_swift(card_setup, "a", 1)
    metadata = card_setup.resolve_metadata(latitude=0, longitude=0)
    assert (get_column(metadata, "latitude"), get_problem_kinds(metadata)) == ([None], ["flag_ignored", "no_place"])


@pytest.mark.parametrize(
    ("directories", "prefix", "expected"),
    [
        (("may", "june"), "Swift", ["Swift (june)", "Swift (may)"]),
        (("a_2024-05-01", "b_2024-05-02"), "Swift", ["Swift (a)", "Swift (b)"]),
        (("a/Swift_2024-05-01", "a/Swift_2024-05-02"), "Swift", ["Swift"] * 2),
        (("may", "june"), "S4A03895", ["S4A03895"] * 2),
        (("may", "june"), "24526B065D325963", ["24526B065D325963"] * 2),
    ],
)
def test_cards_are_separate_recorders_unless_the_prefix_is_a_serial(card_setup, directories, prefix, expected):
    for day, directory in enumerate(directories, 1):
        write_swift(card_setup, directory, day, prefix)
    metadata = card_setup.resolve_metadata()
    assert get_column(metadata, "site") == expected
    assert ("shared_name" in get_problem_kinds(metadata)) == (len(set(expected)) > 1)


def test_monthly_cards_share_the_site_and_can_be_declared_one_recorder(card_setup):
    for day, directory in enumerate(("wood/may", "wood/june"), 1):
        write_swift(card_setup, directory, day)
        metadata = card_setup.resolve_metadata(**JURA)
    assert (get_column(metadata, "site"), get_problem_kinds(metadata)) == (["Jura"] * 2, [])
    card_setup.write_recorders_csv("recorder,folder,site", "Swift,,Marsh", "Oak,wood,")
    metadata = card_setup.resolve_metadata(**JURA)
    assert metadata.recordings.select("recorder", "site").rows() == [("Oak", "Marsh")] * 2


def test_row_still_applies_when_its_label_grows(card_setup):
    for day, site in enumerate(("north", "south"), 1):
        write_swift(card_setup, f"may/{site}", day)
    card_setup.write_recorders_csv("recorder,site", "Swift (north),N", "Swift (south),S")
    write_swift(card_setup, "june/north", 3)
    assert get_column(card_setup.resolve_metadata(), "site") == ["N", "N", "S"]


def test_card_that_is_moved_and_extended_stays_one_recorder(card_setup):
    write_swift(card_setup, "inbox", 1)
    card_setup.scan_cards()
    (card_setup.cards / "inbox").rename(card_setup.cards / "archive")
    write_swift(card_setup, "archive", 2)
    assert get_column(card_setup.scan_cards(), "recorder") == ["Swift"] * 2


def test_cards_that_an_earlier_release_merged_stay_merged(card_setup):
    write_swift(card_setup, "may", 1)
    write_swift(card_setup, "june", 2)
    card_setup.scan_cards()
    path = card_setup.survey.data / "catalogue.parquet"
    pl.read_parquet(path.read_bytes()).drop("is_legacy").with_columns(stamp=pl.lit("old")).write_parquet(path)
    write_swift(card_setup, "june", 3)
    write_swift(card_setup, "july", 4)
    for _ in range(2):
        assert get_column(card_setup.resolve_metadata(), "site") == ["Swift (july)"] + ["Swift"] * 3


@pytest.mark.parametrize("seed", range(3))
def test_order_of_cards_does_not_change_recorders_or_sites(tmp_path, seed):
    rng, results = random.Random(seed), []
    cards = rng.sample([f"{month}/{site}" for month in ("may", "june") for site in "abc"], 4)
    for index in range(2):
        card_setup = CardSetup(tmp_path / str(index))
        for day, card in enumerate(cards, 1):
            write_swift(card_setup, card, day)
        for card in rng.sample(cards, len(cards)):
            card_setup.resolve_metadata(card, site=card[-1])
        shutil.copytree(card_setup.cards / cards[0], card_setup.cards / "copy")
        results.append(card_setup.resolve_metadata().recordings.sort("clock_time").select("recorder", "site").rows())
    assert results[0] == results[1]
    assert [site for _, site in results[0]] == [card[-1] for card in cards]
