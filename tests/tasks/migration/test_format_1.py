"""Migration of surveys written by release 0.1.0, without their audio and with it."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest
from fixtures.format_1.cards import write_cards
from support.surveys import build_survey, run_command

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.manifest import Part
from dawnchorus.flows import refresh
from dawnchorus.flows.model_switch import use_model
from dawnchorus.flows.upgrade import open_survey
from dawnchorus.tasks.migration import format_1
from dawnchorus.tasks.simulate.demo import DEMO_SITE, write_demo_card
from dawnchorus.tasks.training.training import train_model

ARCHIVE = Path(__file__).parents[2] / "fixtures" / "format_1" / "surveys.tar.xz"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-1")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture
def copy_survey(released, tmp_path):
    return lambda name, target="survey": shutil.copytree(released / name, tmp_path / target)


def read_rows(survey, sql):
    with connect_database(survey) as database:
        return database.sql(f"{sql} ORDER BY ALL").fetchall()


def read_released(directory, sql):
    """Query the tables that the release published. Its views name the directory in which it ran, so read the files."""
    manifest, published = json.loads((directory / "data/manifest.json").read_text()), directory / "data/published"
    with duckdb.connect() as database:
        for table in ("events", "window_scores", "vocalizations"):
            files = [str(published / Part(**part).get_file_names([table])[table]) for part in manifest["parts"]]
            database.execute(f"CREATE VIEW {table} AS FROM read_parquet({files})")
        for table in ("recordings", "verdicts", "labels", "survey_state"):
            database.execute(f"CREATE VIEW {table} AS FROM '{published / manifest['given'][table]}'")
        return database.sql(f"{sql} ORDER BY ALL").fetchall()


def hash_files(directory, *patterns):
    return sorted(
        hashlib.sha256(path.read_bytes()).hexdigest()
        for pattern in patterns
        for path in directory.glob(pattern)
        if path.is_file()
    )


@pytest.mark.parametrize("name", ["starter", "trained"])
def test_nothing_is_lost_and_notes_become_vocalizations(released, copy_survey, name):
    root, old = copy_survey(name), released / name
    status = run_command("status", "--survey", root)
    assert status.returncode == 0 and "--reanalyse" in status.stderr, status.stderr
    assert run_command("status", "--survey", root).stderr == ""
    survey = open_survey(root)
    for sql in (
        "SELECT recording_id, site, started_utc, analysed_s FROM recordings",
        "SELECT DISTINCT event_id, channel, start_s, end_s, low_hz, snr_db FROM events",
        "SELECT recording_id, channel, start_s, scientific_name, confidence FROM window_scores",
        "SELECT entry_id, verdict, start_s, model_id FROM verdicts",
        "SELECT entry_id, kind, label FROM labels",
    ):
        assert read_rows(survey, sql) == read_released(old, sql) != [], sql
    assert read_rows(survey, "SELECT DISTINCT model_id FROM vocalizations") == read_released(
        old, "SELECT model_id FROM survey_state"
    )
    preserved = ("labels/**/*.flac", "labels/log.jsonl", "models/*/*")
    assert set(hash_files(old, *preserved)) <= set(hash_files(root, *preserved))
    assert {path.name for path in (old / "clips").glob("*.flac")} <= {path.name for path in survey.clips.iterdir()}

    classified = "SELECT event_id, scientific_name FROM events WHERE is_own AND scientific_name IS NOT NULL"
    assert read_rows(
        survey, "SELECT e.event_id, scientific_name FROM events e JOIN candidates USING (detection_id)"
    ) == read_released(old, classified)
    counts = "SELECT scientific_name, count(*) FROM vocalizations GROUP BY ALL"
    before, after = dict(read_released(old, counts)), dict(read_rows(survey, counts))
    assert before.keys() <= after.keys() and after["Parus major"] < before["Parus major"] / 2
    assert read_rows(survey, "SELECT count(*) FROM verdicts WHERE event_id IS NULL") == [(0,)]
    located = "SELECT x_m, y_m FROM vocalizations WHERE site = 'Array'"
    assert len(positions := read_rows(survey, located)) == 2 and set(positions) <= set(read_released(old, located))
    assert "data:audio/flac" in (survey.reports / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("module", "step"), [(format_1, "save_settings"), (format_1, "_link_file"), (refresh, "update_survey")]
)
def test_an_interrupted_migration_is_finished_by_the_next_command(copy_survey, monkeypatch, module, step):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    root = copy_survey("trained")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, step, raise_interrupt)
        open_survey(root)
    expected = read_rows(open_survey(copy_survey("trained", "uninterrupted")), "FROM vocalizations")
    assert read_rows(open_survey(root), "FROM vocalizations") == expected != []


def test_new_audio_goes_to_the_new_model_and_no_rate_pools_the_two(copy_survey, tmp_path):
    survey = open_survey(copy_survey("starter"))
    earlier = read_rows(survey, "FROM diel_activity")
    write_demo_card(tmp_path / "later", hours=[31])
    build_survey(survey.root, tmp_path / "later", report=True, site=DEMO_SITE)
    [(current,)], frozen = read_rows(survey, "SELECT model_id FROM survey_state"), survey.frozen_model
    assert set(read_rows(survey, "SELECT date::VARCHAR, model_id FROM hourly_activity")) == {
        ("2024-05-14", frozen),
        ("2024-05-15", current),
    }
    assert {model for (model,) in read_rows(survey, "SELECT model_id FROM diel_activity WHERE hour = 7")} == {
        frozen,
        current,
    }
    assert set(earlier) <= set(read_rows(survey, "FROM diel_activity"))
    assert read_rows(survey, "SELECT DISTINCT model_id FROM validation") == [(frozen,)]
    assert f'href="{frozen}/index.html"' in (survey.reports / "index.html").read_text(encoding="utf-8")
    assert current not in (survey.reports / frozen / "diel_activity.csv").read_text(encoding="utf-8")
    assert "--model" in run_command("export", "occupancy", "--survey", survey.root).stderr
    for arguments in (["occupancy", "--model", frozen], ["darwin-core"], ["snapshot"], ["raven"], ["clips"]):
        result = run_command("export", *arguments, "--survey", survey.root)
        assert result.returncode == 0, result.stderr


def test_the_audio_is_analysed_again_only_on_request(copy_survey, tmp_path):
    write_cards(tmp_path / "cards")
    survey = build_survey(copy_survey("starter"), tmp_path / "cards")
    assert read_rows(survey, "SELECT DISTINCT model_id FROM recordings") == [(survey.frozen_model,)]
    result = run_command("run", tmp_path / "cards", "--survey", survey.root, "--reanalyse")
    assert result.returncode == 0, result.stderr
    assert read_rows(survey, "SELECT DISTINCT model_id FROM recordings") == read_rows(
        survey, "SELECT model_id FROM survey_state"
    )
    assert read_rows(survey, "SELECT count(*), count(event_id) FROM verdicts") == [(12, 12)]
    assert read_rows(survey, "SELECT count(*), count(x_m) FROM vocalizations WHERE site = 'Array'") == [(2, 2)]


def test_an_old_model_is_rejected_and_retrained_from_the_stored_clips_of_its_verdicts(copy_survey):
    survey = open_survey(copy_survey("trained"))
    with pytest.raises(UsageError, match="dawnchorus train"):
        use_model(survey, "trained-1")
    model = train_model(survey, None, False).model
    assert model.name == "trained-2" and model.labels_by_species["Parus major"] >= 10
