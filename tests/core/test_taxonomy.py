import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dawnchorus.core import taxonomy
from dawnchorus.core.taxonomy.name_tables import load_name_tables

REDPOLLS = ("Acanthis cabaret", "Acanthis flammea", "Acanthis hornemanni")


@pytest.mark.parametrize("text", ["Strix aluco", "tawny owl", "Strix aluco_Tawny Owl", "STRIX_ALUCO"])
def test_a_species_is_found_by_any_of_its_names(text):
    assert taxonomy.find_species(text) == "Strix aluco"


@pytest.mark.parametrize(
    ("expected_species", "texts"),
    [
        ("Corvus monedula", ["Coloeus monedula", "Western Jackdaw", "Jackdaw", "Coloeus_monedula_spermologus"]),
        ("Accipiter gentilis", ["Astur gentilis", "Astur atricapillus_American Goshawk", "Eurasian Goshawk"]),
        ("Accipiter cooperii", ["Coopers Hawk", "Cooper\u2019s hawk", "Cooper\u00b4s Hawk"]),
        ("Bubulcus ibis", ["Ardea ibis", "Western Cattle-Egret"]),
        ("Cecropis daurica", ["Cecropis rufula", "Cecropis daurica rufula"]),
        ("Columba palumbus", ["Common Wood Pigeon", "Woodpigeon"]),
        ("Corvus cornix", ["Corvus corone cornix", "Corvus corone ssp. cornix Linnaeus, 1758"]),
        ("Curruca communis", ["Sylvia communis Latham, 1787", "Curruca communis (Latham, 1787)"]),
        ("Junco hyemalis", ["Dark-eyed Junco (Oregon)", "Junco hyemalis [oreganus Group]"]),
        ("Motacilla cinerea", ["Grey Wagtail", "Gray Wagtail"]),
        ("Turdus maranonicus", ["Maranon Thrush", "Marañón Thrush"]),
        ("Turdus migratorius", ["Robin (Turdus migratorius)"]),
        ("Acrocephalus scirpaceus", ["Common Reed Warbler"]),
    ],
)
def test_other_taxonomies_resolve(expected_species, texts):
    assert {text: taxonomy.find_species(text) for text in texts} == dict.fromkeys(texts, expected_species)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Parus major?",
        "Parus major (?)",
        "Corvus corone x cornix",
        "Corvus corone/cornix",
        "Great Tit nest",
        "Parus",
    ],
)
def test_uncertain_names_do_not_resolve(text):
    assert taxonomy.find_classes(text) == ()


def test_a_lumped_name_has_all_its_classes():
    assert taxonomy.find_classes("Redpoll") == taxonomy.find_classes("Acanthis flammea") == REDPOLLS
    assert taxonomy.find_classes("Acanthis flammea_Common Redpoll") == ("Acanthis flammea",)
    assert taxonomy.find_classes("Acanthis flammea cabaret") == ("Acanthis cabaret",)


@pytest.mark.parametrize(
    ("text", "candidates"),
    [
        ("Scarlet Minivet", ["Pericrocotus flammeus", "Pericrocotus speciosus"]),
        ("Robin", ["Erithacus rubecula", "Turdus migratorius"]),
    ],
)
def test_an_ambiguous_name_gives_its_candidates(text, candidates):
    assert (taxonomy.find_species(text), taxonomy.find_similar_names(text)) == (None, candidates)


def test_every_birdnet_name_means_its_own_class():
    names = {name: item for item in taxonomy.list_class_names() for name in (item, taxonomy.get_common_name(item))}
    assert [name for name, item in names.items() if taxonomy.find_species(name) != item] == ["Scarlet Minivet"]
    assert not any(map(taxonomy.is_short_name, names))


