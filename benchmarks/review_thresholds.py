"""Whether thresholds and corrected counts hold. `review.py thresholds` and `review.py counts` run it.

Published labels simulate a reviewer who works through each species' queue. The starter model was trained on the
`train` split, so that is for tuning, and the figures to report come from `test`.
"""

import runpy
from collections import defaultdict
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
from support.surveys import build_survey

from dawnchorus.core.settings import Settings
from dawnchorus.core.storage.label_log import VALIDATE
from dawnchorus.core.storage.schemas import UNKNOWN
from dawnchorus.core.storage.survey import Survey
from dawnchorus.review.context import ReviewContext
from dawnchorus.review.queues import SAMPLE_SQL, sort_for_review
from dawnchorus.tasks.aggregation.corrected_counts import CONFIDENCE_BIN, estimate_counts
from dawnchorus.tasks.calibration.evidence import add_weights, balance_weights, count_by_minute
from dawnchorus.tasks.calibration.statistics import MIN_VERDICTS, calibrate_threshold

TARGET_PRECISION = 0.9
SPLITS = {"train": ("nips4b/train", "nbm/train"), "test": ("nips4b/test", "nbm/test", "choruses/labels")}

_SOUNDS_SQL = """
    SELECT * EXCLUDE (verdict) REPLACE (parse_filename(path, true) AS recording_id, '' AS site) FROM sound_events
    WHERE is_best ORDER BY confidence DESC, vocalization_id
"""


class LabelledSet:
    """A survey of labelled recordings, with the ground truth of its sounds."""

    def __init__(self, shared: Path, work_directory: Path, name: str) -> None:
        labels_path, self.root = shared / "data" / f"{name}.csv", work_directory / name.replace("/", "-")
        self._scorer = runpy.run_path(str(shared / "tools" / "score.py"))
        self.labels = self._scorer["joined"](self._scorer["read_labels"](labels_path), 0.5)
        files = [labels_path.parent / file for file in pl.read_csv(labels_path)["file"].unique().sort()]
        species_list = labels_path.with_name("species.txt")
        flags = {"species_list": species_list} if species_list.exists() else {"latitude": 46.5, "longitude": 6.1}
        build_survey(self.root, files, **flags)

    def list_calls(self) -> pl.DataFrame:
        rows = [(call.file, call.label, call.start_s) for call in self.labels]
        return pl.DataFrame(rows, ["recording_id", "scientific_name", "start_s"], orient="row")

    def judge_sounds(self, rule: str) -> pl.DataFrame:
        """Return each sound with `is_right`, which is null where it lies in an unidentified call.

        By the rule `box`, from tools/score.py, it must be the most confident match of a call of its species.
        By the rule `ear` it need only lie mostly in such a call, or the call in it, which is what a listener judges.
        """
        calls_by_file = defaultdict(list)
        for index, call in enumerate(self.labels):
            calls_by_file[call.file].append((index, call))
        used: set[int] = set()
        sounds, answers = ReviewContext(Survey.open(self.root), "").run_query(_SOUNDS_SQL), []
        for row in sounds.iter_rows(named=True):
            box = self._scorer["Box"](
                row["recording_id"], row["start_s"], row["end_s"], row["low_hz"], row["high_hz"], ""
            )
            calls = sorted(calls_by_file[box.file], key=lambda pair: -self._scorer["iou"](box, pair[1]))
            overlapping = [(index, call) for index, call in calls if self._has_overlap(box, call)]
            matching = [(i, call) for i, call in calls if self._scorer["matches"](box, call, "iou") and i not in used]
            matched = [
                i for i, call in (overlapping if rule == "ear" else matching) if call.label == row["scientific_name"]
            ]
            used.update(matched[:1])
            is_unknown = any(call.label == UNKNOWN and self._scorer["lies_inside"](box, call) for _, call in calls)
            answers.append(True if matched else None if is_unknown else False)
        return sounds.with_columns(is_right=pl.Series(answers, dtype=pl.Boolean))

    def _has_overlap(self, box: Any, call: Any) -> bool:
        intersection, box_area, call_area = self._scorer["areas"](box, call)
        return bool(intersection > 0 and intersection >= min(box_area, call_area) / 2)


