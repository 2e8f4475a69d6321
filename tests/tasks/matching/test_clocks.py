import numpy as np
import polars as pl
import pytest
from support.event_tables import build_tables, compute_mismatch_share, create_chorus, match_recorders, record_notes

from dawnchorus.tasks.batches.sounds import match_and_locate_sounds
from dawnchorus.tasks.matching import recorder_groups

HOUR = [(0, 3600)]
DAY_S = 86_400


def create_duty_cycle(length_s, period_s, duration_s=DAY_S):
    return [(from_s, from_s + length_s) for from_s in range(0, duration_s, period_s)]


def count_groups(matched):
    return matched.groups["group_id"].n_unique()


@pytest.mark.parametrize("offset_s", [0, 0.7, -60, 118])
def test_an_offset_is_found_and_each_note_counts_once(survey, offset_s):
    notes = create_chorus(1, 3600)
    matched = match_recorders(
        survey, record_notes("A", notes, HOUR), record_notes("B", notes, HOUR, lambda true_s: true_s + offset_s)
    )
    row = matched.clock_offsets.row(0, named=True)
    assert (row["recorder"], row["reference"]) == ("B", "A")
    assert row["offset_s"] == pytest.approx(-offset_s, abs=0.15)
    assert row["quality"] > 0.8
    assert compute_mismatch_share(matched) < 0.01


def test_drift_is_tracked_across_a_silent_interval(survey):
    notes = [note for note in create_chorus(2, DAY_S, 60) if not 30_000 < note[0] < 60_000]
    files = create_duty_cycle(3600, 3600)
    matched = match_recorders(
        survey,
        record_notes("A", notes, files),
        record_notes("B", notes, files, lambda true_s: 20 + true_s * (1 + 50e-6)),
    )
    assert compute_mismatch_share(matched) < 0.01
    assert matched.clock_offsets["drift_ppm"][0] == pytest.approx(-50, abs=5)
    assert matched.groups.filter(recording_id="B@82800")["offset_s"].item() == pytest.approx(-24.2, abs=0.2)


def test_offset_is_tracked_across_a_clock_reset(survey):
    notes, files = create_chorus(3, DAY_S, 60), create_duty_cycle(3600, 3600)
    matched = match_recorders(
        survey,
        record_notes("A", notes, files),
        record_notes("B", notes, files, lambda time_s: time_s - 45 * (time_s < 43_200)),
    )
    assert compute_mismatch_share(matched) < 0.03


