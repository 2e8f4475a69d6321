"""Match imported rows to the log's entries, even after a spreadsheet has rounded their numbers and rewritten ids."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from dawnchorus.core.storage.label_log import VERDICT, Entry

_BOUND_DECIMALS = {"start_s": 3, "end_s": 3, "low_hz": 0, "high_hz": 0}  # at which the log distinguishes boxes
_SUBJECT = ("kind", "recording_id", "channel", "scientific_name")
_ANSWER = ("label", "call_type", "verdict")
_SAMPLING = ("source", "confidence", "model_id", "stratum", "stratum_size", "scope", "others")


def select_new_entries(entries: Sequence[Entry], logged: Sequence[Entry]) -> tuple[list[Entry], int]:
    """Return the entries that differ from the log's current answers, in their original order, and the others' count."""
    current_keys = {_compute_entry_key(entry) for entry in logged if entry["is_latest"]}
    distinct = {_compute_entry_key(entry): entry for entry in _restore_exported_rows(entries, logged)}
    new_entries = [entry for key, entry in distinct.items() if key not in current_keys]
    # An export is sorted by file, but the latest verdict on a sound decides.
    new_entries.sort(key=lambda entry: entry.get("given_utc") or datetime.max)
    return new_entries, len(distinct) - len(new_entries)


def _restore_exported_rows(entries: Sequence[Entry], logged: Sequence[Entry]) -> list[Entry]:
    """Give each row of our own exports the exact box and sampling of the entry that it was exported from."""
    tolerances = _compute_tolerances([entry for entry in entries if entry.get("is_exported")])
    candidates = defaultdict(list)
    for entry in reversed(logged):
        candidates[_compute_bucket(entry)].append(entry)
    restored = []
    for entry in entries:
        offsets = (-1, 0, 1) if entry.get("is_exported") else ()
        nearby = [other for offset in offsets for other in candidates.get(_compute_bucket(entry, offset), ())]
        matches = [other for other in nearby if _is_same_box(entry, other, tolerances)]
        original = min(matches, key=lambda other: _rank_match(entry, other), default=None)
        restored.append(_merge_entries(entry, original) if original else entry)
    return restored


def _compute_tolerances(entries: Sequence[Entry]) -> dict[str, float]:
    """Return half of the last digit that each column shows, because a spreadsheet formats a column as a whole."""
    tolerances = {}
    for bound, max_decimals in _BOUND_DECIMALS.items():
        values = {entry[bound] for entry in entries if entry.get(bound) is not None}
        decimals = max((-int(Decimal(repr(value)).normalize().as_tuple().exponent) for value in values), default=0)
        tolerances[bound] = 0.5001 * 10 ** -min(max(decimals, 0), max_decimals)
    return tolerances


def _compute_bucket(entry: Entry, offset_s: int = 0) -> tuple[object, ...]:
    return *map(entry.get, _SUBJECT), int(entry.get("start_s") or 0) + offset_s


def _is_same_box(entry: Entry, other: Entry, tolerances: dict[str, float]) -> bool:
    pairs = ((entry.get(bound), other[bound], tolerance) for bound, tolerance in tolerances.items())
    return all(a == b if a is None or b is None else abs(a - b) <= tolerance for a, b, tolerance in pairs)


def _rank_match(entry: Entry, other: Entry) -> tuple[bool, bool, float]:
    distance_s = abs((entry.get("start_s") or 0) - (other["start_s"] or 0))
    return entry.get("entry_id") != other["entry_id"], _is_changed(entry, other), distance_s


def _is_changed(entry: Entry, original: Entry) -> bool:
    return any(entry.get(field) != original[field] for field in _ANSWER)


def _merge_entries(entry: Entry, original: Entry) -> Entry:
    fields = (*_BOUND_DECIMALS, *(_SAMPLING if entry["kind"] == VERDICT else ()))
    merged = {**entry, **{field: original[field] for field in fields}}
    if _is_changed(entry, original):  # then the exported time and reviewer are those of the old answer
        merged["given_utc"] = None
        merged["reviewer"] = None if entry.get("reviewer") == original["reviewer"] else entry.get("reviewer")
    return merged


def _compute_entry_key(entry: Entry) -> tuple[object, ...]:
    box = (None if entry.get(bound) is None else round(entry[bound], n) for bound, n in _BOUND_DECIMALS.items())
    return *box, *map(entry.get, (*_SUBJECT, *_ANSWER))
