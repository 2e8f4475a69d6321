"""A species that BirdNET lacks is trained from a few labelled recordings, together with one that it has."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from support.surveys import build_survey, run_command

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.model_switch import use_model
from dawnchorus.models.registry import STARTER_DIRECTORY
from dawnchorus.review.context import ReviewContext
from dawnchorus.review.discover import MATCH_CLUSTER
from dawnchorus.review.requests import ClusterRequest, LabelRequest
from dawnchorus.review.session import Session
from dawnchorus.tasks.labels.importing import import_entries
from dawnchorus.tasks.simulate import noise, voices
from dawnchorus.tasks.training import supervised
from dawnchorus.tasks.training.training import train_model

LOCATION = {"latitude": 43.8, "longitude": 5.3, "utc_offset": "+02:00"}
CUSTOM, GREAT_TIT, CUCKOO, SCOPS_OWL = "Zigzag bird", "Parus major", "Cuculus canorus", "Otus scops"


def synthesize_zigzag(rng):
    hz = np.interp(
        np.linspace(0, 4, 12_000), range(5), np.array([2200, 3000, 2200, 3000, 2200]) * rng.uniform(0.98, 1.02)
    )
    note = 0.1 * np.hanning(len(hz)) ** 0.3 * np.sin(2 * np.pi * hz.cumsum() / SAMPLE_RATE_HZ)
    return np.tile(np.pad(note, (0, 48_000)), 4)


VOICES = {CUSTOM: synthesize_zigzag, GREAT_TIT: voices.great_tit, CUCKOO: voices.cuckoo, SCOPS_OWL: voices.scops_owl}


def write_recordings(directory, species, repeat_count, first_seed=0):
    """Write `repeat_count` recordings of each species, and a table that labels every note in time."""
    directory.mkdir(exist_ok=True)
    table = ["file,start_s,end_s,label"]
    for seed, name in enumerate(species * repeat_count, first_seed):
        rng = np.random.default_rng(seed)
        song = np.pad(VOICES[name](rng), (SAMPLE_RATE_HZ // 2, 7 * SAMPLE_RATE_HZ))[: 7 * SAMPLE_RATE_HZ]
        path = directory / f"A_202405{seed // 20 + 1:02}_{seed % 20:02}0000.wav"
        soundfile.write(path, song + noise.generate_background(7, rng), SAMPLE_RATE_HZ)
        edges = np.flatnonzero(np.diff(np.abs(song).reshape(-1, 240).max(axis=1) > 0, append=False)) / 200
        table += [f"{path.name},{start},{end},{name}" for start, end in edges.reshape(-1, 2)]
    (directory / "labels.csv").write_text("\n".join(table))
    return directory / "labels.csv"


def count_detections(survey):
    with connect_database(Survey(survey.root)) as database:
        return dict(database.sql("select scientific_name, count(*) from detections group by all").fetchall())


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("training")
    write_recordings(directory / "labelled", [CUSTOM, GREAT_TIT], 3)
    write_recordings(directory / "card", [CUSTOM, GREAT_TIT, CUCKOO], 3, first_seed=40)
    return directory


@pytest.fixture(scope="module")
def trained(directory):
    survey = build_survey(directory / "survey", directory / "card", **LOCATION)
    before = count_detections(survey)
    result = run_command(
        "train", "--survey", survey.root, "--labels", directory / "labelled/labels.csv", "--exhaustive", "--use"
    )
    assert result.returncode == 0, result.stderr
    return survey, before, result.stdout


def test_training_adds_a_new_species_and_retains_the_others(trained):
    survey, before, output = trained
    after = count_detections(survey)
    assert CUSTOM not in before and 10 <= after[CUSTOM] <= 12
    assert after[CUCKOO] == before[CUCKOO] > 0
    assert after[GREAT_TIT] >= before[GREAT_TIT] == 3
    assert "On held-back recordings" in output and f"BirdNET lacks '{CUSTOM}'" in output
    assert "Great Tit: 3 calls from 3 recordings. Label it in more recordings." in output
    assert "trained-1 (current)" in run_command("model", "list", "--survey", survey.root).stdout
    assert {path.suffix for path in (survey.models / "trained-1").iterdir()} == {".json", ".safetensors", ".parquet"}


def test_evaluate_gives_every_row_of_table_4(trained, directory):
    labels = write_recordings(directory / "held-out", [CUSTOM, GREAT_TIT], 2, first_seed=80)
    result = run_command("evaluate", "--survey", trained[0].root, "--labels", labels, "--exhaustive", "--json")
    figures = json.loads(result.stdout)
    micro = {(row["context"], row["classifier"]): row["by_species"]["micro"]["f1"] for row in figures["naming"]}
    assert len(micro) == 8
    assert min(micro["both", "DCC"], micro["local", "LCC"]) > 0.9 > micro["global", "BN-PT"]
    assert figures["detection"]["best_f1"] > 0.8


def test_a_model_rescores_another_survey_without_its_audio_and_is_refused_without_features(
    trained, directory, tmp_path
):
    card = shutil.copytree(directory / "card", tmp_path / "card")
    other = build_survey(tmp_path / "other", card, **LOCATION)
    shutil.rmtree(card)
    features = other.features.rename(tmp_path / "features")
    with pytest.raises(DawnchorusError, match="never mix two models"):
        use_model(other, str(trained[0].models / "trained-1"))
    assert Survey(other.root).settings.model == "starter"
    features.rename(other.features)
    use_model(Survey(other.root), str(trained[0].models / "trained-1"))
    assert count_detections(other) == count_detections(trained[0])
    use_model(Survey(other.root), "starter")
    assert count_detections(other) == trained[1]


def test_a_trained_species_is_expected_even_where_the_range_model_omits_it(trained, directory, tmp_path):
    distant = build_survey(
        tmp_path / "distant", directory / "card", latitude=18.2, longitude=-66.5, utc_offset="-04:00"
    )
    assert GREAT_TIT not in count_detections(distant)
    use_model(distant, str(trained[0].models / "trained-1"))
    assert count_detections(distant)[GREAT_TIT] == 3


def test_a_damaged_or_unknown_model_is_refused_by_name(trained, tmp_path):
    broken = shutil.copytree(STARTER_DIRECTORY, tmp_path / "broken")
    (broken / "weights.safetensors").write_bytes(b"half a copy")
    with pytest.raises(UsageError, match=r"weights\.safetensors is not the file"):
        use_model(trained[0], str(broken))
    with pytest.raises(UsageError, match="starter, trained-1"):
        use_model(trained[0], "trained-7")


def test_a_directory_for_each_species_is_enough_and_training_is_seeded(tmp_path, monkeypatch):
    monkeypatch.setattr(supervised, "MAX_VERSIONS", 2)
    (tmp_path / "labels").mkdir()
    for seed, name in enumerate([CUSTOM, CUCKOO]):
        write_recordings(tmp_path / "labels" / name, [name], 1, seed).unlink()
    (tmp_path / "labels" / CUSTOM / "empty.wav").touch()
    first, second = (
        train_model(Survey.open(tmp_path / "survey", create=True), tmp_path / "labels", False) for _ in "ab"
    )
    assert first.model.custom_species == [CUSTOM]
    assert first.model.model_id == second.model.model_id and first.model.name != second.model.name
    assert any("empty.wav" in note for note in first.notes)


def test_adapting_needs_no_labels_and_still_detects_a_species_that_arrives_later(directory, tmp_path):
    card = shutil.copytree(directory / "card", tmp_path / "card")
    # A whole song is one detection, and a species needs MIN_DETECTIONS (4). The card has three Great Tit songs.
    write_recordings(card, [GREAT_TIT], 1, first_seed=49)
    survey = build_survey(tmp_path / "survey", card, **LOCATION)
    model = train_model(survey, None, False).model
    assert model.card.data["source"] == "model-labelled"
    assert {CUCKOO, GREAT_TIT} <= set(model.labels_by_species) and SCOPS_OWL not in model.labels_by_species
    write_recordings(tmp_path / "later", [SCOPS_OWL], 2, first_seed=100)
    before = count_detections(build_survey(survey.root, tmp_path / "later"))
    use_model(survey, model.name)
    assert count_detections(survey)[SCOPS_OWL] == before[SCOPS_OWL] > 0


def test_verdicts_train_from_stored_features_once_the_card_is_wiped(directory, tmp_path):
    labels = write_recordings(tmp_path / "card", [CUSTOM, GREAT_TIT], 4, first_seed=120)
    survey = build_survey(tmp_path / "survey", tmp_path / "card", **LOCATION)
    import_entries(survey, ReviewContext(survey, "script").recordings, labels, "script", exhaustive=False)
    shutil.rmtree(tmp_path / "card")
    use_model(survey, train_model(survey, None, False).model.name)
    assert (count_detections(survey)[CUSTOM], count_detections(survey)[GREAT_TIT]) == (16, 4)


def test_a_species_is_taught_from_one_outside_clip(trained, directory, tmp_path, monkeypatch):
    monkeypatch.setattr(supervised, "MAX_VERSIONS", 2)
    survey = Survey.open(shutil.copytree(trained[0].root, tmp_path / "survey"))
    session = Session(survey, "script", clip=directory / "labelled/A_20240501_000000.wav")
    tiles = session.discover.get_cluster_grid(ClusterRequest(cluster=MATCH_CLUSTER))["tiles"][:12]
    custom_ids = session.context.run_query("SELECT event_id FROM detections WHERE scientific_name = $name", name=CUSTOM)
    assert set(custom_ids["event_id"]) <= {tile["event_id"] for tile in tiles}
    session.discover.label_boxes(LabelRequest(boxes=tiles, label="Mystery bird"))
    use_model(survey, train_model(survey, None, False).model.name)
    assert 10 <= count_detections(survey)["Mystery bird"] <= 12


@pytest.mark.parametrize(("frame_count", "message"), [(None, "clip.wav: "), (0, "clip.wav"), (9600, "no vocalization")])
def test_an_unusable_clip_is_refused_by_name(trained, tmp_path, frame_count, message):
    if frame_count is not None:
        soundfile.write(tmp_path / "clip.wav", np.zeros(frame_count), SAMPLE_RATE_HZ)
    with pytest.raises(UsageError, match=message):
        Session(trained[0], "script", clip=tmp_path / "clip.wav")


def test_there_is_nothing_to_adapt_to_in_an_empty_survey(tmp_path):
    with pytest.raises(DawnchorusError, match="too few confident calls"):
        train_model(build_survey(tmp_path / "survey"), None, False)
