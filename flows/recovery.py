"""Check a survey, and repair it when a stage meets a damaged file. It needs no Prefect."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from dawnchorus.core.errors import DamagedFileError, DawnchorusError
from dawnchorus.core.progress import format_count, show_progress
from dawnchorus.core.storage.shards import Analysis, read_analysis
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.ingest import scan_cards
from dawnchorus.tasks.integrity.inspection import AUTOMATIC_REMEDIES, Damage, Inspection, Remedy, inspect_survey
from dawnchorus.tasks.integrity.loss import describe_losses
from dawnchorus.tasks.integrity.repair import delete_damaged_files, restore_survey

MAX_NOTES = 5  # of files that cannot be repaired


def check_survey(survey: Survey) -> tuple[Inspection, list[str]]:
    """Return the damaged files and, if there are none that explain it, what the next publication would lose."""
    analysis, recordings = _read_indices(survey)
    with show_progress("Checking the stored files") as progress:
        inspection = inspect_survey(survey, analysis, recordings, progress.update)
    if inspection.damage or analysis is None or recordings is None:
        return inspection, []
    return inspection, list(describe_losses(survey, analysis, recordings))


def _read_indices(survey: Survey) -> tuple[Analysis, pl.DataFrame] | tuple[None, None]:
    """Return None if the shards in use cannot be determined, because an index is missing or damaged."""
    try:
        recordings = scan_cards(survey, ()).recordings
        analysis = read_analysis(survey, recordings)
    except DamagedFileError:
        return None, None
    return (analysis, recordings) if len(analysis.chunks) else (None, None)


@dataclass
class Recovery:
    """The repairs of one run. The caller holds the survey's lock."""

    survey: Survey
    accept_loss: bool = False
    notes: list[str] = field(default_factory=list)  # for the user
    damage: dict[Path, Damage] = field(default_factory=dict)

    @property
    def lost_shards(self) -> set[str]:
        return {item.shard for item in self.damage.values() if item.shard}

    def repair_survey(self) -> None:
        self.notes += restore_survey(self.survey, verify_all=True)
        handled = {path for path, item in self.damage.items() if item.remedy != Remedy.POSTPONE}
        damage = [item for item in check_survey(self.survey)[0].damage if item.path not in handled]
        delete_damaged_files(self.survey, damage, accept_loss=self.accept_loss)
        self.damage |= {item.path: item for item in damage}
        for action, remedies in {"Rebuilt": (Remedy.REBUILD, Remedy.REANALYSE), "Deleted": (Remedy.DISCARD,)}.items():
            if paths := [item.path for item in damage if item.remedy in remedies]:
                self.notes.append(
                    f"{action} {format_count(len(paths), 'damaged or missing file')}, such as {paths[0]}."
                )
        if not self.accept_loss:
            self.notes += [str(item) for item in damage if item.remedy not in AUTOMATIC_REMEDIES][:MAX_NOTES]

    def call_with_repair[Result](self, function: Callable[[], Result]) -> Result:
        """Verifying every file is slow, so it is done only after `function` has met a damaged one."""
        failed_paths = set()
        while True:
            try:
                return function()
            except DamagedFileError as error:
                if error.path in failed_paths:
                    raise self._create_error(error.path) from None
                failed_paths.add(error.path)
            self.repair_survey()

    def _create_error(self, path: Path) -> DawnchorusError:
        description = self.damage.get(path)
        if description is None or description.remedy in AUTOMATIC_REMEDIES:
            return DawnchorusError(
                f"{path} is missing or damaged, and could not be rebuilt. The published tables are unchanged. Check "
                "the disk and that the audio is connected, then run `dawnchorus check`."
            )
        return DawnchorusError(f"{description} The published tables are unchanged.")
