"""Clips near speech are withheld, their detections are not, and stored clips remain without the card."""

import io
import json
import re
import shutil
import subprocess

import duckdb
import numpy as np
import polars as pl
import pytest
import soundfile
import soxr
from support.surveys import build_survey

from dawnchorus.core.storage.clip_files import list_example_clip_ids
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export.example_clips import store_examples
from dawnchorus.tasks.export.formats import export_survey
from dawnchorus.tasks.export.privacy import SpeechGuard
from dawnchorus.tasks.export.selection import Selection
from dawnchorus.tasks.report.page import write_report


def synthesize_speech(rate_hz):
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not on the PATH")
    command = [
        "espeak-ng",
        "--stdout",
        "-v",
        "en-gb-scotland",
        "My number is seven four two, and the key is under the pot.",
    ]
    samples, source_rate_hz = soundfile.read(
        io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)
    )
    return soxr.resample(samples, source_rate_hz, rate_hz)


def read_examples(page):
    return json.loads(re.search(r'id="report-data"[^>]*>(.*?)</script>', page.read_text(encoding="utf-8"))[1])[
        "examples"
    ]


def test_speech_is_withheld_and_stored_clips_remain_without_the_card(demo_survey, tmp_path):
    with connect_database(demo_survey) as database:
        (morning_path,) = database.sql("SELECT path FROM detections WHERE common_name = 'Common Cuckoo'").fetchall()[0]
    birds, rate_hz = soundfile.read(morning_path, always_2d=True)
    birds, voice = birds[:, 0], synthesize_speech(rate_hz)
    voices = np.resize(voice, len(birds))
    card = tmp_path / "card"
    card.mkdir()
    # The voice is on the second channel of the middle file; the three files are contiguous.
    for start, first, second in [("070000", 1.0, 0), ("070015", 0.9, 0.5), ("070030", 0.8, 0)]:
        channels = np.column_stack([first * birds, 0.5 * birds + second * voices * birds.std() / voices.std()])
        soundfile.write(card / f"SM1_20240514_{start}.wav", channels, rate_hz)
    survey = build_survey(tmp_path / "survey", card, latitude=43.8, longitude=5.3, utc_offset="+02:00", report=True)
    with connect_database(survey) as database:
        detections = database.sql("SELECT *, second(time_local) AS at_s FROM detections").pl()
    near_speech_ids = set(detections.filter(pl.col("at_s").is_between(10, 35))["event_id"])
    assert detections.filter(pl.col("at_s").is_between(15, 29)).height

    examples = read_examples(survey.reports / "index.html")
    assert examples and not near_speech_ids & (
        {example["event_id"] for example in examples} | list_example_clip_ids(survey)
    )
    directory, _ = export_survey(survey, "clips", tmp_path / "clips", limit=0)
    clips = pl.read_csv(directory / "clips.csv", infer_schema=False)
    assert set(clips.filter(pl.col("event_id").is_in(near_speech_ids))["status"]) == {"withheld"}
    assert len(list(directory.rglob("*.wav"))) == clips.filter(status="written").height > 0

    shutil.rmtree(card)
    shutil.rmtree(survey.root / "clips" / "previews")
    assert read_examples(write_report(survey)) == examples
    assert len(list(export_survey(survey, "clips")[0].rglob("*.wav"))) == len(examples)


def test_stored_clips_are_used_when_the_best_detections_are_on_erased_cards(demo_survey, tmp_path):
    survey = Survey.open(shutil.copytree(demo_survey.root, tmp_path / "survey"))
    with duckdb.connect(export_survey(survey, "snapshot", tmp_path)[0]) as database:
        database.execute("""
            UPDATE best_detections SET event_id = 'new' || event_id, path = 'erased.wav';
            CREATE TABLE speech_windows (recording_id TEXT, start_s DOUBLE, end_s DOUBLE, speech FLOAT);
        """)
        examples, _ = store_examples(survey, Selection(database))
    assert {example["event_id"] for example in examples} == list_example_clip_ids(demo_survey) != set()


def test_unanalysed_audio_is_not_treated_as_free_of_speech():
    with duckdb.connect() as database:
        database.execute("""
            CREATE TABLE recordings AS SELECT
                'a' AS recording_id, 'Wood' AS site, TIMESTAMP '2024-05-14' AS started_local,
                60::DOUBLE AS duration_s, true AS is_timed;
            CREATE TABLE analysed_spans (recording_id TEXT, start_s DOUBLE, end_s DOUBLE);
            INSERT INTO analysed_spans VALUES ('a', 0, 9), ('a', 30, 36);
            CREATE TABLE speech_windows (recording_id TEXT, start_s DOUBLE, end_s DOUBLE, speech FLOAT);
            INSERT INTO speech_windows VALUES ('a', 0, 3, 0), ('a', 30, 33, 0), ('a', 33, 36, NULL);
        """)
        guard = SpeechGuard.from_database(database, ["a", "b"])
    assert guard.is_analysed("a", 1, 9) and guard.is_analysed("a", 30, 36)
    assert not any(guard.is_analysed(*span) for span in [("a", 7, 10), ("a", 35, 38), ("b", 0, 3)])
    assert guard.has_speech("a", 25, 28) and not guard.has_speech("a", 1, 4)
