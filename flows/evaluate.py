"""The flow behind `dawnchorus evaluate`."""

from pathlib import Path
from typing import Any

from dawnchorus.flows.engine import define_flow
from dawnchorus.flows.task_runs import run_stage
from dawnchorus.flows.upgrade import open_survey
from dawnchorus.models.survey_models import find_model
from dawnchorus.tasks.training.evaluation import evaluate_model


@define_flow(name="dawnchorus-evaluate")
def evaluate(
    survey: Path | str, labels: Path | str, exhaustive: bool = False, model: str | None = None
) -> dict[str, Any]:
    """Measure `model`, by default the current one, against `labels`."""
    opened = open_survey(survey)
    return run_stage(
        "Evaluation",
        evaluate_model,
        opened,
        find_model(opened, model or opened.settings.model),
        Path(labels),
        exhaustive,
    )
