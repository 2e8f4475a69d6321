"""Read facts from a file's directory: the recorder's configuration and log files, and the directory name."""

import bisect
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from operator import itemgetter
from pathlib import Path

from dawnchorus.core.audio.headers import (
    RecordingFields,
    find_number,
    merge_facts,
    parse_position,
    parse_zone,
    sanitize_name,
)
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.spreadsheets.values import parse_datetime
from dawnchorus.tasks.ingest.listing import FileEntry, create_entry

type LogRecord = tuple[datetime, RecordingFields]

_SIDECAR_NAME = re.compile(r"(config\.txt|_summary(_\d+)?\.txt|gps_log\.csv)$", re.IGNORECASE)
# Subdirectories that recorders and users create inside a card.
_SUBDIRECTORY_NAME = re.compile(
    r"data(_ac|\d)?|audio|wavs?|flacs?|mp3s?|recordings?|raw|sounds?|dcim|music|stereo|4ch|mtr|folder_?\d\d|amondata"
    r"|conf_\w+|.*\.take|(19|20)\d\d([-_]?[01]\d([-_]?[0-3]\d([_ ]\w+)?)?)?|.+_\d{4}-\d\d-\d\d",
    re.IGNORECASE,
)
_LOG_TOLERANCE = timedelta(hours=1)
_MAX_LOG_BYTES = 64 * 2**20
_PARSE_LOCK = threading.Lock()  # without it, every thread would parse the same long log
_get_time = itemgetter(0)


def is_sidecar(path: str) -> bool:
    return bool(_SIDECAR_NAME.search(path[-24:]))


def find_card_directory(directory: Path) -> Path:
    """Return `directory` or its nearest ancestor whose name could identify a recorder."""
    ancestors = (directory, *directory.parents)
    return next((path for path in ancestors if not _SUBDIRECTORY_NAME.fullmatch(path.name)), directory)


@dataclass
class DirectoryContext:
    directory: Path
    sidecars: list[FileEntry]

    @cached_property
    def stamp(self) -> str:
        return compute_fingerprint(self.sidecars) if self.sidecars else ""

    @cached_property
    def card_name(self) -> str:
        return sanitize_name(find_card_directory(self.directory).name.removeprefix("bugg_")) or "recorder"

    @cached_property
    def _config(self) -> tuple[RecordingFields, int | None]:
        """The recorder and the UTC offset in an AudioMoth's CONFIG.TXT."""
        text = next(map(_read_sidecar, self._filter_sidecars("config.txt")), "")
        if not (serial := re.search(r"Device ID *: *([0-9A-F]{16})", text)):
            return RecordingFields(), None
        zone = re.search(r"(?:Time zone *: *|Device time *:[-\d :]*\()(UTC[-+:\d]*)", text)
        return RecordingFields(make="AudioMoth", serial=serial[1]), parse_zone(zone and zone[1])

    def complete_facts(self, facts: RecordingFields) -> RecordingFields:
        """Fill in a timed recording's missing facts from the sidecar files."""
        if (clock := facts.clock) is None:
            return facts
        config, offset_s = self._config
        # A CONFIG.TXT applies only to files whose names its AudioMoth could have written.
        if facts.make in (None, config.make) and facts.prefix in (None, config.serial) and clock.offset_s is None:
            facts = merge_facts(replace(facts, clock=replace(clock, offset_s=offset_s)), config)
        return merge_facts(facts, self._find_logged_facts(facts.prefix, clock.time))

    def _find_logged_facts(self, prefix: str | None, time: datetime) -> RecordingFields | None:
        """Return a Song Meter's summary record within _LOG_TOLERANCE of `time`, or a BAR-LT's latest GPS fix."""
        for entry in self._filter_sidecars("_summary"):
            log = _load_log(entry) if Path(entry.path).name.startswith(f"{prefix}_") else []
            index = bisect.bisect_left(log, time - timedelta(minutes=1), key=_get_time)
            for logged_at, facts in log[index : index + 1] + log[index - 1 : index]:
                if abs(logged_at - time) <= _LOG_TOLERANCE:
                    return facts
        for fixes in filter(None, map(_load_log, self._filter_sidecars("gps_log"))):
            return fixes[max(bisect.bisect_right(fixes, time + _LOG_TOLERANCE, key=_get_time) - 1, 0)][1]
        return None

    def _filter_sidecars(self, name_part: str) -> list[FileEntry]:
        return [entry for entry in self.sidecars if name_part in entry.path[-24:].lower()]


def find_context(directory: Path, sidecar_cache: dict[Path, list[FileEntry]]) -> DirectoryContext:
    """Search `directory` and up to two ancestors on the same card for sidecar files, updating `sidecar_cache`."""
    ancestors = [directory, *directory.parents]
    for ancestor in ancestors[: min(ancestors.index(find_card_directory(directory)) + 1, 3)]:
        if ancestor not in sidecar_cache:
            sidecar_cache[ancestor] = _list_sidecars(ancestor)
        if sidecar_cache[ancestor]:
            return DirectoryContext(directory, sidecar_cache[ancestor])
    return DirectoryContext(directory, [])


def _list_sidecars(directory: Path) -> list[FileEntry]:
    try:
        return sorted(create_entry(str(path), path.stat()) for path in directory.iterdir() if is_sidecar(path.name))
    except OSError:
        return []


def _read_sidecar(entry: FileEntry) -> str:
    """Treat an unreadable file as empty, because sidecar files only supplement the audio files."""
    try:
        with Path(entry.path).open(encoding="latin-1") as file:
            return file.read(_MAX_LOG_BYTES)
    except OSError:
        return ""


def _load_log(entry: FileEntry) -> list[LogRecord]:
    with _PARSE_LOCK:
        return _parse_log(entry)


@lru_cache(maxsize=8)
def _parse_log(entry: FileEntry) -> list[LogRecord]:
    parse = _parse_gps_log if entry.path.lower().endswith(".csv") else _parse_summary
    return sorted(parse(_read_sidecar(entry)), key=_get_time)


def _parse_summary(text: str) -> Iterator[LogRecord]:
    header, *rows = (line.split(",") for line in text.splitlines() or [""])
    columns = [name.strip() for name in header]
    for cells in rows:
        row = dict(zip(columns, cells, strict=False))
        with suppress(KeyError, ValueError):  # the header is repeated after each restart
            time, position = parse_datetime(f"{row['DATE']} {row['TIME']}"), parse_position(",".join(cells[2:6]))
            battery_v, temperature_c = find_number(row.get("POWER(V)")), find_number(row.get("TEMP(C)"))
            yield (
                time,
                RecordingFields(make="Song Meter", position=position, battery_v=battery_v, temperature_c=temperature_c),
            )


def _parse_gps_log(text: str) -> Iterator[LogRecord]:
    for position, time, date in re.findall(r"^([-+.,\d]{7,40}),(\d\d:\d\d),(\d\d/\d\d/\d{4})", text, re.MULTILINE):
        with suppress(ValueError):
            if fix := parse_position(position):
                yield parse_datetime(f"{date} {time}", order="day"), RecordingFields(make="BAR-LT", position=fix)
