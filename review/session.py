"""One review session: its pages, and the application of new verdicts to the tables and the report."""

import threading
from pathlib import Path
from typing import Any

from dawnchorus.core.storage.manifest import get_manifest_path
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import get_common_name, list_bird_names, list_names
from dawnchorus.review.annotate import AnnotatePage
from dawnchorus.review.clip_search import search_by_clip
from dawnchorus.review.context import ReviewContext
from dawnchorus.review.discover import DiscoverPage
from dawnchorus.review.media import Media
from dawnchorus.review.requests import Scope, UndoRequest
from dawnchorus.review.validate import DisplayedSounds, ValidatePage

BUSY_MESSAGE = (
    "Another dawnchorus run is working on this survey, so the tables cannot be updated now. Your verdicts are saved: "
    "the next run or `dawnchorus report` applies them."
)
_RESULTS_SQL = """
    SELECT validation.*, thresholds.source FROM validation LEFT JOIN thresholds USING (scientific_name, model_id)
    ORDER BY validation.verdicts DESC, scientific_name
"""
_PRESENCE_SQL = """
    SELECT site, common_name, status, vocalizations, verdicts, true_positives, note FROM presence
    WHERE verdicts > 0 OR status <> 'unconfirmed' ORDER BY status DESC, site, common_name
"""


class Session:
    def __init__(self, survey: Survey, reviewer: str, scope: Scope | None = None, clip: Path | None = None) -> None:
        self._scope = scope or Scope()
        self._displayed: DisplayedSounds = {}
        self._apply_lock, self._reload_lock = threading.Lock(), threading.Lock()
        self._manifest_version = _read_manifest_version(survey)
        context = ReviewContext(survey, reviewer)
        self._matches = search_by_clip(context, clip) if clip else None
        self._create_pages(context)

    def reload_pages(self) -> None:
        """Recreate the pages if a nightly run, a model switch or `apply_entries` has published new tables."""
        with self._reload_lock:
            if (version := _read_manifest_version(self.context.survey)) != self._manifest_version:
                previous_page = self.discover
                # A Survey caches its settings, which may have been edited.
                self._create_pages(ReviewContext(Survey.open(self.context.survey.root), self.context.reviewer))
                self._manifest_version = version
                previous_page.stop_indexing()

    def describe_session(self) -> dict[str, Any]:
        """Include the names to suggest: those used or found in this survey, those expected, then all of BirdNET's."""
        context = self.context
        used = context.list_used_labels()
        expected = context.run_query("SELECT DISTINCT scientific_name FROM expected_species ORDER BY 1").to_series()
        names = dict.fromkeys([*used, *sorted(context.site_species), NOISE, UNKNOWN, *expected, *list_bird_names()])
        spellings = [[name, get_common_name(name), *list_names(name)[2:]] for name in names]
        sites = context.recordings["site"].unique().sort().to_list()
        return {
            "survey": context.survey.root.name,
            "reviewer": context.reviewer,
            "first_page": "discover" if self._matches else "validate",
            "sites": sites,
            "scope": self._scope.model_dump(),
            "names": spellings,
        }

    def undo_action(self, request: UndoRequest) -> dict[str, Any]:
        return {"entries": self.context.undo_last_action(request.source).expand_entries()}

    def read_results(self) -> dict[str, Any]:
        rows, target = self.context.run_query(_RESULTS_SQL).to_dicts(), self.context.survey.settings.target_precision
        presence = self.context.run_query(_PRESENCE_SQL).to_dicts()
        unapplied_count = self.count_unapplied_entries()
        return {"rows": rows, "presence": presence, "unapplied_count": unapplied_count, "target_precision": target}

    def count_unapplied_entries(self) -> int:
        """Return the number of entries added or withdrawn since the tables were published."""
        published = self.context.run_query("SELECT entry_id FROM verdicts UNION ALL SELECT entry_id FROM labels")
        return len(set(published["entry_id"]) ^ {entry["entry_id"] for entry in self.context.list_entries()})

    def apply_entries(self) -> dict[str, Any]:
        """Update the tables and the report. Raises SurveyBusyError while a run holds the lock; the log is unchanged."""
        from dawnchorus.flows.refresh import refresh  # loads Prefect

        with self._apply_lock:
            refresh(self.context.survey.root)
        self.reload_pages()
        return self.read_results()

    def _create_pages(self, context: ReviewContext) -> None:
        self.context, self.media = context, Media(context)
        self.validate = ValidatePage(context, self._displayed)
        self.annotate = AnnotatePage(context, self.media)
        self.discover = DiscoverPage(context, self._matches)


def _read_manifest_version(survey: Survey) -> tuple[int, int] | None:
    path = get_manifest_path(survey)
    return (path.stat().st_mtime_ns, path.stat().st_ino) if path.exists() else None
