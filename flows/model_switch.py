"""Make another model the survey's current one."""

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.survey import Survey, save_settings
from dawnchorus.flows.refresh import refresh
from dawnchorus.models.survey_models import import_model, require_compatible_model


def use_model(survey: Survey, name: str) -> list[str]:
    """Rescore the survey from its stored features, and return notes for the user. A later run resumes it."""
    with lock_survey(survey):
        model, calibrated = (
            require_compatible_model(survey, import_model(survey, name)),
            _list_calibrated_species(survey),
        )
        previous = survey.settings.model
        switched = save_settings(survey, model=model.name)
        try:
            refresh(switched.root)
        except DawnchorusError:
            save_settings(switched, model=previous)
            raise
    notes = [f"The survey now uses {model.name}, and its tables and report are up to date."]
    if lost := sorted(calibrated - _list_calibrated_species(switched)):
        notes.append(
            f"With this model the verdicts give no threshold for {', '.join(lost)}. Review more of their calls."
        )
    return notes


def _list_calibrated_species(survey: Survey) -> set[str]:
    if not survey.database.exists():
        return set()
    with connect_database(survey) as database:
        rows = database.sql("SELECT scientific_name FROM thresholds WHERE source = 'calibrated'").fetchall()
    return {name for (name,) in rows}
