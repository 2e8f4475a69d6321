"""Each recorder's times, names and positions."""

import struct
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support.cards import (
    RATE_HZ,
    SERIAL,
    encode_audio,
    get_column,
    get_problem_kinds,
    make_audiomoth,
    make_bext,
    make_chunk,
    make_guano,
    make_info,
    make_noise,
    make_wamd,
    make_wav,
)

from dawnchorus.core.audio.reader import open_audio
from dawnchorus.tasks.ingest.inventory import scan_cards

DAWN = datetime(2024, 5, 14, 5, 30)


def test_real_recorders(shared_data, card_setup):
    inventory = scan_cards(card_setup.survey, [shared_data / "recorders"])
    columns = ("path", "recorder", "clock_time", "stated_offset_s", "stated_longitude", "duration_s")
    rows = {
        Path(path).name[:12]: (recorder, str(time), offset_s, longitude, round(duration_s, 2))
        for path, recorder, time, offset_s, longitude, duration_s in inventory.recordings.select(columns).iter_rows()
    }
    assert rows == {
        "242A26046036": ("242A2604603691DD", "2025-05-03 03:14:00", 0, 4.474776, 30),
        "metadata.wav": (SERIAL, "2020-04-04 10:25:00", 0, None, 14.97),
        "AudiomothNoB": ("24E144055E080032", "2024-09-03 19:31:30", 3600, None, 10),  # 0.1 s as it is stored
        "ABMI-1046-NW": ("S4A17781", "2024-03-13 11:00:10", -21_600, -115, 22.2),
        "A101_1.WAV": ("GR1112089007", "2018-12-31 12:40:00", None, None, 5),
        "Scene_1_2AG-": ("broadcast-wav (ZOOM F8)", "2019-02-13 22:40:18", None, None, 11),
        "STE-000.wav": ("broadcast-wav (ZOOM Handy Recorder H4n)", "2023-11-05 17:54:35", None, None, 5.05),
    }
    assert get_problem_kinds(inventory) == ["triggered"]


@pytest.mark.parametrize(
    ("card", "recorders", "start"), [("array-nine", 9, "2020-06-17 09:00"), ("array-six", 7, "2021-09-24 06:52")]
)
def test_real_arrays_are_separate_recorders(shared_data, card_setup, card, recorders, start):
    recordings = scan_cards(card_setup.survey, [shared_data / card]).recordings
    assert recordings["recorder"].n_unique() == len(recordings) == recorders
    assert {str(time)[:16] for time in recordings["clock_time"]} == {start}


def test_real_logs(shared_data, card_setup):
    logs = shared_data / "recorders" / "sidecars"
    for card, log, name in [
        ("a", "audiomoth-1.4.4/CONFIG.TXT", "20240514/20240514_053000.WAV"),
        ("b", "audiomoth-1.8.0/CONFIG.TXT", "20240514_053000.WAV"),
        ("c", "bar-lt/GPS_log.csv", "20190919_Dawn/20190919_110000_REC.wav"),
        ("d", "song-meter-3/SM304290_A_Summary.txt", "Data/SM304290_0+1_20211001_130000.wav"),
    ]:
        card_setup.write_file(f"{card}/{Path(log).name}", (logs / log).read_bytes())
        card_setup.write_file(f"{card}/{name}", ord(card))
    inventory = card_setup.scan_cards()
    assert get_column(inventory, "recorder") == ["243B1F075C7A37BE", "24F3190361DA3578", "c", "SM304290"]
    assert get_column(inventory, "stated_offset_s") == [37_800, 36_000, None, None]
    assert get_column(inventory, "stated_latitude") == [None, None, -27.3886, None]
    assert get_column(inventory, "battery_v") == [None, None, None, 4.4]


def test_log_copied_after_the_audio_is_used(card_setup):
    card_setup.write_file("card/Data/S5A00032_20240514_053000.wav", 1)
    assert card_setup.get_only_recording()["stated_longitude"] is None
    lines = (
        "DATE,TIME,LAT,NS,LON,EW,POWER(V),TEMP(C),#ACFILES\n2024-May-14,05:30:00,42.43068,N,71.45617,W,4.107,25.1,0\n"
    )
    card_setup.write_file("card/S5A00032_Summary_1.txt", lines.encode() * 2)
    assert [card_setup.get_only_recording()[name] for name in ("stated_longitude", "temperature_c")] == [
        -71.45617,
        25.1,
    ]


