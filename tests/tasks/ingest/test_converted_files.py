"""Files that another program converted, expanded or extracted, and files that an earlier release indexed."""

import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from support.cards import (
    RATE_HZ,
    SERIAL,
    encode_audio,
    get_column,
    get_problem_kinds,
    make_audiomoth,
    make_guano,
    make_info,
    make_noise,
    make_wamd,
    make_wav,
)

from dawnchorus.core.audio.clips import Clip, encode_clip
from dawnchorus.core.audio.reader import open_audio
from dawnchorus.tasks.ingest import inspection
from dawnchorus.tasks.ingest.file_names import parse_file_name

COMMENT = f"Recorded at 05:30:00 14/05/2024 (UTC+2) by AudioMoth {SERIAL} at medium gain while battery was 4.5V."
START = datetime(2024, 5, 14, 5, 30)
EVENT_ID = "0123456789abcdef"


def add_id3(frame_id, body):
    frame = frame_id + len(body).to_bytes(4) + bytes(2) + body
    return b"ID3\3\0\0\0\0" + bytes(divmod(len(frame), 128)) + frame + encode_audio(make_noise(1, 3), "MP3")


def make_described_flac(samples):
    """ffmpeg stores the comment as DESCRIPTION, which libsndfile cannot write."""
    return encode_audio(samples, title=f"XXXXXX{COMMENT}").replace(b"title=XXXXXX", b"DESCRIPTION=")


def set_flac_length(encoded, frames):
    return encoded[:22] + frames.to_bytes(4) + encoded[26:]


CONVERTED_FILES = {
    "description.flac": lambda: make_described_flac(make_noise(1)),
    "title.ogg": lambda: encode_audio(make_noise(1), "OGG", title=COMMENT),
    "txxx.mp3": lambda: add_id3(b"TXXX", b"\0comment\0" + COMMENT.encode()),
    "utf16.mp3": lambda: add_id3(b"COMM", b"\1eng\xff\xfe\0\0" + COMMENT.encode("utf-16")),
}


@pytest.mark.parametrize("name", CONVERTED_FILES)
def test_audiomoth_comment_in_a_converted_file(card_setup, name):
    card_setup.write_file(name, CONVERTED_FILES[name]())
    row = card_setup.get_only_recording()
    assert (row["recorder"], row["clock_time"], row["stated_offset_s"], row["battery_v"]) == (SERIAL, START, 7200, 4.5)


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize("name", CONVERTED_FILES)
def test_file_of_an_earlier_release_keeps_its_id_and_site(card_setup, monkeypatch, name, is_moved):
    path = card_setup.write_file(f"north/20240514_053000_{name}", CONVERTED_FILES[name]())
    with monkeypatch.context() as patch:
        patch.setattr(inspection, "_PARSER_VERSION", 1)
        patch.setattr(inspection, "parse_copied_comment", lambda text: None)
        before = card_setup.resolve_metadata(site="Jura", utc_offset="+00:00")
    index_path = card_setup.survey.data / "catalogue.parquet"
    pl.read_parquet(index_path.read_bytes()).drop("is_legacy").write_parquet(index_path)
    if is_moved:
        card_setup.write_file(f"archive/{path.name}", path.read_bytes())
        path.unlink()
    after = card_setup.resolve_metadata()
    columns = ("recording_id", "recorder", "site")
    assert after.recordings.select(columns).rows() == before.recordings.select(columns).rows()
    assert [get_column(state, "started_utc")[0].hour for state in (before, after)] == [5, 3]


def test_converted_and_expanded_copies_count_once(card_setup):
    samples = make_noise(1, 4)
    card_setup.write_file(
        "20240514_053000T.WAV", make_wav(samples, before=make_audiomoth("05:30:00 14/05/2024 (UTC+2)"))
    )
    card_setup.write_file("flac/a.flac", make_described_flac(samples))
    card_setup.write_file("mp3/a.mp3", CONVERTED_FILES["txxx.mp3"]())
    header = make_info("Expanded from 20240514_053000T.WAV as file 2 of 2.", f"AudioMoth {SERIAL}")
    for name, seed in (("20240514_053002.WAV", 2), ("20240514_063002.WAV", 3)):
        card_setup.write_file(f"expanded/{name}", make_wav(make_noise(seed, 2), before=header))
    assert [path[-12:] for path in get_column(card_setup.scan_cards(), "path")] == ["_053000T.WAV", "4_063002.WAV"]


