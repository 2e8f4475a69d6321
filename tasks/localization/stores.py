"""The files in `data/positions/`. They are append-only, so that workers on adjacent blocks cannot lose each other's."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.geometry import LOCATION_COLUMNS, POSITION_COLUMNS
from dawnchorus.core.storage.results import ResultStore
from dawnchorus.core.storage.schemas import REAL, TEXT
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.tasks.localization.envelopes import ENVELOPES, Envelope, Window
from dawnchorus.tasks.localization.observations import Observation

# One row per attempt to locate a note; a failure has null coordinates. `event_ids` begins with the reference, and
# `geometry` is a fingerprint of the solver's input. A legacy row lists all its events, and has their `hash_geometry`.
ATTEMPTS = pa.schema({"event_ids": pa.list_(TEXT), "geometry": TEXT} | dict.fromkeys(LOCATION_COLUMNS, REAL))

Row = dict[str, Any]


class _DailyStore:
    """A directory for each day of the files' uncorrected clocks, which no setting changes."""

    def __init__(self, directory: Path, schema: pa.Schema) -> None:
        self._directory, self._schema = directory, schema
        self._added: dict[str, list[Row]] = defaultdict(list)

    def save_rows(self) -> None:
        for day, rows in self._added.items():
            table = create_table(rows, self._schema)
            ResultStore(self._directory / day).write_result(f"{compute_fingerprint(rows)}.parquet", table)
        self._added.clear()

    def _add_row(self, event: Observation, row: Row) -> None:
        self._added[_format_day(event)].append(row)

    def _read_rows(self, events: pl.DataFrame, event_id: pl.Expr) -> Iterator[Row]:
        """Yield the rows whose `event_id` is in `events`."""
        is_selected = event_id.is_in(events["event_id"].implode())
        for day in sorted({_format_day(row) for row in events.select("clock_time").unique().to_dicts()}):
            store = ResultStore(self._directory / day)
            for name in sorted(store.list_names()):
                for table in store.read_results([name]):
                    yield from table.filter(is_selected).iter_rows(named=True)


class EnvelopeStore(_DailyStore):
    """The measurements whose templates are among `events`. They cannot be recomputed once the audio is erased."""

    def __init__(self, survey: Survey, events: pl.DataFrame) -> None:
        super().__init__(survey.data / "positions" / "delays", ENVELOPES)
        self._envelopes: dict[str, list[Envelope]] = defaultdict(list)
        for row in self._read_rows(events, pl.col("event_id")):
            window = Window(*(row.pop(field) for field in Window._fields))
            self._envelopes[row["event_id"]].append(Envelope(window=window, **row))

    def get_envelopes(self, template: Observation) -> list[Envelope]:
        return self._envelopes.get(template["event_id"], [])

    def add_envelope(self, template: Observation, envelope: Envelope) -> None:
        self._envelopes[template["event_id"]].append(envelope)
        self._add_row(template, envelope._asdict() | envelope.window._asdict())


class AttemptStore(_DailyStore):
    """A cache of the solver's results, and the only record of the positions from versions that stored no envelopes."""

    def __init__(self, survey: Survey, events: pl.DataFrame) -> None:
        super().__init__(survey.data / "positions", ATTEMPTS)
        self._attempts: dict[str, list[Row]] = defaultdict(list)  # by the first event's id
        for attempt in self._read_rows(events, pl.col("event_ids").list.first()):
            self._attempts[attempt["event_ids"][0]].append(attempt)

    def find_attempt(self, event: Observation, geometry: str) -> Row | None:
        return next((row for row in self._attempts.get(event["event_id"], []) if row["geometry"] == geometry), None)

    def add_attempt(self, event: Observation, geometry: str, location: tuple | None) -> Row:
        attempt = dict(zip(LOCATION_COLUMNS, location or (None,) * len(LOCATION_COLUMNS), strict=True))
        attempt |= {"event_ids": [event["event_id"]], "geometry": geometry}
        self._add_row(event, attempt)
        return attempt

    def find_legacy_subset(self, observations: list[Observation]) -> Row | None:
        """Return a position that has no envelopes and used some of `observations`, before a late card added others."""
        by_id = {item["event_id"]: item for item in observations}
        for attempt in (attempt for event_id in by_id for attempt in self._attempts.get(event_id, [])):
            subset = [by_id[event_id] for event_id in attempt["event_ids"] if event_id in by_id]
            if attempt["x_m"] is not None and attempt["geometry"] == hash_geometry(subset):
                return attempt
        return None


def hash_geometry(observations: list[Observation]) -> str:
    """Hash ids, positions and relative times, so that a new UTC offset leaves the result unchanged."""
    get_fields = itemgetter("event_id", *POSITION_COLUMNS)
    return compute_fingerprint(
        [(*get_fields(item), round((item["time_s"] - observations[0]["time_s"]) * 1e4)) for item in observations]
    )


def _format_day(event: Observation) -> str:
    return f"{event['clock_time']:%Y-%m-%d}" if event["clock_time"] else "untimed"