def test_start_times_truncated_to_seconds_are_aligned(survey):
    notes, files, late_s = (
        create_chorus(4, 7200),
        create_duty_cycle(295, 300, 7200),
        np.random.default_rng(0).uniform(0, 1, 25),
    )
    matched = match_recorders(
        survey,
        record_notes("A", notes, files),
        record_notes("B", notes, files, lambda time_s: time_s - late_s[int(time_s // 300)]),
    )
    assert compute_mismatch_share(matched) < 0.03


@pytest.mark.parametrize(("length_s", "offset_s", "expected"), [(60, 40, 1), (10, 4, 1), (10, 30, 2)])
def test_duty_cycles_are_grouped_only_if_they_overlap(survey, length_s, offset_s, expected):
    notes, files = create_chorus(5, DAY_S), create_duty_cycle(length_s, 600)
    matched = match_recorders(
        survey, record_notes("A", notes, files), record_notes("B", notes, files, lambda true_s: true_s + offset_s)
    )
    assert count_groups(matched) == expected
    assert compute_mismatch_share(matched) < 0.02


@pytest.mark.parametrize("duration_s", [15, 60, 3600])
def test_different_birds_with_the_same_note_kinds_are_not_grouped(survey, duration_s):
    recorded = [record_notes(f"R{seed}", create_chorus(seed, duration_s, 5), [(0, duration_s)]) for seed in range(6)]
    matched = match_recorders(survey, *recorded)
    assert count_groups(matched) == 6
    assert len(matched.sounds) == sum(len(events) for _, events in recorded)
    assert matched.clock_offsets.is_empty()


def test_periodic_calls_give_no_offset(survey):
    ticks = [(5.0 * tick, 0) for tick in range(700)]
    matched = match_recorders(
        survey, record_notes("A", ticks, HOUR), record_notes("B", ticks, HOUR, lambda true_s: true_s + 2.2)
    )
    assert count_groups(matched) == 2


def test_periodic_calls_do_not_mask_the_true_offset(survey):
    notes = sorted(create_chorus(6, 3600, 30) + [(2.6 * tick, 0) for tick in range(1380)])
    matched = match_recorders(
        survey, record_notes("A", notes, HOUR), record_notes("B", notes, HOUR, lambda true_s: true_s + 17)
    )
    assert matched.clock_offsets["offset_s"].to_list() == pytest.approx([-17], abs=0.15)


def test_one_shared_song_in_ten_does_not_make_a_group(survey):
    shared = create_chorus(7, 3600, 80)
    matched = match_recorders(
        survey,
        record_notes("A", shared + create_chorus(8, 3600), HOUR),
        record_notes("B", shared + create_chorus(9, 3600), HOUR),
    )
    assert count_groups(matched) == 2


def test_distant_recorders_are_not_compared(survey):
    notes = create_chorus(10, 3600)
    near, far = ({"latitude": latitude, "longitude": 5.0} for latitude in (44.0, 44.1))
    assert (
        count_groups(
            match_recorders(survey, record_notes("A", notes, HOUR, **near), record_notes("B", notes, HOUR, **far))
        )
        == 2
    )


def test_a_pair_is_found_among_many_without_trying_every_pair(survey, monkeypatch):
    fit_calls, fit_clock = [], recorder_groups.fit_clock
    monkeypatch.setattr(
        recorder_groups, "fit_clock", lambda *args, **options: fit_calls.append(1) or fit_clock(*args, **options)
    )
    recorded = [record_notes(f"R{seed:02}", create_chorus(100 + seed % 39, 300), [(0, 300)]) for seed in range(40)]
    matched = match_recorders(survey, *recorded)
    assert matched.clock_offsets.select("reference", "recorder").rows() == [("R00", "R39")]
    assert len(fit_calls) <= 40 * recorder_groups.NEIGHBOUR_COUNT


def test_removing_a_recorder_of_a_group_preserves_the_count(survey):
    notes = create_chorus(11, 3500)
    recorded = [
        record_notes(name, notes, HOUR, lambda time_s, offset_s=offset_s: time_s + offset_s)
        for name, offset_s in zip("ABC", (0, 9, 31), strict=True)
    ]
    assert len(match_recorders(survey, *recorded).sounds) == len(notes)
    # A song's notes are 0.4 s apart, and spacing_m allows delays of 0.32 s. Where C's aligned events are 0.15 s after
    # B's, B's next note is in range too, and the prior that the stronger event is earlier can select it. That shifts
    # the pairs of two songs by one note, which leaves one extra sound among 1,326.
    assert abs(len(match_recorders(survey, *recorded[1:]).sounds) - len(notes)) <= 1


def test_result_is_invariant_to_row_order(survey):
    notes, files = create_chorus(12, 1800, 4), create_duty_cycle(600, 600, 1800)
    inputs = build_tables(
        *(record_notes(name, notes, files, lambda time_s, name=name: time_s + ord(name) - 65) for name in "ABCD")
    )
    first = match_and_locate_sounds(survey, *inputs)
    second = match_and_locate_sounds(survey, *(table.sample(fraction=1, shuffle=True, seed=1) for table in inputs))
    for table in ("sounds", "members", "groups", "clock_offsets"):
        assert getattr(first, table).equals(getattr(second, table))


def test_untimed_files_are_never_matched(survey):
    notes = create_chorus(13, 60)
    untimed = {"is_timed": False, "started_clock": None, "started_utc": None}
    matched = match_recorders(survey, *(record_notes("A", notes, [(from_s, 60)], **untimed) for from_s in (0, 0.01)))
    assert (count_groups(matched), len(matched.sounds)) == (2, 2 * len(notes))


def test_the_mono_files_of_one_take_share_a_clock_even_in_silence(survey):
    matched = match_recorders(survey, *(record_notes("A", [], [(0.001 * track, 60)], track=track) for track in (1, 2)))
    assert matched.groups["group_id"].to_list() == ["A", "A"]
    assert matched.sounds.is_empty()


@pytest.mark.parametrize("recorders", ["", "A", "AB"])
def test_no_events_give_the_same_columns(survey, recorders):
    full = match_recorders(survey, *(record_notes(name, create_chorus(14, 300), HOUR) for name in "AB"))
    empty = match_recorders(survey, *(record_notes(name, [], HOUR) for name in recorders))
    for table in ("sounds", "members", "groups", "clock_offsets"):
        assert getattr(empty, table).schema == getattr(full, table).schema
    assert len(empty.groups) == len(recorders)


def test_unclassified_detections_join_their_sound(survey):
    notes = create_chorus(15, 600)
    recordings, microphones, events, detections, names = build_tables(
        record_notes("A", notes, HOUR), record_notes("B", notes, HOUR)
    )
    matched = match_and_locate_sounds(
        survey, recordings, microphones, events, detections, names.filter(pl.col("recording_id") == "A@0")
    )
    assert matched.sounds["microphones"].to_list() == [2] * len(notes)
    assert len(matched.members) == len(events)
