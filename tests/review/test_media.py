"""Playback, spectrograms and stored clips."""

import io
import shutil

import numpy as np
import pytest
import soundfile
from support.review_session import create_session, find_most_frequent_species, get_next_sound, record_verdict
from support.surveys import build_survey

from dawnchorus.core.storage.label_log import read_entries
from dawnchorus.review import requests
from dawnchorus.tasks.export import privacy
from dawnchorus.tasks.simulate.demo import write_demo_card

pytestmark = pytest.mark.usefixtures("no_speech")


def test_the_box_is_played_without_other_frequencies(review_survey):
    session = create_session(review_survey)
    box = get_next_sound(session, find_most_frequent_species(session))["box"] | {"low_hz": 3000, "high_hz": 4000}
    samples, rate_hz = soundfile.read(
        io.BytesIO(session.media.encode_playback(requests.PlaybackRequest(**box, only_box=True)))
    )
    power, hz = np.abs(np.fft.rfft(samples)) ** 2, np.fft.rfftfreq(len(samples), 1 / rate_hz)
    assert len(samples) / rate_hz == pytest.approx(box["end_s"] - box["start_s"], abs=0.1)
    assert power[(hz > 2300) & (hz < 4600)].sum() > 0.99 * power.sum()


def test_stored_clips_and_discover_work_after_the_card_is_erased(tmp_path):
    write_demo_card(tmp_path / "card", hours=[7])
    session = create_session(build_survey(tmp_path / "survey", tmp_path / "card"))
    stored_box = record_verdict(session, find_most_frequent_species(session), "right")["box"]
    session.media.store_clips(session.context.list_entries())
    shutil.rmtree(tmp_path / "card")
    media, page = session.media, session.discover
    assert media.encode_playback(requests.PlaybackRequest(**stored_box)).startswith(b"RIFF")
    while (response := page.list_clusters())["progress"] < 1:
        pass
    other = next(tile for tile in response["clusters"] if tile["recording_id"] != stored_box["recording_id"])
    view = media.render_view(requests.SpectrogramRequest(**other))
    assert view["image_url"].startswith("data:image/png") and "cannot be played" in view["audio_error"]
    tiles = page.find_similar_events(requests.SimilarityRequest(**other))["tiles"]
    assert other["event_id"] in [tile["event_id"] for tile in tiles[:3]]
    page.label_boxes(requests.LabelRequest(boxes=tiles[:5], label="rain"))
    assert read_entries(session.context.survey).filter(source="discover")["label"].to_list() == ["Noise"] * 5
    after = page.find_similar_events(requests.SimilarityRequest(**other))["tiles"]
    assert not {tile["event_id"] for tile in tiles[:5]} & {tile["event_id"] for tile in after}


def test_audio_with_speech_is_neither_played_nor_stored(review_survey, monkeypatch):
    monkeypatch.setattr(privacy.SpeechGuard, "has_speech", lambda *_: True)
    session = create_session(review_survey)
    box = record_verdict(session, find_most_frequent_species(session), "unsure")["box"]
    session.media.store_clips(session.context.list_entries())
    assert not list(review_survey.labels.rglob("*.flac"))
    assert "withheld" in session.media.render_view(requests.SpectrogramRequest(**box))["audio_error"]
    with pytest.raises(Exception, match="withheld"):
        session.media.encode_playback(requests.PlaybackRequest(**box))
    assert session.annotate.find_next_minute(requests.MinuteRequest())["minute"] is None
