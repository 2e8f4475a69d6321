import polars as pl
import pytest
from support.cards import get_problem_kinds

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.metadata.species_lists import read_species_list, resolve_expected_species

EXPECTED_SPECIES = ("Parus major", "Strix aluco")


@pytest.mark.parametrize(
    "text",
    [
        "Strix aluco\nParus major",
        "\ufeffTAWNY OWL\r\n\r\n parus  major \r\n",
        "Strix aluco_Tawny Owl\nParus major_Kohlmeise\n# Turdus merula\n",
        'Birds of the Jura;\nSpecies;Notes\n"Strix aluco";heard, once\n;\nGreat Tit;\n',
        "Tawny Owl (Strix aluco)\nParus_major  # common\nParus major\n",
    ],
)
def test_species_list_formats(tmp_path, text):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert read_species_list(tmp_path / "list.txt") == (EXPECTED_SPECIES, [])


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("Parus major\nStrix alucco", "line 2.*Did you mean Strix aluco"), ("\n", "names no species")],
)
def test_invalid_list_is_rejected(tmp_path, text, expected_message):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(UsageError, match=expected_message):
        read_species_list(tmp_path / "list.txt")


def test_species_source_precedence(card_setup, tmp_path):
    for seed, site in enumerate(("Jura", "Nowhere")):
        card_setup.write_file(f"{site}/a.wav", seed)
    expected = card_setup.resolve_metadata("Jura", latitude=46.5, longitude=6.1).expected["Jura"]
    assert ("Strix aluco" in expected, "Vireo olivaceus" in expected) == (True, False)
    assert len(card_setup.resolve_metadata().expected["Nowhere"]) > 6000

    card_setup.survey.species_file.write_text("Turdus merula")
    (tmp_path / "list.txt").write_text("Strix aluco\nSetophaga angelae\nParus major")
    card_setup.resolve_metadata(species_list=tmp_path / "list.txt")
    (tmp_path / "list.txt").unlink()
    card_setup.write_file("../survey/species/jura.txt", b"Common Cuckoo")
    metadata = card_setup.resolve_metadata()
    assert metadata.expected == {"Jura": ("Cuculus canorus",), "Nowhere": EXPECTED_SPECIES}
    assert "unknown_species" in get_problem_kinds(metadata)
    assert (card_setup.survey.root / "species.previous.txt").read_text() == "Turdus merula"


@pytest.mark.parametrize(
    "text",
    [
        "Parus major newtoni Prazak, 1894\nStrix aluco Linnaeus, 1758",
        "1. Great Tit\n2) Tawny Owl - Strix aluco",
        "\u2022 Great Tit\n- Tawny Owl*",
        "Species,Observer\nGreat Tit,Robin\nTawny Owl,Jay",
    ],
)
def test_list_decorations_are_ignored(tmp_path, text):
    (tmp_path / "list.txt").write_text(text, encoding="utf-8")
    assert read_species_list(tmp_path / "list.txt") == (EXPECTED_SPECIES, [])


def test_current_names_select_all_their_classes(tmp_path):
    (tmp_path / "list.txt").write_text("Botaurus minutus\nWestern Flycatcher\nWren\nLittle Auk")
    species, [(_, _, message)] = read_species_list(tmp_path / "list.txt")
    assert species == (
        "Empidonax difficilis",
        "Empidonax occidentalis",
        "Ixobrychus minutus",
        "Troglodytes troglodytes",
    )
    assert "Little Auk (line 4)" in message


def test_a_short_name_means_the_species_of_the_sites_region(tmp_path):
    survey = Survey.open(tmp_path, create=True)
    survey.species_file.write_text("Robin")
    sites = pl.DataFrame({"site": ["Jura", "Ohio"], "latitude": [46.5, 40.0], "longitude": [6.1, -83.0]})
    expected, _ = resolve_expected_species(survey, sites)
    assert expected == {"Jura": ("Erithacus rubecula",), "Ohio": ("Turdus migratorius",)}


def test_each_name_on_a_line_of_many_is_checked(tmp_path):
    (tmp_path / "list.txt").write_text("Great Tit, Wren, Tawny Owl, Song Trush")
    with pytest.raises(UsageError, match="Did you mean Song Thrush"):
        read_species_list(tmp_path / "list.txt")
