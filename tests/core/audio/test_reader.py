"""Samples are read exactly from every format and from damaged files."""

import numpy as np
import pytest
import soundfile
from support.cards import (
    RATE_HZ,
    encode_audio,
    get_problem_kinds,
    make_audiomoth,
    make_chunk,
    make_guano,
    make_noise,
    make_wav,
)

from dawnchorus.core.audio.reader import open_audio, read_span
from dawnchorus.core.errors import AudioError


def read_all_samples(path):
    with open_audio(path) as audio:
        return audio.read(0, audio.frames + 1)


@pytest.mark.parametrize(
    ("container", "subtype", "rate_hz", "channels"),
    [
        *(("WAV", subtype, 8000, 2) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")),
        ("WAVEX", "PCM_24", 96_000, 8),
        ("RF64", "PCM_16", 8000, 4),
        ("W64", "PCM_16", 8000, 1),
        ("AIFF", "PCM_16", 8000, 1),
        ("FLAC", "PCM_24", 22_000, 3),
        ("OGG", "VORBIS", 44_100, 2),
        *(("MP3", None, rate_hz, channels) for rate_hz in (8000, 22_050, 48_000) for channels in (1, 2)),
    ],
)
def test_any_span_equals_sequential_decoding(card_setup, capfd, container, subtype, rate_hz, channels):
    path = card_setup.write_file("a.wav", encode_audio(make_noise(1, 10, channels), container, subtype, rate_hz))
    expected, _ = soundfile.read(path, dtype="float32", always_2d=True)
    with open_audio(path, card_setup.get_only_recording()["recording_id"]) as audio:
        assert (audio.sample_rate_hz, audio.frames, audio.channels) == (rate_hz, *expected.shape)
        for start in (0, 79_000, *np.random.default_rng(0).integers(0, 79_000, 10)):
            np.testing.assert_allclose(audio.read(start, 3000), expected[start : start + 3000], atol=1e-6)
        assert audio.read(90_000, 10).shape == (0, channels)
    assert (get_problem_kinds(card_setup.scan_cards()), capfd.readouterr().err) == ([], "")


def test_real_mp3s_seek_exactly(shared_data, capfd):
    for path in sorted(shared_data.glob("focal-puerto-rico/audio/*/*.mp3"))[::8]:
        expected, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        capfd.readouterr()
        np.testing.assert_allclose(read_span(path, 2, 3, 1)[0], expected[2 * rate_hz : 3 * rate_hz, 0], atol=1e-6)
        assert (len(read_all_samples(path)), capfd.readouterr().err) == (len(expected), "")


def test_mp3_without_declared_length_is_read_completely(card_setup):
    loud_then_quiet = make_noise(1, 20) * (np.arange(160_000) < 20_000)[:, None]
    encoded = encode_audio(loud_then_quiet.astype(np.int16), "MP3", rate_hz=48_000)
    path = card_setup.write_file("a.mp3", encoded[encoded.index(b"\xff\xfb", 100) :])
    assert len(read_all_samples(path)) >= 160_000


def test_span_is_clipped_to_the_file(card_setup):
    samples = make_noise(1, channels=2)
    path = card_setup.write_file("a.wav", make_wav(samples))
    actual, rate_hz = read_span(path, -1, 5, channel=2)
    assert rate_hz == RATE_HZ
    assert np.array_equal(actual, samples[:, 1] / 32_768)
    with pytest.raises(AudioError, match="no channel 3"):
        read_span(path, 0, 1, channel=3)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (0, ["unfinished_header"]),
        (44, ["unfinished_header"]),
        (8000, ["unfinished_header"]),
        (2**32 - 1, ["unfinished_header"]),
        (16_044, []),
        (32_000, ["truncated"]),
    ],
)
def test_all_audio_is_recovered_whatever_the_header_declares(card_setup, declared, expected):
    path = card_setup.write_file("a.wav", make_wav(make_noise(1), before=make_audiomoth(), declared=declared))
    assert np.array_equal(read_all_samples(path), make_noise(1) / 32_768)
    assert get_problem_kinds(card_setup.scan_cards()) == expected


@pytest.mark.parametrize(
    "after", [bytes(20_000), b"TAG" + bytes(125), make_chunk(b"cue ", bytes(9000)), make_guano("x" * 900)[:-50]]
)
def test_trailing_bytes_are_not_read_as_audio(card_setup, after):
    assert len(read_all_samples(card_setup.write_file("a.wav", make_wav(make_noise(1)) + after))) == RATE_HZ


