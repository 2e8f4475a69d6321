"""Open a survey for a command, upgrading it first if an earlier release wrote it."""

import os
import sys
from pathlib import Path

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.survey import FORMAT_VERSION, Survey


def open_survey(directory: Path | str, *, create: bool = False) -> Survey:
    survey = Survey.open(directory, create=create)
    if not survey.needs_migration:
        return survey
    if not os.access(survey.data, os.W_OK):
        raise UsageError(f"{survey.root} has an earlier format and is read-only. Copy it, and open the copy.")
    from dawnchorus.flows.refresh import refresh  # loads Prefect

    refresh(survey.root)
    print(
        f"Upgraded {survey.root} to survey format {FORMAT_VERSION}: its notes are now grouped into vocalizations. "
        "They keep their model's names, and new audio goes to the new starter model. To name the earlier audio with it "
        "too, run on its cards with --reanalyse.",
        file=sys.stderr,
    )
    return Survey(survey.root)
