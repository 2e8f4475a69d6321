"""Times and sites from `recorders.csv`, flags and clocks."""

import pickle
from datetime import datetime, timedelta

import pytest
from support.cards import (
    SERIAL,
    get_column,
    get_problem_kinds,
    make_audiomoth,
    make_guano,
    make_noise,
    make_wamd,
    make_wav,
)

from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.tasks.ingest.inventory import scan_cards
from dawnchorus.tasks.metadata import recorders_file
from dawnchorus.tasks.metadata.placements import resolve_metadata

JURA = {"site": "Jura", "latitude": 46.5, "longitude": 6.1, "utc_offset": "+02:00"}


def write_recordings(card_setup, *timestamps, recorder="R1"):
    for timestamp in timestamps:
        card_setup.write_file(
            f"{recorder}/{recorder}_{timestamp}.wav", int.from_bytes(f"{recorder}{timestamp}".encode())
        )


def get_utc_starts(metadata):
    return [time and str(time) for time in get_column(metadata, "started_utc")]


def test_flags_are_saved_to_recorders_csv(card_setup):
    write_recordings(card_setup, "20240514_053000")
    card_setup.resolve_metadata(**JURA)
    assert card_setup.survey.recorders_file.read_text().splitlines() == [
        "recorder,folder,site,latitude,longitude,timezone,from,to,utc_offset,clock_shift_s,clock_drift_ppm,channel,x_m,y_m,z_m",
        "R1,,Jura,46.5,6.1,,,,UTC+02:00,,,,,,",
    ]
    metadata = pickle.loads(pickle.dumps(resolve_metadata(card_setup.survey, scan_cards(card_setup.survey, []))))
    assert (get_utc_starts(metadata), get_problem_kinds(metadata)) == (["2024-05-14 03:30:00"], [])
    assert metadata.sites.rows() == [("Jura", 46.5, 6.1, "Europe/Paris")]


def test_flags_apply_only_to_scanned_cards_and_files_without_offset(card_setup):
    write_recordings(card_setup, "20240514_053000")
    card_setup.resolve_metadata("R1")
    card_setup.write_file("moth/a.WAV", make_wav(make_noise(1), before=make_audiomoth()))
    metadata = card_setup.resolve_metadata("moth", **JURA)
    assert (get_column(metadata, "site"), get_utc_starts(metadata)) == (["R1", "Jura"], [None, "2024-05-14 05:30:00"])


def test_utc_offset_is_not_inferred_from_timezone(card_setup):
    write_recordings(card_setup, "20240514_053000")
    metadata = card_setup.resolve_metadata(latitude=46.5, longitude=6.1, timezone="europe/zurich")
    assert (get_utc_starts(metadata), get_column(metadata, "is_timed"), get_column(metadata, "timezone")) == (
        [None],
        [True],
        ["Europe/Zurich"],
    )
    assert "--utc-offset" in metadata.problems["message"].item()


def test_user_content_is_preserved(card_setup):
    write_recordings(card_setup, "20240514_053000")
    write_recordings(card_setup, "20240514_053000", recorder="R2")
    card_setup.write_recorders_csv("\ufeffSpring survey;;", "Recorder;Site;Notes", 'r1;Marais;"a; b, é"', ";;")
    metadata = card_setup.resolve_metadata(**JURA)
    assert card_setup.survey.recorders_file.read_text(encoding="utf-8").splitlines() == [
        "\ufeffSpring survey;;",
        "Recorder;Site;Notes;latitude;longitude;utc_offset",
        'r1;Marais;"a; b, é";46,5;6,1;UTC+02:00',
        "R2;Jura;;46,5;6,1;UTC+02:00",
        ";;;;;",
    ]
    assert (get_column(metadata, "site"), get_problem_kinds(metadata)) == (["Marais", "Jura"], ["flag_ignored"])
    before = card_setup.survey.recorders_file.stat().st_mtime_ns
    card_setup.resolve_metadata(**JURA)
    assert card_setup.survey.recorders_file.stat().st_mtime_ns == before


@pytest.mark.parametrize(
    "lines",
    [
        ["recorder,site,latitude,longitude,from,utc_offset", "R1,Jura,46.5,-6.1,2024-05-13,+02:00"],
        ["sep=;", "RECORDER;Site;Lat;Lon;From;UTC offset", "", "r1;Jura;46,5;-6,1;13.05.2024;2", ";;;;;"],
        ["site\trecorder\tlatitude\tlongitude\tfrom\tutc_offset", " Jura \tR1\t46°30'N\t6.1 W\t5/13/24\t0.083333"],
        [
            "folder,site,latitude,longitude,from,to,utc_offset\r",
            "D:\\R1\\,Jura,46.5,\u22126.1,13-May-24 00:00,NA,UTC+2\r",
        ],
    ],
)
def test_spreadsheet_dialects(card_setup, lines):
    write_recordings(card_setup, "20240512_053000", "20240514_053000")
    card_setup.write_recorders_csv(*lines)
    metadata = card_setup.resolve_metadata()
    assert metadata.sites.rows()[0][:3] == ("Jura", 46.5, -6.1)
    assert (get_utc_starts(metadata)[1], get_column(metadata, "is_timed")) == ("2024-05-14 03:30:00", [False, True])


