"""The flow behind `dawnchorus train`."""

from pathlib import Path

from dawnchorus.flows.engine import define_flow
from dawnchorus.flows.model_switch import use_model
from dawnchorus.flows.task_runs import run_stage
from dawnchorus.flows.upgrade import open_survey
from dawnchorus.tasks.training.training import TrainingResult, train_model


@define_flow(name="dawnchorus-train")
def train(
    survey: Path | str, labels: Path | str | None = None, exhaustive: bool = False, use: bool = False
) -> TrainingResult:
    """Train on `labels` and verdicts or, with neither, adapt to the survey. `use` makes the model current."""
    opened = open_survey(survey, create=labels is not None)
    trained = run_stage("Training", train_model, opened, Path(labels) if labels else None, exhaustive)
    if use:
        trained.notes.extend(use_model(opened, trained.model.name))
    return trained
