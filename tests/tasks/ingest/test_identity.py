"""A recording counts once, wherever and however often it is copied."""

import itertools
import os
import shutil
import sys

import numpy as np
import pytest
import soundfile
from support.cards import (
    RATE_HZ,
    CardSetup,
    get_column,
    get_problem_kinds,
    make_audiomoth,
    make_noise,
    make_wamd,
    make_wav,
)

from dawnchorus.core.audio.reader import read_span
from dawnchorus.core.errors import UsageError
from dawnchorus.tasks.ingest import listing, scanner
from dawnchorus.tasks.ingest.inventory import scan_cards

NAME = "20240514_053000.WAV"
SONG_METER = make_wav(make_noise(1, 5), after=make_wamd({2: "S4A1", 5: "2024-05-14 05:30:00+02:00"}))


def test_recording_survives_copy_rename_and_deletion(card_setup):
    card_setup.write_file(f"card/{NAME}", 1)
    first = card_setup.get_only_recording()
    shutil.copytree(card_setup.cards / "card", card_setup.cards / "copy")
    assert card_setup.get_only_recording() == first
    shutil.rmtree(card_setup.cards / "card")
    (card_setup.cards / "copy").rename(card_setup.cards / "archive")
    moved = (card_setup.cards / "archive" / NAME).rename(card_setup.cards / "archive" / "owl.wav")
    assert card_setup.get_only_recording() == first | {"path": str(moved)}
    moved.unlink()
    assert (card_setup.get_only_recording(), card_setup.scan_cards().available_ids) == (
        first | {"path": str(moved)},
        set(),
    )
    assert scan_cards(card_setup.survey, []).recordings.row(0, named=True) == card_setup.get_only_recording()


def test_renaming_to_correct_a_time_takes_effect(card_setup):
    path = card_setup.write_file(f"a/{NAME}", 1)
    first = card_setup.get_only_recording()
    card_setup.write_file("b/x", b"")
    path.rename(card_setup.cards / "b" / "20240614_053000.WAV")
    inventory = card_setup.scan_cards("b")
    assert (get_column(inventory, "recording_id"), get_column(inventory, "clock_time")[0].month) == (
        [first["recording_id"]],
        6,
    )


def test_flac_copy_is_the_same_recording(card_setup):
    card_setup.write_file(NAME, 1)
    soundfile.write(card_setup.cards / "20240514_053000.flac", make_noise(1), RATE_HZ)
    card_setup.write_file(
        "b/20240515_053000.WAV", make_wav(make_noise(2), before=make_audiomoth("05:30:00 15/05/2024 (UTC)"))
    )
    soundfile.write(card_setup.cards / "b" / "20240515_053000.flac", make_noise(2), RATE_HZ)
    assert sorted(get_column(card_setup.scan_cards(), "time_source")) == ["audiomoth", "file_name"]


@pytest.mark.parametrize(
    ("paths", "recorders"),
    [
        ((f"north/{NAME}", f"south/{NAME}"), ["north", "south"]),
        ((f"north/card/{NAME}", f"south/card/{NAME}"), ["card (north)", "card (south)"]),
        ((f"a/Data/Swift_{NAME}", f"b/Data/Swift_{NAME}"), ["Swift (a)", "Swift (b)"]),
        (("x/20240514_053000_east.wav", "x/20240514_053000_west.wav"), ["x (east)", "x (west)"]),
    ],
)
def test_same_name_or_time_on_two_recorders(card_setup, paths, recorders):
    for seed, path in enumerate(paths):
        card_setup.write_file(path, seed)
    assert get_column(card_setup.scan_cards(), "recorder") == recorders


def test_same_audio_with_different_headers_is_not_deduplicated(card_setup):
    headers = [make_audiomoth(), make_audiomoth(serial="0" * 16), make_audiomoth("06:30:00 14/05/2024 (UTC)")]
    for index, header in enumerate(headers):
        card_setup.write_file(f"{index}/a.WAV", make_wav(make_noise(1), before=header))
    assert len(card_setup.scan_cards().recordings) == 3


def test_same_audio_with_different_name_time_is_reported_as_duplicate(card_setup):
    card_setup.write_file(NAME, 1)
    card_setup.write_file("20240514_073000.WAV", 1)
    assert (card_setup.get_only_recording()["clock_time"].hour, get_problem_kinds(card_setup.scan_cards())) == (
        5,
        ["duplicate"],
    )


@pytest.mark.parametrize(
    "background", [np.zeros((80_000, 1), np.int16), make_noise(0, 10)], ids=["silence", "shared noise"]
)
def test_files_that_differ_only_in_a_short_call(card_setup, background):
    for hour in (1, 2, 3):
        samples = background.copy()
        samples[9000:9400], samples[20_000:20_400] = make_noise(9, 0.05), make_noise(hour, 0.05)
        card_setup.write_file(f"20240514_0{hour}0000.wav", make_wav(samples))
        inventory = card_setup.scan_cards()
    assert (len(inventory.recordings), get_problem_kinds(inventory)) == (3, [])
    for path, recording_id in inventory.recordings.select("path", "recording_id").iter_rows():
        assert len(read_span(path, 0, 1, recording_id=recording_id)[0]) == RATE_HZ


def test_silent_files_are_not_deduplicated(card_setup):
    for hour in (1, 2):
        card_setup.write_file(f"20240514_0{hour}0000.wav", make_wav(0 * make_noise(1)))
    inventory = card_setup.scan_cards()
    assert (len(inventory.recordings), get_problem_kinds(inventory)) == (2, ["silent"] * 2)


