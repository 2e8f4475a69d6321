"""`dawnchorus train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.cli.options import Flag, SurveyDirectory
from dawnchorus.cli.text_table import print_table
from dawnchorus.core.progress import show_progress

if TYPE_CHECKING:
    from dawnchorus.tasks.training.training import TrainingResult

LABELS = Parameter(help="A CSV file, Raven tables, Audacity labels, or a directory of recordings for each species.")
Exhaustive = Annotated[Flag, Parameter(help="Every bird in those files is labelled, so the rest is no bird.")]
_METRIC_TITLES = {
    "named_right": "Detected calls named correctly",
    "average_precision": "Average precision",
    "precision": "Precision at the threshold",
    "recall": "Recall at the threshold",
    "detections": "Detections",
}


def train(
    *,
    survey: SurveyDirectory,
    labels: Annotated[Path | None, LABELS] = None,
    exhaustive: Exhaustive = False,
    use: Flag = False,
) -> None:
    """Train a model on labels and verdicts. With neither, adapt to the survey's own confident calls.

    Parameters
    ----------
    use
        Make the new model current, and rescore the survey with it.
    """

    with handle_interrupt():
        with show_progress("Starting"):
            from dawnchorus.flows.train import train as train_flow
        trained = train_flow(survey, labels, exhaustive, use)
    _print_result(trained)
    if not use:
        print(f'To use it: dawnchorus model use {trained.model.name} --survey "{survey}"')


def _print_result(trained: TrainingResult) -> None:

    model, scores = trained.model, trained.model.card.scores
    kind = "model-labelled calls" if model.card.kind == "adapted" else "labels"
    print(f"Made {model.directory}: {len(model.labels_by_species)} species from {model.card.data['labels']:,} {kind}.")
    if scores:
        rows = [
            [title, scores["current"][key], scores["new"][key]]
            for key, title in _METRIC_TITLES.items()
            if key in scores["new"]
        ]
        print_table(["On held-back recordings", f"{trained.baseline_name} (current)", model.name], rows)
    else:
        print("No recording could be held back, so it was not compared with the current model. That needs several.")
    for note in trained.notes:
        print(note)
