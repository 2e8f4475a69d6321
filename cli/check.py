"""`dawnchorus check`"""

import os
import shlex
from contextlib import nullcontext
from pathlib import Path

from dawnchorus.cli.interrupt import handle_interrupt
from dawnchorus.cli.options import Flag
from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.progress import format_bytes, format_count
from dawnchorus.core.storage.backup import restore_files
from dawnchorus.core.storage.checksums import is_intact
from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.survey import Survey

MAX_LISTED_FILES = 50


def check(*, survey: Path, repair: Flag = False, accept_loss: Flag = False) -> None:
    """Verify every stored file against its checksum, and say what is damaged and how to repair it.

    It changes nothing without --repair. The exit status is 1 if anything is damaged.

    Parameters
    ----------
    survey
        The survey directory.
    repair
        Restore or rebuild what is damaged, and analyse audio again where that is needed.
    accept_loss
        With --repair: publish without the recordings and verdicts that cannot be recovered.
    """
    if accept_loss and not repair:
        raise UsageError("--accept-loss is an option of --repair. Give both, or neither.")
    # Survey.open would restore files, and so hide their damage.
    stored = Survey(survey.expanduser().resolve())
    if is_intact(stored.format_file) or not (stored.format_file.exists() or stored.database.exists()):
        stored.check_format()
    with handle_interrupt(), lock_survey(stored) if os.access(stored.data, os.W_OK) else nullcontext():
        if repair:
            _repair_survey(stored, accept_loss=accept_loss)
        _print_check(Survey(stored.root))


def _repair_survey(survey: Survey, *, accept_loss: bool) -> None:
    from dawnchorus.flows.refresh import refresh  # loads Prefect

    for note in restore_files(survey.root, verify_all=True):
        print(note)
    for note in refresh(survey.root, repair=True, accept_loss=accept_loss).notes:
        print(note)


def _print_check(survey: Survey) -> None:
    from dawnchorus.flows.recovery import check_survey  # loads polars
    from dawnchorus.tasks.integrity.inspection import AUTOMATIC_REMEDIES

    inspection, losses = check_survey(survey)
    print(f"Checked {format_count(inspection.file_count, 'file')} ({format_bytes(inspection.size_bytes)}).")
    if inspection.pruned_count:
        files = format_count(inspection.pruned_count, "feature file")
        print(f"{survey.features} lacks {files}. Only a change of model, training and Discover need them.")
    damage = sorted(inspection.damage, key=lambda item: item.remedy in AUTOMATIC_REMEDIES)
    for line in (*losses, *damage[:MAX_LISTED_FILES]):
        print(f"  {line}")
    if len(damage) > MAX_LISTED_FILES:
        print(f"  and {len(damage) - MAX_LISTED_FILES:,} more files.")
    if losses:
        raise DawnchorusError("The survey has lost results that it published, so it cannot be updated.")
    if damage:
        command = f"dawnchorus check --survey {shlex.quote(str(survey.root))} --repair"
        advice = f"Run `{command}`." if damage[-1].remedy in AUTOMATIC_REMEDIES else "See above for the remedy."
        raise DawnchorusError(f"Found {format_count(len(damage), 'damaged or missing file')}. {advice}")
    print("No damage.")
