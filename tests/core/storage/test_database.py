"""The database under concurrent readers, moved surveys and killed runs."""

import itertools
import os
import shutil
import time
from pathlib import Path

import duckdb
import pytest
from support.explicit_survey import query_all_relations, query_rows, read_all_relations

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.database import connect_database, repair_database
from dawnchorus.core.storage.survey import Survey

COUNTS = (
    "SELECT (SELECT count(*) FROM recordings), (SELECT count(*) FROM detections),"
    " sum(vocalizations) FROM hourly_activity"
)


def query_as_analyst(root, sql):
    with duckdb.connect() as connection:
        connection.execute(
            "ATTACH '{}' AS mine (READ_ONLY); USE mine".format(str(root / "survey.duckdb").replace("'", "''"))
        )
        return connection.sql(sql).fetchall()


@pytest.fixture
def pending_survey(explicit_survey):
    """One run is published, and a second recording is pending."""
    explicit_survey.add_recording("2024-05-01 03:00", 60, [1])
    explicit_survey.publish_survey()
    explicit_survey.add_recording("2024-05-01 04:00", 60, [1])
    return explicit_survey


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot replace an open file")
def test_an_open_connection_neither_blocks_a_run_nor_sees_partial_results(pending_survey):
    root = pending_survey.root
    with duckdb.connect(root / "survey.duckdb") as analyst, connect_database(Survey.open(root)) as internal:
        published = pending_survey.publish_survey()
        assert (published.is_database_replaced, published.notes) == (True, ())
        assert analyst.sql(COUNTS).fetchall() == internal.sql(COUNTS).fetchall() == [(1, 1, 1)]
        assert query_rows(root, COUNTS) == [(2, 2, 2)]
    assert query_as_analyst(root, COUNTS) == [(2, 2, 2)]


def test_a_database_that_cannot_be_replaced_is_published_later(pending_survey, monkeypatch):
    def deny_replace(source, target, replace=Path.replace):
        if Path(target).name == "survey.duckdb":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", deny_replace)
        patch.setattr(time, "monotonic", itertools.count().__next__)  # skips the retry timeout
        published = pending_survey.publish_survey()
        assert not published.is_database_replaced
        assert "could not be replaced" in published.notes[0]
        assert query_as_analyst(pending_survey.root, COUNTS) == [(1, 1, 1)]
        assert pending_survey.query_rows(COUNTS) == [(2, 2, 2)]
    assert repair_database(Survey.open(pending_survey.root)) == ()
    assert query_as_analyst(pending_survey.root, COUNTS) == [(2, 2, 2)]
    assert not list(pending_survey.root.rglob("*.partial"))


def test_a_truncated_internal_database_is_rebuilt_and_not_copied(pending_survey):
    [internal] = pending_survey.root.glob("data/published/databases/*")
    os.truncate(internal, internal.stat().st_size // 2)
    assert repair_database(Survey.open(pending_survey.root)) == ()
    assert query_as_analyst(pending_survey.root, COUNTS) == pending_survey.query_rows(COUNTS) == [(1, 1, 1)]


def test_a_run_succeeds_although_every_rename_fails_once(pending_survey, monkeypatch):
    failed = set()

    def replace_at_second_attempt(source, target, replace=Path.replace):
        if source not in failed:
            failed.add(source)
            raise PermissionError(13, "The file is being used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_at_second_attempt)
    assert pending_survey.publish_survey().notes == ()
    assert len(failed) > 20 and query_as_analyst(pending_survey.root, COUNTS) == [(2, 2, 2)]


def test_an_edited_database_is_backed_up(pending_survey):
    with duckdb.connect(pending_survey.root / "survey.duckdb") as analyst:
        analyst.execute("CREATE TABLE habitat AS SELECT 'beech' AS trees")
    [note] = pending_survey.publish_survey().notes
    [backup] = pending_survey.root.glob("survey-edited-*.duckdb")
    assert backup.name in note
    with duckdb.connect(backup, read_only=True) as connection:
        assert connection.sql("FROM habitat").fetchall() == [("beech",)]
    assert query_as_analyst(pending_survey.root, COUNTS) == [(2, 2, 2)]


@pytest.mark.parametrize("name", ["copy", "surve[y]", "site=12 l'été"])
def test_a_copy_is_repaired_and_never_reads_the_original_directory(synthetic_summer, tmp_path, name):
    original = shutil.copytree(synthetic_summer.root, tmp_path / "survey")
    repair_database(Survey.open(original))
    copy = shutil.copytree(original, tmp_path / name)
    for path in original.rglob("*.parquet"):
        path.write_bytes(b"corrupt")
    assert repair_database(Survey.open(copy)) == ()
    assert query_as_analyst(copy, COUNTS) == query_rows(synthetic_summer.root, COUNTS)


class SimulatedKill(BaseException):
    pass


def test_a_kill_at_any_rename_leaves_a_consistent_state(pending_survey, tmp_path, monkeypatch):
    """Files appear only by renaming, so the renames are all the states that a kill can leave. A sample is tested."""
    start = shutil.copytree(pending_survey.root, tmp_path / "start")

    def publish_until_rename(kill_index):
        def replace_or_kill(source, target, replace=Path.replace):
            if next(renames) == kill_index:
                shutil.copy(source, f"{source}.left.partial")
                raise SimulatedKill
            return replace(source, target)

        renames = itertools.count()
        shutil.rmtree(pending_survey.root)
        shutil.copytree(start, pending_survey.root)
        with monkeypatch.context() as patched:
            patched.setattr(Path, "replace", replace_or_kill)
            pending_survey.publish_survey()
        return next(renames)

    count = publish_until_rename(None)
    expected = read_all_relations(pending_survey.root)
    for kill_index in [*range(3, count - 3, 11), count - 2, count - 1]:
        with pytest.raises(SimulatedKill):
            publish_until_rename(kill_index)
        assert query_as_analyst(pending_survey.root, COUNTS) == [(1, 1, 1)]
        assert pending_survey.publish_survey().notes == ()
        assert read_all_relations(pending_survey.root) == expected
    assert not list(pending_survey.root.glob("*.partial"))


def test_results_need_no_time_zone_directory_or_extension(synthetic_summer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(synthetic_summer.database, read_only=True, config=offline) as client:
        client.execute("SET TimeZone = 'Pacific/Chatham'")
        assert query_all_relations(client) == read_all_relations(synthetic_summer.root)
        # R has no ICU, which anything with a time zone would need.
        assert not client.sql("FROM duckdb_columns() WHERE NOT internal AND data_type LIKE '%ZONE%'").fetchall()
        assert not client.sql("FROM duckdb_views() WHERE NOT internal AND sql ILIKE '%time zone%'").fetchall()


def test_connecting_to_an_unpublished_survey_raises(tmp_path):
    survey = Survey.open(tmp_path, create=True)
    assert repair_database(survey) == ()
    with pytest.raises(DawnchorusError, match="no results yet"):
        connect_database(survey)