@pytest.mark.parametrize("partial_name", [NAME, f"{NAME}.part", f"elsewhere/{NAME}"])
@pytest.mark.parametrize(
    "stages",
    [
        [SONG_METER[:20], SONG_METER[:20_000], SONG_METER[:50_001]],
        [SONG_METER[:80_044]],
        [SONG_METER[:size].ljust(len(SONG_METER), b"\0") for size in (0, 10_000, 20_000, 70_000)],
    ],
    ids=["growing", "without header", "preallocated"],
)
def test_partial_copy_is_superseded_by_the_complete_file(card_setup, tmp_path, partial_name, stages):
    for content in stages:
        card_setup.write_file(partial_name, content)
        assert len(card_setup.scan_cards().recordings) <= 1
    card_setup.write_file(NAME, SONG_METER)
    reference = CardSetup(tmp_path / "other")
    reference.write_file(NAME, SONG_METER)
    assert card_setup.get_only_recording() | {"path": ""} == reference.get_only_recording() | {"path": ""}
    assert get_problem_kinds(card_setup.scan_cards()) == []


@pytest.mark.parametrize("level", [0, -32_768])
def test_recorders_that_start_with_the_same_constant_samples(card_setup, level):
    for seed in (1, 2):
        samples = make_noise(seed, seed)
        samples[:3000] = level
        card_setup.write_file(f"recorder{seed}/{NAME}", make_wav(samples, declared=0))
    assert len(card_setup.scan_cards().recordings) == 2


def test_corrupt_copy_is_superseded_by_a_valid_copy(card_setup):
    for seed in (1, 2):
        card_setup.write_file(NAME, make_wav(make_noise(seed), before=make_audiomoth()))
        recording_id = card_setup.get_only_recording()["recording_id"]
    assert card_setup.scan_cards().available_ids == {recording_id}


def test_another_card_at_the_same_mount_point(card_setup, monkeypatch):
    """On FAT, two recorders on one schedule give files that agree in name, size and every time stamp."""
    monkeypatch.setattr(listing, "create_entry", lambda path, stat: listing.FileEntry(path, stat.st_size, "same"))
    for serial in ("A" * 16, "B" * 16):
        for hour in (5, 6):
            card_setup.write_file(
                f"20240514_0{hour}0000.WAV",
                make_wav(make_noise(hour), before=make_audiomoth(f"0{hour}:00:00 14/05/2024", serial)),
            )
        inventory = card_setup.scan_cards()
    assert (len(inventory.recordings), len(inventory.available_ids)) == (4, 2)


def test_rescan_opens_one_file_per_directory(card_setup, monkeypatch):
    for seed in range(20):
        card_setup.write_file(f"{seed % 2}x/{seed}.wav", seed)
    card_setup.write_file("bad.wav", b"")
    before, opened, inspect_file = card_setup.scan_cards(), [], scanner.inspect_file
    monkeypatch.setattr(scanner, "inspect_file", lambda *job: opened.append(job) or inspect_file(*job))
    after = card_setup.scan_cards()
    assert len(opened) == 2
    assert after.recordings.equals(before.recordings) and after.problems.equals(before.problems)


def test_order_of_cards_does_not_matter(tmp_path):
    files = {
        f"a/x/{NAME}": 3,
        f"b/x/{NAME}": 2,
        f"b/S_{NAME}": SONG_METER[:30_000],
        f"c/S_{NAME}": SONG_METER,
        "c/0.wav": b"",
    }
    results = []
    for order in itertools.permutations("abc"):
        shutil.rmtree(tmp_path / "field", ignore_errors=True)
        card_setup = CardSetup(tmp_path / "field")
        for name, content in files.items():
            card_setup.write_file(name, content)
        metadata = [card_setup.resolve_metadata(card) for card in order][-1]
        results.append((metadata.recordings.rows(), metadata.problems.rows(), card_setup.scan_cards().problems.rows()))
    assert len(results[0][0]) == 3
    assert all(result == results[0] for result in results)


def test_problem_follows_a_moved_file_and_is_removed_on_deletion(card_setup):
    card_setup.write_file("card/good.wav", 1)
    card_setup.write_file("card/bad.wav", b"")
    card_setup.scan_cards("card")
    (card_setup.cards / "card").rename(card_setup.cards / "moved")
    assert card_setup.scan_cards("moved").problems["path"].to_list() == [str(card_setup.cards / "moved" / "bad.wav")]
    (card_setup.cards / "moved" / "bad.wav").unlink()
    assert get_problem_kinds(card_setup.scan_cards("moved")) == []


def test_card_paths_may_be_files_overlap_or_contain_a_survey(card_setup):
    path = card_setup.write_file("card/a.wav", 1)
    card_setup.write_file("card/b.wav", 2)
    for index, directory in enumerate(["reports", "clips", "exports/owls", "labels/clips"], 3):
        card_setup.write_file(f"../survey/{directory}/clip.wav", index)
    assert len(scan_cards(card_setup.survey, [path, path]).recordings) == 1
    assert len(scan_cards(card_setup.survey, [path, path.parent, card_setup.cards.parent]).recordings) == 2
    with pytest.raises(UsageError, match="does not exist"):
        card_setup.scan_cards("absent")


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and names that are not Unicode")
def test_symlinks_pipes_and_non_unicode_names(card_setup):
    card_setup.write_file("card/é [1] $'x.wav", 1)
    card_setup.write_file(os.fsdecode(b"card/\xe9.wav"), 2)
    (card_setup.cards / "card" / "loop").symlink_to(card_setup.cards)
    (card_setup.cards / "card" / "lost.wav").symlink_to(card_setup.cards / "nowhere")
    os.mkfifo(card_setup.cards / "pipe.wav")
    inventory = card_setup.scan_cards()
    assert (len(inventory.recordings), get_problem_kinds(inventory)) == (1, ["bad_name", "unavailable"])