@pytest.mark.parametrize(
    ("lines", "expected_message"),
    [
        (["recorder,from", "R1,04/05/2024"], "line 2: from '04/05/2024' could have the day or the month first"),
        (["recorder,latitude,longitude", "R1,146,6"], "line 2: latitude '146' is not between"),
        (["recorder,latitude,longitude", "R1,6 E,46 N"], "is not in degrees N or S"),
        (["recorder,latitude,longitude", "R1,46,"], "only one of latitude and longitude"),
        (["recorder,lattitude", "R1,46"], "Rename it latitude"),
        (["recorder,timezone", "R1,Zurich"], "such as Europe/Zurich"),
        (["recorder,site", ",Jura"], "neither a recorder nor a folder"),
        (["recorder,from,to", "R1,2024-05-14,2024-05-01"], "is not after"),
        (["recorder,site", "R1,A", "R1,B"], "lines 2 and 3: recorder R1 has site A and B"),
        (["recorder,site,timezone", "R1,A,UTC", "R2,A,Asia/Tokyo"], "site A has the time zones"),
        (["site,notes", "Jura,x"], "no column named recorder or folder"),
    ],
)
def test_invalid_sheet_is_rejected_and_unchanged(card_setup, lines, expected_message):
    write_recordings(card_setup, "20240514_053000")
    card_setup.write_recorders_csv(*lines)
    with pytest.raises(UsageError, match=expected_message):
        card_setup.resolve_metadata(**JURA)
    assert card_setup.survey.recorders_file.read_text().splitlines() == lines


def test_names_that_a_spreadsheet_would_change(card_setup):
    for recorder in ("00008488", "2412345678901234", "24E1440551234567", "=1+1"):
        write_recordings(card_setup, "20240514_053000", recorder=recorder)
    card_setup.resolve_metadata(site="@wood")
    text = card_setup.survey.recorders_file.read_text()
    assert [line.split(",")[0] for line in text.splitlines()[2:]] == ["'2412345678901234", "'24E1440551234567", "'=1+1"]
    card_setup.write_recorders_csv(text.replace("00008488", "8488"))
    assert get_column(card_setup.resolve_metadata(), "site") == ["@wood"] * 4


