"""The flow behind `report`, `remove`, a repair, a change of model, the end of a review, and the upgrade of a survey."""

from pathlib import Path

from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.survey import Survey
from dawnchorus.flows.context import start_run
from dawnchorus.flows.engine import define_flow
from dawnchorus.flows.pipeline import update_survey
from dawnchorus.flows.recovery import Recovery
from dawnchorus.tasks.aggregation.publication import Publication
from dawnchorus.tasks.ingest import scan_cards
from dawnchorus.tasks.metadata import resolve_metadata
from dawnchorus.tasks.migration.format_1 import freeze_model, migrate_analyses


@define_flow(name="refresh")
def refresh(survey: Path, report: bool = True, repair: bool = False, accept_loss: bool = False) -> Publication:
    """Apply the survey's current settings, placements, verdicts and model to its tables and report, without cards.

    `repair` and `accept_loss` are the flags of `dawnchorus check`.
    """
    with lock_survey(opened := Survey.open(survey)):
        if is_migrating := opened.needs_migration:
            opened = freeze_model(opened)
            migrate_analyses(opened, resolve_metadata(opened, scan_cards(opened, ())))
        with start_run(opened) as context:
            recovery = Recovery(context.survey, accept_loss)
            if repair:
                recovery.repair_survey()
            publication = update_survey(context, report=report, recovery=recovery).publication
        if is_migrating:
            opened.write_format(frozen_model=opened.frozen_model)
    return publication
