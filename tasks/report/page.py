"""Write the report: one self-contained HTML page, and its tables as CSV files."""

import json
import zlib
from base64 import b64encode
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import duckdb

from dawnchorus.core.atomic_io import write_text_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.duckdb_engine import OFFLINE
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export import Filters, Selection, sanitize_name
from dawnchorus.tasks.report.examples import build_examples
from dawnchorus.tasks.report.overview import build_overview, fetch_site_facts
from dawnchorus.tasks.report.sites import SPECIES_QUERY, build_site_data
from dawnchorus.tasks.report.tables import write_tables
from dawnchorus.tasks.report.text import TEMPLATES


def write_report(survey: Survey, filters: Filters | None = None, directory: Path | None = None) -> Path:
    """Return the page's path. Each set of filters has its own directory, so none replaces the unfiltered report."""
    with connect_database(survey) as database:
        selection = Selection(database, filters)
        return _write_pages(selection, directory or survey.reports / selection.filters.slug, survey.root.name, survey)


def write_snapshot_report(snapshot: Path, filters: Filters, directory: Path | None = None) -> Path:
    try:
        database = duckdb.connect(snapshot, read_only=True, config=OFFLINE)
        (snapshot_filters,) = database.sql("SELECT filters FROM survey_state").fetchall()[0]
    except duckdb.Error:
        raise UsageError(f"{snapshot} is not a snapshot. Create one with `dawnchorus export snapshot`.") from None
    with database:
        selection = Selection(database, filters)
        directory = directory or snapshot.with_name(f"{snapshot.stem}-report") / selection.filters.slug
        require_report_directory(directory)
        return _write_pages(selection, directory, snapshot.stem, None, snapshot_filters)


def require_report_directory(path: Path) -> None:
    """Reject a directory with other content, because the tables' generic names could overwrite the user's files."""
    is_report = (path / "index.html").is_file() and (path / "site_species.csv").is_file()
    if path.is_file() or path.suffix == ".html" or (not is_report and path.is_dir() and any(path.iterdir())):
        raise UsageError(f"The report cannot be written to {path}. Pass a new or empty directory as --output.")


def _write_pages(selection: Selection, root: Path, title: str, survey: Survey | None, base_filters: str = "") -> Path:
    """Write one page per model, because rates of two models are not comparable. The first model's is in `root`."""
    model_ids = selection.model_ids
    if len(model_ids) < 2:
        return _write_page(selection, root, survey, title=title, base_filters=base_filters, model_links={})
    directories = {model_ids[0]: root} | {model_id: root / sanitize_name(model_id) for model_id in model_ids[1:]}
    for model_id, directory in directories.items():
        links = {
            other_id: (other_directory / "index.html").relative_to(directory, walk_up=True).as_posix()
            for other_id, other_directory in directories.items()
            if other_id != model_id
        }
        model_selection = Selection(selection.database, replace(selection.filters, model_id=model_id))
        _write_page(model_selection, directory, survey, title=title, base_filters=base_filters, model_links=links)
    return root / "index.html"


def _write_page(selection: Selection, directory: Path, survey: Survey | None, **variables: Any) -> Path:
    """`variables` go to the template. `survey` is None for a snapshot, whose page has no clips."""
    species = selection.fetch_frame(SPECIES_QUERY)
    facts = fetch_site_facts(selection, species)
    examples, omission_reasons = build_examples(survey, selection) if survey else ([], {})
    sites = [
        b64encode(zlib.compress(_encode_json(site).encode(), 5)).decode()
        for site in build_site_data(selection, facts, species, omission_reasons)
    ]
    data = _encode_json({"state_id": selection.state["state_id"], "sites": sites, "examples": examples})
    page = TEMPLATES.get_template("page.html.j2").render(
        variables,
        filters=str(selection.filters),
        state=selection.state,
        overview=build_overview(selection, facts, species),
        skipped_tables=write_tables(selection, directory, dict(facts.select("site", "species").iter_rows())),
        data=data.replace("<", "\\u003c"),  # without "<", user text cannot close the script element
        # Located through the package metadata, because importing plotly is slow.
        plotly=distribution("plotly").locate_file("plotly/package_data/plotly.min.js").read_text(encoding="utf-8"),
    )
    write_text_atomically(directory / "index.html", page)
    return directory / "index.html"


def _encode_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda timestamp: timestamp.isoformat())
