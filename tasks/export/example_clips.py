"""Store the best clips of each species in the survey's `clips/`, so that they remain after the cards are erased."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import polars as pl
import soundfile

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.audio.clips import CLIP_S, Clip, DetectionRow, compute_clip_span, encode_clip
from dawnchorus.core.errors import AudioError
from dawnchorus.core.storage.clip_files import get_example_clip_path, list_example_clip_ids, read_example_clip_span
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export.clip_extraction import SPEECH_KIND, extract_clip, require_no_speech
from dawnchorus.tasks.export.privacy import SpeechGuard
from dawnchorus.tasks.export.selection import Selection

CLIPS_PER_SPECIES = 3  # and at least one per site where the species was detected
MAX_NEW_CLIPS = 800  # per run, best first; the next run continues
_MAX_ATTEMPTS = 12  # per site and species, because the best clips may be withheld or on an erased card
_THREAD_COUNT = 4
_COLUMNS = """
    event_id, recording_id, path, channel, start_s, end_s, low_hz, high_hz, snr_db, site, time_local, scientific_name,
    common_name, confidence, coalesce(verdict = 'right', false) AS is_confirmed
"""
_ELIGIBLE = "verdict IS DISTINCT FROM 'wrong'"
# After a model change the best detections may all be on erased cards, so fall back to clips that are already stored.
_STORED = f"SELECT {_COLUMNS} FROM {{detections}} WHERE {_ELIGIBLE} AND event_id IN {{ids}}"
# The best detections may all be near speech, or outside the selected dates. These are spread over the recordings.
_NEXT_BEST = f"""
    FROM (
        SELECT {_COLUMNS} FROM {{detections}} WHERE {_ELIGIBLE} AND is_best AND scientific_name IN {{names}}
        QUALIFY row_number() OVER (
            PARTITION BY recording_id, scientific_name, floor(start_s / {2 * CLIP_S}) ORDER BY confidence DESC, event_id
        ) = 1
    )
    QUALIFY row_number() OVER (PARTITION BY site, scientific_name ORDER BY confidence DESC, event_id) <= {_MAX_ATTEMPTS}
"""
_RANKING = ("is_confirmed", "confidence", "snr_db", "event_id")

SiteSpecies = tuple[str, str]


def load_clip(survey: Survey, detection: DetectionRow, guard: SpeechGuard) -> Clip:
    """Return the stored clip of the row's `event_id`, or extract a new one. Raise AudioError as extraction does."""
    try:
        start_s, _ = read_example_clip_span(survey, detection)
        samples, rate_hz = soundfile.read(get_example_clip_path(survey, detection["event_id"]), dtype="float32")
    except soundfile.LibsndfileError:
        return extract_clip(detection, guard)
    clip = Clip(samples, rate_hz, start_s)
    require_no_speech(detection, guard, clip.start_s, clip.end_s)
    return clip


def store_examples(survey: Survey, selection: Selection) -> tuple[list[dict[str, Any]], dict[SiteSpecies, str]]:
    """Return the detections with a stored, speech-free clip in priority order, and each first AudioError.kind."""
    store = _ExampleStore(survey, selection)
    store.add_candidates(f"SELECT {_COLUMNS} FROM {{best_detections}} WHERE {_ELIGIBLE}")
    # These queries scan all detections, so they run only if best_detections left a site and species without a clip.
    expected = set(selection.fetch_frame("SELECT site, scientific_name FROM {site_species}").rows())
    if expected - set(store.site_counts) and (unused_ids := sorted(store.stored_ids - store.attempted_ids)):
        store.add_candidates(_STORED, ids=unused_ids)
    names = {
        key[1] for key in expected - set(store.site_counts) if store.error_kinds.get(key, SPEECH_KIND) == SPEECH_KIND
    }
    if names and store.new_clip_count < MAX_NEW_CLIPS:
        store.add_candidates(_NEXT_BEST, names=sorted(names))
    return sorted(store.examples, key=lambda row: (row["rank_at_site"], row["rank_of_species"])), store.error_kinds


class _ExampleStore:
    def __init__(self, survey: Survey, selection: Selection) -> None:
        self.survey, self.selection = survey, selection
        self.stored_ids, self.attempted_ids = list_example_clip_ids(survey), set[str]()
        self.species_counts, self.site_counts = Counter[str](), Counter[SiteSpecies]()
        self.examples: list[dict[str, Any]] = []
        self.error_kinds: dict[SiteSpecies, str] = {}
        self.new_clip_count = 0

    def add_candidates(self, query: str, **values: Any) -> None:
        """Try the query's detections round-robin, so that every species gets one clip before any gets a second."""
        candidates = (
            self.selection.fetch_frame(query, **values)
            .filter(~pl.col("event_id").is_in(self.attempted_ids))
            .sort(_RANKING, descending=True)
            .with_columns(attempt=pl.int_range(pl.len()).over("site", "scientific_name"))
            .filter((pl.col("attempt") < _MAX_ATTEMPTS) | pl.col("event_id").is_in(self.stored_ids))
            .sort("attempt", pl.int_range(pl.len()).over("attempt", "scientific_name"), maintain_order=True)
        )
        # Threads encode and flush clips while this one extracts the next; `buffersize` bounds the clips in memory.
        with ThreadPoolExecutor(_THREAD_COUNT) as pool:
            list(pool.map(self._write_clip, self._select_examples(candidates), buffersize=_THREAD_COUNT))

    def _select_examples(self, candidates: pl.DataFrame) -> Iterator[tuple[str, Clip]]:
        """Append the accepted candidates to `examples`, and yield the event_id and clip of those not yet stored."""
        guard = SpeechGuard.from_database(self.selection.database, candidates["recording_id"])
        for detection in candidates.drop("attempt").iter_rows(named=True):
            event_id, species = detection["event_id"], detection["scientific_name"]
            key, is_new = (detection["site"], species), event_id not in self.stored_ids
            self.attempted_ids.add(event_id)
            is_complete = self.site_counts[key] and self.species_counts[species] >= CLIPS_PER_SPECIES
            if is_complete or (is_new and self.new_clip_count >= MAX_NEW_CLIPS):
                continue
            try:
                if is_new:
                    yield event_id, extract_clip(detection, guard)
                else:
                    _recheck_speech(self.survey, detection, guard)
            except AudioError as error:
                self.error_kinds.setdefault(key, error.kind)
                continue
            self.new_clip_count += is_new
            self.species_counts[species] += 1
            self.site_counts[key] += 1
            ranks = {"rank_at_site": self.site_counts[key], "rank_of_species": self.species_counts[species]}
            self.examples.append(detection | ranks)

    def _write_clip(self, item: tuple[str, Clip]) -> None:
        event_id, clip = item
        with write_file_atomically(get_example_clip_path(self.survey, event_id)) as temporary:
            temporary.write_bytes(encode_clip(clip))


def _recheck_speech(survey: Survey, detection: DetectionRow, guard: SpeechGuard) -> None:
    """Delete a stored clip and raise AudioError if a card ingested later has speech at the same time."""
    span_s = compute_clip_span(detection["start_s"], detection["end_s"])
    with suppress(soundfile.LibsndfileError):
        span_s = read_example_clip_span(survey, detection)
    if guard.has_speech(detection["recording_id"], *span_s):
        for file in survey.clips.rglob(f"{detection['event_id']}.*"):
            file.unlink()
        raise AudioError(SPEECH_KIND, "People may be speaking near the stored clip.")
