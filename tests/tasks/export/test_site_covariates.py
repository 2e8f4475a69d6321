"""The user's own columns of `recorders.csv`, in the database and in exports."""

import csv
from dataclasses import replace

import duckdb
import pytest
from support.synthetic import Stages

from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export.formats import export_survey
from dawnchorus.tasks.export.selection import Filters
from dawnchorus.tasks.metadata.recorders_file import open_sheet, parse_rows

ODD_HEADER = "x\" FROM 'y' -- {sites} \\1"
TABLE = f"""recorder;site;habitat;elevation;{ODD_HEADER};^.*$;=1+1;light
A;Wood;beech;400,5;=a;1;1;dim
B;Wood;oak;500,5;;1;1;
c;;reed;300;;2;1;
"""


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def publish_table(explicit_survey, monkeypatch):
    for recorder, site in (("A", "Wood"), ("B", "Wood"), ("C", "C")):
        explicit_survey.add_recording("2024-05-14 04:00", 60, [1], recorder=recorder, site=site)
    build_metadata = Stages.build_metadata

    def publish_text(text):
        explicit_survey.write_file("recorders.csv", text)
        rows = parse_rows(open_sheet(explicit_survey.root / "recorders.csv"))
        monkeypatch.setattr(Stages, "build_metadata", lambda self: replace(build_metadata(self), placements=rows))
        explicit_survey.publish_survey()
        return Survey.open(explicit_survey.root)

    return publish_text


def test_user_columns_reach_placements_and_exports(publish_table, explicit_survey, tmp_path):
    publish_table(TABLE.replace("beech", "pine"))
    survey, names = publish_table(TABLE), ["habitat", "elevation", ODD_HEADER, "^.*$", "'=1+1", "light_2"]
    assert explicit_survey.query_rows("SELECT habitat, elevation FROM placements")[0] == ("beech", 400.5)
    directory, _ = export_survey(survey, "occupancy", tmp_path / "occupancy", Filters(("Wood", "C")))
    assert [row[:1] + row[4:] for row in read_csv_rows(directory / "sites.csv")] == [
        ["site", *names],
        ["C", "reed", "300.0", "NA", "2", "1", "NA"],
        ["Wood", "beech; oak", "450.5", "'=a", "1", "1", "dim"],
    ]
    path, _ = export_survey(survey, "csv", tmp_path / "a.csv", table="placements")
    assert read_csv_rows(path)[0][-7:-1] == names
    path, _ = export_survey(survey, "snapshot", tmp_path / "a.duckdb")
    with duckdb.connect(path, read_only=True) as snapshot:
        assert snapshot.sql("FROM placements").columns[-6:] == names
