from pathlib import Path

from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.metadata.unused_files import find_unused_files

RECORDERS = "recorder,site\nR1,Wood\n"


def test_only_files_that_look_like_inputs_are_reported(tmp_path):
    names = ["exclusion.csv", "exclusions.xlsx", "recorders (1).csv", "species list.txt", "Recoders.csv", "names.csv"]
    reported = dict.fromkeys([*names, "survey.toml.txt", "recorders.txt", "species.rtf", "exclusions"], "x")
    reported |= {"Jura species.txt": "Great Tit\nStrix aluco\n", "recorders_jura.csv": RECORDERS}
    names = ["survey.toml", "species.previous.txt", "notes.txt", "site_species.csv", "recorders.csv.bak", "survey.txt"]
    ignored = dict.fromkeys([*names, "~$recorders.xlsx", "species richness.csv", "recorder manual.pdf"], "x")
    for name, text in (reported | ignored | {"recorders.csv": RECORDERS}).items():
        (tmp_path / name).write_text(text)
    problems = {Path(path).name: message for path, _, message in find_unused_files(Survey(tmp_path))}
    assert problems.keys() == reported.keys()
    assert "rename it exclusions.csv" in problems["exclusion.csv"]
    assert "Copy its content into recorders.csv" in problems["recorders (1).csv"]


def test_a_doubtful_column_is_reported(tmp_path):
    (tmp_path / "recorders.csv").write_text("recorder,Aufgestellt\nR1,2024-05-01\n")
    ((_, kind, message),) = find_unused_files(Survey(tmp_path))
    assert kind == "unused_column" and "'Aufgestellt'" in message