@pytest.mark.parametrize("container", ["FLAC", "MP3", "OGG"])
@pytest.mark.parametrize("padding", [b"", b"\0"])
def test_truncated_file_is_read_up_to_the_truncation(card_setup, capfd, container, padding):
    encoded = encode_audio(make_noise(1, 20), container)
    expected = read_all_samples(card_setup.write_file("a", encoded))
    actual = read_all_samples(card_setup.write_file("a", encoded[: len(encoded) * 3 // 4] + padding * 9000))
    assert 0.6 < len(actual) / len(expected) < 0.76
    np.testing.assert_allclose(actual[:-1200], expected[: len(actual) - 1200], atol=1e-6)
    assert (get_problem_kinds(card_setup.scan_cards()), capfd.readouterr().err) == (
        ["truncated"] * (container != "OGG"),
        "",
    )


@pytest.mark.parametrize("declared", [0, 160_000])
def test_flac_with_zero_or_doubled_declared_length(card_setup, declared):
    encoded = encode_audio(make_noise(1, 10), "FLAC")
    card_setup.write_file("a.flac", encoded[:22] + declared.to_bytes(4) + encoded[26:])
    assert card_setup.get_only_recording()["duration_s"] == pytest.approx(10, abs=0.001)


def test_corrupt_flac_loses_only_the_corrupt_frames(card_setup):
    encoded, samples = encode_audio(make_noise(1, 20), "FLAC"), make_noise(1, 20) / 32_768
    with open_audio(card_setup.write_file("a.flac", encoded[:50_000] + bytes(3000) + encoded[53_000:])) as audio:
        actual = audio.read(0, audio.frames)
        assert 0 < audio.bad_samples < 3 * RATE_HZ
    assert np.all((actual == samples) | (actual == 0))
    assert np.array_equal(actual[-80_000:], samples[-80_000:])


def test_nan_is_zeroed_and_counted(card_setup):
    samples = make_noise(1).astype(np.float32) / 1000
    samples[10:13, 0] = np.nan, np.inf, -1e30
    with open_audio(card_setup.write_file("a.wav", make_wav(samples))) as audio:
        actual = audio.read(0, 100)
        assert (audio.bad_samples, actual[10:13].any(), actual[13]) == (3, False, samples[13])


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"", "empty"),
        (bytes(131_072), "empty"),
        (make_wav(make_noise(1, 0)), "empty"),
        (make_wav(make_noise(1))[:30], "empty"),
        (make_noise(1).tobytes(), "unreadable"),
        (b"fLaC" + make_noise(1).tobytes(), "unreadable"),
        (make_wav(make_noise(1), rate_hz=0), "over_limit"),
        (make_wav(make_noise(1), rate_hz=2_000_000), "over_limit"),
        (make_wav(make_noise(1), channels=65), "over_limit"),
        (make_wav(make_noise(1), channels=0), "over_limit"),
        (make_wav(make_noise(1), before=make_chunk(b"JUNK", b"") * 1001), "over_limit"),
        (make_wav(make_noise(1), before=make_chunk(b"iXML", bytes(2**24))), "over_limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_unusable_file_is_reported_and_other_files_are_read(card_setup, content, kind):
    bad = card_setup.write_file("bad.wav", content)
    card_setup.write_file("good.wav", 1)
    inventory = card_setup.scan_cards()
    assert (inventory.problems.select("path", "kind").rows(), len(inventory.recordings)) == ([(str(bad), kind)], 1)


def test_missing_or_replaced_file_is_unavailable(card_setup):
    path = card_setup.write_file("a.wav", 1)
    recording_id = card_setup.get_only_recording()["recording_id"]
    for change in (
        lambda: card_setup.write_file("a.wav", make_wav(make_noise(2, 2))),
        lambda: card_setup.write_file("a.wav", b""),
        path.unlink,
    ):
        change()
        with pytest.raises(AudioError) as raised:
            read_span(path, 0, 1, recording_id=recording_id)
        assert raised.value.kind == "unavailable"


@pytest.mark.parametrize("container", ["WAV", "FLAC", "MP3"])
def test_file_that_shrinks_while_open_is_unavailable_and_not_silence(card_setup, container):
    path = card_setup.write_file("a", encode_audio(make_noise(1, 60), container))
    with open_audio(path) as audio, pytest.raises(AudioError) as raised:
        path.write_bytes(path.read_bytes()[:9000])
        audio.read(0, audio.frames)
    assert raised.value.kind == "unavailable"
