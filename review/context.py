"""The state that all pages of a review share: the survey's tables, the label log and the reviewer."""

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage import label_log
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.label_log import UNDO, Action, Entry
from dawnchorus.core.storage.removals import list_removed_ids
from dawnchorus.core.storage.shards import Analysis, read_analysis
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.taxonomy import unify_labels
from dawnchorus.tasks.labels.names import LabelResolver

_RECORDINGS_SQL = """
    SELECT recording_id, path, site, recorder, started_local, duration_s, sample_rate_hz, channels FROM recordings
"""


class ReviewContext:
    """Valid for one published state of the survey, so values derived from its tables may be cached."""

    def __init__(self, survey: Survey, reviewer: str) -> None:
        self.survey, self.reviewer = survey, reviewer
        self._log_lock = threading.RLock()
        self._log_size_bytes = -1
        self._actions: list[Action] = []
        self._entries: list[dict[str, Any]] = []
        self.recordings = self.run_query(_RECORDINGS_SQL)
        self.row_by_recording_id = {key: index for index, key in enumerate(self.recordings["recording_id"])}

    def run_query(self, sql: str, **parameters: object) -> pl.DataFrame:
        # One connection per query, because on Windows a nightly run cannot remove a file that is open.
        with connect_database(self.survey) as connection:
            return connection.sql(sql, params=parameters or None).pl()

    @cached_property
    def analysis(self) -> Analysis:
        return read_analysis(self.survey, self.recordings)

    @cached_property
    def site_by_recording_id(self) -> dict[str, str]:
        return dict(self.recordings.select("recording_id", "site").iter_rows())

    @cached_property
    def site_species(self) -> set[str]:
        return set(self.run_query("SELECT DISTINCT scientific_name FROM presence")["scientific_name"])

    def get_recording(self, recording_id: str) -> dict[str, Any]:
        """Return a row of `recordings`. Requests get paths only from here, so only this survey's audio is served."""
        if recording_id not in self.row_by_recording_id:
            raise UsageError("This survey has no such recording. Reload the page.")
        return self.recordings.row(self.row_by_recording_id[recording_id], named=True)

    def list_entries(self) -> list[dict[str, Any]]:
        """Return the active entries of all reviewers. The log is parsed again only if its size has changed."""
        path = label_log.get_log_path(self.survey)
        with self._log_lock:
            if (size_bytes := path.stat().st_size if path.exists() else 0) != self._log_size_bytes:
                self._actions, self._log_size_bytes = label_log.read_actions(self.survey), size_bytes
                self._entries = label_log.list_active_entries(self._actions, list_removed_ids(self.survey))
            return self._entries

    def append_action(self, source: str, entries: Iterable[Entry] = (), withdraws: Sequence[str] = ()) -> Action:
        with self._log_lock:
            previous_entries = self.list_entries()
            action = label_log.append_action(self.survey, self.reviewer, source, entries, withdraws)
            # Update the cache, since parsing a long log after each key press is slow. Another writer invalidates it,
            # because the file size then differs from this sum.
            if not withdraws:
                self._actions.append(action)
                self._entries = previous_entries + action.expand_entries()
                self._log_size_bytes += len(action.encode_line())
            return action

    def undo_last_action(self, source: str) -> Action:
        """Withdraw and return this reviewer's last action on the page `source`."""
        with self._log_lock:
            self.list_entries()
            for action in reversed(label_log.select_active_actions(self._actions)):
                if (action.reviewer, action.source) == (self.reviewer, source):
                    self.append_action(UNDO, withdraws=[action.action_id])
                    return action
        raise UsageError("You have no action to undo on this page.")

    def list_used_labels(self) -> list[str]:
        """Return the labels in the log, the most recent first, with one name for each species."""
        labels = dict.fromkeys(entry["label"] for entry in reversed(self.list_entries()) if entry.get("label"))
        return list(unify_labels(labels, self.site_species).values())

    def parse_label(self, text: str) -> tuple[str, str | None]:
        """Return the label and call type that `text` names."""
        custom_names = {*self.list_used_labels(), *self.site_species}
        try:
            return LabelResolver(custom_names, [self.survey.labels]).resolve_label(text)
        except ValueError as error:
            raise UsageError(f"'{text}' {error}.") from None


def get_box_key(box: Entry) -> tuple[object, ...]:
    """Return a key that is equal for an event and a log entry that was created from it."""
    return box["recording_id"], box["channel"], round(box.get("start_s", -1), 3), round(box.get("low_hz", -1))
