"""Match whole vocalizations across microphones, from their boxes, species and matched events."""

import numpy as np
import polars as pl

BUCKET_S = 4
DELAY_S = 0.15  # the time difference that the distance between microphones explains
SHARED_WEIGHT, SAME_SPECIES_WEIGHT = 1.0, 0.25
MATCH_SCORE = 0.6
FRAGMENT_SCORE = 0.75
MIN_CONFIDENCE = 0.3


def match_detections(detections: pl.DataFrame, events: pl.DataFrame) -> np.ndarray:
    """Return, for each row of `detections`, the row of the strongest detection of its sound.

    `detections` have `group_id`, `microphone`, `aligned_s`, `strength_db`, a box and their top species. `events` have
    `row`, their detection, and `sound`, which is equal for the observations of one note.
    """
    pairs = _score_pairs(detections.with_row_index("row"), events)
    microphones, strength_db = detections["microphone"].to_list(), detections["strength_db"].to_list()
    anchors = list(range(len(detections)))
    members: dict[int, list[int]] = {}

    def get_microphones(sound: int) -> set[int]:
        return {microphones[row] for row in members.get(sound, [sound])}

    def merge_sounds(target: int, source: int) -> None:
        rows = members.pop(source, [source])
        members.setdefault(target, [target]).extend(rows)
        for row in rows:
            anchors[row] = target

    # Merge the best pairs first, with one detection per microphone, so that two simultaneous singers stay separate.
    for strong, weak in _list_pairs(pairs, "match", MATCH_SCORE):
        target, source = sorted((anchors[strong], anchors[weak]), key=lambda row: (-strength_db[row], row))
        if target != source and get_microphones(target).isdisjoint(get_microphones(source)):
            merge_sounds(target, source)
    # A distant microphone splits a song into fragments.
    # Two detections on the anchor's microphone stay separate, unless most microphones have only one.
    for strong, weak in _list_pairs(pairs, "fragment", FRAGMENT_SCORE):
        target, source = anchors[strong], anchors[weak]
        if strength_db[target] <= strength_db[source]:
            continue
        source_microphones = get_microphones(source)
        if microphones[target] not in source_microphones or 2 * len(source_microphones) < len(get_microphones(target)):
            merge_sounds(target, source)
    return np.array(anchors, np.int64)


def _list_pairs(pairs: pl.DataFrame, score: str, minimum: float) -> list[tuple[int, int]]:
    selected = pairs.filter(pl.col(score) >= minimum)
    return selected.sort(-pl.col(score), "row", "row_weak").select("row", "row_weak").rows()


def _score_pairs(detections: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Return `match` and `fragment` scores for the pairs on different microphones that overlap, the stronger first."""
    counts = events.group_by("row").len("event_count")
    boxes = detections.join(counts, on="row", how="left").select(
        *("row", "group_id", "microphone", "strength_db", "low_hz", "high_hz", "scientific_name", "confidence"),
        pl.col("event_count").fill_null(1),
        start_s=pl.col("aligned_s") - DELAY_S,
        end_s=pl.col("aligned_s") + pl.col("end_s") - pl.col("start_s") + DELAY_S,
    )
    first, last = ((pl.col(edge) // BUCKET_S).cast(pl.Int64) for edge in ("start_s", "end_s"))
    bucketed = boxes.lazy().with_columns(bucket=pl.int_ranges(first, last + 1)).explode("bucket")
    notes = events.lazy().select("row", "sound").unique()
    shared = notes.join(notes, on="sound", suffix="_weak").group_by("row", "row_weak").len("shared")

    def compare_extents(low: str, high: str) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
        common = (pl.min_horizontal(high, f"{high}_weak") - pl.max_horizontal(low, f"{low}_weak")).clip(0)
        return common, pl.col(high) - pl.col(low), pl.col(f"{high}_weak") - pl.col(f"{low}_weak")

    common_s, strong_s, weak_s = compare_extents("start_s", "end_s")
    common_hz, strong_hz, weak_hz = compare_extents("low_hz", "high_hz")
    box_overlap = common_s / (strong_s + weak_s - common_s) * (common_hz / (strong_hz + weak_hz - common_hz)).sqrt()
    band_share = common_hz / pl.min_horizontal(strong_hz, weak_hz)
    is_confident = pl.min_horizontal("confidence", "confidence_weak") >= MIN_CONFIDENCE
    is_same = pl.col("scientific_name") == pl.col("scientific_name_weak")
    species_score = (SAME_SPECIES_WEIGHT * pl.when(is_same).then(1).when(is_confident).then(-2).otherwise(0)).fill_null(
        0
    )
    shared_count = pl.col("shared").fill_null(0)
    note_match = SHARED_WEIGHT * shared_count / pl.max_horizontal("event_count", "event_count_weak")
    containment = pl.max_horizontal(0.8 * common_s / weak_s, 0.55 * common_s / strong_s) * band_share
    fragment = containment + SHARED_WEIGHT / 2 * shared_count / pl.col("event_count_weak") + species_score
    strong_db, weak_db = pl.col("strength_db"), pl.col("strength_db_weak")
    return (
        bucketed.join(bucketed, on=["group_id", "bucket"], suffix="_weak")
        .filter(pl.col("microphone") != pl.col("microphone_weak"), common_s > 0, common_hz > 0)
        .filter(pl.col("bucket") == pl.max_horizontal("start_s", "start_s_weak") // BUCKET_S)
        .filter((strong_db > weak_db) | ((strong_db == weak_db) & (pl.col("row") < pl.col("row_weak"))))
        .join(shared, on=["row", "row_weak"], how="left")
        .select("row", "row_weak", match=box_overlap * 0.75 + note_match + species_score, fragment=fragment)
        .collect()
    )
