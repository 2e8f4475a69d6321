"""Recognise a model's unreviewed results, which would confirm its own errors if they were taken for labels."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.columns import normalize_header
from dawnchorus.core.spreadsheets.lookalikes import has_numbers
from dawnchorus.core.spreadsheets.sheet import Row, Sheet
from dawnchorus.core.spreadsheets.values import parse_number
from dawnchorus.core.storage.checksums import compute_file_checksum
from dawnchorus.core.taxonomy import find_species
from dawnchorus.core.window_verdicts import WINDOW_S

_EXPORT_MANIFEST = "export.json"
_RESULT_HEADERS = ({"scientificname", "commonname"}, {"speciescode", "commonname"}, {"eventid"}, {"vocalizationid"})
_RAVEN_NAME_HEADERS = ("annotation", "scientificname", "commonname")
_CONFIDENCE_STEP = 0.05  # a person's own confidence is no finer
_TABLE_REMEDY = (
    "Add a column named verdict, with right or wrong in each row that you have checked. "
    "If you have checked and corrected every row, delete the column {}."
)
_AUDACITY_REMEDY = "Use BirdNET's CSV or Raven table instead, and add a column named verdict, with right or wrong."


class ModelOutputError(UsageError):
    def __init__(self, path: Path, remedy: str) -> None:
        super().__init__(f"{path} holds unreviewed results of BirdNET or another model, which are not labels. {remedy}")


def check_table_reviewed(sheet: Sheet) -> None:
    """Raise ModelOutputError unless the table has no model's scores, has verdicts, or is our export after editing."""
    if "proposed" in sheet.columns:
        return
    has_verdicts = sheet.has_values("verdict")
    is_edited = _apply_raven_edits(sheet, has_verdicts)
    if is_edited or has_verdicts or "confidence" not in sheet.columns or not _has_model_scores(sheet):
        return
    raise ModelOutputError(sheet.path, _TABLE_REMEDY.format(sheet.header[sheet.columns["confidence"]]))


def check_audacity_reviewed(path: Path, *, has_scores: bool) -> None:
    if has_scores:
        raise ModelOutputError(path, _AUDACITY_REMEDY)
    if _is_edited_export(path, "audacity") is False:
        raise ModelOutputError(path, "Correct it or, if it is all correct, move it out of the export.")


def is_raven_export(sheet: Sheet) -> bool:
    return {*_RAVEN_NAME_HEADERS, "eventid", "selection"} <= set(map(normalize_header, sheet.header))


def has_birdnet_name(path: Path) -> bool:
    return "birdnet" in path.name.lower().replace("_", ".").split(".")


def _has_model_scores(sheet: Sheet) -> bool:
    cells = set(sheet.list_cells(sheet.columns["confidence"])) - {""}
    if sheet.rows and not has_numbers([cell.removesuffix("%") for cell in cells]):
        return False
    headers = set(map(normalize_header, sheet.header))
    is_rating = bool(cells) and all(map(str.isdecimal, cells))
    if has_birdnet_name(sheet.path) or (not is_rating and any(names <= headers for names in _RESULT_HEADERS)):
        return True
    return any(map(_is_fine_score, cells)) or all(map(_is_window, sheet.rows))


def _is_fine_score(text: str) -> bool:
    with suppress(ValueError):
        score = parse_number(text.removesuffix("%").replace(",", "."))
        step_count = (score / 100 if text.endswith("%") else score) / _CONFIDENCE_STEP
        return abs(step_count - round(step_count)) > 1e-6
    return False


def _is_window(row: Row) -> bool:
    with suppress(UsageError):  # the reader reports it
        start_s, end_s = row.get_number("start_s"), row.get_number("end_s")
        duration_s = row.get_number("duration_s") if start_s is None or end_s is None else round(end_s - start_s, 6)
        return duration_s == WINDOW_S
    return False


def _is_edited_export(path: Path, format_name: str) -> bool | None:
    """Return None unless `path` is in the directory that `dawnchorus export` wrote in that format."""
    manifest = path.with_name(_EXPORT_MANIFEST)
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (export := _read_export_manifest(manifest, manifest.stat().st_mtime_ns))["format"] == format_name:
            return compute_file_checksum(path) != export["checksums"][path.name]
    return None


@lru_cache(maxsize=1)  # it lists every table of the directory
def _read_export_manifest(path: Path, _mtime_ns: int) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8"))


def _apply_raven_edits(sheet: Sheet, has_verdicts: bool) -> bool:
    """Return True for our Raven export after editing. It has three name columns, and any of them can be corrected."""
    if not is_raven_export(sheet):
        return False
    indices = {normalize_header(header): index for index, header in enumerate(sheet.header)}
    names = [_split_names(*(row.get_cell(indices[header]) for header in _RAVEN_NAME_HEADERS)) for row in sheet.rows]
    numbers = {row.get_text("selection") for row in sheet.rows}
    has_deletions = numbers != {str(number) for number in range(1, len(numbers) + 1)}
    has_additions = not all(row.get_text("confidence") for row in sheet.rows)
    # Verdicts judge the exported species, and without them each row is a label.
    width = len(sheet.header)
    sheet.header.extend(("label", "proposed"))
    sheet.columns |= {"label": width} | ({"proposed": width + 1} if has_verdicts else {})
    for row, (exported, corrected) in zip(sheet.rows, names, strict=True):
        label = corrected if has_verdicts else corrected or exported
        row.cells[:] = [*(row.cells + [""] * width)[:width], label, exported if has_verdicts else ""]
    is_corrected = any(corrected for _, corrected in names)
    return is_corrected or has_deletions or has_additions or bool(_is_edited_export(sheet.path, "raven"))


def _split_names(annotation: str, scientific_name: str, common_name: str) -> tuple[str, str]:
    """Return the exported name, and the name that differs from the other two, if any."""
    common_species = find_species(common_name) or common_name
    if annotation == scientific_name:
        is_corrected = common_species not in (common_name, find_species(scientific_name))
        return scientific_name, common_name if is_corrected else ""
    if common_name and common_species == (find_species(annotation) or annotation) != find_species(scientific_name):
        return annotation, scientific_name
    return scientific_name, annotation
