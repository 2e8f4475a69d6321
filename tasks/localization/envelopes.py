"""The stored measurement: the envelope of a note's cross-correlation with one channel, in that channel's file time.

A measurement holds no position and no clock setting, so those can be corrected after the audio is erased.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dawnchorus.core.storage.schemas import SINGLE, TEXT
from dawnchorus.tasks.localization.observations import Observation

# 4 cm of path; with four microphones, 17 cm already increases the error. Stored files depend on this and LEVEL_COUNT.
STEP_S = 0.000125
MAX_TEMPLATE_S = 1.0
# Windows begin on a grid, so that a small clock correction selects the stored window again.
WINDOW_GRID_STEPS = 400
# Only the peaks are stored. The solver ignores a peak under half of the maximum, and squares the heights.
LEVEL_COUNT = 63
MIN_LEVEL = 16
MAX_STORED_STEPS = 400

ENVELOPES = pa.schema(
    {
        "event_id": TEXT,
        "recording_id": TEXT,
        "channel": pa.int16(),
        "first_step": pa.int32(),
        "step_count": pa.int32(),
        "checksum": pa.uint32(),
        "rms": SINGLE,
        "gaps": pa.binary(),
        "levels": pa.binary(),
    }
)


class Window(NamedTuple):
    """The times in a channel's file, in units of STEP_S, at which the template may begin."""

    recording_id: str
    channel: int
    first_step: int
    step_count: int

    def compute_distance(self, other: Window) -> int:
        """Return the sum of the distances between the two windows' starts and between their ends."""
        difference = self.first_step - other.first_step
        return abs(difference) + abs(difference + self.step_count - other.step_count)


class Envelope(NamedTuple):
    event_id: str  # of the template
    window: Window
    checksum: int  # of the channel's samples, to recognize one signal on two channels
    rms: float  # relative to the maximum
    gaps: bytes  # little-endian uint16: the steps from each stored level to the next
    levels: bytes  # uint8: LEVEL_COUNT at the maximum

    def decode_heights(self) -> np.ndarray:
        """Return a height from 0 to 1 for each step of the window."""
        heights = np.zeros(self.window.step_count, np.float32)
        heights[np.frombuffer(self.gaps, "<u2").cumsum()] = np.frombuffer(self.levels, np.uint8) / LEVEL_COUNT
        return heights

    def find_peak_s(self) -> float:
        """Return the file time at which the template most probably begins."""
        return (self.window.first_step + int(self.decode_heights().argmax())) * STEP_S


def encode_heights(heights: np.ndarray) -> tuple[bytes, bytes]:
    """Return Envelope.gaps and Envelope.levels for `heights` from 0 to 1."""
    levels = np.rint(heights * LEVEL_COUNT).astype(np.uint8)
    steps = np.flatnonzero(levels >= MIN_LEVEL)
    steps = np.sort(steps[np.argsort(-heights[steps], kind="stable")[:MAX_STORED_STEPS]])
    levels[levels == LEVEL_COUNT] -= 1  # the maximum stays unique
    levels[heights.argmax()] = LEVEL_COUNT
    return np.diff(steps, prepend=0).astype("<u2").tobytes(), levels[steps].tobytes()


def get_template_span_s(event: Observation) -> tuple[float, float]:
    """Return the start, a multiple of STEP_S, and the duration of the part of `event` that is correlated."""
    length_s = min(event["end_s"] - event["start_s"], MAX_TEMPLATE_S)
    start_s = min(max(event["peak_s"] - length_s / 2, event["start_s"]), event["end_s"] - length_s)
    return math.ceil(start_s / STEP_S) * STEP_S, length_s


def convert_file_time_s(time_s: float, source: Observation, target: Observation) -> float:
    """Convert `time_s` from the file of `source` to that of `target`, by their corrected clocks."""
    return (source["from_s"] - target["from_s"] + time_s * source["clock_rate"]) / target["clock_rate"]


def create_window(template: Observation, target: Observation, radius_s: float, shift_s: float = 0.0) -> Window:
    """Return the window of `target` that is centred on the template's time plus `shift_s`."""
    centre_s = convert_file_time_s(get_template_span_s(template)[0], template, target) + shift_s
    centre, radius = (time_s / STEP_S / WINDOW_GRID_STEPS for time_s in (centre_s, radius_s))
    first_step, step_count = (round(centre) - round(radius)) * WINDOW_GRID_STEPS, 2 * round(radius) * WINDOW_GRID_STEPS
    return Window(target["recording_id"], target["channel"], first_step, step_count)


def find_nearest_envelope(envelopes: Iterable[Envelope], window: Window) -> Envelope | None:
    """Return the envelope of the same channel whose window is most similar to `window`."""
    candidates = [item for item in envelopes if item.window[:2] == window[:2]]
    return min(candidates, key=lambda item: (window.compute_distance(item.window), item.window), default=None)
