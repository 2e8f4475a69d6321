"""Build the file index row of one file."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, BinaryIO

from dawnchorus.core.audio.containers import open_stream
from dawnchorus.core.audio.headers import Clock, RecordingFields, merge_facts, parse_copied_comment, parse_header
from dawnchorus.core.audio.identity import ID_SEPARATOR, compute_identity
from dawnchorus.core.audio.stream import NOT_AUDIO, UNCLEAR_TIME, FileProblem
from dawnchorus.core.errors import AudioError
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.tasks.ingest.extracted_clips import CLIP_KIND, find_clip_program
from dawnchorus.tasks.ingest.file_names import has_unclear_time, parse_file_name
from dawnchorus.tasks.ingest.listing import FileEntry
from dawnchorus.tasks.ingest.sidecars import DirectoryContext

_PARSER_VERSION = 2  # increment it when unchanged files must be read again
_SILENT_MESSAGE = "It is digital silence, so it adds no effort. Check the microphone and the battery."
_TRIGGERED_MESSAGE = (
    "The recorder omitted the quiet intervals. They are restored as silence, so times are correct, but calls too faint "
    "for the trigger are missing. Compare its rates only with those of recorders that had the same trigger."
)
_UNCLEAR_TIME_MESSAGE = (
    "Its name seems to contain a time, but the order of day and month, or the zone, is ambiguous. It is analysed, and "
    "excluded from the hourly tables. Rename it year first, as 20240514_053000."
)


def inspect_file(entry: FileEntry, context: DirectoryContext) -> dict[str, Any]:
    """Raise OSError for a transient failure. Problems of the file itself go in the `notes` column."""
    path = Path(entry.path)
    row = {"path": entry.path, "name": path.stem, "folder": str(context.directory), "size": entry.size}
    row |= {"stamp": format_stamp(entry, context), "is_gone": False}
    try:
        with path.open("rb") as file:
            return row | _describe_recording(path, file, context)
    except AudioError as error:
        return row | {"notes": [] if error.kind == NOT_AUDIO else [(error.kind, error.message)]}


def format_stamp(entry: FileEntry, context: DirectoryContext) -> str:
    """Return a text that changes whenever `inspect_file` could return another row."""
    return f"{entry.stamp}{context.stamp}:v{_PARSER_VERSION}"


def _describe_recording(path: Path, file: BinaryIO, context: DirectoryContext) -> dict[str, Any]:
    stream = open_stream(path, file)
    if program := find_clip_program(path.stem, stream):
        raise AudioError(CLIP_KIND, program)
    header, name = parse_header(stream.tags), parse_file_name(path.stem)
    content_id, audio_id, opening_id, has_constant_end = compute_identity(file, stream, header)
    stated = header if header.clock else merge_facts(header, parse_copied_comment(stream.header_text))
    facts = context.complete_facts(
        merge_facts(RecordingFields(clock=_select_clock(stated.clock, name.clock)), stated, name)
    )
    if opening_id is None and header.clock is None:
        # Only its name distinguishes digital silence without a header from other silence.
        content_id += ID_SEPARATOR + compute_fingerprint(path.stem)[:8]
    problems = [
        stream.damage,
        ("silent", _SILENT_MESSAGE) if opening_id is None and not stream.is_triggered else None,
        ("triggered", _TRIGGERED_MESSAGE) if stream.is_triggered else None,
        (UNCLEAR_TIME, _UNCLEAR_TIME_MESSAGE) if not facts.clock and has_unclear_time(path.stem) else None,
        _describe_time_conflict(facts.clock, name.clock) if facts.clock and name.clock else None,
    ]
    return {
        "is_legacy": False,
        "recorder": facts.serial or facts.prefix or context.card_name,
        "make": facts.make,
        "serial": facts.serial,
        "prefix": name.prefix,
        "clock_time": facts.clock and facts.clock.time,
        "stated_offset_s": facts.clock and facts.clock.offset_s,
        "time_source": facts.clock and facts.clock.source,
        "header_time": header.clock and header.clock.time,
        "duration_s": stream.frames / stream.sample_rate_hz,
        "sample_rate_hz": stream.sample_rate_hz,
        "channels": stream.channels,
        "track": facts.track,
        "stated_latitude": facts.position and facts.position[0],
        "stated_longitude": facts.position and facts.position[1],
        "is_synchronized": bool(facts.is_synchronized),
        "battery_v": facts.battery_v,
        "temperature_c": facts.temperature_c,
        "content_id": content_id,
        "sound": audio_id,
        "opening": opening_id,
        "is_incomplete": bool(stream.damage) or has_constant_end,
        "notes": list(filter(None, problems)),
    }


def _select_clock(header: Clock | None, name: Clock | None) -> Clock | None:
    """Prefer the header, because files get renamed, except where the name is known to be more accurate."""
    if not (header and name):
        return header or name
    difference = abs(name.time - header.time)
    if header.source == "bext" and difference > timedelta(seconds=2):  # any program that saves the file may rewrite it
        return name
    is_more_precise = difference < timedelta(seconds=1) and name.time.microsecond and not header.time.microsecond
    # AudioMoth firmware 1.2.2 wrote the wrong hour in zones like +05:30.
    is_hour_bug = header.source == "audiomoth" and (header.offset_s or 0) % 3600 and difference == timedelta(hours=1)
    if name.offset_s is None and (is_more_precise or is_hour_bug):
        return replace(name, offset_s=header.offset_s)
    uses_name_offset = header.offset_s is None and difference < timedelta(seconds=2)
    return replace(header, offset_s=name.offset_s) if uses_name_offset else header


def _describe_time_conflict(selected: Clock, name: Clock) -> FileProblem | None:
    difference_s = (selected.time - name.time).total_seconds()
    # A name may be in UTC while the header is not.
    zone_difference_s = (selected.offset_s or 0) - (name.offset_s or 0)
    if min(abs(difference_s), abs(difference_s - zone_difference_s)) < 60:
        return None
    return "time_conflict", (
        f"Its name states {name.time:%Y-%m-%d %H:%M:%S} and its header {selected.time:%Y-%m-%d %H:%M:%S}. The header's "
        "time is used. If the recorder's clock was wrong, set clock_shift_s in recorders.csv."
    )