def load_split(shared: Path, work_directory: Path, split: str, rule: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the judged sounds and the labelled calls. Species are separate by set, and must have labels."""
    sounds, calls = [], []
    for name in SPLITS[split]:
        labelled = LabelledSet(shared, work_directory, name)
        species = pl.col("scientific_name") + f" ({name})"
        calls.append(labelled.list_calls().with_columns(species))
        sounds.append(
            labelled.judge_sounds(rule).with_columns(species).join(calls[-1], on="scientific_name", how="semi")
        )
    return pl.concat(sounds), pl.concat(calls)


def sample_verdicts(sounds: pl.DataFrame, seed: int, max_count: int) -> pl.DataFrame:
    """Return the first `max_count` of one species' `sounds` in the review's order, with their weights."""
    with duckdb.connect() as database:
        database.register("sounds", sounds.to_arrow())
        queue = database.sql(SAMPLE_SQL.format(scope="true"), params={"species": sounds["scientific_name"][0]}).pl()
    verdicts = sort_for_review(queue, f"seed {seed}").head(max_count)
    verdicts = verdicts.join(
        sounds.select("vocalization_id", "scientific_name", "start_s", "is_right"), on="vocalization_id"
    )
    return add_weights(verdicts.with_columns(is_latest=True, source=pl.lit(VALIDATE), scope=None, design=pl.lit("")))


def measure_thresholds(sounds: pl.DataFrame, max_verdicts: int, seed_count: int) -> dict[str, Any]:
    """Set thresholds on a random two thirds of the files, and pool the detections of the other files."""
    retained, right_count, species_count = [], 0, 0
    for seed in range(seed_count):
        files = sounds["recording_id"].unique().sort().sample(fraction=2 / 3, seed=seed)
        is_reviewed = pl.col("recording_id").is_in(files.implode())
        for (name,), reviewed in (
            sounds.filter(is_reviewed)
            .filter(pl.len().over("scientific_name") >= MIN_VERDICTS)
            .group_by("scientific_name")
        ):
            verdicts = balance_weights(sample_verdicts(reviewed, seed, max_verdicts)).drop_nulls("is_right")
            if threshold := calibrate_threshold(verdicts, TARGET_PRECISION, Settings().threshold).threshold:
                others = sounds.filter(~is_reviewed, scientific_name=name)
                retained += others.filter(pl.col("confidence") >= threshold)["is_right"].drop_nulls().to_list()
                right_count, species_count = right_count + others["is_right"].sum(), species_count + 1
    return {
        "species_per_seed": round(species_count / seed_count, 1),
        "precision": round(float(np.mean(retained)), 3),
        "share_of_right_sounds": round(sum(retained) / right_count, 3),
    }


def measure_counts(
    sounds: pl.DataFrame, calls: pl.DataFrame, annotated_share: float, seed_count: int
) -> dict[str, Any]:
    """Review half of each species' sounds, and annotate some files. With none, the truth is the right sounds."""
    sounds, results = sounds.drop_nulls("is_right"), []
    all_files = pl.concat([sounds["recording_id"], calls["recording_id"]]).unique().sort()
    for seed in range(seed_count):
        is_annotated = pl.col("recording_id").is_in(all_files.sample(fraction=annotated_share, seed=seed).implode())
        for (name,), rows in sounds.filter(pl.len().over("scientific_name") >= MIN_VERDICTS).group_by(
            "scientific_name"
        ):
            verdicts, annotated = sample_verdicts(rows, seed, len(rows) // 2), rows.filter(is_annotated)
            further = annotated.join(verdicts, on="vocalization_id", how="anti").with_columns(
                design=pl.lit("annotated"), weight=1.0
            )
            verdicts = balance_weights(pl.concat([verdicts, further], how="diagonal_relaxed"))
            minutes = count_by_minute(calls.filter(is_annotated, scientific_name=name), annotated)
            bins = rows.group_by("site", bin=CONFIDENCE_BIN).len("sounds").with_columns(recorded_s=1.0)
            [row] = estimate_counts(bins, verdicts, minutes)
            truth = len(calls.filter(scientific_name=name)) if row["is_recall_corrected"] else rows["is_right"].sum()
            results.append(row | {"truth": truth, "thresholded": (rows["confidence"] >= Settings().threshold).sum()})
    table = pl.DataFrame(results).filter(is_recall_corrected=annotated_share > 0)
    truth = pl.col("truth").clip(1)
    figures = table.select(
        samples=pl.len(),
        coverage=pl.col("truth").is_between("vocalizations_low", "vocalizations_high").mean(),
        median_error=((pl.col("vocalizations") - pl.col("truth")).abs() / truth).median(),
        thresholded_error=((pl.col("thresholded") - pl.col("truth")).abs() / truth).median(),
        median_width=((pl.col("vocalizations_high") - pl.col("vocalizations_low")) / truth).median(),
    )
    return {name: round(value, 3) for name, value in figures.row(0, named=True).items()}