def test_sheet_that_is_open_in_excel(card_setup, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    write_recordings(card_setup, "20240514_053000")
    monkeypatch.setattr(recorders_file, "write_text_atomically", raise_permission_error)
    assert "not_saved" in get_problem_kinds(card_setup.resolve_metadata())
    with pytest.raises(DawnchorusError, match="Close it"):
        card_setup.resolve_metadata(**JURA)


def test_recorder_moves_between_sites(card_setup):
    # The clock is in UTC and the dates are in the sites' zone, two hours ahead.
    write_recordings(
        card_setup, "20240430_215900", "20240430_220000", "20240510_215900", "20240511_120000", "20240513_120000"
    )
    card_setup.write_recorders_csv(
        "recorder,site,latitude,longitude,from,to,utc_offset",
        "R1,,,,,,UTC",
        "R1,Wood,46.5,6.1,2024-05-01,2024-05-10,",
        "R1,Marsh,47,7,2024-05-12,,",
    )
    metadata = card_setup.resolve_metadata()
    assert get_column(metadata, "site") == ["Wood", "Wood", "Wood", "Marsh", "Marsh"]
    assert get_column(metadata, "is_timed") == [False, True, True, False, True]
    assert get_problem_kinds(metadata) == ["outside_placement"] * 2


def test_day_of_a_move_is_untimed_until_the_move_has_a_time(card_setup):
    write_recordings(card_setup, "20240509_050000", "20240510_050000", "20240510_200000")
    card_setup.write_recorders_csv("recorder,site,from,to", "R1,Wood,2024-05-01,2024-05-10", "R1,Marsh,2024-05-10,")
    assert get_problem_kinds(card_setup.resolve_metadata()).count("two_placements") == 2
    card_setup.write_recorders_csv(
        "recorder,site,from,to", "R1,Wood,2024-05-01,2024-05-10 12:00", "R1,Marsh,2024-05-10 12:00,"
    )
    metadata = card_setup.resolve_metadata()
    assert (get_column(metadata, "site"), all(get_column(metadata, "is_timed"))) == (["Wood", "Wood", "Marsh"], True)


def test_later_placement_does_not_inherit_coordinates(card_setup):
    write_recordings(card_setup, "20240501_050000", "20240601_050000")
    card_setup.write_recorders_csv(
        "recorder,site,latitude,longitude,from", "R1,Wood,46.5,6.1,", "R1,Marsh,,,2024-05-20"
    )
    metadata = card_setup.resolve_metadata()
    assert (get_column(metadata, "site"), get_column(metadata, "latitude")) == (["Wood", "Marsh"], [46.5, None])
    assert all(get_column(metadata, "is_timed"))


@pytest.mark.parametrize("reset", ["19700101_000500", "20000101_000500", "20100101_000500"])
def test_reset_clock_is_untimed_until_corrected(card_setup, reset):
    write_recordings(card_setup, reset, "20240514_053000")
    metadata = card_setup.resolve_metadata(**JURA)
    assert (get_utc_starts(metadata), get_problem_kinds(metadata)) == (
        [None, "2024-05-14 03:30:00"],
        ["impossible_time"],
    )
    shift_s = (datetime(2024, 5, 20, 12) - datetime.strptime(reset, "%Y%m%d_%H%M%S")).total_seconds()
    card_setup.write_recorders_csv("recorder,utc_offset,clock_shift_s", f"R1,0,{shift_s}")
    assert get_utc_starts(card_setup.resolve_metadata()) == ["2024-05-20 12:00:00", "2024-05-14 05:30:00"]


def test_from_date_confirms_past_times_but_not_future_times(card_setup):
    write_recordings(card_setup, "19950514_053000", "20990514_053000")
    card_setup.write_recorders_csv("recorder,from", "R1,1995-01-01")
    assert get_column(card_setup.resolve_metadata(), "is_timed") == [True, False]


def test_shift_and_drift(card_setup):
    write_recordings(card_setup, "20240501_000000", "20240511_000000")
    card_setup.write_recorders_csv("recorder,utc_offset,clock_shift_s,clock_drift_ppm", "R1,0,-60,20")
    metadata = card_setup.resolve_metadata()
    first, last = get_column(metadata, "started_utc")
    assert first == datetime(2024, 4, 30, 23, 59)
    assert (last - first - timedelta(days=10)).total_seconds() == pytest.approx(-17.28, abs=0.001)
    assert get_column(metadata, "clock_rate")[0] == pytest.approx(1 - 20e-6, abs=1e-9)


def test_site_is_located_from_headers_and_outliers_are_reported(card_setup):
    for day, position in ((1, "52.1 4.4"), (2, "52.1 4.4"), (3, "53.1 4.4")):
        header = make_guano(f"Serial:{SERIAL}", f"Timestamp:2024-05-0{day}T05:00:00Z", f"Loc Position:{position}")
        card_setup.write_file(f"{day}.wav", make_wav(make_noise(day), after=header))
    metadata = card_setup.resolve_metadata()
    assert (metadata.sites.rows(), get_problem_kinds(metadata)) == (
        [(SERIAL, 52.1, 4.4, "Europe/Amsterdam")],
        ["far_from_site"],
    )


def test_rows_match_by_directory_prefix_and_channel(card_setup):
    card_setup.write_file(
        "wood/a/NW_20240514_053000.wav", make_wav(make_noise(1, channels=2), after=make_wamd({2: "S4A1"}))
    )
    card_setup.write_file("wood/b/20240514_053000.wav", 2)
    card_setup.write_recorders_csv(
        "recorder,folder,site,channel,x_m,y_m,synchronized",
        ",Wood,Wood,,,,",
        "NW,,,2,1.5,0,yes",
        "South,wood/b,,,30,40,",
        "S4A9,,Elsewhere,,,,",
    )
    metadata = card_setup.resolve_metadata()
    assert (get_column(metadata, "site"), get_column(metadata, "is_synchronized")) == (["Wood"] * 2, [True, False])
    positions = metadata.microphones.select("microphone", "x_m").sort("microphone").rows()
    assert positions == [("S4A1:1", None), ("S4A1:2", 1.5), ("South:1", 30)]
    assert "S4A9 (line 5)" in metadata.problems.filter(kind="unused_row")["message"].item()


def test_recorders_with_one_name_keep_their_own_flags(card_setup):
    for seed, site in enumerate("AB"):
        card_setup.write_file(f"{site}/Swift_20240514_053000.wav", seed)
        metadata = card_setup.resolve_metadata(site, site=site)
    assert get_column(metadata, "site") == ["A", "B"]


def test_undated_collection_is_reported_once(card_setup):
    for seed in range(12):
        card_setup.write_file(f"set/species{seed}/XC{seed}.wav", seed)
    card_setup.write_file("set/04052024_053000.wav", 99)
    metadata = card_setup.resolve_metadata()
    assert metadata.problems.select("path", "kind").rows() == [(str(card_setup.cards / "set"), "no_time")]
    assert (len(metadata.recordings), any(get_column(metadata, "is_timed"))) == (13, False)
    assert get_problem_kinds(card_setup.scan_cards()) == ["unclear_time"]
