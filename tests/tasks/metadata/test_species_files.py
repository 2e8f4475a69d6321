import ntpath
import random
from pathlib import Path

import polars as pl
import pytest

from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import list_bird_names
from dawnchorus.tasks.metadata.species_lists import install_species_list, resolve_expected_species

OWL, TIT, CUCKOO = "Strix aluco", "Parus major", "Cuculus canorus"


@pytest.fixture
def survey(tmp_path):
    return Survey.open(tmp_path / "survey", create=True)


def install_list(survey, species, card_sites, all_sites):
    (path := survey.root.parent / "list.txt").write_text(species)
    return install_species_list(survey, path, set(card_sites), set(all_sites))


def write_file(survey, name, text):
    (survey.root / name).parent.mkdir(parents=True, exist_ok=True)
    (survey.root / name).write_text(text)


def resolve_lists(survey, sites):
    """Return each site's only species, or None if it has no list; and the names of the reported files."""
    rows = pl.DataFrame({"site": list(sites)}).with_columns(latitude=None, longitude=None)
    expected, problems = resolve_expected_species(survey, rows)
    species = [expected[site][0] if len(expected[site]) == 1 else None for site in sites]
    return species, [Path(path).name for path, _, _ in problems]


def read_files(survey):
    return {path: path.read_text(encoding="utf-8") for path in survey.root.rglob("*.txt")}


def test_a_list_for_all_sites_is_the_surveys_list(survey):
    install_list(survey, OWL, "A", "A")
    assert survey.species_file.read_text() == OWL
    assert resolve_lists(survey, "AB") == ([OWL, OWL], [])
    install_list(survey, TIT, "B", "AB")
    assert resolve_lists(survey, "AB") == ([OWL, TIT], [])
    install_list(survey, CUCKOO, "AB", "AB")
    assert resolve_lists(survey, "AB") == ([CUCKOO, CUCKOO], [])


def test_a_scheduled_run_changes_nothing_whichever_cards_are_present(survey):
    install_list(survey, OWL, "AB", "AB")
    write_file(survey, "species/B.txt", TIT)
    files = read_files(survey)
    problems = [install_list(survey, OWL, cards, "AB") for cards in ("A", "", "B", "AB")]
    assert read_files(survey) == files
    assert list(map(len, problems)) == [0, 0, 1, 1]


def test_an_empty_inbox_changes_no_site(survey):
    [(_, kind, _)] = install_list(survey, OWL, "", "A")
    assert (kind, read_files(survey)) == ("unused_list", {})


def test_scans_of_two_sites_keep_both_lists(card_setup, tmp_path):
    survey = card_setup.survey
    card_setup.write_recorders_csv("recorder,site", "one,A")
    install_list(survey, OWL, "A", "A")
    card_setup.write_recorders_csv("recorder,site", "one,A", "two,B")
    install_list(survey, TIT, "B", "B")
    assert resolve_lists(survey, "AB") == ([OWL, TIT], [])


def test_a_sites_list_is_replaced_under_any_name(survey):
    write_file(survey, "Species/b.CSV", OWL)
    install_list(survey, TIT, "B", "AB")
    assert resolve_lists(survey, "AB") == ([None, TIT], [])
    assert (survey.root / "Species" / "B.previous.txt").read_text() == OWL


def test_any_site_name_gets_its_own_portable_file(survey):
    sites = [
        "a/b",
        "a%2Fb",
        "a_b",
        "../up",
        "St. Abbs",
        "St",
        "St.",
        "St.previous",
        "x.csv",
        "x",
        "CON",
        "nul.1",
        "~1",
        'Q?"',
        "Ø" * 200,
    ]
    birds = list(list_bird_names()[-len(sites) :])
    for site, species in zip(sites, birds, strict=True):
        install_list(survey, species, [site], sites)
    assert resolve_lists(survey, sites) == (birds, [])
    for path in read_files(survey):
        assert path.parent == survey.root / "species"
        assert not ntpath.isreserved(path.name)


@pytest.mark.parametrize("seed", range(5))
def test_other_sites_never_change_and_no_list_is_lost(survey, seed):
    generator, birds, installed = random.Random(seed), list_bird_names()[:5], set()
    for _ in range(15):
        species, cards = generator.choice(birds), generator.sample("ABC", generator.randint(1, 3))
        previous, _ = resolve_lists(survey, "ABC")
        install_list(survey, species, cards, "ABC")
        installed.add(species)
        expected = [species if site in cards else old for site, old in zip("ABC", previous, strict=True)]
        assert resolve_lists(survey, "ABC") == (expected, [])
        assert {text.splitlines()[-1] for text in read_files(survey).values()} == installed


@pytest.mark.parametrize(
    "name", ["species/Jura.TXT", "species/jura.csv", "species/Jura.txt.txt", "Species/Jura.txt", "Species.csv"]
)
def test_a_misnamed_list_is_used(survey, name):
    write_file(survey, name, OWL)
    assert resolve_lists(survey, ["Jura"]) == ([OWL], [])


@pytest.mark.parametrize("name", ["Jura.xlsx", "Jura", "Jura.csv", "Juraa.txt", "2024/Jura.txt"])
def test_an_unused_list_is_reported(survey, name):
    write_file(survey, "species/Jura.txt", OWL)
    for path in (name, ".DS_Store", "Thumbs.db", "~$Jura.xlsx"):
        write_file(survey, f"species/{path}", TIT)
    assert resolve_lists(survey, ["Jura"]) == ([OWL], [name.split("/")[0]])
