"""The result of a nightly run, as lines of text with their logging levels."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from dawnchorus.core.progress import format_count, format_duration
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.flows.pipeline import SurveyUpdate
from dawnchorus.tasks.aggregation.publication import Publication

MAX_SPECIES = 8
MAX_RECORDERS = 20
MAX_PROBLEM_KINDS = 6
ERROR_KINDS = ("analysis_failed", "unavailable")  # audio is missing from the tables; other problems are warnings

_PROBLEM_KINDS = """
    SELECT kind, count(*) AS problems, arg_min(coalesce(path, ''), (path, message)), arg_min(message, (path, message))
    FROM problems GROUP BY kind
    ORDER BY kind NOT IN ('position_suspect', 'distant_recorder'), problems DESC, kind  -- these affect whole sites
"""


@dataclass(frozen=True)
class Summary:
    survey: Path
    report: Path
    published: Publication  # the whole survey's totals
    analysed_s: float  # by this run, over all microphones
    elapsed_s: float
    usable_files: int  # on these cards, whichever run analysed them
    skipped_files: int  # on these cards, because they were removed from the survey
    problems: tuple[tuple[str, int, str, str], ...]  # kind, count, and the first one's path and message
    notes: tuple[str, ...]
    unfinished: str  # why a retry might analyse more; empty if it would not

    def __str__(self) -> str:
        return "\n".join(line for _, line in self.list_lines())

    def list_lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its logging level."""
        total = self.published
        yield logging.INFO, self._describe_analysis()
        recordings = f"{format_count(total.recordings, 'recording')} ({format_duration(total.analysed_s)})"
        vocalizations = f"{format_count(total.vocalizations, 'vocalization')} of {len(total.species)} species"
        yield logging.INFO, f"The survey holds {recordings} and {vocalizations}."
        if names := [get_common_name(name) for name in total.new_species]:
            more = f" and {len(names) - MAX_SPECIES} more" if len(names) > MAX_SPECIES else ""
            yield logging.INFO, f"New to it: {', '.join(names[:MAX_SPECIES])}{more}."
        if total.new_recorders:
            yield logging.INFO, describe_new_recorders(total.new_recorders)
        if self.skipped_files:
            skipped = format_count(self.skipped_files, "recording")
            yield logging.INFO, f"Skipped {skipped} that you removed. `dawnchorus remove --undo` restores them."
        yield from self._list_problem_lines()
        yield from ((logging.WARNING, note) for note in (*self.notes, self.unfinished) if note)
        yield logging.INFO, f"Report: {self.report}"
        yield logging.INFO, f"Tables: {Survey(self.survey).database}"

    def _describe_analysis(self) -> str:
        elapsed, seconds = format_duration(self.elapsed_s), self.analysed_s
        if not seconds:
            return f"No new audio was analysed ({elapsed})."
        speed = seconds / self.elapsed_s
        audio = (
            f"{seconds / 3600:,.1f} microphone-hours" if seconds >= 3600 else f"{seconds / 60:.1f} microphone-minutes"
        )
        return f"Analysed {audio} in {elapsed}, {speed:,.{int(speed < 10)}f}x real time."

    def _list_problem_lines(self) -> Iterator[tuple[int, str]]:
        if not self.problems:
            yield logging.INFO, "No problems."
            return
        total = format_count(sum(count for _, count, _, _ in self.problems), "problem")
        yield logging.WARNING, f"{total}; see `dawnchorus status --survey {shlex.quote(str(self.survey))}`."
        for kind, count, path, message in self.problems[:MAX_PROBLEM_KINDS]:
            name = Path(path).name
            example = message if name in message else f"{name}: {message}"
            yield logging.ERROR if kind in ERROR_KINDS else logging.WARNING, f"  {kind} ({count:,}): {example}"


def describe_new_recorders(placements: Sequence[tuple[str, str]]) -> str:
    """`placements` are (recorder, site) pairs, sorted by site."""
    groups = []
    for site, pairs in groupby(placements[:MAX_RECORDERS], key=itemgetter(1)):
        names = ", ".join(recorder for recorder, _ in pairs)
        groups.append(f"{names} as its own site" if names == site else f"{names} at {site}")
    if omitted := placements[MAX_RECORDERS:]:
        groups.append(f"and {len(omitted):,} more at {format_count(len({site for _, site in omitted}), 'site')}")
    return f"New {'recorder' if len(placements) == 1 else 'recorders'}: {'; '.join(groups)}."


def list_position_warnings(survey: Survey) -> list[str]:
    """Return the warnings that `dawnchorus report` prints, because it follows an edit of the coordinates."""
    with connect_database(survey) as database:
        rows = database.execute("SELECT path, message FROM problems WHERE kind = 'position_suspect'").fetchall()
    return [f"{Path(path).name}: {message}" for path, message in rows]


def create_summary(survey: Survey, update: SurveyUpdate, elapsed_s: float) -> Summary:
    with connect_database(survey) as database:
        problems = database.execute(_PROBLEM_KINDS).fetchall()
    failed_count = update.analysis.problems.height
    unfinished = f"{format_count(failed_count, 'file')} could not be analysed in full; the next run tries again."
    return Summary(
        survey=survey.root,
        report=survey.reports / "index.html",
        published=update.publication,
        analysed_s=update.analysis.microphone_s,
        elapsed_s=elapsed_s,
        usable_files=len(update.usable),
        skipped_files=update.skipped_count,
        problems=tuple(problems),
        notes=update.publication.notes,
        unfinished=unfinished if failed_count else "",
    )
