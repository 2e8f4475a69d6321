"""`dawnchorus scan`, run as a subprocess."""

from support.cards import make_audiomoth, make_guano, make_noise, make_wav
from support.surveys import run_command

from dawnchorus.tasks.ingest.inventory import scan_cards


def test_forty_mixed_recorders(card_setup):
    for index in range(10):
        for day in (1, 2, 3, 4, 9) if index == 0 else (1, 2):
            samples = [make_noise([index, day, kind]) for kind in range(4)]
            moth_header = make_audiomoth(f"05:00:00 0{day}/05/2024 (UTC+2)", f"{index:016X}".replace("0", "A", 1))
            mini_header = make_guano(
                f"Serial:SMA0{index}", f"Timestamp:2024-05-0{day} 05:00:00+1:00", "Loc Position:54.7 -1.5"
            )
            card_setup.write_file(f"moth{index}/2024050{day}_050000.WAV", make_wav(samples[0], before=moth_header))
            card_setup.write_file(
                f"mini{index}/Data/wood_2024050{day}_050000.wav", make_wav(samples[1], after=mini_header)
            )
            card_setup.write_file(f"swift{index}/Swift_2024050{day}_050000_-0400.wav", make_wav(samples[2]))
            card_setup.write_file(
                f"solo{index}/2024-05-0{day}/audio-pi{index}-2024-05-0{day}_05-00-00.wav", make_wav(samples[3])
            )
    card_setup.write_file(
        "moth1/19700101_000500.WAV",
        make_wav(make_noise(1), before=make_audiomoth("00:05:00 01/01/1970", "A000000000000001")),
    )
    card_setup.write_file("moth1/20240503_050000.WAV", b"")
    before = {path: path.stat().st_mtime_ns for path in card_setup.cards.rglob("*")}

    result = run_command("scan", card_setup.cards, "--survey", card_setup.survey.root)
    assert (result.returncode, result.stderr) == (0, "")
    for expected_message in (
        "93 usable files from 40 recorders",
        "Gaps in SMA00: 2024-05-04 05:00 to 2024-05-09 05:00",
        "UTC-04:00",
        "offset unknown",
        "54.700, -1.500",
        "impossible_time (1)",
        "empty (1)",
        "still to analyse",
    ):
        assert expected_message in result.stdout
    assert len(card_setup.survey.recorders_file.read_text().splitlines()) == 41
    assert before == {path: path.stat().st_mtime_ns for path in card_setup.cards.rglob("*")}
    assert scan_cards(card_setup.survey, []).recordings.is_empty()
    assert len(card_setup.scan_cards("solo0").recordings) == 5


def test_scan_without_usable_files_fails(card_setup):
    card_setup.write_file("a.w4v", bytes(500))
    result = run_command("scan", card_setup.cards, "--survey", card_setup.survey.root)
    assert (result.returncode, "Kaleidoscope" in result.stdout, "No usable" in result.stderr) == (1, True, True)


def test_newer_survey_format_is_rejected(card_setup):
    card_setup.survey.format_file.write_text("version = 99\n")
    result = run_command("scan", card_setup.cards, "--survey", card_setup.survey.root)
    assert (result.returncode, "survey format 99" in result.stderr, "Traceback" in result.stderr) == (2, True, False)
