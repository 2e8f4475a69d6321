"""The columns `from` and `to`, which `recorders.csv` and `exclusions.csv` share, and the columns that resemble them."""

import re
from collections.abc import Sequence
from datetime import datetime

from dawnchorus.core.spreadsheets.columns import Column, combine_words
from dawnchorus.core.spreadsheets.lookalikes import Lookalike, create_content_test
from dawnchorus.core.spreadsheets.sheet import Row
from dawnchorus.core.spreadsheets.values import parse_datetime

_TIME_OF_DAY = r"\d{1,2}[:h]\d\d(:\d\d)?( ?[ap]\.?m\.?)?|\d{1,2} ?[ap]\.?m\.?"
_DATE_PREFIX = re.compile(r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.] ?\d{1,2}[-/.] ?\d{2,4}")
_SUFFIXES = dict.fromkeys(("date", "time", "date time", "local", "on", "at"), 1.0)
_START_NAME = r"\b(start|begin|from|since|deploy|install|set ?(up|out)|put out|placed|first)"
_END_NAME = r"\b(end(ed)?\b|to\b|until|till|stop|finish|retriev|collect|remov|recover|pick|taken|last (day|date|night))"
# Dates of other events than the start and the end of a period.
_OTHER_EVENT_NAME = (
    r"servic|batter|visit|check|inspect|calibrat|purchas|bought|warrant|load|maint|updat|enter|entry|creat|modif|edit|"
    r"added|logged|report|firmware|version|veg|habitat|photo|card|swap|chang|burn|fire|mow|harvest|logging|permit"
)
_SCHEDULE_NAME = r"schedul|daily|window|sun|dawn|dusk|duration|length|interval|cycle"
_REMEDY = "Put the local dates in columns named from and to"
_TIME_REMEDY = "Put the date and the time in one cell of from or to, as 2024-05-14 05:30"

_has_no_dates = create_content_test(rf"{_TIME_OF_DAY}|y(es)?|no?|true|false|x|[01]")


def _is_date(text: str) -> bool:
    try:
        return bool(_DATE_PREFIX.match(text) or parse_datetime(text, order="day"))
    except ValueError:
        return False


_has_dates = create_content_test(_is_date)
# Without a telling name, a number such as 45426 is not taken for a spreadsheet's day count.
_has_formatted_dates = create_content_test(lambda text: not re.fullmatch(r"\d{5}([.,]\d+)?", text) and _is_date(text))

PERIOD_LOOKALIKES = (
    Lookalike(
        "times of day",
        _TIME_REMEDY,
        content=create_content_test(_TIME_OF_DAY),
        except_name=rf"{_SCHEDULE_NAME}|offset|utc|zone|{_OTHER_EVENT_NAME}",
        if_present=("from", "to"),
    ),
    Lookalike(
        "times of day",
        _TIME_REMEDY,
        rf"^(time|hour)$|(?=.*\b(time|hour))(?=.*({_START_NAME}|{_END_NAME}))",
        create_content_test(r"\d{1,6}([.,]\d+)?"),
        if_present=("from", "to"),
    ),
    Lookalike("start dates", _REMEDY, rf"{_START_NAME}|^(dates?|period)$", _has_dates, _OTHER_EVENT_NAME, ("from",)),
    Lookalike("end dates", _REMEDY, _END_NAME, _has_dates, _OTHER_EVENT_NAME, ("to",)),
    Lookalike("dates", _REMEDY, "", _has_formatted_dates, _OTHER_EVENT_NAME, ("from", "to"), refusal_count=2),
    Lookalike(
        "parts of dates",
        _REMEDY,
        r"\b(month|day|doy)\b",
        any,
        rf"\bper\b|{_OTHER_EVENT_NAME}",
        ("from",),
        refusal_count=2,
    ),
    Lookalike(
        "the length of the period",
        "Put its end in a column named to",
        r"^(duration|days|nights|hours)\b",
        if_missing=("to",),
        if_present=("from",),
        refusal_count=2,
    ),
)


def create_period_columns(start_words: Sequence[str] = (), end_words: Sequence[str] = ()) -> dict[str, Column]:
    words = {"from": ("from", "start", "begin", *start_words), "to": ("to", "end", "until", "stop", *end_words)}
    return {
        name: Column(combine_words(("", "date", "datetime"), synonyms), suffixes=_SUFFIXES, is_unrelated=_has_no_dates)
        for name, synonyms in words.items()
    }


def parse_period(row: Row) -> tuple[datetime | None, datetime | None]:
    """Return the start and the exclusive end."""
    start, end = row.get_datetime("from"), row.get_datetime("to", end_of_day=True)
    if start and end and end <= start:
        raise row.create_error(
            f"to '{row.get_text('to')}' is not after from '{row.get_text('from')}'. Correct the dates."
        )
    return start, end
