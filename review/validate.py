"""The Validate page: the sounds of one species, one at a time, each to be marked right or wrong."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.label_log import BEST_FIRST, BOX, RIGHT, UNSURE, VALIDATE, VERDICT, WRONG, Action, Entry
from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.review.context import ReviewContext, get_box_key
from dawnchorus.review.queues import load_queue
from dawnchorus.review.requests import QueueRequest, SpeciesListRequest, VerdictRequest

TARGET_VERDICT_COUNT = 50  # per species, as in the paper's Table 5
UPCOMING_COUNT, BOX_BATCH_SIZE = 4, 64
type Sound = dict[str, Any]
# Keyed by queue and vocalization_id. It outlives a context, so a displayed sound can always get a verdict.
type DisplayedSounds = dict[tuple[tuple[object, ...], str], Sound]

_SPECIES_SQL = """
    WITH counts AS (
        SELECT site, scientific_name, count(*) AS sound_count, sum(confidence) AS confidence_sum,
               count(*) FILTER (confidence >= coalesce(threshold, $default)::FLOAT) AS vocalization_count
        FROM sounds
        LEFT JOIN (SELECT scientific_name, model_id, threshold FROM thresholds) USING (scientific_name, model_id)
        WHERE {scope} GROUP BY ALL
    )
    SELECT scientific_name, sum(sound_count)::BIGINT AS sound_count,
           sum(counts.vocalization_count)::BIGINT AS vocalization_count,
           coalesce(list(site) FILTER (counts.vocalization_count > 0), []) AS sites
    FROM counts GROUP BY ALL ORDER BY vocalization_count DESC, sum(confidence_sum) DESC, scientific_name
"""
_MEMBERS_SQL = """
    SELECT vocalization_id, event_id, microphone, recording_id, channel, start_s, end_s, low_hz, high_hz
    FROM sound_events WHERE vocalization_id IN (SELECT unnest($ids::VARCHAR[])) ORDER BY snr_db DESC, event_id
