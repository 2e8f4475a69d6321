"""The headers that a table of labels or verdicts can have, and the unrecognised columns that look meant for us."""

import re
from collections.abc import Sequence

from dawnchorus.core.spreadsheets.columns import HERTZ, SECONDS, Column, Layout, combine_words
from dawnchorus.core.spreadsheets.lookalikes import (
    NEVER,
    Lookalike,
    check_unused_columns,
    create_content_test,
    has_numbers,
)
from dawnchorus.core.spreadsheets.sheet import Sheet
from dawnchorus.core.storage.label_log import RIGHT, UNSURE, WRONG
from dawnchorus.core.taxonomy import find_species
from dawnchorus.tasks.labels.audio_files import AUDIO_SUFFIXES

# Excel writes TRUE and FALSE in the user's language.
_VERDICT_WORDS = {
    RIGHT: "right correct yes y true t tp 1 1.0 1,0 ok confirmed verified valid accepted "
    "ja oui si sí wahr vrai verdadero",
    WRONG: "wrong incorrect no n false f fp 0 0.0 0,0 rejected invalid nein nee non falsch faux falso",
    UNSURE: "unsure uncertain unknown maybe u ?",
}
VERDICTS_BY_WORD = {word: verdict for verdict, words in _VERDICT_WORDS.items() for word in words.split()}
_FREQUENCY = ("freq", "frequency", "f")


def _create_time_column(words: Sequence[str], fallbacks: Sequence[str], extreme: str) -> Column:
    synonyms = (*combine_words(words, ("time", "")), *combine_words(("t", "time"), words))
    # Raven's measurements Min Time and Max Time are not the bounds of a selection.
    return Column(synonyms, (*fallbacks, f"t {extreme}", f"time {extreme}", f"x {extreme}"), SECONDS)


def _create_frequency_column(words: Sequence[str], extreme: str) -> Column:
    synonyms = (*combine_words(words, (*_FREQUENCY, "")), *combine_words(_FREQUENCY, words))
    # In Raven, Max Freq is the peak frequency.
    return Column(synonyms, (*combine_words(_FREQUENCY, [extreme]), *combine_words([extreme], _FREQUENCY)), HERTZ)


LAYOUT = Layout(
    {
        "file": (
            "Begin Path", "path", "file path", "Begin File", "file name", "audio file", "sound.files", "recording",
            "in file", "audio path", "audio", "sound file", "wav file", "wav",
        ),
        "folder": (),
        "start_s": _create_time_column(("begin", "start", "onset"), ("from",), "min"),
        "end_s": _create_time_column(("end", "stop"), ("offset time", "t offset", "to"), "max"),
        "offset": Column(suffixes=SECONDS),
        "duration_s": Column(fallbacks=("Delta Time", "duration"), suffixes=SECONDS),
        "file_offset_s": Column(("file offset",), suffixes=SECONDS),
        "low_hz": _create_frequency_column(("low", "lower", "lowest"), "min"),
        "high_hz": _create_frequency_column(("high", "upper", "highest"), "max"),
        # warbleR states no unit in its headers.
        "bottom.freq": (),
        "top.freq": (),
        "label": (
            "scientific name", "species", "species name", "common name", "annotation", "species code", "class", "name",
            "labels", "tag", "tags", "latin name", "english name", "taxon", "manual id", "TOP1MATCH",
        ),
        "call_type": ("vocalization type", "vocalisation type", "sound type", "song type"),
        "channel": ("channel number", "chan", "ch"),
        "selection": (),
        "view": (),
        # The remaining columns turn labels into verdicts, in an exported log or in a user's own review table.
        "proposed": ("predicted", "prediction"),
        "verdict": Column(
            (
                *combine_words(("", "is"), ("correct", "valid", "confirmed", "verified", "validated", "accepted")),
                "validation", "verification", "true positive",
            ),
        ),
        "reviewer": ("annotator", "observer", "validator"),
        "confidence": ("score", "probability", "confidence score", "conf", "TOP1DIST"),
        **dict.fromkeys(("given_utc", "source", "recording_id", "entry_id", "model_id", "stratum", "stratum_size"), ()),
        "scope": (),
        "other_boxes": (),
    }
)  # fmt: skip


def _list_verdicts(cells: Sequence[str]) -> set[str | None]:
    return {VERDICTS_BY_WORD.get(cell.casefold()) for cell in set(cells) if cell}


def _has_rejections(cells: Sequence[str]) -> bool:
    """Return True for answers that include a no, or for ticks on only some of the rows."""
    has_ticks = all(cell.casefold() in ("", "x", "✓", "✔") or _list_verdicts([cell]) == {RIGHT} for cell in set(cells))
    has_negation = any(re.match(r"(not|no|wrong|false)\b", cell, re.IGNORECASE) for cell in set(cells))
    return WRONG in _list_verdicts(cells) or has_negation or (has_ticks and any(cells) and not all(cells))


