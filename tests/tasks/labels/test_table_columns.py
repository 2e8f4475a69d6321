"""Synonyms, lookalike columns, models' results, and the files of a directory that are not read."""

import json
import os

import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.checksums import compute_file_checksum
from dawnchorus.tasks.labels.reading import read_label_rows

RAVEN = "Selection,View,Channel,Begin Time (s),End Time (s),Low Freq (Hz),High Freq (Hz)"
OUR_RAVEN = f"{RAVEN},Annotation,Scientific Name,Common Name,Confidence,Event ID,Current Scientific Name"
OUR_ROW = "Spectrogram 1,1,1.2,2.1,3000,6000,Parus major,Parus major,Great Tit,0.8123,ab12,Parus major"
BIRDNET_TABLES = [
    ("Start (s),End (s),Scientific name,Common name,Confidence,File", "3.0,6.0,Parus major,Great Tit,0.9,a.wav"),
    (
        f"{RAVEN},Common Name,Species Code,Confidence,Begin Path,File Offset (s)",
        "1,Spectrogram 1,1,63,66,0,15000,Great Tit,gretit1,0.8123,/old/a.wav,3",
    ),
    (
        "filepath,start,end,scientific_name,common_name,confidence,lat,lon,week,overlap,sensitivity,min_conf,model",
        "a.wav,3,6,Parus major,Great Tit,0.8123,-1,-1,-1,0.0,1.0,0.1,V2.4",
    ),
    ("INDIR,FOLDER,IN FILE,OFFSET,DURATION,TOP1MATCH,TOP1DIST", "/old,north,a.wav,3.0,3.0,Great Tit,0.8123"),
    ("file,start,end,species,score", "a.wav,3,6,Great Tit,0.9"),
]


@pytest.fixture
def read_files(tmp_path):
    def read_directory(files, **options):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return read_label_rows(tmp_path, (), ["/cards/a.wav", "/cards/b.wav"], **options)

    return read_directory


def select_fields(result, *names):
    return [tuple(map(row.get, names)) for row in result.rows]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("onset,offset,freq_min,freq_max", "1.5,2.5,3000,6000"),
        ("T_MIN,T_MAX,Min Freq (kHz),Max Freq (kHz)", "1.5,2.5,3,6"),
        ("Start (sec),End (sec),bottom.freq,top.freq", "1.5,2.5,3,6"),
        ("onset_ms,offset_ms,low,high", "1500,2500,3000,6000"),
        ("start_s,Start (ms),duration_ms,low_hz,high_hz,Max Freq (Hz),Max Time (s)", "1.5,1500,1000,3000,6000,4000,2"),
        ("start_s,end_s,low_hz,high_hz,Juvenile,sex,confidence,Checked", "1.5,2.5,3000,6000,no,F,0.8,yes"),
    ],
)
def test_synonyms_and_units_are_read(read_files, header, row):
    result = read_files({"l.csv": f"file,label,{header}\na.wav,Great Tit,{row}"})
    assert (select_fields(result, "start_s", "end_s", "low_hz", "high_hz"), result.notes) == (
        [(1.5, 2.5, 3e3, 6e3)],
        [],
    )


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("Anfang,Ende", "1.5,2.5", "Anfang"),
        ("start_sample,end_sample", "48000,96000", "start_sample"),
        ("time", "12.5", "time"),
        ("start,end,Begin Time (s)", "1,2,5", "start"),
        ("start,end,Stimmt", "1,2,nein", "Stimmt"),
        ("start,end,Review status", "1,2,not a tit", "Review status"),
        ("start,end,False positive", "1,2,x", "False positive"),
        ("start,end,verdict,Verified", "1,2,right,no", "Verified"),
        ("start,end,True species", "1,2,Strix aluco", "True species"),
        ("start,end,Annotation", "1,2,Strix aluco", "Annotation"),
        ("start,end,Freq 1,Freq 2", "1,2,3000,6000", "Freq 1"),
    ],
)
def test_a_column_that_matters_is_rejected(read_files, header, row, column):
    with pytest.raises(UsageError, match=f"rename it 'note_{column}'"):
        read_files({"l.csv": f"file,species,{header}\na.wav,Great Tit,{row}"})


