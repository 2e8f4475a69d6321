"""Export and import of the label log."""

import pytest
from support.review_session import create_session, find_most_frequent_species, record_verdict

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.label_log import get_log_path, open_log, read_entries
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.labels.exporting import export_entries
from dawnchorus.tasks.labels.importing import import_entries

pytestmark = pytest.mark.usefixtures("no_speech")


@pytest.mark.parametrize("target", ["out.csv", "raven"])
def test_export_then_import_changes_nothing(review_survey, tmp_path, target):
    session = create_session(review_survey)
    species, recordings = find_most_frequent_species(session), session.context.recordings
    for verdict, label in [("right", ""), ("wrong", ""), ("wrong", "@odd one, call"), ("unsure", "")]:
        record_verdict(session, species, verdict, label)
    path = recordings["path"][0]
    (tmp_path / "user.csv").write_text(f"file,start_s,end_s,label\n{path},1,2,Great Tit\n{path},99,100,Great Tit\n")
    imported = import_entries(review_survey, recordings, tmp_path / "user.csv", "b", exhaustive=True)
    assert imported.added_count == 2 and "1 rows were left out" in imported.notes[0]
    before = read_entries(review_survey).drop("entry_id")
    assert export_entries(review_survey, recordings, tmp_path / target) == 6
    assert import_entries(review_survey, recordings, tmp_path / target, "c", exhaustive=False).added_count == 0
    with pytest.raises(UsageError, match="already exists"):
        export_entries(review_survey, recordings, tmp_path / target)
    for log_path in (get_log_path(review_survey), open_log(review_survey).backup_path):
        log_path.unlink()
    import_entries(review_survey, recordings, tmp_path / target, "c", exhaustive=False)
    after = read_entries(review_survey).drop("entry_id")
    assert sorted(map(str, after.rows())) == sorted(map(str, before.rows()))
    assert before["others"].count()


def test_a_users_verdict_table_is_imported_atomically(review_survey, tmp_path):
    recordings = create_session(review_survey).context.recordings
    path, table = recordings["path"][0], tmp_path / "checked.csv"
    rows = f"file;start;end;species;correct\n{path};1;2;Great Tit;Y\n{path};3;4;Great Tit;no\n{path};5;6;Great Tit;\n"
    (tmp_path / "other.wav").touch()
    table.write_text(f"{rows}other.wav;1;2;Great Tit;yes\n")
    with pytest.raises(UsageError, match="not in this survey"):
        import_entries(review_survey, recordings, table, "b", exhaustive=False)
    assert not get_log_path(Survey.open(review_survey.root)).exists()
    table.write_text(rows)
    import_entries(review_survey, recordings, table, "b", exhaustive=False)
    assert read_entries(review_survey).select("verdict", "label").rows() == [("right", "Parus major"), ("wrong", None)]
    corrected = rows.replace("1;2;Great Tit;Y", "1,00001;2;Great Tit;?")
    for text, latest in ((corrected, "unsure"), (rows, "right")):
        table.write_text(text)
        import_entries(review_survey, recordings, table, "b", exhaustive=False)
        assert read_entries(review_survey).filter("is_latest")["verdict"].to_list() == ["wrong", latest]