def test_the_tables_name_only_classes_and_give_no_synonym_to_two_species():
    tables = load_name_tables()
    names = {
        name for table in ("epithet_changes", "lumps", "splits", "english_names", "synonyms") for name in tables[table]
    }
    names = names.union(
        *(value for table in ("genus_moves", "lumps", "short_names") for value in tables[table].values())
    )
    assert names <= set(taxonomy.list_class_names())
    for class_name, synonyms in (*tables["synonyms"].items(), *tables["splits"].items()):
        assert {taxonomy.find_species(name) for name in synonyms} <= {class_name}


@pytest.mark.parametrize("column", ["Scientific name 3.0", "Common name 3.0"])
def test_names_agree_with_birdnet_3(shared_data, column):
    with (shared_data / "birdnet-2.4-to-3.0-names.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["Scientific name 2.4"], row[column]) for row in csv.DictReader(file) if row[column]]
    assert [name for item, name in rows if item not in taxonomy.find_classes(name)] == []
    # BirdNET V3.0 gives these two classes the same names.
    minivets = {"Pericrocotus flammeus", "Pericrocotus speciosus"}
    assert {item for item, name in rows if taxonomy.find_species(name) != item} <= minivets
    taxa = ((taxonomy.get_taxon(item), name) for item, name in rows)
    assert [name for taxon, name in taxa if not taxon.is_split and name not in taxon[2:4]] == []


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data())
def test_spelling_does_not_change_the_classes(data):
    class_name = data.draw(st.sampled_from(taxonomy.list_bird_names()))
    name = data.draw(st.sampled_from(taxonomy.list_names(class_name)))
    change_case = data.draw(st.sampled_from([str.lower, str.upper, str.title]))
    separator = data.draw(st.sampled_from([" ", "  ", "\xa0", "-", "_", ""]))
    apostrophe = data.draw(st.sampled_from(["", "\u2019"]))
    text = change_case(separator.join(name.replace("-", " ").split())).replace("'", apostrophe)
    assert class_name in taxonomy.find_classes(text)


@pytest.mark.parametrize(
    ("text", "expected_species"),
    [
        ("Little Bitern", ["Ixobrychus minutus"]),
        ("Woodpidgeon", ["Columba palumbus"]),
        ("Coloeus monedulla", ["Corvus monedula"]),
        ("Little Auk", []),
        ("Northern Royal Albatross", []),
        ("Fictus minutus", []),
    ],
)
def test_suggestions_are_related_birds(text, expected_species):
    assert taxonomy.find_similar_names(text)[:1] == expected_species
    assert len({name.split()[0] for name in taxonomy.find_similar_names(text)}) <= 1


def test_a_split_class_is_not_given_the_name_of_one_part():
    assert taxonomy.get_taxon("Accipiter gentilis")[2:] == ("Astur gentilis", "Northern Goshawk", True)
    assert taxonomy.get_taxon("Acanthis cabaret")[2:] == ("Acanthis flammea", "Redpoll", False)
    assert taxonomy.get_taxon("Gray trill")[2:] == ("Gray trill", "Gray trill", False)


def test_stored_synonyms_are_unified_under_the_models_label():
    distinct = ["American Goshawk", "Junco hyemalis oreganus", "Mystery trill"]
    labels = ["Charadrius dubius", "Thinornis dubius", *distinct]
    assert list(taxonomy.unify_labels(labels).values()) == ["Charadrius dubius"] * 2 + distinct
    assert list(taxonomy.unify_labels(labels, ["Thinornis dubius"]).values()) == ["Thinornis dubius"] * 2 + distinct


def test_settings_keys_apply_to_every_class_and_synonym():
    table = {"Lesser Redpoll": 1, "Redpoll": 2, "Little Ringed Plover": 3, "Parus major newtoni": 4, "Mystery": 5}
    assert taxonomy.resolve_species_keys(table, ["Thinornis dubius", "Parus major newtoni"]) == {
        **dict(zip(REDPOLLS, (1, 2, 2), strict=True)),
        **{"Charadrius dubius": 3, "Thinornis dubius": 3, "Parus major newtoni": 4, "Mystery": 5},
    }
    assert taxonomy.resolve_species_keys({"Acanthis flammea": 1}) == {"Acanthis flammea": 1}
