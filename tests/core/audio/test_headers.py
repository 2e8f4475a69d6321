"""Parsing recorder headers."""

from datetime import datetime

import pytest
from support.cards import SERIAL

from dawnchorus.core.audio.headers import parse_header

DAWN = datetime(2024, 5, 14, 5, 30)
RECORDER_PHRASE = f"by AudioMoth {SERIAL}"


@pytest.mark.parametrize(
    ("comment_tail", "offset_s", "battery_v", "temperature_c"),
    [
        (f"{RECORDER_PHRASE} at gain setting 2 while battery state was 4.7V", 0, 4.7, None),
        (f"(UTC) {RECORDER_PHRASE} at gain setting 2 while battery state was < 3.6V", 0, 3.6, None),
        (f"(UTC+5:30) {RECORDER_PHRASE} at gain setting 2 while battery state was less than 3.6V.", 19_800, 3.6, None),
        (
            f"(UTC-0:30) {RECORDER_PHRASE} at low gain setting while battery state was 4.0V and temperature was -4.5C.",
            -1800,
            4,
            -4.5,
        ),
        ("(UTC-5) during deployment 41C351E84E9996C2 using external microphone at high gain", -18_000, None, None),
        (
            f"(UTC+10) {RECORDER_PHRASE} while battery was greater than 4.9V. Recording stopped due to low voltage.",
            36_000,
            4.9,
            None,
        ),
    ],
)
def test_audiomoth_comments(comment_tail, offset_s, battery_v, temperature_c):
    facts = parse_header(
        {"ICMT": f"Recorded at 05:30:00 14/05/2024 {comment_tail}".encode(), "IART": RECORDER_PHRASE[3:].encode()}
    )
    assert (facts.clock.time, facts.clock.offset_s, facts.serial) == (DAWN, offset_s, SERIAL)
    assert (facts.battery_v, facts.temperature_c) == (battery_v, temperature_c)
