"""`dawnchorus scan`"""

from dawnchorus.cli.options import NO_OPTIONS, Cards, RunOptions, SurveyDirectory, require_cards, require_recordings
from dawnchorus.core.progress import format_count, show_progress
from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.survey import save_settings
from dawnchorus.flows.upgrade import open_survey


def scan(
    *cards: Cards,
    survey: SurveyDirectory,
    options: RunOptions = NO_OPTIONS,
) -> None:
    """Inspect cards by their headers only: recorders, clocks, gaps, time and disk needed.

    It drafts recorders.csv and saves flags as `run` does. The cards join the survey only when `run` is given them.
    """
    from dawnchorus.cli.scan_text import describe_scan
    from dawnchorus.tasks.ingest.inventory import scan_cards
    from dawnchorus.tasks.metadata.placements import resolve_metadata

    paths, flags = require_cards(cards, "scan", survey), options.get_metadata_flags()
    opened = open_survey(survey, create=True)
    with lock_survey(opened):
        opened = save_settings(opened, workers=options.workers, dask=options.dask)
        with show_progress("Reading headers") as progress:
            inventory = scan_cards(opened, paths, progress.update, take=False)
        print(describe_scan(opened, paths, inventory, resolve_metadata(opened, inventory, flags)))
    if inventory.skipped_count:
        print(f"Not shown: {format_count(inventory.skipped_count, 'recording')} that you removed from the survey.")
    require_recordings(len(inventory.available_ids) + inventory.skipped_count, cards)
