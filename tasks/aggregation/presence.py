"""Decide from the verdicts whether each detected species is confirmed at its site, or is rejected from its rates."""

from typing import Any

import polars as pl

from dawnchorus.core.storage.label_log import WRONG
from dawnchorus.core.storage.label_schemas import CONFIRMED, PRESENCE, REJECTED, UNCONFIRMED
from dawnchorus.core.storage.stage_outputs import LabelTables
from dawnchorus.core.storage.tables import create_table

BEST_COUNT = 10  # as in sql/steps/examples.sql
_KEY = ["site", "scientific_name"]


def build_presence(species: pl.DataFrame, examples: pl.DataFrame, labels: LabelTables) -> pl.DataFrame:
    """`species` and `examples` are the stored site_species and examples, which include the rejected species."""
    verdicts = labels.event_verdicts.select("event_id", is_wrong=pl.col("verdict") == WRONG)
    unreliable = labels.thresholds.filter("is_rejected").select("scientific_name", "model_id", "note")
    best = examples.join(verdicts, on="event_id", how="left")
    best = best.join(unreliable, on=["scientific_name", "model_id"], how="left")
    best = (
        best.sort(-pl.col("confidence"), "event_id")
        .group_by(_KEY, maintain_order=True)
        .agg(
            are_best_wrong=pl.col("is_wrong").head(BEST_COUNT).fill_null(False).all(),
            rejection_note=pl.when(pl.col("note").is_not_null().all()).then(pl.col("note").first()),
        )
    )
    answers = labels.answers.join(species.select(*_KEY, "threshold"), on=_KEY)
    answers = answers.filter(pl.col("confidence") >= pl.col("threshold").cast(pl.Float32))
    counts = answers.group_by(_KEY).agg(verdicts=pl.len(), true_positives=pl.col("is_right").sum())
    confirmed = labels.answers.filter("is_right").select(*_KEY, is_confirmed=True).unique()
    rows = (
        species.join(best, on=_KEY, how="left").join(counts, on=_KEY, how="left").join(confirmed, on=_KEY, how="left")
    )
    rows = rows.with_columns(pl.col("verdicts", "true_positives").fill_null(0)).sort(_KEY)
    return create_table((row | _decide_status(row) for row in rows.iter_rows(named=True)), PRESENCE)


def _decide_status(row: dict[str, Any]) -> dict[str, str | None]:
    is_refuted = row["are_best_wrong"] and not row["true_positives"]
    if is_refuted and row["verdicts"] >= min(row["vocalizations"], BEST_COUNT):
        reviewed = "Every detection" if row["verdicts"] >= row["vocalizations"] else "Each of the best detections"
        return {"status": REJECTED, "note": f"{reviewed} at this site was reviewed, and none was right."}
    if row["rejection_note"]:
        return {"status": REJECTED, "note": row["rejection_note"]}
    return {"status": CONFIRMED if row["is_confirmed"] else UNCONFIRMED}
