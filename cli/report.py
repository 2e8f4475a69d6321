"""`dawnchorus report`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dawnchorus.cli.filters import NO_FILTERS, FilterOptions
from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.core.errors import UsageError
from dawnchorus.flows.upgrade import open_survey


def report(
    *,
    survey: Path | None = None,
    filters: FilterOptions = NO_FILTERS,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    snapshot: Path | None = None,
) -> None:
    """Bring the tables and the report up to date, without reading cards.

    Edits to survey.toml, recorders.csv and the species list take effect. With filters, a second report is made in a
    separate directory.

    Parameters
    ----------
    survey
        The survey directory.
    output
        Directory for the page and its tables.
    snapshot
        Make the report from this file of `dawnchorus export snapshot`, instead of a survey.
    """
    from dawnchorus.tasks.report.page import require_report_directory, write_report, write_snapshot_report

    selection = filters.parse_filters()
    output = output and output.expanduser().resolve()
    if snapshot and not survey:
        print(f"Report: {write_snapshot_report(snapshot.expanduser().resolve(), selection, output)}")
        return
    if snapshot or not survey:
        raise UsageError("Give either --survey DIRECTORY or --snapshot FILE.")
    from dawnchorus.flows.refresh import refresh
    from dawnchorus.flows.summary import list_position_warnings

    opened = open_survey(survey)
    if output:
        require_report_directory(output)
    if output == opened.reports and str(selection):
        raise UsageError(f"{output} holds the report of the whole survey. Give --output another directory.")
    with handle_interrupt():
        published = refresh(opened.root)
        page = write_report(opened, selection, output) if output or str(selection) else opened.reports / "index.html"
    print(*published.notes, *list_position_warnings(opened), f"Report: {page}", sep="\n")