"""
_PUBLIC_KEYS = ("vocalization_id", "site", "time_local", "call_type", "box", "others")


class AlreadyReviewedError(UsageError):
    """The sound got a verdict after it was displayed, in another tab or from another reviewer."""


class ValidatePage:
    def __init__(self, context: ReviewContext, displayed: DisplayedSounds) -> None:
        self._context, self._displayed = context, displayed
        self._lock = threading.RLock()
        self._queues: dict[tuple[object, ...], list[Sound]] = {}
        self._species_rows: dict[str, list[dict[str, Any]]] = {}  # by scope

    def list_species(self, request: SpeciesListRequest) -> dict[str, Any]:
        verdicts, confirmed = self._list_scope_verdicts(request), self._list_confirmed()
        counts = Counter(entry["scientific_name"] for entry in verdicts)
        rows = [
            row
            | {"verdict_count": counts[(name := row["scientific_name"])], "common_name": get_common_name(name)}
            | {"confirmed_count": sum((site, name) in confirmed for site in row["sites"])}
            for row in self._load_species_rows(request)
            if row["sites"] or not request.is_best_first
        ]
        reviewed = (e["scientific_name"] for e in reversed(verdicts) if e["reviewer"] == self._context.reviewer)
        return {"species": rows, "target_count": TARGET_VERDICT_COUNT, "last_species": next(reviewed, None)}

    def list_upcoming_sounds(self, request: QueueRequest) -> dict[str, Any]:
        """Return the next UPCOMING_COUNT sounds, without any field that reveals their confidence."""
        is_reviewed, species = self._create_reviewed_test(request), request.species
        confirmed_sites = {site for site, name in self._list_confirmed() if name == species}
        with self._lock:
            queue = self._iterate_queue(request, confirmed_sites if request.is_best_first else set())
            sounds = list(islice((sound for sound in queue if not is_reviewed(sound)), UPCOMING_COUNT))
        self._displayed.update({(request.queue_key, sound["vocalization_id"]): sound for sound in sounds})
        counts = Counter(
            entry["verdict"] for entry in self._list_scope_verdicts(request) if entry["scientific_name"] == species
        )
        return {
            "sounds": [{key: sound[key] for key in _PUBLIC_KEYS} for sound in sounds],
            "verdict_counts": {verdict: counts[verdict] for verdict in (RIGHT, WRONG, UNSURE)},
            "confirmed_sites": sorted(confirmed_sites),
        }

    def record_verdict(self, request: VerdictRequest) -> Action:
        sound_key = request.queue_key, request.vocalization_id
        if sound_key not in self._displayed:  # the server was restarted while the page was open
            self.list_upcoming_sounds(request)
        if (sound := self._displayed.get(sound_key)) is None:
            raise UsageError("The survey's tables have changed, and this sound is no longer queued. Reload the page.")
        label, call_type = self._context.parse_label(request.label) if request.label else (None, None)
        verdict = RIGHT if label == request.species else request.verdict
        entry = {
            **sound["box"],
            **{key: sound[key] for key in ("confidence", "model_id", "stratum", "stratum_size")},
            "kind": VERDICT,
            "path": self._context.get_recording(sound["box"]["recording_id"])["path"],
            "scientific_name": request.species,
            "verdict": verdict,
            "label": {RIGHT: request.species, WRONG: label}.get(verdict),
            "call_type": call_type,
            "scope": request.format_scope() or None,
            "others": [{key: other[key] for key in BOX} for other in sound["others"]] or None,
        }
        with self._lock:
            if self._create_reviewed_test(request)(sound):
                raise AlreadyReviewedError(
                    "That sound already has a verdict from another tab or reviewer, which stands."
                )
            return self._context.append_action(BEST_FIRST if request.is_best_first else VALIDATE, [entry])

    def _load_species_rows(self, request: SpeciesListRequest) -> list[dict[str, Any]]:
        if (scope := request.format_condition("date")) not in self._species_rows:
            rows = self._context.run_query(
                _SPECIES_SQL.format(scope=scope), default=self._context.survey.settings.threshold
            )
            self._species_rows[scope] = rows.to_dicts()
        return self._species_rows[scope]

    def _list_verdicts(self, request: SpeciesListRequest) -> list[Entry]:
        """Return those that count in the request's queue. The random sample repeats a sound from the other queue."""
        verdicts = (entry for entry in self._context.list_entries() if entry["kind"] == VERDICT)
        return [entry for entry in verdicts if request.is_best_first or entry["source"] != BEST_FIRST]

    def _list_scope_verdicts(self, request: SpeciesListRequest) -> list[Entry]:
        scope = request.format_scope()
        return [entry for entry in self._list_verdicts(request) if not scope or entry.get("scope") == scope]

    def _list_confirmed(self) -> set[tuple[str, str]]:
        """Return each (site, species) with a right verdict."""
        sites = self._context.site_by_recording_id
        entries = (entry for entry in self._context.list_entries() if entry.get("verdict") == RIGHT)
        return {(sites.get(entry["recording_id"], ""), entry["scientific_name"]) for entry in entries}

    def _create_reviewed_test(self, request: QueueRequest) -> Callable[[Sound], bool]:
        verdicts = self._list_verdicts(request)
        keys = {get_box_key(e) for e in verdicts if e["scientific_name"] == request.species or e.get("label")}
        return lambda sound: get_box_key(sound["box"]) in keys

    def _iterate_queue(self, request: QueueRequest, skipped_sites: set[str]) -> Iterator[Sound]:
        """Yield the sounds with their boxes, which are loaded lazily, BOX_BATCH_SIZE sounds at a time."""
        if request.queue_key not in self._queues:
            self._queues[request.queue_key] = load_queue(self._context, request)
        queue = [sound for sound in self._queues[request.queue_key] if sound["site"] not in skipped_sites]
        for index, sound in enumerate(queue):
            if "box" not in sound:
                self._load_boxes(queue[index : index + BOX_BATCH_SIZE])
            if sound["box"]:
                yield sound

    def _load_boxes(self, sounds: list[Sound]) -> None:
        members = self._context.run_query(_MEMBERS_SQL, ids=[sound["vocalization_id"] for sound in sounds])
        for sound in sounds:
            events = members.filter(vocalization_id=sound["vocalization_id"]).drop("vocalization_id")
            best_first = events.sort(pl.col("event_id") != sound["event_id"], maintain_order=True)
            boxes = best_first.unique("microphone", keep="first", maintain_order=True).to_dicts()
            sound.update(box=boxes[0] if boxes else None, others=boxes[1:])