@pytest.mark.parametrize(("header", "row"), BIRDNET_TABLES)
def test_birdnet_results_need_a_verdict_column(read_files, header, row):
    for text in (f"{header}\n{row}", f"{header},verdict\n{row},", header):
        with pytest.raises(UsageError, match=r"unreviewed results.*verdict"):
            read_files({"a.csv": text}, exhaustive=True)
    result = read_files({"a.csv": f"{header},Confirmed\n{row},no\n{row},"})
    assert select_fields(result, "scientific_name", "verdict", "start_s", "end_s") == [("Parus major", "wrong", 3, 6)]


@pytest.mark.parametrize("text", ["0.0\t3.0\tParus major, Great Tit\t0.8123\n", ""])
def test_birdnet_audacity_results_are_rejected_or_skipped_beside_labels(read_files, text):
    with pytest.raises(UsageError, match="unreviewed results"):
        read_files({"a.BirdNET.results.txt": text}, exhaustive=True)
    result = read_files({"a.txt": "1\t2\tStrix aluco\n"})
    assert select_fields(result, "label") == [("Strix aluco",)] and "a.BirdNET.results.txt" in result.notes[0]


@pytest.mark.parametrize(
    ("second_row", "expected"),
    [
        (f"3,{OUR_ROW}", "Parus major"),
        (f"2,{OUR_ROW.replace('Parus major', 'Tawny Owl', 1)}", "Strix aluco"),
        (f"2,{OUR_ROW.replace('major,Parus major', 'major,Strix aluco')}", "Strix aluco"),
        (f"2,{OUR_ROW.replace('Great Tit', 'Tawny Owl')}", "Strix aluco"),
        ("2,Spectrogram 1,1,5,6,500,900,Strix aluco", "Strix aluco"),
    ],
)
def test_our_raven_export_is_labels_only_after_editing(read_files, second_row, expected):
    with pytest.raises(UsageError, match="unreviewed results"):
        read_files({"a.txt": f"{OUR_RAVEN}\n1,{OUR_ROW}\n2,{OUR_ROW}"})
    result = read_files({"a.txt": f"{OUR_RAVEN}\n1,{OUR_ROW}\n{second_row}"})
    assert select_fields(result, "label") == [("Parus major",), (expected,)]


def test_our_audacity_export_is_labels_only_after_editing(read_files, tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"1\t2\tStrix aluco\n")
    export = {"format": "audacity", "checksums": {path.name: compute_file_checksum(path)}}
    with pytest.raises(UsageError, match="unreviewed results"):
        read_files({"export.json": json.dumps(export)})
    assert len(read_files({"a.txt": "1\t2.5\tStrix aluco\n"}).rows) == 1


@pytest.mark.parametrize("text", [RAVEN, ""])
def test_an_empty_file_means_no_birds_only_if_exhaustive(read_files, text):
    result = read_files({"a.txt": "1\t2\tStrix aluco\n", "b.txt": text, "a.Table.2.txt": text, "todo.txt": ""})
    assert len(result.rows) == 1 and "b.txt is empty" in result.notes[1]
    labels = read_files({}, exhaustive=True).tabulate_labels()
    assert labels.select("start_s", "label").rows() == [(1, "Strix aluco"), (None, "Noise")]


def test_skipped_files_that_look_like_labels_are_named(read_files):
    skipped = {
        "more.xlsx": "",
        "b.csv": "1,2,Great Tit",
        "de.csv": "Datei,Art\nb.wav,Great Tit",
        "codes.csv": "code,species",
    }
    others = {"a.txt": "1\t2\tStrix aluco\n", "readme.txt": "Spring 2024", "species.txt": "Great Tit\nStrix aluco"}
    notes = " ".join(read_files(skipped | others).notes)
    assert [name for name in skipped | others if f"{os.sep}{name}" in notes] == list(skipped)


def test_names_file_is_found_in_any_case_and_needs_its_species_column(read_files):
    files = {"a.txt": "1\t2\tGRTI\n", "Names.CSV": "Code,Latin name\nGRTI,Parus major"}
    assert select_fields(read_files(files), "label") == [("Parus major",)]
    with pytest.raises(UsageError, match=r"'Art'.*Rename it species"):
        read_files({"Names.CSV": "Code,Art\nGRTI,Parus major"})
