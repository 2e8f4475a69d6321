"""The page's text: value formatting, templates, and each site's summary, warnings and methods paragraph."""

import json
from collections.abc import Mapping
from datetime import date
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment, FunctionLoader, StrictUndefined, select_autoescape

from dawnchorus.core.progress import format_count

Facts = Mapping[str, Any]  # a row of `overview.fetch_site_facts`


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.0f} s"
    if seconds < 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.{int(seconds < 100 * 3600)}f} h"


def format_date(value: date) -> str:
    return f"{value.day} {value:%B %Y}"


def format_date_range(first: date | None, last: date | None) -> str:
    if first is None or last is None:
        return "undated"
    if first == last:
        return format_date(first)
    return f"{format_date(first).removesuffix(f' {last.year}')} to {format_date(last)}"


def read_asset(name: str) -> str:
    return (files("dawnchorus.tasks.report") / "assets" / name).read_text(encoding="utf-8")


TEMPLATES = Environment(
    loader=FunctionLoader(read_asset),
    autoescape=select_autoescape(disabled_extensions=["txt.j2"], default=True),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(format_count=format_count, duration=format_duration, date=format_date)
TEMPLATES.globals.update(format_date_range=format_date_range, read_asset=read_asset)


def describe_site(facts: Facts) -> str:
    parts = [
        format_date_range(facts["first_date"], facts["last_date"]),
        f"{format_duration(facts['audio_s'])} of audio from {format_count(facts['recorders'], 'recorder')}",
        f"{format_count(facts['vocalizations'], 'vocalization')} of {facts['species']} species",
    ]
    text = " · ".join(parts)
    return text[0].upper() + text[1:]


def list_warnings(facts: Facts, species: pl.DataFrame, charted_count: int, period_name: str) -> list[str]:
    """Return the caveats that apply to the site's figures."""
    warnings = []
    if facts["is_demo"]:
        warnings.append("This is the synthetic demo card. Its birds are imitations, and it describes no real place.")
    if facts["untimed"]:
        warnings.append(
            f"{format_count(facts['untimed'], 'recording')} of {facts['recordings']:,} had no usable date and time. "
            "Their calls are in the species table, and in no hourly rate."
        )
    if facts["without_offset"]:
        warnings.append(
            f"The clock's offset from UTC is unknown in {format_count(facts['without_offset'], 'recording')}, so their "
            "hours are the recorder's own, and day cannot be distinguished from night. Fill in `utc_offset` in "
            "recorders.csv, then run `dawnchorus report`."
        )
    if facts["latitude"] is None:
        warnings.append(
            "This site has no coordinates, so there is no sunrise, and only a species list of your own keeps out "
            "birds of other continents. Fill in latitude and longitude in recorders.csv, then run `dawnchorus report`."
        )
    if unvalidated := species.height - species["is_validated"].sum():
        subject = (
            "No species here is" if unvalidated == species.height else f"{unvalidated} of the species here are not"
        )
        warnings.append(
            f"{subject} validated yet: the names are the model's, and some will be wrong. "
            "Check a sample with `dawnchorus review` before you publish."
        )
    if period_name != "day":
        truncation = f", and only the {charted_count} most heard species are drawn" if period_name == "month" else ""
        warnings.append(
            f"To keep this page small, days are pooled by {period_name}{truncation}. "
            "A report on fewer sites, dates or species shows more detail."
        )
    return warnings


def render_methods(facts: Facts, tables: Mapping[str, pl.DataFrame], state: Mapping[str, Any], has_sun: bool) -> str:
    """Return a methods paragraph for a paper, from the site's tables `species`, `effort` and `rejected`."""
    text = TEMPLATES.get_template("methods.txt.j2").render(
        facts, **tables, state=state, settings=json.loads(state["settings"]), has_sun=has_sun
    )
    return text.strip().replace("\n", " ")
