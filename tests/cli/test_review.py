"""The installed command when it is killed or the survey is locked."""

from support.review_server import ReviewServer
from support.surveys import run_command

from dawnchorus.core.storage.label_log import read_entries
from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.survey import Survey


def record_verdict(server):
    species = server.call_api("validate/species")["species"][0]["scientific_name"]
    sound = server.call_api("validate/upcoming", species=species)["sounds"][0]
    server.call_api("validate/verdict", species=species, vocalization_id=sound["vocalization_id"], verdict="right")
    return sound["vocalization_id"]


def test_verdicts_survive_a_kill_and_a_locked_survey(review_survey, tmp_path):
    with ReviewServer(review_survey.root) as first:
        vocalization_ids = [record_verdict(first), record_verdict(first)]
        first.process.kill()
    with lock_survey(review_survey), ReviewServer(review_survey.root) as second:
        vocalization_ids.append(record_verdict(second))
        response = second.client.post("api/apply", json={})
        assert response.status_code == 409 and "Your verdicts are saved" in response.json()["error"]
        assert "Your verdicts are saved" in second.send_interrupt()
        assert second.process.returncode == 0
    assert len(set(vocalization_ids)) == read_entries(Survey.open(review_survey.root)).height == 3
    assert list(review_survey.labels.rglob("*.flac"))
    result = run_command("review", "--survey", review_survey.root, "--export", tmp_path / "all.csv")
    assert "Wrote 3 rows" in result.stdout
