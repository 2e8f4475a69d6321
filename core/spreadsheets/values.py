"""Parse numbers, dates and UTC offsets in the formats that users and spreadsheets write.

Each parser raises ValueError with a message that completes the sentence "'value' ...".
"""

import math
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Literal

DateOrder = Literal["day", "month"]

FORMULA_STARTS = ("=", "+", "-", "@")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[.,' \u2019])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?")
_TIME_OF_DAY = re.compile(
    r"(?:T|,?\s+)(\d{1,2})[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*(Z|UTC|[+-]\d\d:?\d\d)?$",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})\.?")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?!\d)")
_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-]?)(\d{1,2})(?::?(\d\d)(?::00)?)?H?)?")
_MONTH_NAMES = "january february march april may june july august september october november december"
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def detect_decimal_mark(text: str) -> str | None:
    """Return the decimal mark of `text` if it is unambiguous: ',' for '46,5', and None for '1,234'."""
    if _PLAIN_NUMBER.fullmatch(text) and not _GROUPED_NUMBER.fullmatch(text):
        return next((mark for mark in ".," if mark in text), None)
    return None


def parse_number(text: str, *, mark: str | None = ".", low: float = -math.inf, high: float = math.inf) -> float:
    """`mark` is the decimal mark of the surrounding table, if known. It and the range disambiguate '1,234'."""
    text = " ".join(text.replace("\u2212", "-").split())
    candidates = []
    if _PLAIN_NUMBER.fullmatch(text):
        candidates.append(float(text.replace(",", ".")))
    if (grouped := _GROUPED_NUMBER.fullmatch(text)) and not (candidates and grouped["mark"] == mark):
        candidates.append(float(text.replace(grouped["mark"], "").replace(",", ".")))
    if not candidates:
        raise ValueError("is not a number")
    candidates = [number for number in candidates if low <= number <= high and math.isfinite(number)]
    if not candidates:
        raise ValueError(f"is not between {low:g} and {high:g}")
    if len(candidates) > 1:
        raise ValueError(f"could be {candidates[0]:g} or {candidates[1]:.0f}. Write it as one of these")
    return candidates[0]


def parse_seconds(text: str, *, mark: str | None = ".", low: float = 0, high: float = math.inf) -> float:
    """Parse 'seconds', 'minutes:seconds' or 'hours:minutes:seconds'."""
    parts = [parse_number(part, mark=mark, low=low, high=high) for part in text.split(":", 2)]
    return sum(part * 60**power for power, part in enumerate(reversed(parts)))


def detect_date_order(text: str) -> DateOrder | None:
    """Return the first field of `text` if it is unambiguous: 'day' for '14/05/2024', and None for '04/05/2024'."""
    if (match := _YEAR_LAST.match(text)) and max(int(match[1]), int(match[3])) > 12:
        return "day" if int(match[1]) > 12 else "month"
    return None


def parse_datetime(text: str, *, order: DateOrder | None = None, end_of_day: bool = False) -> datetime:
    """Parse a date with an optional time. With `end_of_day`, a date alone means the following midnight."""
    text = text.strip()
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        days = float(text.replace(",", "."))
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86_400), days=end_of_day and days.is_integer())
    time_match = _TIME_OF_DAY.search(text)
    midnight = datetime.combine(_parse_date(text[: time_match.start()] if time_match else text, order), time())
    if not time_match:
        return midnight + timedelta(days=end_of_day)
    if time_match[5]:
        raise ValueError("names a time zone. Write the local time at the site, as 2024-05-14 05:30")
    hour, minute, second = int(time_match[1]), int(time_match[2]), float((time_match[3] or "0").replace(",", "."))
    if time_match[4]:
        hour = hour % 12 + (12 if time_match[4].lower() == "p" else 0)
    if hour * 60 + minute > 24 * 60 or minute > 59 or second >= 60:
        raise ValueError("has an impossible time of day")
    return midnight + timedelta(hours=hour, minutes=minute, seconds=second)


def _parse_date(text: str, order: DateOrder | None) -> date:
    if match := _YEAR_FIRST.fullmatch(text) or re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        year, month, day = map(int, match.groups())
    elif match := _YEAR_LAST.fullmatch(text):
        day, month, year = int(match[1]), int(match[3]), int(match[4])
        # Dates with dots always have the day first.
        order = detect_date_order(text) or ("day" if match[2] == "." else order)
        if order is None and day != month:
            raise ValueError("could have the day or the month first. Write it year first, as 2024-05-14")
        if order == "month":
            day, month = month, day
    else:
        year, month, day = _parse_named_month(text)
    year += 2000 if year < 69 else 1900 if year < 100 else 0
    if 1900 <= year <= 2200 or year == 9999:
        with suppress(ValueError):
            return date(min(year, 2200), month, day)
    raise ValueError("is not a date in the calendar")


def _parse_named_month(text: str) -> tuple[int, int, int]:
    words = re.findall(r"[a-z]{3,}", text.lower())
    months = [n for n, name in enumerate(_MONTH_NAMES.split(), 1) if any(name.startswith(word) for word in words)]
    numbers = re.findall(r"\d+", text)
    if len(months) != 1 or len(numbers) != 2 or max(map(len, numbers)) > 4:
        raise ValueError("is not a date. Write it as 2024-05-14 or 2024-05-14 05:30")
    year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
    return int(year), months[0], int(day)


def parse_offset_s(text: str) -> int:
    """Return the seconds ahead of UTC for formats such as '+02:00', 'UTC-5', '+0530' and '5.5'."""
    text = "".join(text.upper().replace("\u2212", "-").split())
    offset_s = math.inf
    if text and (match := _OFFSET.fullmatch(text)) and int(match[3] or 0) < 60:
        offset_s = (int(match[2] or 0) * 3600 + int(match[3] or 0) * 60) * (-1 if match[1] == "-" else 1)
    elif _PLAIN_NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        # A spreadsheet turns +02:00 into 0.083333, a fraction of a day. No zone is under an hour from UTC.
        quarter_hours = number * (96 if abs(number) < 1 else 4)
        if abs(number) < 15 and abs(quarter_hours - round(quarter_hours)) < 0.01:
            offset_s = round(quarter_hours) * 900
    if not -12 * 3600 <= offset_s <= 14 * 3600:
        raise ValueError("is not an offset from UTC. Write it as +02:00 or UTC-05:00")
    return int(offset_s)


def format_offset(offset_s: int) -> str:
    """Format as 'UTC+02:00'. The letters prevent a spreadsheet from evaluating it as a formula."""
    hours, minutes = divmod(abs(offset_s) // 60, 60)
    return f"UTC{'-' if offset_s < 0 else '+'}{hours:02}:{minutes:02}"
