"""Match whole vocalizations across microphones, from synthetic boxes."""

import polars as pl
import pytest

from dawnchorus.tasks.matching.vocalizations import match_detections

NO_EVENTS = pl.DataFrame(schema={"row": pl.UInt32, "sound": pl.Int64})


def create_detection(microphone, start_s, end_s, strength_db, species="Wren", band_hz=(3000.0, 8000.0)):
    box = {"start_s": float(start_s), "end_s": float(end_s), "low_hz": band_hz[0], "high_hz": band_hz[1]}
    name = {"scientific_name": species, "confidence": 0.9 if species else 0.0}
    return (
        box
        | name
        | {"aligned_s": float(start_s), "group_id": "A", "microphone": microphone, "strength_db": strength_db}
    )


def match_rows(*rows):
    return match_detections(pl.DataFrame(rows), NO_EVENTS).tolist()


@pytest.mark.parametrize("start_s", [1, 3.9, 7.5])
def test_detections_join_the_strongest_even_when_unclassified(start_s):
    observations = [(0, 0, 20.0, "Wren"), (1, 0.1, 30.0, "Wren"), (2, 0.12, 12.0, None)]
    rows = [
        create_detection(microphone, start_s + delay_s, start_s + 3, db, name)
        for microphone, delay_s, db, name in observations
    ]
    assert match_rows(*rows) == [1, 1, 1]


def test_fragments_on_a_distant_microphone_join_the_song():
    assert match_rows(
        create_detection(0, 1, 6, 30.0), create_detection(1, 1.1, 2, 12.0), create_detection(1, 4, 6, 14.0)
    ) == [0, 0, 0]


def test_simultaneous_species_are_separate_sounds():
    rows = [
        create_detection(microphone, 1, 3, 20.0 + microphone, name)
        for name in ("Wren", "Dunnock")
        for microphone in (0, 1)
    ]
    assert match_rows(*rows) == [1, 1, 3, 3]


def test_two_songs_on_the_strongest_microphone_are_separate_sounds():
    rows = [create_detection(0, 1, 2, 30.0), create_detection(0, 2.8, 4, 29.0), create_detection(1, 1, 4, 15.0)]
    assert len(set(match_rows(*rows))) == 2
