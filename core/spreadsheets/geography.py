"""Parse coordinates and time zones that users type. Parsers raise ValueError like those in `values`."""

import re
from difflib import get_close_matches
from functools import cache
from importlib.resources import files

from dawnchorus.core.spreadsheets.values import parse_number

_COMPASS = re.compile(r"([NSEW])?\s*([^NSEW]+?)\s*([NSEW])?")


def parse_degrees(text: str, hemispheres: str) -> float:
    """Parse '-6.1', '6,1 W' or '6°06'00"W'. `hemispheres` is 'NS' or 'EW'."""
    limit = 90 if hemispheres == "NS" else 180
    match = _COMPASS.fullmatch(text.upper().replace("\u2212", "-"))
    hemisphere = (match[1] or match[3] or "") if match else ""
    parts = re.findall(r"[^°º'\"\u2019\u201d\u2032\u2033:\s]+", match[2]) if match else [text]
    if hemisphere not in hemispheres or not 1 <= len(parts) <= 3:
        raise ValueError(f"is not in degrees {hemispheres[0]} or {hemispheres[1]}")
    whole_degrees = parse_number(parts[0], mark="," if "," in parts[0] else ".", low=-limit, high=limit)
    fractions = (parse_number(part, low=0, high=60) / 60**power for power, part in enumerate(parts[1:], 1))
    degrees = abs(whole_degrees) + sum(fractions)
    if degrees > limit:
        raise ValueError(f"is not between -{limit} and {limit}")
    return -degrees if parts[0].startswith("-") or hemisphere == hemispheres[1] else degrees


def parse_timezone(text: str) -> str:
    zones, key = _load_timezones(), text.strip().casefold().replace(" ", "_")
    if key in zones:
        return zones[key]
    similar = [zone for zone in zones if zone.endswith(f"/{key}")] or get_close_matches(key, zones, n=1, cutoff=0.8)
    raise ValueError(
        f"is not a time zone name, such as {zones[similar[0]] if similar else 'Europe/Paris'}. "
        "Omit it to derive it from the coordinates; the offset of a recorder's clock goes in utc_offset"
    )


@cache
def _load_timezones() -> dict[str, str]:
    names = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    return {name.casefold(): name for name in names if name != "Factory"}
