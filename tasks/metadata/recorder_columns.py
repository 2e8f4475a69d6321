"""The headers that `recorders.csv` can have, and the unrecognised columns that look meant for us."""

from dawnchorus.core.spreadsheets.columns import SECONDS, Column, Layout, combine_words
from dawnchorus.core.spreadsheets.lookalikes import (
    NEVER,
    Lookalike,
    check_unused_columns,
    create_content_test,
    has_numbers,
)
from dawnchorus.core.spreadsheets.periods import PERIOD_LOOKALIKES, create_period_columns
from dawnchorus.core.spreadsheets.recorder_names import RECORDER_HEADERS, RECORDER_NAME, SITE_HEADERS, SITE_NAME
from dawnchorus.core.spreadsheets.sheet import Sheet

_DEGREES = dict.fromkeys(("deg", "degrees", "dd", "decimal", "decimal degrees", "wgs84"), 1.0)
_has_coordinates = create_content_test(r".*(\d{4}|\d[.,°]\s?\d).*")
_has_coordinate_pairs = create_content_test(r"\D*\d+[.,]\d{2,}\D+\d+[.,]\d{2,}\D*")

LAYOUT = Layout(
    {
        "recorder": RECORDER_HEADERS,
        "folder": ("directory", "folder name", "folder path"),
        "site": Column(fallbacks=SITE_HEADERS, is_unrelated=_has_coordinate_pairs),
        "latitude": Column(("lat", "decimal latitude"), ("gps lat", "gps latitude"), _DEGREES | {"n": 1.0}),
        "longitude": Column(
            ("lon", "long", "lng", "decimal longitude"), ("gps lon", "gps long", "gps longitude"), _DEGREES | {"e": 1.0}
        ),
        "timezone": Column(("tz",)),
        **create_period_columns(
            ("deployed", "deployment", "deploy", "deployment start", "installed", "installation", "set up", "set out"),
            ("retrieved", "retrieval", "deployment end", "collected", "collection", "removed", "recovered", "pick up"),
        ),
        "utc_offset": Column(("gmt offset", "offset from utc"), suffixes={"h": 1.0, "hours": 1.0}),
        "clock_shift_s": Column(("clock shift",), suffixes=SECONDS | {"h": 3600.0, "hours": 3600.0}),
        "clock_drift_ppm": Column(("clock drift", "drift ppm")),
        "channel": Column(combine_words(("channel",), ("number", "no"))),
        **dict.fromkeys(("x_m", "y_m", "z_m"), ()),
        "synchronized": Column(("synchronised",), ("synced", "gps sync", "gps synced")),
    }
)
_DEGREES_REMEDY = "Give decimal degrees in columns named latitude and longitude"
_METRES_REMEDY = "Give microphone positions in metres in columns named x_m, y_m and z_m"
_GRID_NAME = r"\b(easting|northing|utm|[xy])\b|^(east|north)( m)?$"
_LOOKALIKES = (
    *PERIOD_LOOKALIKES,
    Lookalike(
        "coordinates",
        f"{_DEGREES_REMEDY}. {_METRES_REMEDY}",
        rf"{_GRID_NAME}|\b(lat|lon|long|lng|latitude|longitude|latlong?|coord\w*|gps|position|grid|wkt|geometry)\b",
        _has_coordinates,
        r"accura|error|precision|dop|elev|alt|time|date",
        unless_present=("latitude", "x_m"),
    ),
    Lookalike(
        "coordinates", _DEGREES_REMEDY, content=_has_coordinate_pairs, if_missing=("latitude",), refusal_count=NEVER
    ),
    Lookalike(
        "coordinates",
        _DEGREES_REMEDY,
        content=create_content_test(r"[NSEW-]? ?\d{1,3}([.,]\d{4,}|°.*) ?[NSEW]?"),
        except_name=r"slope|aspect|temp|bearing|cover|index|ndvi",
        if_missing=("latitude",),
        refusal_count=NEVER,
    ),
    Lookalike("positions", _METRES_REMEDY, _GRID_NAME, has_numbers, "zone", ("x_m",), refusal_count=NEVER),
    Lookalike(
        "heights",
        _METRES_REMEDY,
        r"^(z|up|height|mic\w* height)( m)?$",
        has_numbers,
        None,
        ("z_m",),
        ("x_m",),
        refusal_count=NEVER,
    ),
    Lookalike(
        "a setting or an error of the clock",
        "Put the clock's setting in utc_offset, and a correction in clock_shift_s or clock_drift_ppm",
        r"\b(utc|gmt|offset|clock|drift|skew|tz|time ?(zone|shift|correction|error))\b",
        create_content_test(r"(utc|gmt)? ?[-+\u2212]?\d[\d.,:]* ?[a-z]*|utc|gmt"),
        unless_present=("utc_offset", "clock_shift_s", "clock_drift_ppm"),
    ),
    Lookalike(
        "an error of the clock",
        "Put the correction in clock_shift_s or clock_drift_ppm",
        r"\b(drift|skew|(clock|time) (shift|correction|error|offset|ahead|behind|fast|slow))\b",
        create_content_test(r".*[1-9].*"),
        unless_present=("clock_shift_s", "clock_drift_ppm"),
    ),
    Lookalike(
        "time zones",
        "Rename it timezone",
        content=create_content_test(r"(Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/\S+"),
        if_missing=("timezone",),
        refusal_count=NEVER,
    ),
    Lookalike(
        "recorders",
        "Rename it recorder",
        RECORDER_NAME,
        any,
        r"type|model|make|height",
        ("recorder",),
        refusal_count=NEVER,
    ),
    Lookalike("sites", "Rename it site", SITE_NAME, any, r"type|descr|note", ("site",), refusal_count=NEVER),
    Lookalike(
        "channels",
        "Rename it channel",
        r"^(ch|chan|mic|microphone|input|track)( no| number)?$",
        has_numbers,
        None,
        ("channel",),
        ("x_m",),
    ),
)


def check_columns(sheet: Sheet) -> list[str]:
    """Raise UsageError for an unrecognised column that matters, and return a note for each doubtful one."""
    return check_unused_columns(sheet, _LOOKALIKES, LAYOUT.columns)
