from datetime import date

import polars as pl
import pytest
from support.explicit_survey import ExplicitSurvey, query_rows

from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.database_builder import WITH_CURRENT_NAMES
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import CURRENT_COLUMNS
from dawnchorus.tasks.export.formats import export_survey
from dawnchorus.tasks.export.selection import Filters, Selection
from dawnchorus.tasks.report.page import write_report

JACKDAW, JACKDAW_TODAY = "Corvus monedula", ("Coloeus monedula", "Western Jackdaw")
# In order of time, which is not that of the alphabet. The last is the custom label of an earlier release's model.
SPECIES = ["Strix aluco", JACKDAW, "Acanthis flammea", "Accipiter gentilis", "Acanthis cabaret", "Thinornis dubius"]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    explicit = ExplicitSurvey(tmp_path_factory.mktemp("names") / "survey")
    explicit.write_file("survey.toml", '[thresholds]\n"Western Jackdaw" = 0.7\n[patterns]\nRedpoll = "diurnal"')
    explicit.add_recording("2024-05-01T05:00", 60, [(5 * index, name) for index, name in enumerate(SPECIES)])
    explicit.publish_survey()
    return Survey.open(explicit.root)


def test_relations_end_with_the_current_names(survey):
    with connect_database(survey) as database:
        empty = {"unexpected_species", "validation", "corrected_counts"}  # in this survey
        assert {tuple(database.sql(f"FROM {name}").columns[-2:]) for name in empty} == {CURRENT_COLUMNS}
        for name in ("taxa", *sorted(set(WITH_CURRENT_NAMES) - empty)):
            rows = database.sql(f"FROM {name}").pl()
            assert name == "taxa" or tuple(rows.columns[-2:]) == CURRENT_COLUMNS
            assert set(rows.filter(scientific_name=JACKDAW).select(CURRENT_COLUMNS).rows()) == {JACKDAW_TODAY}, name


def test_the_names_do_not_reorder_rows(survey):
    for relation, expected in (("vocalizations", SPECIES), ("bouts", SPECIES), ("site_species", sorted(SPECIES))):
        rows = query_rows(survey.root, f"SELECT scientific_name, current_common_name FROM {relation}")
        assert [name for name, _ in rows] == expected, relation


def test_settings_accept_current_names(survey):
    assert query_rows(survey.root, "SELECT scientific_name FROM site_species WHERE threshold = 0.7") == [(JACKDAW,)]
    assert query_rows(survey.root, "SELECT count(*) FROM site_species WHERE pattern = 'diurnal'") == [(2,)]
    assert query_rows(survey.root, "FROM problems WHERE kind = 'unknown_species'") == []


def test_a_filter_selects_lumped_classes_and_stored_synonyms(survey):
    with connect_database(survey) as database:
        resolve = Selection(database).resolve_species
        assert resolve(["Redpoll"]) == ("Acanthis cabaret", "Acanthis flammea", "Acanthis hornemanni")
        assert resolve(["Thinornis dubius"]) == resolve(["Little Ringed Plover"]) == ("Charadrius dubius", SPECIES[-1])


@pytest.mark.parametrize("table", ["vocalizations", "site_species", "diel_activity"])
def test_csv_appends_the_current_names(survey, tmp_path, table):
    filters = Filters(species=("Coloeus monedula",), first_date=date(2024, 5, 1))
    rows = pl.read_csv(export_survey(survey, "csv", tmp_path / "rows.csv", filters, table=table)[0])
    assert rows.columns[-3:] == ["state_id", *CURRENT_COLUMNS]
    assert rows.select("scientific_name", *CURRENT_COLUMNS).rows() == [(JACKDAW, *JACKDAW_TODAY)]


@pytest.mark.parametrize(
    ("format_name", "pattern", "columns"),
    [
        ("raven", "*.txt", ["Scientific Name", "Current Scientific Name"]),
        ("clips", "clips.csv", ["scientific_name", "current_scientific_name"]),
        ("darwin-core", "occurrence.csv", ["scientificName", "acceptedNameUsage"]),
    ],
)
def test_exports_have_both_names(survey, tmp_path, format_name, pattern, columns):
    (path,) = export_survey(survey, format_name, tmp_path / "output")[0].glob(pattern)
    names = dict(pl.read_csv(path, separator="\t" if format_name == "raven" else ",").select(columns).rows())
    assert (names[JACKDAW], names["Strix aluco"]) == ("Coloeus monedula", "Strix aluco")


def test_a_changed_taxonomy_is_published(explicit_survey, monkeypatch):
    explicit_survey.add_recording("2024-05-01T05:00", 60, [1])
    explicit_survey.publish_survey()
    monkeypatch.setattr("dawnchorus.tasks.aggregation.input_tables.fingerprint_taxonomy", lambda: "changed")
    assert explicit_survey.publish_survey().is_changed


def test_the_report_shows_and_finds_the_current_name(survey, open_report):
    write_report(survey)
    page = open_report(survey.reports / "index.html")
    page.fill("#species-search", "coloeus")
    assert page.locator("#species-table .current-name").all_inner_texts() == ["now Western Jackdaw, Coloeus monedula"]
