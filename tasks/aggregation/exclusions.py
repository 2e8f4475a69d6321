"""The user's `exclusions.csv`: intervals whose effort and vocalizations are excluded from all rates."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pyarrow as pa

from dawnchorus.core.spreadsheets.columns import Layout
from dawnchorus.core.spreadsheets.lookalikes import Lookalike, check_unused_columns, create_content_test
from dawnchorus.core.spreadsheets.periods import PERIOD_LOOKALIKES, create_period_columns, parse_period
from dawnchorus.core.spreadsheets.reading import read_sheet, read_text
from dawnchorus.core.spreadsheets.recorder_names import (
    RECORDER_HEADERS,
    RECORDER_NAME,
    SITE_HEADERS,
    SITE_NAME,
    parse_name,
    parse_site,
)
from dawnchorus.core.spreadsheets.sheet import Row
from dawnchorus.core.storage.schemas import TEXT, TIME
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table

EXCLUSIONS = pa.schema({"site": TEXT, "recorder": TEXT, "from_local": TIME, "to_local": TIME, "reason": TEXT})
_LAYOUT = Layout(
    {
        "site": SITE_HEADERS,
        "recorder": RECORDER_HEADERS,
        **create_period_columns(),
        "reason": ("note", "notes", "comment", "comments", "remarks", "cause", "why", "description"),
    }
)
_has_serials = create_content_test(r"(?=.*\d{3})(?=.*[a-z])[a-z0-9]{6,16}")
# An omitted column would widen or narrow an exclusion, so each of these is refused.
_LOOKALIKES = (
    *(replace(lookalike, refusal_count=1) for lookalike in PERIOD_LOOKALIKES),
    Lookalike(
        "recorders", "Rename it recorder", RECORDER_NAME, except_name=r"type|model|make", if_missing=("recorder",)
    ),
    Lookalike("recorders", "Rename it recorder", content=_has_serials, if_missing=("recorder",)),
    Lookalike("sites", "Rename it site", SITE_NAME, except_name=r"type|descr", if_missing=("site",)),
    Lookalike(
        "a limit on what is excluded",
        "Each row excludes one continuous interval, for all species and channels, so delete the column",
        r"^(species|scientific name|common name|taxon|channels?|mic|microphone|folder|daily|repeat\w*|weekdays?)$",
        create_content_test(lambda text: text.casefold() not in ("all", "any", "both", "no")),
    ),
    Lookalike(
        "whether a row applies",
        "Every row is excluded, so delete the other rows and the column",
        r"^(is )?(exclu|inclu|activ|enabl|appl|use|keep|ignor|valid|status)",
        create_content_test(r"y(es)?|no?|true|false|x|[01]|(in)?active|(in|ex)cluded?|keep"),
    ),
)


def read_exclusions(survey: Survey) -> pl.DataFrame:
    path, rows = survey.exclusions_file, []
    if path.exists() and read_text(path).strip():
        # If these columns were optional, a misspelt header would exclude all time.
        sheet = read_sheet(path, _LAYOUT, required=("from", "to"))
        check_unused_columns(sheet, _LOOKALIKES, ("site", "recorder"))
        rows = sheet.rows
    return create_table(map(_parse_exclusion, rows), EXCLUSIONS).sort(EXCLUSIONS.names)


def _parse_exclusion(row: Row) -> Mapping[str, object]:
    start, end = parse_period(row)
    names = {"site": row.parse_cell("site", parse_site), "recorder": row.parse_cell("recorder", parse_name)}
    if not any(names.values()):
        raise row.create_error("name the site or the recorder that it applies to.")
    end = end and end + timedelta(seconds=59)  # the interval is widened to whole minutes
    times = {"from_local": start, "to_local": end}
    minutes = {column: time and time.replace(second=0, microsecond=0) for column, time in times.items()}
    return names | minutes | {"reason": row.get_text("reason") or None}
