import shutil

import numpy as np
import polars as pl
import pytest
import soundfile
from support.surveys import build_survey

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, WINDOW_SAMPLES
from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.survey import Survey, save_settings
from dawnchorus.core.taxonomy import get_class_indices
from dawnchorus.flows.refresh import refresh
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.probability import sigmoid
from dawnchorus.tasks.batches import planning
from dawnchorus.tasks.batches.analysis import analyse_batch
from dawnchorus.tasks.classification.scoring import classify_shards, load_classification, plan_classification
from dawnchorus.tasks.detection.measures import PATCH_BAND_HZ
from dawnchorus.tasks.simulate import noise, voices
from dawnchorus.tasks.training.training import load_snapshot

LOCATION = {"latitude": 46.5, "longitude": 6.1, "utc_offset": "+02:00"}
CUCKOO, GREAT_TIT = "Cuculus canorus", "Parus major"


def create_songs(duration_s=20, seed=0):
    rng = np.random.default_rng(seed)
    samples = noise.generate_background(duration_s, rng)
    for start_s in range(1, duration_s - 6, 9):
        song = (voices.cuckoo, voices.great_tit)[start_s % 2](rng)
        samples[start_s * SAMPLE_RATE_HZ :][: len(song)] += song
    return samples


def create_second_bird(duration_s, seed, level_db):
    return np.resize(voices.great_tit(np.random.default_rng(seed)), duration_s * SAMPLE_RATE_HZ)


def write_card(directory, *signals):
    directory.mkdir()
    for hour, samples in enumerate(signals):
        soundfile.write(directory / f"A_20240520_{hour + 5:02}0000.wav", samples, SAMPLE_RATE_HZ, "FLOAT")
    return directory


def query_rows(survey, sql):
    with connect_database(survey) as database:
        return database.sql(sql).fetchall()


def read_candidates(survey):
    return query_rows(survey, "select event_id, scientific_name, confidence from candidates order by all")


@pytest.fixture
def survey(tmp_path):
    return build_survey(tmp_path / "survey", write_card(tmp_path / "card", create_songs()), **LOCATION)


def test_window_scores_equal_birdnets_output(survey):
    scores = query_rows(survey, "select end_s - 3, scientific_name, confidence from window_scores")
    windows = np.array([create_songs()[round(start_s * SAMPLE_RATE_HZ) :][:WINDOW_SAMPLES] for start_s, *_ in scores])
    expected = sigmoid(load_backbone().run_inference(windows).logits)
    assert {CUCKOO, GREAT_TIT} <= {name for _, name, _ in scores}
    for (_, name, confidence), row in zip(scores, expected, strict=True):
        assert confidence == pytest.approx(row[get_class_indices()[name]], abs=1e-3)


def test_each_call_is_classified_in_its_own_band(survey):
    bands = query_rows(
        survey, "select scientific_name, min(low_hz), max(high_hz) from detections group by all order by all"
    )
    assert [name for name, *_ in bands] == [CUCKOO, GREAT_TIT]
    assert bands[0][2] < 2000 < bands[1][1]


@pytest.mark.parametrize("create_interference", [noise.generate_insect_chorus, noise.generate_rain, create_second_bird])
def test_simultaneous_sounds_are_not_classified_as_the_singing_bird(tmp_path, create_interference):
    call = voices.cuckoo(np.random.default_rng(0))[: round(0.9 * SAMPLE_RATE_HZ)]
    song = np.resize(
        np.pad(call, (0, 2 * SAMPLE_RATE_HZ - len(call))), 30 * SAMPLE_RATE_HZ
    ) + noise.generate_background(30)
    card = write_card(tmp_path / "card", song + create_interference(30, 1, level_db=-45))
    # Only the second bird, which sings above 3 kHz, may have detections of its own. Insects and rain must give none.
    condition = f"where scientific_name = '{CUCKOO}'" if create_interference is create_second_bird else ""
    lows_hz = query_rows(
        build_survey(tmp_path / "survey", card, **LOCATION), f"select low_hz from detections {condition}"
    )
    assert len(lows_hz) > 10 and max(lows_hz)[0] < 1500


def test_silence_and_noise_give_no_detections_and_padding_no_effort(tmp_path):
    white_noise = np.random.default_rng(0).normal(0, 0.01, 12 * SAMPLE_RATE_HZ)
    padded = np.pad(noise.generate_background(10), (0, 20 * SAMPLE_RATE_HZ))
    survey = build_survey(
        tmp_path / "survey", write_card(tmp_path / "card", white_noise, padded, white_noise * 0 + 0.1), **LOCATION
    )
    assert query_rows(survey, "select count(*) from detections") == [(0,)]
    assert query_rows(survey, "select hour, recorded_s from hourly_effort order by 1") == [(5, 12), (6, 10)]


