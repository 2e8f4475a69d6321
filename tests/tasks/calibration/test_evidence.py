"""A verdict on a window judges only its own species."""

import polars as pl
import pytest

from dawnchorus.core.storage.label_log import ENTRIES
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.calibration.evidence import match_verdict_events, match_window_events

BLACKBIRD, ROBIN = "Turdus merula", "Erithacus rubecula"
CHANNEL = {"recording_id": "r", "channel": 1}
DETECTIONS = pl.DataFrame(
    [
        ("robin", 0.1, 2.9, ROBIN, 0.9),
        ("a", 0.2, 1.0, BLACKBIRD, 0.6),
        ("b", 2.0, 3.2, BLACKBIRD, 0.8),
        ("c", 2.9, 5.0, BLACKBIRD, 0.9),
    ],
    schema=["event_id", "start_s", "end_s", "scientific_name", "confidence"],
    orient="row",
).with_columns(recording_id=pl.lit("r"), channel=pl.lit(1, pl.Int16), low_hz=1500.0, high_hz=9000.0, rank=1)


@pytest.mark.parametrize(("end_s", "low_hz", "high_hz"), [(2.95, None, None), (2.95, 0, 15_000), (3, 150, 12_000)])
def test_a_window_matches_the_detections_of_its_species(end_s, low_hz, high_hz):
    entry = {"entry_id": "1", "verdict": "wrong", "scientific_name": BLACKBIRD, "start_s": 0, "end_s": end_s}
    verdicts = create_table([CHANNEL | entry | {"low_hz": low_hz, "high_hz": high_hz}], ENTRIES)
    assert match_verdict_events(verdicts, DETECTIONS).is_empty()
    assert match_window_events(verdicts, DETECTIONS, DETECTIONS).rows() == [("1", "b", True), ("1", "a", False)]
