"""`dawnchorus remove`"""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dawnchorus.cli.filters import RepeatedText
from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.cli.options import Flag
from dawnchorus.core.progress import format_count
from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.flows.upgrade import open_survey


def remove(
    *,
    survey: Path,
    card: Annotated[tuple[Path, ...], Parameter(negative=(), show_default=False)] = (),
    recorder: RepeatedText = (),
    site: RepeatedText = (),
    undo: Flag = False,
    dry_run: Flag = False,
    yes: Annotated[Flag, Parameter(alias="-y")] = False,
) -> None:
    """Take a card, a recorder or a site out of every table and out of later runs, or undo that.

    No audio, result or verdict is deleted. A recording must match all of --card, --recorder and --site that you give,
    and each can be repeated. With none, the command lists what is removed.

    Parameters
    ----------
    survey
        The survey directory.
    card
        The directory or file, at the path that it had during the run. It need not exist any more.
    recorder
        The recorder's name in the tables.
    site
        The site's name.
    undo
        Restore the recordings that match, or those of the last removal.
    dry_run
        Only show what would change.
    yes
        Do not ask for confirmation on a terminal.
    """
    import polars as pl

    from dawnchorus.cli.remove_text import describe_removal, describe_removed
    from dawnchorus.core.storage.removals import read_removals, write_removals
    from dawnchorus.flows.removal import Selector, plan_removal, plan_undo

    opened, selector = (
        open_survey(survey),
        Selector(tuple(path.expanduser().resolve() for path in card), recorder, site),
    )
    if not (selector or undo):
        print(describe_removed(read_removals(opened)))
        return
    with handle_interrupt(), lock_survey(opened):
        rows = plan_undo(opened, selector) if undo else plan_removal(opened, selector)
        print(describe_removal(opened, rows, is_undo=undo), flush=True)
        if dry_run or not (yes or undo or rows.is_empty() or _ask_confirmation()):
            print("Nothing was changed.")
            return
        from dawnchorus.flows.refresh import refresh  # loads Prefect

        removals = read_removals(opened).join(rows, on=["recording_id", "path"], how="anti", nulls_equal=True)
        write_removals(opened, removals if undo else pl.concat([removals, rows]))
        published = refresh(opened.root)
    totals = (
        f"{format_count(published.recordings, 'recording')} and {format_count(published.vocalizations, 'vocalization')}"
    )
    print(*published.notes, f"The survey now holds {totals}.", sep="\n")
    if len(rows) and not undo:
        print(f"To undo this: dawnchorus remove --survey {shlex.quote(str(opened.root))} --undo")


def _ask_confirmation() -> bool:
    """A script is not asked, because a removal can be undone."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return True
    print("Remove them? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
