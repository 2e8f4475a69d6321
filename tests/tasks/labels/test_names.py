import pytest

from dawnchorus.tasks.labels.names import LabelResolver


def test_synonyms_are_one_species():
    resolver = LabelResolver()
    texts = ["Charadrius dubius", "Thinornis_dubius", "Thinornis dubius curonicus (song)", "Little Ringed-Plover, call"]
    assert {resolver.resolve_label(text)[0] for text in texts} == {"Charadrius dubius"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Scarlet Minivet", "ambiguous.*Pericrocotus flammeus.*Pericrocotus speciosus"),
        ("Robin", "partial.*Erithacus rubecula.*Turdus migratorius"),
        ("Coloeus monedulla", "Did you mean Corvus monedula"),
    ],
)
def test_an_uncertain_name_is_rejected_with_its_candidates(text, message):
    with pytest.raises(ValueError, match=message):
        LabelResolver().resolve_label(text)


def test_names_csv_keeps_a_split_species_apart(tmp_path):
    (tmp_path / "names.csv").write_text("name,species\nAstur atricapillus,\nRobin,European Robin")
    resolver = LabelResolver(directories=[tmp_path])
    assert resolver.resolve_label("Astur atricapillus") == ("Astur atricapillus", None)
    assert resolver.resolve_label("robin") == ("Erithacus rubecula", None)


def test_text_after_a_comma_is_a_call_type_unless_it_is_a_species():
    resolve = LabelResolver().resolve_label
    assert resolve("european robin, Territorial song") == ("Erithacus rubecula", "territorial song")
    assert resolve("Parus major Linnaeus, 1758") == ("Parus major", None)
    with pytest.raises(ValueError, match="two species"):
        resolve("Great Tit, Eurasian Blue Tit")
