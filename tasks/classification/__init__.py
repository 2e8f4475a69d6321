"""Classification: assign species to vocalizations from their stored features, with the survey's current model."""

from dawnchorus.tasks.classification.scoring import CONFIDENCE_FLOOR, tabulate_ranking

__all__ = ["CONFIDENCE_FLOOR", "tabulate_ranking"]