def test_config_of_current_firmware(card_setup):
    card_setup.write_file(
        "CONFIG.TXT", f"Device ID   : {SERIAL}\r\nDevice time : 2024-05-01 12:00:00 (UTC-3:30)\r\n".encode()
    )
    card_setup.write_file("20240514_053000.WAV", 1)
    assert [card_setup.get_only_recording()[name] for name in ("recorder", "stated_offset_s")] == [SERIAL, -12_600]


@pytest.mark.parametrize(
    "header",
    [
        make_guano(
            "Model:Song Meter Mini", "Serial:SMA1", "Timestamp:2024-05-14 05:30:00+1:00", "Loc Position:54.7 -1.5\0"
        ),
        make_wamd({1: "SM4", 2: "SMA1\0", 5: "2024-05-14 05:30:00.000+01:00", 0x14: "WGS84,54.7,N,1.5,W,30"}),
    ],
)
def test_song_meter_headers(card_setup, header):
    card_setup.write_file("renamed.wav", make_wav(make_noise(1), after=header))
    row = card_setup.get_only_recording()
    assert (row["recorder"], row["clock_time"], row["stated_offset_s"]) == ("SMA1", DAWN, 3600)
    assert (row["stated_latitude"], row["stated_longitude"], row["duration_s"]) == (54.7, -1.5, 1)


def test_song_meter_file_without_header_inherits_its_recorder(card_setup):
    card_setup.write_file(
        "Data/NW_20240514_053000.wav",
        make_wav(make_noise(1), after=make_wamd({2: "S4A1", 5: "2024-05-14 05:30:00+01:00"})),
    )
    card_setup.write_file("Data/NW_20240514_063000.wav", make_wav(make_noise(2), declared=0))
    assert card_setup.scan_cards().recordings.select("recorder", "stated_offset_s").rows() == [("S4A1", 3600)] * 2


def test_bar_lt_comments(card_setup):
    path = card_setup.cards / "rec [1].flac"
    soundfile.write(path, make_noise(1), RATE_HZ)
    tags = [b"RecordingStart=2024-05-14T05:30:00+1000", b"SensorUid=00008488", b"SensorLocation=[-27.38+152.87]"]
    body = struct.pack("<II", 0, len(tags)) + b"".join(struct.pack("<I", len(tag)) + tag for tag in tags)
    plain = path.read_bytes()
    after_comments = 46 + int.from_bytes(plain[43:46])
    path.write_bytes(plain[:43] + len(body).to_bytes(3) + body + plain[after_comments:])
    row = card_setup.get_only_recording()
    assert (row["recorder"], row["clock_time"], row["stated_offset_s"]) == ("00008488", DAWN, 36_000)
    assert row["stated_longitude"] == 152.87


def test_bugg_is_named_by_its_directory(card_setup):
    path = card_setup.write_file("proj_x/bugg_RPiID-10000000abc/conf_1/2024-05-14T05_30_00.000Z.mp3", b"")
    soundfile.write(path, make_noise(1), RATE_HZ)
    assert [card_setup.get_only_recording()[name] for name in ("recorder", "clock_time", "duration_s")] == [
        "RPiID-10000000abc",
        DAWN,
        1,
    ]


@pytest.mark.parametrize("is_converted", [False, True])
def test_triggered_file_is_expanded_to_its_timeline(card_setup, is_converted):
    first, second = (
        make_noise(1)[: 12 + 256],
        make_noise(2)[:512],
    )  # the header's 488 bytes and 12 samples fill one block
    marker = np.zeros((256, 1), np.int16)
    marker[:32, 0] = [1 if 100 >> bit & 1 else -1 for bit in range(32)]
    header = make_audiomoth(comment_suffix=" Amplitude threshold was 4%.")
    samples = np.concatenate([first, marker, second])
    if is_converted:
        path = card_setup.write_file("20240514_053000T.flac", encode_audio(samples))
    else:
        path = card_setup.write_file("renamed.WAV", make_wav(samples, before=header))
    expected = np.concatenate([first, np.zeros((25_600, 1)), second]) / 32_768
    assert card_setup.get_only_recording()["duration_s"] == len(expected) / RATE_HZ
    with open_audio(path, card_setup.get_only_recording()["recording_id"]) as audio:
        assert audio.is_triggered
        assert np.array_equal(audio.read(0, 10**6), expected)
        assert np.array_equal(audio.read(25_800, 100), expected[25_800:25_900])


