"""`dawnchorus model`"""

from cyclopts import App

from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.cli.options import SurveyDirectory
from dawnchorus.cli.text_table import print_table
from dawnchorus.flows.upgrade import open_survey

app = App(name="model", help="List the survey's models, or choose one.")


@app.command(name="list")
def print_models(*, survey: SurveyDirectory) -> None:
    """Show the survey's models, and which is current."""
    from dawnchorus.models.survey_models import list_models

    opened = open_survey(survey)
    rows = [
        [
            model.name + (" (current)" if model.name == opened.settings.model else ""),
            model.model_id,
            len(model.labels_by_species),
            f"{model.card.data['labels']:,} {model.card.data['source']}" if model.card.classes else None,
        ]
        for model in list_models(opened)
    ]
    print_table(["name", "model_id", "trained species", "training data"], rows)


@app.command(name="use")
def switch_model(name: str, /, *, survey: SurveyDirectory) -> None:
    """Make a model current, and rescore the survey from its stored features.

    Parameters
    ----------
    name
        One of `dawnchorus model list`, or the directory of a model from another survey, which is copied in.
    """
    from dawnchorus.flows.model_switch import use_model

    with handle_interrupt():
        print(*use_model(open_survey(survey), name), sep="\n")
