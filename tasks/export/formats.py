"""The export formats and their output paths. An export is written atomically and never overwrites a file."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from dawnchorus.core.atomic_io import write_directory_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.checksums import compute_file_checksum
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export.clip_export import write_clips
from dawnchorus.tasks.export.darwin_core import write_darwin_core
from dawnchorus.tasks.export.occupancy import write_occupancy
from dawnchorus.tasks.export.per_recording import write_audacity, write_birdnet, write_raven
from dawnchorus.tasks.export.selection import Filters, Selection
from dawnchorus.tasks.export.tables import get_provenance, write_snapshot, write_table_csv, write_table_parquet


@dataclass(frozen=True)
class Format:
    write: Callable[..., int | tuple[int, ...]]  # (selection, target, **options) -> the counts in `summary`
    summary: str
    options: tuple[str, ...] = ()
    suffix: str = ""  # of a single-file format; empty for a directory
    has_labels: bool = False  # its files can be imported once they are edited, which their checksums show


FORMATS = {
    "csv": Format(write_table_csv, "Rows: {:,}", ("table",), ".csv"),
    "parquet": Format(write_table_parquet, "Rows: {:,}", ("table",), ".parquet"),
    "raven": Format(write_raven, "Selections: {:,}", has_labels=True),
    "audacity": Format(write_audacity, "Labels: {:,}", has_labels=True),
    "birdnet": Format(write_birdnet, "Rows: {:,}", ("all_species",)),
    "clips": Format(write_clips, "Clips: {:,}. Withheld near speech: {:,}. Audio unavailable: {:,}", ("limit",)),
    "occupancy": Format(write_occupancy, "Species: {:,}", ("occasion_days",)),
    "darwin-core": Format(write_darwin_core, "Occurrences: {:,}", ("daily", "blur")),
    "snapshot": Format(write_snapshot, "Tables: {:,}", suffix=".duckdb"),
}


def export_survey(
    survey: Survey, name: str, output: Path | None = None, filters: Filters | None = None, **options: Any
) -> tuple[Path, str]:
    """Return the export's path and a one-line summary of its contents."""
    spec = FORMATS[name]
    if unsupported := [option for option in options if option not in spec.options]:
        raise UsageError(f"--{unsupported[0].replace('_', '-')} does not apply to the format {name}. Omit it.")
    if name == "snapshot" and filters and filters.min_confidence is not None:
        raise UsageError("--min-confidence cannot change a snapshot's rates. Set `threshold` in survey.toml instead.")
    with connect_database(survey) as database:
        selection = Selection(database, filters)
        stem_parts = (options.get("table", name), selection.filters.slug, selection.state["state_id"][:8])
        target = _choose_target(survey, output, "-".join(filter(None, stem_parts)), spec.suffix)
        if spec.suffix:
            counts = spec.write(selection, target, **options)
        else:
            with write_directory_atomically(target) as directory:
                counts = spec.write(selection, directory, **options, **({"survey": survey} if name == "clips" else {}))
                metadata = {"format": name, **get_provenance(selection), **options}
                if spec.has_labels:
                    metadata["checksums"] = {
                        path.name: compute_file_checksum(path) for path in sorted(directory.iterdir())
                    }
                (directory / "export.json").write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")
        summary = spec.summary.format(*(counts if isinstance(counts, tuple) else [counts]))
        return target, f"{summary}. Survey state: {selection.state['state_id']}."


def _choose_target(survey: Survey, output: Path | None, stem: str, suffix: str) -> Path:
    """Return an unused path, because the user may have edited an earlier export, for example in Raven."""
    output = output and output.expanduser().resolve()
    if output is None or (suffix and (output.is_dir() or not output.suffix)):
        names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
        return next(path for name in names if not (path := (output or survey.exports) / name).exists())
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise UsageError(f"{output} already exists. Pass a new --output path, or delete it first.")
    return output
