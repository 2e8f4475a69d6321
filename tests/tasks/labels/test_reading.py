from pathlib import Path

import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.tasks.labels.names import LabelResolver, describe_custom_names
from dawnchorus.tasks.labels.reading import read_labels

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
TIT = (1, 1.5, 2.25, 3000.0, 6500.5, "Parus major", None)


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    return directory / next(iter(files))


def read_rows(path, **options):
    return [(Path(path).name, *rest) for path, *rest in read_labels(path, **options).rows()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.csv", "file,start_s,end_s,low_hz,high_hz,label\na.wav,1.5,2.25,3000,6500.5,Parus major\n"),
        (
            "l.csv",
            "My labels\n\nFile;Start;End;Low Freq;High Freq;Species\nA.WAV;1,5;2,25;3000;6500,5;great tit\n;;;;;",
        ),
        ("l.csv", "path,start,duration,low_khz,high_khz,label\nE:\\old\\a.wav,0:01.5,0.75,3,6.5005,Parus_major\n"),
        ("a.Table.1.selections.txt", f"{RAVEN}\tAnnotation\n1\tSpectrogram 1\t1\t1.5\t2.25\t3000\t6500.5\tGreat Tit\n"),
        (
            "a.txt",
            f"{RAVEN}\tSpecies\n1\tWaveform 1\t1\t1.5\t2.25\t0\t0\tGreat Tit\n"
            "1\tSpectrogram 1\t1\t1.5\t2.25\t3000\t6500.5\tGreat Tit\n",
        ),
        (
            "night.txt",
            f"{RAVEN}\tBegin File\tFile Offset (s)\tSpecies\n"
            "1\tSpectrogram 1\t1\t601.5\t602.25\t3000\t6500.5\ta.wav\t1.5\tParus major_Great Tit\n",
        ),
        ("a.txt", "1.500000\t2.250000\tParus major\n\\\t3000.000000\t6500.500000\n"),
        ("a_labels.txt", "1,500000\t2,250000\tParus major major\r\n\\\t3000,000000\t6500,500000\r\n"),
    ],
)
def test_every_format_gives_the_same_label(tmp_path, name, text):
    (labels,) = read_rows(write_files(tmp_path, {name: text, "a.wav": ""}))
    assert labels[0].lower() == "a.wav"
    assert labels[1:] == pytest.approx(TIT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,start_s,end_s,label\na.wav,2,1,Great Tit", "line 2: the end .* is before the start"),
        ("file,start_s,end_s,label\na.wav,1,,Great Tit", "line 2: there is only one of the start and the end"),
        ("file,start_s,end_s,label\nb.wav,1,2,Great Tit", "line 2: file 'b.wav' is not found"),
        ("file,start_s,end_s,label\na.wav,1,2,Parus majr", r"line 2: .*Did you mean Parus major \(Great Tit\)"),
        ("file,start_s,end_s,label\na.wav,1,2,Chiffchaff", "Did you mean .*Phylloscopus"),
        ("file,start_s,end_s,label\na.wav,1,2,", "column label .* is empty"),
        ("file,start_s,end_s\na.wav,1,2", "no column named label"),
        ("file,start_s,end_s,low_hz,high_hz,label\na.wav,1,2,3,6.5,Great Tit", "Give hertz"),
        (
            f"{RAVEN}\tBegin File\tSpecies\n1\tS\t1\t1\t2\t0\t0\ta.wav\tNoise\n2\tS\t1\t61\t62\t0\t0\tb.wav\tNoise",
            "File Offset",
        ),
        ("", "holds no labels"),
    ],
)
def test_an_invalid_table_is_rejected_with_its_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read_labels(write_files(tmp_path, {"l.csv": text, "a.wav": ""}))


def test_a_file_name_on_two_cards_is_resolved_by_its_directory_or_rejected(tmp_path):
    cards = {"north/0500.wav": "", "south/0500.wav": ""}
    table = write_files(tmp_path, {"l.csv": "file,label\nD:\\2024\\south\\0500.wav,Great Tit", **cards})
    assert Path(read_labels(table)["path"].item()).parent.name == "south"
    with pytest.raises(UsageError, match="could mean"):
        read_labels(write_files(tmp_path, {"l.csv": "file,label\n0500.wav,Great Tit"}))


def test_a_table_does_not_match_a_recording_by_name_prefix(tmp_path):
    with pytest.raises(UsageError, match="none has its name"):
        read_labels(write_files(tmp_path, {"site_0600.txt": "1\t2\tGreat Tit", "site.wav": ""}))


def test_audacity_labels_find_a_recording_of_the_survey_and_their_channel(tmp_path):
    table = write_files(tmp_path / "labels", {"a.channel2.txt": "1\t2\tGreat Tit (song)\n\\\t-1\t-1\n3\t4\t\n"})
    assert read_rows(table, recordings=["/cards/a.flac"]) == [
        ("a.flac", 2, 1, 2, None, None, "Parus major", "song"),
        ("a.flac", 2, 3, 4, None, None, "Unknown", None),
    ]


def test_a_directory_per_species_labels_whole_recordings(tmp_path):
    files = ["Great Tit/song/a.wav", "Setophaga_angelae/b.mp3", "background/c.flac", "Great Tit/._a.wav", "notes.txt"]
    write_files(tmp_path, dict.fromkeys(files, ""))
    assert [(row[0], row[2], *row[-2:]) for row in read_rows(tmp_path)] == [
        ("a.wav", None, "Parus major", "song"),
        ("b.mp3", None, "Setophaga angelae", None),
        ("c.flac", None, "Noise", None),
    ]


def test_names_csv_maps_codes_and_keeps_names_that_look_like_typos(tmp_path):
    files = {
        "l.csv": "file,label\na.wav,noca\na.wav,Parus majr\na.wav,Mystery trill\na.wav,MYSTERY TRILL\na.wav,Great Tit?",
        "names.csv": "name,species\nNOCA,Northern Cardinal\nParus majr,",
        "a.wav": "",
    }
    labels = read_labels(write_files(tmp_path, files))["label"].to_list()
    assert labels == ["Cardinalis cardinalis", "Parus majr", "Mystery trill", "Unknown"]


def test_a_custom_name_is_reported_with_similar_names():
    assert LabelResolver().resolve_label("Setophaga angelae_Elfin-woods Warbler") == ("Setophaga angelae", None)
    (note,) = describe_custom_names(["Setophaga angelae", "Parus major", "Noise"])
    assert "Setophaga adelaidae" in note


def test_real_audacity_files_agree_with_the_tables_made_from_them(shared_data):
    tables = {row[:3] for split in ("train", "test") for row in read_rows(shared_data / "nbm" / f"{split}.csv")}
    labels = read_rows(shared_data / "nbm" / "audacity")
    assert len(labels) == 94
    assert {row[:3] for row in labels} <= tables


def test_real_raven_table_and_species_directories(shared_data):
    assert len(read_rows(shared_data / "soundscapes")) == 279
    focal = shared_data / "focal-puerto-rico"
    assert sorted(read_rows(focal / "audio")) == sorted(read_rows(focal / "recordings.csv"))
