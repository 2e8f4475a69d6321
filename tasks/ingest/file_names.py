"""Parse the time, recorder and position in a file name."""

import re
from datetime import datetime, timedelta

from dawnchorus.core.audio.headers import Clock, RecordingFields, create_clock, parse_position, sanitize_name

_TIME_SOURCE = "file_name"
SYNC_SUFFIX = r"(?i)_SYNC$"  # written by AudioMoth's GPS Sync tool

_YEAR = r"((?:19|20|21)\d\d)"
_ZONE = (
    r"(?P<zone>_?Z(?![a-z])|_?UTC(?![+-]\d)|_?(?:UTC)?[+-]\d\d[:_]?(?:00|30|45)(?![\d.])|\+\d\d(?![\d.])|-\d\d(?=_))"
)
_TIME = r"(\d\d)[-_:.h]?(\d\d)(?:[-_:.m]?(\d\d))?(?!\d)"
_FRACTION = r"(?:(?:\.|_(?=\d{3}$))(?P<fraction>\d{1,6})(?![\dA-Y]))?"
# A BAR-LT may write a space for the day's leading zero.
_YEAR_FIRST = re.compile(
    rf"(?<!\d){_YEAR}[-_.]?(\d\d)[-_.]?([ \d]\d)[-_ $T]{{0,3}}{_TIME}{_FRACTION}{_ZONE}?", re.ASCII
)
# Some Frontier Labs firmware writes the fraction with no decimal point.
_JOINED_FRACTION = re.compile(r"(?<=(?:19|20)\d{6}T\d{6})(?=(?:\d{3}|\d{6})(?!\d))", re.ASCII)
# Windows forbids the colons, so copying programs replace them with various characters.
_BIRDNET_PI = re.compile(r"(.*)(\d{4}-\d\d-\d\d)-birdnet-(RTSP_\d+-)?" + r"(?:%3[Aa]|\D)?".join([r"(\d\d)"] * 3))
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d)[-_.]?(\d\d)[-_.]?{_YEAR}[-_ T]{_TIME}", re.ASCII)
_TIME_FIRST = re.compile(rf"(?<!\d){_TIME}[-_ ](\d\d)(\d\d){_YEAR}(?!\d)", re.ASCII)
_SHORT_YEAR = re.compile(r"(?<!\d)\d\d[0-3]\d\d\d[-_T][0-2]\d[0-5]\d(\d\d)?(?!\d)", re.ASCII)
_SOUNDTRAP = re.compile(r"(\d{4,10})\." + r"(\d\d)" * 6, re.ASCII)
_POSITION = re.compile(r"[\[_ ]([+-]?\d\d?\.\d+(?: [+-]?|[+-])\d{1,3}\.\d+|[+-]\d\d[+-]\d{3}(?!\d))", re.ASCII)
_CHANNEL_FIELD = re.compile(r"_(0\+1(_\d)?|_[01]_)_$")
_TRACK = re.compile(r"_Tr(\d\d?)(?:_\d\d?)?(?:[-_]\d{4})?$", re.ASCII | re.IGNORECASE)
_MAKES = {
    r"SM3\d|.*_0\+1_": "Song Meter",
    r"(S4[AU]|S5A|SM[AMU]|2M[AMU])\d": "Song Meter",
    r"Swift": "Swift",
    r"audio-.+-\d{4}-": "Solo",
    r"[0-9A-F]{16}_": "AudioMoth",
}
_UNIX_EPOCH = datetime(1970, 1, 1)


def parse_file_name(stem: str) -> RecordingFields:
    """Parse a file name without its extension."""
    if re.fullmatch(r"(0[01]|5[6-9A-F]|6[0-9A-F])[0-9A-F]{6}", stem):  # a reset clock, or 2015 to 2029
        return RecordingFields(
            clock=Clock(_UNIX_EPOCH + timedelta(seconds=int(stem, 16)), 0, _TIME_SOURCE), make="AudioMoth"
        )
    if match := _SOUNDTRAP.fullmatch(stem):
        clock = create_clock([f"20{match[2]}", *match.groups()[2:]], _TIME_SOURCE)
        return RecordingFields(clock=clock, make="SoundTrap", prefix=match[1])
    if match := _BIRDNET_PI.match(stem):
        clock = create_clock([*match[2].split("-"), *match.groups()[3:]], _TIME_SOURCE)
        prefix = sanitize_name(f"{match[1]}{match[3] or ''}".strip("-_. "))
        return RecordingFields(clock=clock, make="BirdNET-Pi", prefix=prefix)
    stem = _JOINED_FRACTION.sub(".", stem)
    track = int(match[1]) or None if (match := _TRACK.search(stem)) else None
    if not (parsed := _parse_year_first(stem) or _parse_year_last(stem)):
        return RecordingFields(track=track)
    clock, match = parsed
    before_time, position = stem[: match.start()], _POSITION.search(stem, match.end())
    # Remove a Song Meter's channel field, Solo's 'audio-' and the S that marks a BAR-LT's start time.
    prefix = re.sub(r"^audio-|(^|_)S$", "", _CHANNEL_FIELD.sub("", before_time))
    return RecordingFields(
        clock=clock,
        make=next((make for pattern, make in _MAKES.items() if re.match(pattern, stem)), None),
        prefix=sanitize_name(prefix.strip("-_. ")),
        position=parse_position(position[1]) if position else None,
        track=2 if before_time.endswith("__1__") else track,
        is_synchronized="$" in match[0] or bool(re.search(SYNC_SUFFIX, stem)),
    )


def has_unclear_time(stem: str) -> bool:
    """Return True if a name from which no time was parsed appears to contain one."""
    return any(pattern.search(stem) for pattern in (_YEAR_FIRST, _YEAR_LAST, _TIME_FIRST, _SHORT_YEAR))


def _parse_year_first(stem: str) -> tuple[Clock, re.Match[str]] | None:
    for match in _YEAR_FIRST.finditer(stem):
        has_invalid_zone = re.match(r"[+-]\d_", stem[match.end() :])
        is_counter = not match[6] and match[4] == "00" and int(match[5]) % 5
        zone = (match["zone"] or "").replace("_", "")
        clock = create_clock(match.groups("0")[:6], _TIME_SOURCE, zone, float(f"0.{match['fraction'] or 0}"))
        if clock and not has_invalid_zone and not is_counter:
            return clock, match
    return None


def _parse_year_last(stem: str) -> tuple[Clock, re.Match[str]] | None:
    """Return None if the day-first and month-first orders give two different valid dates."""
    if match := _YEAR_LAST.search(stem):
        first, second, year, *time = match.groups("0")
    elif match := _TIME_FIRST.search(stem):
        *time, first, second, year = match.groups("0")
    else:
        return None
    dates = ((year, first, second), (year, second, first))
    clocks = {clock for date in dates if (clock := create_clock([*date, *time], _TIME_SOURCE))}
    return (clocks.pop(), match) if len(clocks) == 1 else None
