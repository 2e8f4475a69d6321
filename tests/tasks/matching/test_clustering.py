"""Match the events that the extractor finds in simulated audio."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import soundfile
import soxr
from support.array_audio import SOURCE_M, SQUARE_M, create_sweep, extract_tables, find_sounds, render_audio

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.tasks.batches.sounds import match_and_locate_sounds
from dawnchorus.tasks.simulate import voices
from dawnchorus.tasks.simulate.scene import Call, Recorder, record


def test_duplicated_channel_does_not_change_the_count(survey):
    audio = render_audio(SQUARE_M[:1], [Call(voices.great_tit(np.random.default_rng(0)), 1, SOURCE_M)])
    alone, doubled = find_sounds(survey, [audio]), find_sounds(survey, [np.hstack([audio, audio])])
    assert len(doubled) == len(alone) >= 10
    assert set(doubled["microphones"]) == {2}


def test_notes_closer_than_the_delay_are_separate_sounds(survey):
    calls = [Call(create_sweep(5000, 3500, 0.06), 1 + 0.2 * repeat, (5, 5, 8)) for repeat in range(12)]
    audio = record(Recorder("R", SQUARE_M[:4]), calls, 0, 6, reverb_s=0.1)
    assert find_sounds(survey, [audio])["microphones"].to_list() == [4] * 12


def test_simultaneous_birds_are_separate_sounds(survey):
    # The durations differ on purpose. A high call of 0.3 s from 1.9 s reaches the two equidistant microphones together
    # with the low one, and the extractor joins them there as harmonics: matching then gets six events and gives [2, 4].
    calls = [Call(create_sweep(2000, 2600), 2, (5, 5, 5)), Call(create_sweep(6500, 5200, 0.9), 1.8, (38, 30, 5))]
    assert find_sounds(survey, [render_audio(SQUARE_M[:4], calls)])["microphones"].to_list() == [4, 4]


@pytest.mark.parametrize("split_channel", [0, 3])
def test_call_split_on_one_microphone_counts_once(survey, split_channel):
    call = Call(create_sweep(3000, 4500, 0.6), 2, (18, 19, 5))
    gapped = call.samples * (np.abs(np.arange(len(call.samples)) / SAMPLE_RATE_HZ - 0.3) / 0.04 - 2).clip(0, 1)
    audio = render_audio(SQUARE_M[:4], [call])
    audio[:, split_channel] = render_audio(SQUARE_M[:4], [replace(call, samples=gapped)])[:, split_channel]
    inputs = extract_tables(survey, [audio])
    assert len(inputs[2]) == 5
    assert match_and_locate_sounds(survey, *inputs).sounds["microphones"].to_list() == [4]


def test_a_real_flight_call_on_six_recorders_is_one_sound(survey, shared_data):
    clips = [
        soundfile.read(path, dtype="float32", always_2d=True) for path in sorted(shared_data.glob("array-six/*_?.wav"))
    ]
    inputs = extract_tables(survey, [soxr.resample(samples, rate_hz, SAMPLE_RATE_HZ) for samples, rate_hz in clips])
    clear = match_and_locate_sounds(survey, *inputs).sounds.join(inputs[2], on="event_id").filter(pl.col("snr_db") > 20)
    assert clear["microphones"].to_list() == [6]


def test_short_files_of_a_real_chorus_from_different_hours_are_not_grouped(survey, shared_data):
    clips = [
        soundfile.read(path, dtype="float32", always_2d=True)
        for path in sorted(shared_data.glob("jura-day/**/*.flac"))[21:69]
    ]
    recordings, *tables = extract_tables(
        survey, [soxr.resample(samples, rate_hz, SAMPLE_RATE_HZ) for samples, rate_hz in clips]
    )
    index = pl.int_range(pl.len())
    recordings = recordings.with_columns(
        pl.col("started_clock") + pl.duration(hours=index // 3), recorder=(index % 3).cast(str)
    )
    assert match_and_locate_sounds(survey, recordings, *tables).groups["group_id"].n_unique() == 3
