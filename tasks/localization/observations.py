"""Select the observations of a note that can locate it."""

import math
from collections import Counter
from typing import Any, NamedTuple

from dawnchorus.core.geometry import MIN_LOCATING_MICROPHONES, SPEED_OF_SOUND_M_PER_S

Observation = dict[str, Any]  # an event, with the columns of its file and microphone

MIN_SEPARATION_M = 2.0  # closer microphones, such as a recorder's stereo pair, count as one position
MAX_MICROPHONES = 8


class Selection(NamedTuple):
    observations: list[Observation]  # the strongest first
    is_synchronized: bool  # according to the metadata; otherwise the clocks only appear to agree

    @property
    def min_count(self) -> int:
        return MIN_LOCATING_MICROPHONES + (not self.is_synchronized)  # one more delay is needed to test the clocks


def select_observations(observations: list[Observation]) -> Selection | None:
    """Select from one note's events, sorted by descending strength."""
    observations = [item for item in observations if item["x_m"] is not None and item["y_m"] is not None]
    if len(observations) < MIN_LOCATING_MICROPHONES:
        return None
    clocks = [None if item["is_synchronized"] else item["track"] for item in observations]
    main_clock = Counter(clocks).most_common(1)[0][0]
    synchronized = [item for item, clock in zip(observations, clocks, strict=True) if clock == main_clock]
    plausible = [item for item in observations if _is_delay_plausible(item, observations[0])]
    selections = Selection(_drop_colocated(synchronized), True), Selection(_drop_colocated(plausible), False)
    return next((selection for selection in selections if len(selection.observations) >= selection.min_count), None)


def get_position_m(observation: Observation) -> tuple[float, float, float]:
    return observation["x_m"], observation["y_m"], observation["z_m"] or 0.0


def compute_travel_time_s(first: Observation, second: Observation) -> float:
    return math.dist(get_position_m(first), get_position_m(second)) / SPEED_OF_SOUND_M_PER_S


def _is_delay_plausible(first: Observation, second: Observation) -> bool:
    """Return whether, on the uncorrected clocks, the two events overlap at some physically possible delay."""
    first_end_s, second_end_s = (item["time_s"] + item["end_s"] - item["start_s"] for item in (first, second))
    return max(first["time_s"] - second_end_s, second["time_s"] - first_end_s) <= compute_travel_time_s(first, second)


def _drop_colocated(observations: list[Observation]) -> list[Observation]:
    retained: list[Observation] = []
    for item in observations:
        if all(math.dist(get_position_m(item), get_position_m(other)) >= MIN_SEPARATION_M for other in retained):
            retained.append(item)
    return retained[:MAX_MICROPHONES]
