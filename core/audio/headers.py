"""Parse the headers that recorders write. To support a new one, write a parser and add it to HEADER_PARSERS."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from dawnchorus.core.audio.stream import Tags
from dawnchorus.core.spreadsheets.values import parse_offset_s

_TIMESTAMP = re.compile(r"(?a)(\d{4})-?(\d\d)-?(\d\d)[T ](\d\d):?(\d\d):?(\d\d)(\.\d+)? ?(Z|[+-]\d\d?(?::?\d\d)?)?")
_DEGREES = r"([+-]?\d{1,3}(?:\.\d+)?)"
_SIGNED_POSITION = re.compile(rf"(?:[A-Za-z][\w -]*,[ ,]*)?{_DEGREES}(?:[ ,]+|(?=[+-])){_DEGREES}", re.ASCII)
_COMPASS_POSITION = re.compile(rf"{_DEGREES} *, *([NS]) *, *{_DEGREES} *, *([EW])", re.ASCII | re.IGNORECASE)
_AUDIOMOTH_TIME = re.compile(
    r"Recorded at (\d\d):(\d\d):(\d\d)(\.\d{1,6})? (\d\d)/(\d\d)/(\d{4})(?: \((UTC[^)]{0,8})\))?", re.ASCII
)
_WAMD_FIELDS = {1: "model", 2: "serial", 4: "prefix", 5: "start", 6: "first_fix", 0x14: "position", 0x15: "temperature"}
# These programs write the time of the export into the bext chunk.
_EDITORS = re.compile(r"adobe|audacity|cubase|izotope|lavf|libsndfile|logic|nuendo|pro ?tools|reaper|wavelab", re.I)


@dataclass(frozen=True)
class Clock:
    time: datetime
    offset_s: int | None
    source: str


@dataclass(frozen=True)
class RecordingFields:
    """What a header, a file name or a sidecar file states about a recording. None means not stated."""

    clock: Clock | None = None
    make: str | None = None
    serial: str | None = None
    prefix: str | None = None  # the recorder's configured name, which need not be unique
    position: tuple[float, float] | None = None
    track: int | None = None  # the recorder's input that the file's first channel came from
    is_synchronized: bool | None = None
    battery_v: float | None = None
    temperature_c: float | None = None


def parse_header(tags: Tags) -> RecordingFields:
    return merge_facts(*(parse(tags) for parse in HEADER_PARSERS)) if tags else RecordingFields()


def parse_copied_comment(header_text: bytes) -> RecordingFields | None:
    """Parse an AudioMoth's comment in any tag of a converted file. Unlike `parse_header`, it affects no id."""
    has_comment = b"Recorded at " in header_text or b"AudioMoth " in header_text
    return _parse_audiomoth_text(header_text.decode("latin-1")) if has_comment else None


def merge_facts(*sources: RecordingFields | None) -> RecordingFields:
    """Take each field from the first source that states it."""
    merged: dict[str, Any] = {}
    for facts in filter(None, sources):
        merged = {name: value for name, value in vars(facts).items() if value is not None} | merged
    return RecordingFields(**merged)


def decode_text(raw: bytes) -> str:
    return raw[:65_536].partition(b"\0")[0].decode("utf-8", "replace").strip()


def sanitize_name(text: str | None) -> str | None:
    """Make a serial number or model name safe to display and to store in a table."""
    return " ".join("".join(filter(str.isprintable, (text or "")[:80])).split()) or None


def create_clock(parts: Iterable[str | int], source: str, zone: str = "", fraction_s: float = 0) -> Clock | None:
    """`parts` are year, month, day, hour, minute and second. Return None if they are not a valid time."""
    year, month, day, hour, minute, second = map(int, parts)
    if (hour, minute, second) > (24, 0, 0) or minute > 59 or second > 59 or not 1900 <= year <= 2200:
        return None
    try:
        time = datetime(year, month, day) + timedelta(hours=hour, minutes=minute, seconds=second + fraction_s)
    except ValueError:
        return None
    return Clock(time, parse_zone(zone), source)


def parse_zone(zone: str | None) -> int | None:
    """Return the UTC offset in seconds, or None if `zone` is missing or invalid."""
    try:
        return parse_offset_s(zone) if zone else None
    except ValueError:
        return None


def parse_timestamp(text: str | None, source: str) -> Clock | None:
    """Parse ISO 8601 and the variants of it that recorders write."""
    match = _TIMESTAMP.search(text or "")
    return create_clock(match.groups()[:6], source, match[8], float(match[7] or 0)) if match else None


def parse_position(text: str | None) -> tuple[float, float] | None:
    """Parse '54.7 -1.5', '-27.3+152.8', 'WGS84,54.7,-1.5' or '54.7,N,1.5,W'. Return None for (0, 0), or no fix."""
    if match := _COMPASS_POSITION.search(text or ""):
        latitude = abs(float(match[1])) * (-1 if match[2] in "Ss" else 1)
        longitude = abs(float(match[3])) * (-1 if match[4] in "Ww" else 1)
    elif match := _SIGNED_POSITION.match((text or "").strip(" []")):
        latitude, longitude = float(match[1]), float(match[2])
    else:
        return None
    return (latitude, longitude) if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude) else None


def find_number(text: str | None, prefix_pattern: str = "") -> float | None:
    match = re.search(prefix_pattern + r"(-?\d{1,4}(?:\.\d+)?)", text or "", re.ASCII)
    return float(match[1]) if match else None


def _parse_audiomoth(tags: Tags) -> RecordingFields | None:
    comment, artist = decode_text(tags.get("ICMT", b"")), decode_text(tags.get("IART", tags.get("ARTIST", b"")))
    return _parse_audiomoth_text(comment, artist)