def test_triggered_file_in_a_lossy_format_is_refused(card_setup):
    card_setup.write_file("20240514_053000T.mp3", encode_audio(make_noise(1), "MP3"))
    assert get_problem_kinds(card_setup.scan_cards()) == ["unsupported_format"]


@pytest.mark.parametrize("order", [("raw", "sync"), ("sync", "raw")])
def test_raw_and_synchronized_copies_count_once(card_setup, order):
    card_setup.write_file("raw/20240514_053000.WAV", make_wav(make_noise(1), before=make_audiomoth()))
    synced = card_setup.write_file(
        "sync/20240514_053000_SYNC.WAV", make_wav(make_noise(1)[:-3], before=make_audiomoth())
    )
    inventory = [card_setup.scan_cards(card) for card in order][-1]
    assert (get_column(inventory, "path"), get_column(inventory, "is_synchronized")) == ([str(synced)], [True])


def test_name_corrects_the_hour_of_firmware_1_2_2(card_setup):
    card_setup.write_file(
        "20240514_053000.WAV", make_wav(make_noise(1), before=make_audiomoth("04:30:00 14/05/2024 (UTC+5:30)"))
    )
    assert (card_setup.get_only_recording()["clock_time"], card_setup.get_only_recording()["stated_offset_s"]) == (
        DAWN,
        19_800,
    )


def test_header_time_overrides_name_time_and_is_reported(card_setup):
    card_setup.write_file("20240601_120000.WAV", make_wav(make_noise(1), before=make_audiomoth()))
    assert (card_setup.get_only_recording()["clock_time"], get_problem_kinds(card_setup.scan_cards())) == (
        DAWN,
        ["time_conflict"],
    )


def test_split_take_is_one_recorder_with_a_microphone_for_each_track(card_setup):
    for seed, track in enumerate(("Tr1", "Tr2", "Tr3_4", "TrL_R", "Tr1_D")):
        card_setup.write_file(
            f"F8/T001.TAKE/T001_{track}.WAV",
            make_wav(make_noise(seed, channels=1 + ("_4" in track)), before=make_bext()),
        )
    assert sorted(card_setup.resolve_metadata().microphones["microphone"]) == ["F8:1", "F8:2", "F8:3", "F8:4"]
    assert get_problem_kinds(card_setup.scan_cards()) == ["mix_track"] * 2


def test_continuation_files_have_consecutive_times(card_setup):
    for seed, name in enumerate(("T001", "T001_0001", "T001_0002")):
        card_setup.write_file(
            f"{name}.WAV",
            make_wav(make_noise(seed, 2), before=make_bext(frames_since_midnight=19_800 * RATE_HZ + 4000)),
        )
    assert get_column(card_setup.scan_cards(), "clock_time") == [DAWN + timedelta(seconds=s) for s in (0.5, 2.5, 4.5)]


def test_editor_export_time_is_ignored(card_setup):
    card_setup.write_file(
        "edit.wav",
        make_wav(make_noise(1), before=make_bext("REAPER") + make_info("Nice owl") + make_chunk(b"odd ", b"x")),
    )
    assert card_setup.get_only_recording()["clock_time"] is None


def test_formats_that_need_converting_are_reported(card_setup):
    card_setup.write_file("a.w4v", make_wav(make_noise(1), encoding=0x5741))
    card_setup.write_file("b.wac", b"WAac" + bytes(500))
    card_setup.write_file("c.m4a", bytes(4) + b"ftypM4A " + bytes(500))
    messages = card_setup.scan_cards().problems.filter(kind="unsupported_format")["message"]
    assert ["Kaleidoscope" in message for message in messages] == [True, True, False]


def test_system_files_are_skipped_and_audio_is_detected_by_content(card_setup):
    for seed, name in enumerate(["._a.wav", ".Trashes/a.wav", "System Volume Information/a.wav", "$RECYCLE.BIN/a.wav"]):
        card_setup.write_file(name, seed)
    for name in ("notes.txt", "x.sm4dump", "photo.jpg"):
        card_setup.write_file(name, b"\xff\xd8" + make_noise(9).tobytes())
    audio_paths = [
        card_setup.write_file(name, seed) for seed, name in enumerate(("data", "really_wav.flac", "z.txt"), 10)
    ]
    inventory = card_setup.scan_cards()
    assert (get_column(inventory, "path"), get_problem_kinds(inventory)) == (list(map(str, audio_paths)), [])
