"""Seeded property tests: for any bytes or name, a parser returns a value or raises its documented error."""

import contextlib
import io
from datetime import datetime

import numpy as np
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cards import RATE_HZ, make_audiomoth, make_bext, make_chunk, make_guano, make_noise, make_wamd, make_wav

from dawnchorus.core.audio.headers import parse_header
from dawnchorus.core.audio.reader import open_audio
from dawnchorus.core.errors import AudioError
from dawnchorus.core.spreadsheets.geography import parse_degrees
from dawnchorus.core.spreadsheets.values import format_offset, parse_datetime, parse_number, parse_offset_s
from dawnchorus.tasks.ingest.file_names import has_unclear_time, parse_file_name

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
times = st.datetimes(datetime(1970, 1, 1), datetime(2099, 1, 1)).map(lambda time: time.replace(microsecond=0))
offsets_s = st.integers(-24, 28).map(lambda halves: halves * 1800) | st.just(20_700)
_TOKENS = "2024 05 14 053000 99 0 24 T Z _ - + . , : / $ [ ] N W e 1e999 \u0663 \u00b2 UTC may _Tr 5B07C752"
malformed_texts = st.lists(st.sampled_from([*_TOKENS.split(), " "]) | st.text(max_size=2), max_size=14).map("".join)


@seeded
@given(
    times,
    offsets_s,
    st.from_regex(r"[A-Z][A-Z0-9-]{1,6}[A-R]", fullmatch=True),
    st.sampled_from(["%Y%m%d_%H%M%S", "%Y%m%dT%H%M%S", "%Y-%m-%d_%H-%M-%S"]),
)
def test_file_name_round_trip(time, offset_s, prefix, layout):
    facts = parse_file_name(f"{prefix}_{time:{layout}}{format_offset(offset_s)[3:].replace(':', '')}")
    assert (facts.clock.time, facts.clock.offset_s, facts.prefix) == (time, offset_s, prefix)


@seeded
@given(times, offsets_s)
def test_header_round_trip(time, offset_s):
    zone = format_offset(offset_s)
    for tags in (
        {"ICMT": f"Recorded at {time:%H:%M:%S %d/%m/%Y} ({zone})".encode()},
        {"guan": f"Timestamp:{time}{zone[3:]}".encode()},
    ):
        assert (parse_header(tags).clock.time, parse_header(tags).clock.offset_s) == (time, offset_s)


@settings(seeded, max_examples=500)
@given(malformed_texts)
def test_any_text_is_parsed_or_rejected(text):
    clock = parse_file_name(text).clock
    assert clock is None or 1900 <= clock.time.year <= 2200
    assert has_unclear_time(text) in (True, False)
    raw = text.encode()
    position = parse_header({"guan": b"Timestamp:%b\nLoc Position:%b" % (raw, raw), "SENSORUID": raw}).position
    assert position is None or abs(position[0]) <= 90
    for parse in (parse_number, parse_datetime, parse_offset_s, lambda text: parse_degrees(text, "NS")):
        with contextlib.suppress(ValueError):
            parse(text)


def generate_valid_files():
    samples = make_noise(1, 0.5)
    yield make_wav(
        samples,
        before=make_audiomoth(comment_suffix=" Amplitude threshold was 4%."),
        after=make_guano("Loc Position:1.5 2.5"),
    )
    yield make_wav(samples, after=make_wamd({1: "SM4", 5: "2024-05-14 05:30:00+02:00", 0x14: "WGS84,1,N,2,W"}))
    yield make_wav(
        samples.astype(np.float32), before=make_bext() + make_chunk(b"iXML", b"<TOTAL_FILES>2<CHANNEL_INDEX>1")
    )
    for container in ("FLAC", "MP3", "OGG", "RF64"):
        soundfile.write(buffer := io.BytesIO(), samples, RATE_HZ, format=container)
        yield buffer.getvalue()


def corrupt_bytes(original, rng):
    content = bytearray(original)
    for _ in range(rng.integers(1, 6)):
        offset = int(rng.integers(-120, rng.choice([60, 700])))
        content[offset : offset + 2] = rng.choice([b"\xff\xff", b"\x01", b"99", rng.bytes(2), rng.bytes(4)])
    return bytes(content[: rng.integers(len(content))] if rng.random() < 0.3 else content)


def test_corrupt_file_yields_a_recording_or_a_problem(card_setup):
    rng = np.random.default_rng(0)
    contents = [corrupt_bytes(original, rng) for original in generate_valid_files() for _ in range(100)]
    paths = [card_setup.write_file(f"{index}.wav", content) for index, content in enumerate(contents)]
    inventory = card_setup.scan_cards()
    assert not inventory.problems["message"].str.contains("could not be understood").any()
    reported = set(inventory.problems["path"])
    for path in paths:
        try:
            with open_audio(path) as audio:
                assert np.isfinite(audio.read(0, 20_000)).all()
        except AudioError:
            assert str(path) in reported
    assert len(card_setup.resolve_metadata().recordings) == len(inventory.recordings) > 20
