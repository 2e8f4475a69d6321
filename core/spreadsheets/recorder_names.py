"""The names of recorders and sites in users' tables, their headers, and patterns for headers that suggest them."""

from dawnchorus.core.spreadsheets.columns import combine_words

_DEVICES = ("device", "unit", "logger", "aru", "sensor", "audiomoth", "song meter")
RECORDER_HEADERS = (
    *combine_words(("recorder",), ("id", "name", "serial", "number", "no")),
    *combine_words(("serial",), ("", "number", "no")),
    *combine_words(_DEVICES, ("id", "name", "serial")),
    *("device", "logger", "aru"),
)
SITE_HEADERS = (
    *combine_words(("site",), ("name", "id", "code")),
    *combine_words(("location", "station", "locality", "plot"), ("", "name", "id")),
)
RECORDER_NAME = rf"\b(recorder|serial|{'|'.join(_DEVICES)})s?\b"
SITE_NAME = r"\b(site|location|station|locality|plot|point|place)s?\b"


def parse_name(text: str) -> str | None:
    """Remove the apostrophe that stops a spreadsheet from reading a name as a number."""
    return text.removeprefix("'").rstrip("\0") or None


def parse_site(text: str) -> str | None:
    """Pasted text can have a no-break space, which would make a second site that looks the same."""
    return parse_name(text.replace("\xa0", " "))