def _has_only_answers(cells: Sequence[str]) -> bool:
    verdicts = _list_verdicts(cells)
    # A column of zeros is a measurement, and one of F is a sex.
    is_ambiguous = all(len(cell) < 2 or cell[0] == "0" for cell in cells) and RIGHT not in verdicts
    return WRONG in verdicts and None not in verdicts and not is_ambiguous


_TIMES_REMEDY = "Give seconds into the file in columns named start_s and end_s"
_VERDICT_REMEDY = "Rename it verdict, with right or wrong in each reviewed row"
# Properties of a sound or a recording, which say nothing about the label's place or correctness.
_PROPERTY_NAME = (
    r"\b(id|no|number|index|row|lat|lon|long|lng|latitude|longitude|easting|northing|elev\w*|alt\w*|year|month|week|"
    r"day|date|hour|count|individuals?|rating|quality|temp\w*|rate|size|length|channels|snr|db|distance|site|plot|"
    r"fold|split|train|test|sex|male|female|juv\w*|adult|age|overlap\w*|faint|loud|distant|clip\w*|cut|noisy?e?|rain|"
    r"wind|song|call|flight|seen|visual|playback|background|focal|breeding|migrant|native|pair|duet|chorus|multiple|"
    r"mixed|best|counted|clean|complete|sensitivity|freq\w*|hz|khz)\b"
)
_LOOKALIKES = (
    Lookalike(
        "times",
        _TIMES_REMEDY,
        r"\b(start|begin|beg|end|stop|onset|offset|from|to|t|secs?|seconds?|ms|s)\b",
        create_content_test(r"[\d.,:]+ ?m?s?"),
        r"\b(date|clock|length|duration|hz|khz|freq\w*)\b",
        ("start_s",),
    ),
    Lookalike("times", _TIMES_REMEDY, r"\b(time|timestamp|position)\b", has_numbers, None, ("start_s",)),
    Lookalike("times", _TIMES_REMEDY, "", has_numbers, _PROPERTY_NAME, ("start_s",), refusal_count=2),
    Lookalike(
        "times",
        _TIMES_REMEDY,
        content=create_content_test(r"\d+:\d\d(:\d\d)?([.,]\d+)?"),
        except_name=rf"^time$|{_PROPERTY_NAME}",
        if_missing=("start_s",),
        refusal_count=2,
    ),
    Lookalike(
        "frequency bounds",
        "Give hertz in columns named low_hz and high_hz",
        r"freq|\b(k?hz|f|y)\b",
        has_numbers,
        r"peak|cent|dominant|mean|median|delta|bandwidth|sampl|rate|\b(5|25|75|95)\b",
        unless_present=("low_hz", "bottom.freq"),
        refusal_count=2,
    ),
    Lookalike(
        "audio files",
        "Rename it file",
        content=create_content_test(rf".*({'|'.join(map(re.escape, AUDIO_SUFFIXES))})"),
        if_missing=("file",),
    ),
    Lookalike(
        "channels",
        "Rename it channel",
        r"^(mic|microphone|track|side)\b",
        any,
        r"type|model",
        ("channel",),
        refusal_count=NEVER,
    ),
    Lookalike(
        "verdicts",
        _VERDICT_REMEDY,
        r"check|review|confirm|verif|verd|valid|correct|accept|approv|agree|eval|\b(true|tp|ok|keep|status|result|outcome|"
        r"present|presence|match|real|right|good|decision)\b",
        _has_rejections,
        if_missing=("verdict",),
    ),
    Lookalike(
        "verdicts",
        _VERDICT_REMEDY,
        r"reject|wrong|delete|exclude|discard|remove|misid|incorrect|invalid|\b(false|fp|bad|error)\b",
        lambda cells: RIGHT in _list_verdicts(cells) or "x" in map(str.casefold, cells),
        if_missing=("verdict",),
    ),
    Lookalike("verdicts", _VERDICT_REMEDY, "", _has_only_answers, _PROPERTY_NAME, ("verdict",)),
    Lookalike(
        "corrected species",
        "Rename it label, and the column that it corrects proposed",
        r"correct|actual|\b(true|real|manual|revised|final|new)\b|verif|confirm|expert|review",
        create_content_test(find_species),
        unless_present=("proposed",),
    ),
)


def check_columns(sheet: Sheet) -> list[str]:
    """Raise UsageError for an unrecognised column that matters, and return a note for each doubtful one."""
    return check_unused_columns(sheet, _LOOKALIKES, ("verdict", "call_type"))


def assign_offset_column(sheet: Sheet) -> None:
    """`offset` is the end of a sound beside `onset`, and its start in Kaleidoscope's layout."""
    if (index := sheet.columns.pop("offset", None)) is None:
        return
    if "start_s" not in sheet.columns:
        sheet.columns["start_s"] = index
    elif "duration_s" not in sheet.columns or re.search("onset|offset_s", " ".join(sheet.header).lower()):
        sheet.columns.setdefault("end_s", index)