def _parse_audiomoth_text(comment: str, artist: str = "") -> RecordingFields | None:
    serial, time = re.search(r"AudioMoth ([0-9A-F]{16})", f"{artist} {comment}"), _AUDIOMOTH_TIME.search(comment)
    if not (serial or time):
        return None
    deployment_id = re.search(r"during deployment ([0-9A-F]{16})", comment)
    return RecordingFields(
        # The first firmware versions state no zone and always use UTC.
        clock=time and create_clock(time.group(7, 6, 5, 1, 2, 3), "audiomoth", time[8] or "Z", float(time[4] or 0)),
        make="AudioMoth",
        serial=serial and serial[1],
        prefix=deployment_id and deployment_id[1],
        battery_v=find_number(comment, r"battery (?:state )?was (?:[<>] ?|less than |greater than )?"),
        temperature_c=find_number(comment, "temperature was "),
    )


def _parse_guano(tags: Tags) -> RecordingFields | None:
    if not (raw := tags.get("guan", tags.get("GUANO"))):
        return None
    lines = (line.partition(":") for line in decode_text(raw.replace(b"\0", b"")).splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    return RecordingFields(
        clock=parse_timestamp(fields.get("Timestamp"), "guano"),
        make=sanitize_name(fields.get("Model") or fields.get("Make")),
        serial=sanitize_name(fields.get("Serial")),
        prefix=sanitize_name(fields.get("WA|Song Meter|Prefix")),
        position=parse_position(fields.get("Loc Position")),
        battery_v=find_number(fields.get("OAD|Battery Voltage")),
        temperature_c=find_number(fields.get("Temperature Ext") or fields.get("Temperature Int")),
    )


def _parse_wamd(tags: Tags) -> RecordingFields | None:
    """Parse Wildlife Acoustics' proprietary chunk."""
    body, offset, fields = tags.get("wamd", b"")[:65_536], 0, {}
    while offset + 6 <= len(body):
        key, length = struct.unpack_from("<HI", body, offset)
        if key in _WAMD_FIELDS:
            fields[_WAMD_FIELDS[key]] = decode_text(body[offset + 6 : offset + 6 + length])
        offset += 6 + length
    if not fields:
        return None
    model = sanitize_name(fields.get("model")) or ""
    return RecordingFields(
        clock=parse_timestamp(fields.get("start"), "wamd"),
        make=model if model.startswith("Song Meter") else f"Song Meter {model}".strip(),
        serial=sanitize_name(fields.get("serial")),
        prefix=sanitize_name(fields.get("prefix")),
        position=parse_position(fields.get("position")) or parse_position(fields.get("first_fix")),
        temperature_c=find_number(fields.get("temperature")),
    )


def _parse_bar_lt(tags: Tags) -> RecordingFields | None:
    """Parse Frontier Labs' FLAC comments."""
    if "SENSORUID" not in tags and "RECORDINGSTART" not in tags:
        return None
    voltage = re.search(r"(\d\d?\.\d+) ?V", decode_text(tags.get("BATTERYLEVEL", b"")), re.ASCII)
    return RecordingFields(
        clock=parse_timestamp(decode_text(tags.get("RECORDINGSTART", b"")), "flac_tags"),
        make="BAR-LT",
        serial=sanitize_name(decode_text(tags.get("SENSORUID", b""))),
        position=parse_position(decode_text(tags.get("SENSORLOCATION", b""))),
        battery_v=float(voltage[1]) if voltage else None,
    )


def _parse_opensoundscape(tags: Tags) -> RecordingFields | None:
    """Parse a clip's start time. It takes precedence, because the clip may retain the comment of its source file."""
    match = re.search(r'"recording_start_time": "([^"]*)"', decode_text(tags.get("ICMT", b"")))
    return RecordingFields(clock=parse_timestamp(match[1], "opensoundscape")) if match else None


def _parse_bext(tags: Tags) -> RecordingFields | None:
    """Parse the bext and iXML chunks of Zoom, Tascam and Sound Devices recorders."""
    body, ixml = tags.get("bext", b""), decode_text(tags.get("iXML", b""))
    if len(body) < 346 or _EDITORS.search(originator := decode_text(body[256:288])):
        return None
    make, _, serial = originator.partition(" S#")
    track = find_number(ixml, "<CHANNEL_INDEX>") if (find_number(ixml, "<TOTAL_FILES>") or 0) > 1 else None
    return RecordingFields(
        clock=_parse_bext_clock(body, int.from_bytes(tags.get("fmt ", b"")[4:8], "little")),
        make=sanitize_name(make),
        serial=sanitize_name(serial),
        track=int(track) if track and track > 0 else None,
    )


def _parse_bext_clock(body: bytes, sample_rate_hz: int) -> Clock | None:
    match = re.fullmatch(rb"(\d{4}).(\d\d).(\d\d)(\d\d).(\d\d).(\d\d)", body[320:338])
    clock = create_clock(map(int, match.groups()), "bext") if match else None
    if clock is None or not sample_rate_hz:
        return clock
    # The sample count since midnight is more precise, but it may be a timecode that is unrelated to the clock.
    since_midnight_s = clock.time.hour * 3600 + clock.time.minute * 60 + clock.time.second
    correction_s = int.from_bytes(body[338:346], "little") / sample_rate_hz - since_midnight_s
    return replace(clock, time=clock.time + timedelta(seconds=correction_s)) if abs(correction_s) <= 1 else clock


HEADER_PARSERS = (_parse_opensoundscape, _parse_audiomoth, _parse_guano, _parse_wamd, _parse_bar_lt, _parse_bext)
