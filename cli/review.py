"""`dawnchorus review`"""

import getpass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.lock import SurveyBusyError
from dawnchorus.flows.upgrade import open_survey

MAX_PRINTED_SPECIES = 25


def review(
    *,
    survey: Path,
    reviewer: str | None = None,
    site: str | None = None,
    first: Annotated[str | None, Parameter(name="--from")] = None,
    last: Annotated[str | None, Parameter(name="--to")] = None,
    like: Path | None = None,
    port: int | None = None,
    browser: bool = True,
    import_from: Annotated[Path | None, Parameter(name="--import")] = None,
    exhaustive: Annotated[bool, Parameter(negative="")] = False,
    export: Path | None = None,
) -> None:
    """Listen to detections and give verdicts, in a page that only you can open.

    Every verdict is saved at once. Ctrl-C ends the review, and applies the verdicts to the tables and the report.

    Parameters
    ----------
    survey
        The survey directory.
    reviewer
        Your name, which is stored with each verdict. By default, your login name.
    site
        Start with the sounds and minutes of this site only. The page can change that, and the dates.
    first
        First local date, such as 2024-05-01.
    last
        Last local date, which is included.
    like
        An audio clip of a bird, from anywhere. Discover opens with the survey's most similar sounds.
    port
        The port on 127.0.0.1. By default, one that is free.
    browser
        Open the page in your browser.
    import_from
        Open no page, but add labels or verdicts: a CSV file, Raven table or Audacity labels, or a directory of them.
    exhaustive
        With --import: every bird in those files is labelled, so they give recall and thresholds too.
    export
        Open no page, but write all verdicts and labels: to a file that ends in .csv, or as Raven tables in a directory.
    """
    # These load polars and scipy, which --help does not need.
    from dawnchorus.core.storage.database import connect_database
    from dawnchorus.review.requests import Scope
    from dawnchorus.review.server import run_server
    from dawnchorus.review.session import BUSY_MESSAGE, Session
    from dawnchorus.tasks.export import Filters, Selection
    from dawnchorus.tasks.labels.exporting import export_entries
    from dawnchorus.tasks.labels.importing import import_entries

    def apply_entries() -> None:
        with handle_interrupt():
            # Covers imports, verdicts recorded while a card was unavailable, and a session that was killed.
            session.media.store_clips(session.context.list_entries())
            if session.count_unapplied_entries():
                print("Applying your work to the tables and the report.", flush=True)
                try:
                    _print_results(session.apply_entries())
                except SurveyBusyError:
                    print(BUSY_MESSAGE)

    if exhaustive and not import_from:
        raise UsageError("--exhaustive describes the labels of --import. Give both, or neither.")
    if (site or first or last or like) and (import_from or export):
        raise UsageError("--site, --from, --to and --like apply to the page. Omit them with --import or --export.")
    with connect_database(opened := open_survey(survey)) as database:
        filters = Selection(database, Filters.from_options([site] if site else [], [], first, last)).filters
    scope = Scope(site=next(iter(filters.sites), None), first_date=filters.first_date, last_date=filters.last_date)
    session = Session(opened, (reviewer or "").strip() or getpass.getuser(), scope, like)
    recordings = session.context.recordings
    if import_from:
        imported = import_entries(opened, recordings, import_from, session.context.reviewer, exhaustive=exhaustive)
        print(
            f"Imported {imported.added_count} rows; {imported.duplicate_count} were there already.",
            *imported.notes,
            sep="\n",
        )
        apply_entries()
    if export:
        print(f"Wrote {export_entries(opened, recordings, export)} rows to {export}.")
    if not import_from and not export:
        run_server(session, port, opens_browser=browser)
        apply_entries()


def _print_results(results: dict[str, Any]) -> None:
    rows, rejected = results["rows"], [row for row in results["presence"] if row["note"]]
    for row in rows[:MAX_PRINTED_SPECIES]:
        metrics = [f"threshold {row['threshold']:.2f} ({row['source'] or 'default'})"]
        for name in ("precision", "recall"):
            if row[name] is not None:
                metrics.append(f"{name} {row[name]:.2f} ({row[f'{name}_low']:.2f}-{row[f'{name}_high']:.2f})")
        print(f"  {row['common_name']}: {', '.join(metrics)}. {row['note']}")
    if len(rows) > MAX_PRINTED_SPECIES:
        print(f"  and {len(rows) - MAX_PRINTED_SPECIES} more species, in the relation `validation`.")
    for row in rejected[:MAX_PRINTED_SPECIES]:
        print(f"  {row['common_name']} is rejected at {row['site']}, and is not counted. {row['note']}")
    print("The tables and the report are up to date.")
