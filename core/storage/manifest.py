"""The manifest: the file that lists which immutable Parquet files make up the published state."""

import json
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import starmap
from pathlib import Path

from dawnchorus.core.atomic_io import TEMPORARY_SUFFIX, write_text_atomically
from dawnchorus.core.errors import DamagedFileError
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.storage.backup import get_backup_path
from dawnchorus.core.storage.checksums import CHECKSUM_KEY, PLACEHOLDER, fill_checksum, has_wrong_checksum
from dawnchorus.core.storage.survey import Survey

# The results of matching and the recording effort. These do not depend on thresholds or exclusions.
FACTS = ("events", "detections", "window_scores", "speech", "listening", "background", "health", "clock_offsets")
# The results of applying the rules to one part's facts (SUMMARIES), and to all of a site's parts (SITE_TABLES).
SUMMARIES = (
    *("vocalizations", "bouts", "hourly_effort", "hourly_counts", "hourly_noise", "noise"),
    *("recorder_effort", "recorder_counts", "species_bands", "examples", "confident_birds", "off_list"),
    "confidence_counts",
)
SITE_TABLES = ("masked_hours", "site_species", "diel_activity", "clock_problems")
KEEP_SUPERSEDED_DAYS = 5


@dataclass(frozen=True)
class Part:
    """Some blocks of one site and month, with one file for each table."""

    site: str  # empty for untimed files, whose parts are shared by all sites
    month: str
    keys: dict[str, str]  # for each block, a fingerprint of its inputs
    rows: dict[str, int] = field(default_factory=dict)
    rules: str = ""  # fingerprint of the rules that its summaries follow

    def get_file_names(self, tables: Iterable[str] = FACTS + SUMMARIES) -> dict[str, str]:
        stem = f"{_get_site_directory_name(self.site)}/{self.month}/{compute_fingerprint(self.keys)}"
        return {table: f"{stem}{'' if table in FACTS else f'.{self.rules[:8]}'}.{table}.parquet" for table in tables}


@dataclass(frozen=True)
class Totals:
    analysed_s: float = 0
    recordings: int = 0
    vocalizations: int = 0
    species: list[str] = field(default_factory=list)
    problems: int = 0


@dataclass(frozen=True)
class Manifest:
    state_id: str = ""
    inputs: str = ""  # fingerprint of the state with its paths and problems
    parts: list[Part] = field(default_factory=list)
    sites: dict[str, str] = field(default_factory=dict)  # each site's key
    given: dict[str, str] = field(default_factory=dict)  # each input table's file name
    totals: Totals = field(default_factory=Totals)
    size_bytes: int = 0  # of all its files, which shows a truncated one without reading any

    def encode_json(self) -> bytes:
        return fill_checksum(json.dumps(asdict(self) | {CHECKSUM_KEY: PLACEHOLDER}, separators=(",", ":")).encode())

    def group_files_by_table(self) -> dict[str, list[str]]:
        """Return each large table's file names, relative to the published directory."""
        files: dict[str, list[str]] = {}
        for names in (*map(Part.get_file_names, self.parts), *starmap(get_site_file_names, self.sites.items())):
            for table, name in names.items():
                files.setdefault(table, []).append(name)
        return files

    def list_file_names(self) -> set[str]:
        return set(self.given.values()).union(*self.group_files_by_table().values())


def get_published_directory(survey: Survey) -> Path:
    return survey.data / "published"


def get_manifest_path(survey: Survey) -> Path:
    return survey.data / "manifest.json"


def _get_site_directory_name(site: str) -> str:
    """Return a name that is valid on any file system. The fingerprint distinguishes 'Bog' from 'bog'."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', site)[:24] or 'any_site'}-{compute_fingerprint(site)[:6]}"


def get_site_file_names(site: str, key: str) -> dict[str, str]:
    return {table: f"{_get_site_directory_name(site)}/{key}.{table}.parquet" for table in SITE_TABLES}


def parse_manifest(survey: Survey, content: bytes) -> Manifest:
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        if not has_wrong_checksum(content):
            fields = json.loads(content)
            fields.pop(CHECKSUM_KEY, None)
            parts = [Part(**part) for part in fields["parts"]]
            return Manifest(**fields | {"parts": parts, "totals": Totals(**fields["totals"])})
    raise DamagedFileError(get_manifest_path(survey))


def read_manifest(survey: Survey) -> Manifest:
    """Return the second copy of a missing or damaged manifest, or else an empty one, since it can be recomputed."""
    path = get_manifest_path(survey)
    for source in (path, get_backup_path(survey.root, path)):
        with suppress(FileNotFoundError, DamagedFileError):
            return parse_manifest(survey, source.read_bytes())
    return Manifest()


def measure_files(survey: Survey, names: Iterable[str]) -> int:
    """Return the total size in bytes of these published files."""
    directory = get_published_directory(survey)
    return sum((directory / name).stat().st_size for name in names)


def swap_manifest(survey: Survey, previous: Manifest, current: Manifest) -> None:
    """Commit a run. Superseded files are touched first, so that KEEP_SUPERSEDED_DAYS counts from now."""
    for name in previous.list_file_names() - current.list_file_names():
        with suppress(OSError):
            os.utime(get_published_directory(survey) / name)
    write_text_atomically(get_manifest_path(survey), current.encode_json().decode())


def remove_superseded_files(survey: Survey, unused: Iterable[str]) -> None:
    """Delete the `unused` files that are older than KEEP_SUPERSEDED_DAYS, and the temporary files of killed runs."""
    min_mtime = time.time() - KEEP_SUPERSEDED_DAYS * 86_400
    copies = survey.root.glob(f"{survey.database.name}.*{TEMPORARY_SUFFIX}")
    for path in (*copies, *(get_published_directory(survey) / name for name in unused)):
        with suppress(OSError):  # Windows does not delete an open file
            if path.suffix == TEMPORARY_SUFFIX or path.stat().st_mtime < min_mtime:
                path.unlink()