def test_events_and_scores_do_not_depend_on_chunking(tmp_path, monkeypatch):
    card = write_card(tmp_path / "card", create_songs(50))
    whole = build_survey(tmp_path / "whole", card, **LOCATION)
    monkeypatch.setattr(planning, "MAX_CHUNK_S", 12)
    chunked = build_survey(tmp_path / "chunked", card, **LOCATION)
    assert len(load_snapshot(chunked).analysis.chunks) == 4
    for query in (
        "select * exclude (detection_id) from events",
        "from window_scores",
        "select common_name from detections",
    ):
        assert query_rows(chunked, f"{query} order by all") == query_rows(whole, f"{query} order by all") != []


def test_a_chunk_that_is_committed_twice_counts_once(tmp_path):
    survey = build_survey(
        tmp_path / "survey", write_card(tmp_path / "card", create_songs(), create_songs(seed=1)), **LOCATION
    )
    before = load_snapshot(survey)
    ids, (recording_id, path) = (
        before.metadata.recordings["recording_id"],
        before.metadata.recordings["recording_id", "path"].row(0),
    )
    names = load_classification(survey, before.analysis).read_names(ids)
    analyse_batch(survey, planning.Batch((planning.Chunk(recording_id, path, 1, 0, 20.0),)))
    after = load_snapshot(survey)
    assert len(after.analysis.shards) == 2
    assert after.analysis.read_events(ids).equals(before.analysis.read_events(ids))
    for job in plan_classification(survey, after.analysis):
        classify_shards(job)
    assert load_classification(survey, after.analysis).read_names(ids).equals(names)


def test_new_species_list_needs_no_audio_and_matches_a_fresh_run(survey, tmp_path):
    (list_path := tmp_path / "list.txt").write_text("Great Tit\nTawny Owl\n")
    fresh = build_survey(tmp_path / "fresh", tmp_path / "card", species_list=list_path, **LOCATION)
    shutil.rmtree(tmp_path / "card")
    shutil.copy(list_path, survey.species_file)
    assert read_candidates(build_survey(survey.root)) == read_candidates(fresh) != []


@pytest.mark.parametrize("listed", [[GREAT_TIT], [CUCKOO, "Strix aluco"], ["Phylloscopus sibilatrix"]])
def test_species_list_only_filters_and_needs_neither_audio_nor_features(survey, tmp_path, listed):
    relations = ("candidates", "detections", "sounds", "vocalizations")
    condition = f"where scientific_name in {(*listed, '')} order by all"
    expected = [query_rows(survey, f"from {relation} {condition}") for relation in relations]
    counts = dict(query_rows(survey, "select scientific_name, count(*) from vocalizations group by all"))
    shutil.rmtree(survey.features)
    shutil.rmtree(tmp_path / "card")
    survey.species_file.write_text("\n".join(listed))
    build_survey(survey.root)
    assert [query_rows(survey, f"from {relation} order by all") for relation in relations] == expected
    unexpected = dict(
        query_rows(survey, "select scientific_name, vocalizations from unexpected_species where vocalizations > 0")
    )
    assert unexpected == {name: count for name, count in counts.items() if name not in listed} != {}
    survey.species_file.unlink()
    assert (
        dict(query_rows(build_survey(survey.root), "select scientific_name, count(*) from vocalizations group by all"))
        == counts
    )


def test_detection_contains_its_events_and_has_the_id_of_the_strongest(survey):
    query = """
        select count(*), bool_and(e.peak_s between d.start_s - 0.06 and d.end_s + 0.06),
            arg_max(e.event_id, e.snr_db) = any_value(d.event_id)
        from detections as d join events as e using (detection_id) where scientific_name = 'Parus major'
        group by detection_id
    """
    ((event_count, are_inside, is_strongest),) = query_rows(survey, query)
    assert event_count >= 10 and are_inside and is_strongest


def test_results_are_stored_per_settings_and_restored_with_them(survey, tmp_path):
    before = read_candidates(survey)
    shutil.rmtree(tmp_path / "card")
    save_settings(survey, isolated=True)
    with pytest.raises(DawnchorusError, match=r"has changed in .*survey\.toml.* restore the settings"):
        build_survey(survey.root)
    assert read_candidates(survey) == before
    refresh(survey.root, report=False, repair=True, accept_loss=True)
    assert read_candidates(survey) == []
    save_settings(Survey(survey.root), isolated=False)
    assert read_candidates(build_survey(survey.root)) == before


def test_stored_patches_are_read_by_event_or_reported_missing(survey):
    stored = load_snapshot(Survey(survey.root))
    detections = stored.analysis.read_detections(stored.metadata.recordings["recording_id"]).sort("low_hz")
    patches = np.array(stored.analysis.find_feature_rows(detections, "patch"))
    loudest_hz = pl.Series(PATCH_BAND_HZ[patches.sum(axis=2).argmax(axis=1)])
    assert detections.select(pl.lit(loudest_hz).is_between(pl.col("low_hz") - 60, pl.col("high_hz") + 60).all()).item()
    assert loudest_hz[0] < 1000 < 3000 < loudest_hz[-1]
    shutil.rmtree(survey.features)
    with pytest.raises(DawnchorusError, match="missing or damaged"):
        stored.analysis.find_feature_rows(detections, "patch")
