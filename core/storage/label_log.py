"""The log of verdicts and labels: an append-only file with one line of JSON for each action of a reviewer.

It has its own lock, so a review can continue during a nightly run. It does not depend on an analysis or a model:
an entry identifies a recording and a box.
"""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from dawnchorus.core.storage.backup import get_backup_path
from dawnchorus.core.storage.log_file import LogFile, encode_record
from dawnchorus.core.storage.removals import list_removed_ids
from dawnchorus.core.storage.schemas import REAL, TEXT, TIME
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table

VERDICT, LABEL, SPAN = "verdict", "label", "span"  # in a span, every bird is labelled
RIGHT, WRONG, UNSURE = "right", "wrong", "unsure"
VALIDATE, ANNOTATE, DISCOVER, IMPORT, UNDO = "validate", "annotate", "discover", "import", "undo"
BEST_FIRST = "best_first"  # the source of verdicts that confirm presence, and are no random sample

BOX = {"recording_id": TEXT, "channel": pa.int16(), "start_s": REAL, "end_s": REAL, "low_hz": REAL, "high_hz": REAL}
ENTRIES = pa.schema(
    {
        "entry_id": TEXT,
        "kind": TEXT,
        "source": TEXT,
        "reviewer": TEXT,
        "given_utc": TIME,
        "path": TEXT,
        **BOX,
        "label": TEXT,  # the reviewer's identification, if any
        "call_type": TEXT,
        # Only verdicts have the remaining fields.
        "scientific_name": TEXT,  # the model's prediction
        "verdict": TEXT,
        "confidence": REAL,
        "model_id": TEXT,
        "stratum": pa.int16(),  # the confidence range that it was sampled from
        "stratum_size": pa.int64(),  # the number of sounds of its species in that stratum
        "scope": TEXT,  # the site and dates that the stratum was limited to, if any
        "others": pa.list_(pa.struct(BOX)),  # the same sound on other microphones
    }
)
Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Action:
    """One line of the log, valid only if complete. `withdraws` contains ids of earlier actions or single entries."""

    action_id: str
    reviewer: str
    given_utc: str
    source: str
    entries: list[dict[str, Any]]
    withdraws: list[str]

    def encode_line(self) -> bytes:
        return encode_record(vars(self))

    def expand_entries(self) -> list[dict[str, Any]]:
        """Return the entries with their ids and origin. An imported entry retains its original reviewer and time."""
        origin: dict[str, Any] = {"reviewer": self.reviewer, "source": self.source}
        expanded = []
        for number, entry in enumerate(self.entries, 1):
            given_utc = datetime.fromisoformat(entry.get("given_utc", self.given_utc)).replace(tzinfo=None)
            expanded.append(origin | entry | {"given_utc": given_utc, "entry_id": f"{self.action_id}-{number}"})
        return expanded


_ACTION_FIELDS = [field.name for field in fields(Action)]


def get_log_path(survey: Survey) -> Path:
    return survey.labels / "log.jsonl"


def open_log(survey: Survey) -> LogFile:
    return LogFile(path := get_log_path(survey), get_backup_path(survey.root, path), frozenset(_ACTION_FIELDS))


def append_action(
    survey: Survey, reviewer: str, source: str, entries: Iterable[Entry] = (), withdraws: Sequence[str] = ()
) -> Action:
    """Return only after the action is synchronized to disk."""
    records = [{key: entry[key] for key in ENTRIES.names[1:] if entry.get(key) is not None} for entry in entries]
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    action = Action(uuid.uuid4().hex[:16], reviewer, now, source, records, list(withdraws))
    open_log(survey).append_record(vars(action))
    return action


def read_actions(survey: Survey) -> list[Action]:
    return [Action(*(record[name] for name in _ACTION_FIELDS)) for record in open_log(survey).read_records()]


def select_active_actions(actions: Sequence[Action]) -> list[Action]:
    """Return the actions that are not withdrawn. Withdrawing a withdrawal restores what it withdrew."""
    withdrawn: set[str] = set()
    active = []
    for action in reversed(actions):
        if action.action_id not in withdrawn:
            withdrawn.update(action.withdraws)
            active.append(action)
    return active[::-1]


def list_active_entries(actions: Sequence[Action], removed_ids: Collection[str]) -> list[dict[str, Any]]:
    """Omit the entries that are withdrawn, and those of the recordings in `removed_ids`."""
    actions = select_active_actions(actions)
    withdrawn = {key for action in actions for key in action.withdraws}
    entries = (entry for action in actions for entry in action.expand_entries())
    return [
        entry for entry in entries if entry["entry_id"] not in withdrawn and entry["recording_id"] not in removed_ids
    ]


def read_entries(survey: Survey) -> pl.DataFrame:
    """Return the active ENTRIES in log order, with `is_latest` false where the same box was reviewed again."""
    entries = create_table(list_active_entries(read_actions(survey), list_removed_ids(survey)), ENTRIES)
    # Two birds can share a time interval or a recording, so labels without a band do not replace each other.
    subject = pl.coalesce("scientific_name", pl.when(pl.col("low_hz").is_null()).then("label"))
    # Rounded, because Raven and spreadsheets write numbers back with fewer digits.
    edges = pl.col("start_s", "end_s").round(3), pl.col("low_hz", "high_hz").round()
    is_latest = pl.struct("kind", "recording_id", "channel", *edges, subject).is_last_distinct()
    return entries.with_columns(is_latest=is_latest)
