"""`dawnchorus remove` gives the tables of a survey that never had the card, and `--undo` those from before."""

import shutil

import pytest
from support.explicit_survey import query_rows, read_all_relations
from support.label_entries import create_verdict
from support.processes import write_card
from support.surveys import build_survey, run_command

from dawnchorus.cli.remove import remove
from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.label_log import append_action
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.removal import Selector, plan_removal
from dawnchorus.tasks.ingest import scan_cards

WOOD = {"site": "Wood", "latitude": 46.5, "longitude": 6.1, "utc_offset": "+02:00"}


def read_results(root):
    return {name: rows for name, rows in read_all_relations(root).items() if name != "survey_state"}


@pytest.fixture(scope="module")
def source_files(tmp_path_factory):
    return sorted(write_card(tmp_path_factory.mktemp("removal") / "card", files=3, seconds=15).rglob("*.*"))


def copy_files(directory, paths, recorder):
    directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        shutil.copyfile(path, directory / f"{recorder}_{path.name.partition('_')[2]}")
    return directory


def test_a_removed_card_leaves_every_table_and_later_runs_until_it_is_undone(source_files, tmp_path, capsys):
    survey = build_survey(tmp_path / "survey", copy_files(tmp_path / "inbox/good", source_files[:1], "A"), **WOOD)
    without = read_results(survey.root)
    wrong = copy_files(tmp_path / "inbox/wrong", source_files[1:], "B")
    (wrong / "empty.wav").touch()
    build_survey(survey.root, wrong, **WOOD | {"latitude": 46.45})
    [(recording_id,)] = query_rows(survey.root, "SELECT min(recording_id) FROM recordings WHERE recorder = 'B'")
    append_action(survey, "a", "validate", [create_verdict("right") | {"recording_id": recording_id}])
    before = read_results(build_survey(survey.root).root)
    assert before["verdicts"] and before["problems"] and len(before["vocalizations"]) > len(without["vocalizations"])

    remove(survey=survey.root, card=(wrong,), dry_run=True)
    assert "2 recordings will be removed" in (output := capsys.readouterr().out) and "labels: 1" in output
    assert read_results(survey.root) == before
    result = run_command("remove", "--survey", survey.root, "--card", wrong)
    assert result.returncode == 0 and "--undo" in result.stdout, result.stderr
    assert read_results(survey.root) == without
    build_survey(survey.root, tmp_path / "inbox")
    assert read_results(survey.root) == without
    remove(survey=survey.root)
    assert str(wrong) in capsys.readouterr().out

    shutil.rmtree(wrong)
    remove(survey=survey.root, undo=True)
    assert read_results(survey.root) == before


@pytest.fixture
def survey(tmp_path):
    return Survey.open(tmp_path / "survey", create=True)


def list_selected(survey, **fields):
    return sorted(plan_removal(survey, Selector(**fields))["recorder"])


def test_a_card_is_the_last_one_at_a_reused_path_unless_a_recorder_is_named(survey, source_files, tmp_path):
    for recorder, path in zip("AB", source_files, strict=False):
        scan_cards(survey, [mount := copy_files(tmp_path / "mount", [path], recorder)])
        shutil.rmtree(mount)
    assert list_selected(survey, cards=(mount,)) == ["B"]
    assert list_selected(survey, cards=(mount,), recorders=("a",)) == ["A"]
    assert list_selected(survey, sites=("A", "B")) == ["A", "B"]


def test_a_recording_that_is_also_on_another_card_stays(survey, source_files, tmp_path):
    first, second = (copy_files(tmp_path / str(count), source_files[:count], "A") for count in (1, 2))
    scan_cards(survey, [first, second])
    assert list_selected(survey, cards=(second,)) == ["A"]
    assert list_selected(survey, cards=(first, second)) == ["A", "A"]
    with pytest.raises(UsageError, match="is also in"):
        list_selected(survey, cards=(first,))


def test_an_unknown_name_or_path_is_refused_with_the_known_ones(survey, source_files, tmp_path):
    scan_cards(survey, [card := copy_files(tmp_path / "card10", source_files, "Oak")])
    with pytest.raises(UsageError, match=r"'Ash' matches nothing\. Choose from: Oak"):
        list_selected(survey, recorders=("Ash",))
    with pytest.raises(UsageError, match=card.name):
        list_selected(survey, cards=(tmp_path / "card1",))