@pytest.mark.parametrize(
    ("comment", "settings", "has_gap", "is_triggered"),
    [
        ("Expanded from 20240514_053000T.WAV as file 1 of 2.", None, True, True),
        ("Split from 20240514_053000.WAV as file 1 of 2.", None, True, True),
        ("Split from 20240514_053000.WAV as file 1 of 2.", None, False, False),
        ("Split from 20240514_053000.WAV as file 1 of 2.", "48000 GAIN 2 AMP 512 0", False, True),
        ("Split from 20240514_053000.WAV as file 1 of 2.", "48000 GAIN 2", True, False),
        (COMMENT, None, True, False),
    ],
)
def test_expanded_file_is_triggered(card_setup, comment, settings, has_gap, is_triggered):
    samples = make_noise(1, 3)
    samples[RATE_HZ : RATE_HZ * (1 + has_gap)] = 0
    guano = make_guano(f"OAD|Recording Settings:{settings}") if settings else b""
    path = card_setup.write_file("20240514_053000.WAV", make_wav(samples, before=make_info(comment), after=guano))
    with open_audio(path) as audio:
        assert audio.is_triggered == is_triggered
    assert get_problem_kinds(card_setup.scan_cards()) == ["triggered"] * is_triggered


@pytest.mark.parametrize("declared", [0, 100, 40_000, 4096 * 19])
def test_flac_is_decoded_beyond_its_declared_length(card_setup, declared):
    samples = make_noise(1, 10)
    path = card_setup.write_file("a.flac", set_flac_length(encode_audio(samples), declared))
    with open_audio(path, card_setup.get_only_recording()["recording_id"]) as audio:
        actual = audio.read(0, audio.frames)
    assert len(actual) >= len(samples) - (declared == 0)
    assert np.array_equal(actual, samples[: len(actual)] / 32_768)
    assert get_problem_kinds(card_setup.scan_cards()) == ["unfinished_header"] * (declared > 0)


def test_id_of_an_understated_flac_is_that_of_its_declared_part(card_setup):
    samples = make_noise(1, 10)
    path = card_setup.write_file("a.flac", encode_audio(samples[:40_000]))
    before = card_setup.get_only_recording()
    path.write_bytes(set_flac_length(encode_audio(samples), 40_000))
    assert card_setup.get_only_recording() == before | {"duration_s": 10}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("WGS84,50.1,-1.5", (50.1, -1.5)), ("WGS 84, -5.1, 1.5, 80", (-5.1, 1.5)), ("WGS84,0.0,-0.0", (None, None))],
)
def test_signed_wamd_position(card_setup, text, expected):
    card_setup.write_file("a.wav", make_wav(make_noise(1), after=make_wamd({0x14: text})))
    row = card_setup.get_only_recording()
    assert (row["stated_latitude"], row["stated_longitude"]) == expected


@pytest.mark.parametrize("separator", [":", "_", "-", "", "\uf03a", "\ua789", "%3A"])
@pytest.mark.parametrize("stream", [None, "RTSP_12"])
def test_birdnet_pi_name(separator, stream):
    fields = parse_file_name("-".join(filter(None, ["2024-05-14-birdnet", stream, separator.join(["05", "30", "00"])])))
    assert (fields.clock.time, fields.clock.offset_s, fields.prefix) == (START, None, stream)


@pytest.mark.parametrize("fraction", ["250", "250000", ".250"])
def test_frontier_labs_name_with_fraction(fraction):
    fields = parse_file_name(f"S20240514T053000{fraction}-0300_E20240514T053010{fraction}-0300_+46.5000+006.1000")
    assert (fields.clock.time, fields.clock.offset_s) == (START.replace(microsecond=250_000), -10_800)
    assert (fields.position, fields.prefix) == ((46.5, 6.1), None)


def test_clips_are_skipped_with_one_problem_per_directory(card_setup):
    names = [
        f"ours/Jura_20240514_053000_{EVENT_ID}.wav",
        f"ours/Jura_undated_{EVENT_ID} (1).wav",
        f"ours/{EVENT_ID}.flac",
        "ours/1_12500_13500.flac",
        "birdnet/0.913_2_S4A03895_20190522_060000_3.0s_6.0s.wav",
        "birdnet/1.000_12_owl.wav",
        "birdnet/Mésange_charbonnière-78-2024-05-02-birdnet-RTSP_1-18_14_08.wav",
        "birdnet/bubo_bubo_80p_20210102T150405Z.wav",
    ]
    paths = [card_setup.write_file(name, seed) for seed, name in enumerate(names)]
    for container in ("WAV", "FLAC"):
        clip = encode_clip(Clip(make_noise(1)[:, 0] / 32_768, RATE_HZ, 0), container)
        paths.append(card_setup.write_file(f"ours/owl_20240514_053000.{container}", clip))
    card_setup.write_file("ours/1_20240514_053000.wav", 20)
    card_setup.write_file(f"20240514_053000_x/a_20240514_053000_{EVENT_ID}.wav", make_wav(make_noise(21, 60)))
    inventory = card_setup.scan_cards()
    assert len(inventory.recordings) == 2
    assert [(path, kind, re.findall(r"\d+", message)) for path, kind, message in inventory.problems.rows()] == [
        (str(card_setup.cards / "birdnet"), "clips", ["4"]),
        (str(card_setup.cards / "ours"), "clips", ["6"]),
    ]
    for path in paths:  # training reads labelled clips this way
        with open_audio(path) as audio:
            assert audio.frames == RATE_HZ
        path.unlink()
    assert get_problem_kinds(card_setup.scan_cards()) == []
