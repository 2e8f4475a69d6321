"""`dawnchorus evaluate`"""

from json import dumps
from pathlib import Path
from typing import Annotated, Any

from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.cli.options import Flag, SurveyDirectory
from dawnchorus.cli.text_table import print_table
from dawnchorus.cli.train import LABELS, Exhaustive
from dawnchorus.core.progress import show_progress


def evaluate(
    *,
    survey: SurveyDirectory,
    labels: Annotated[Path, LABELS],
    exhaustive: Exhaustive = False,
    model: str | None = None,
    json: Flag = False,
) -> None:
    """Measure a model against labels that it was not trained on.

    Parameters
    ----------
    model
        One of `dawnchorus model list`. By default the current one.
    json
        Print the figures as JSON.
    """

    with handle_interrupt():
        with show_progress("Starting"):
            from dawnchorus.flows.evaluate import evaluate as evaluate_flow
        figures = evaluate_flow(survey, labels, exhaustive, model)
    if json:
        print(dumps(figures, indent=1))
        return
    print(f"Model {figures['model']} on {figures['recordings']} recordings.")
    if figures["naming"]:
        _print_classifier_scores(figures["naming"])
        print(f"\nFinding and naming calls, end to end; precision and recall are at {figures['threshold']}")
        print_table([key.replace("_", " ") for key in figures["detection"]], [list(figures["detection"].values())])
    if rates := figures["hit_rates"]:
        print(f"\nShare of recordings with a detection at {figures['threshold']}")
        print_table([key.replace("_", " ") for key in rates[0]], [list(row.values()) for row in rates])
    for note in figures["notes"]:
        print(note)


def _print_classifier_scores(rows: list[dict[str, Any]]) -> None:
    for level in ("by_species", "by_call_type"):
        if level_rows := [row for row in rows if row[level]]:
            print(f"\nNaming {rows[0]['calls']:,} labelled calls {level.replace('_', ' ')}: F1 with 95% intervals")
            print_table(
                ["classifier", "micro", "macro", "paper's micro"],
                [
                    [
                        f"{row['context']}: {row['classifier']}",
                        *map(_format_interval, row[level].values()),
                        row["paper"]["micro"],
                    ]
                    for row in level_rows
                ],
            )
    print("The paper's figures are from other recordings and species. They are not a baseline for these.")


def _format_interval(f1: dict[str, float]) -> str:
    return f"{f1['f1']:.2f} ({f1['low']:.2f}-{f1['high']:.2f})"
