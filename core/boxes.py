"""Join boxes around notes into boxes around whole vocalizations."""

from collections.abc import Sequence

import polars as pl

NOTE_GAP_S = 0.5  # a longer silence ends a vocalization


def compute_run_ids(keys: Sequence[str]) -> pl.Expr:
    """Number the runs of rows with equal `keys` and gaps under NOTE_GAP_S. Rows must be sorted by `keys`, start_s."""
    previous_end_s = pl.col("end_s").cum_max().shift().over(keys)
    return (pl.col("start_s") - previous_end_s >= NOTE_GAP_S).fill_null(True).cum_sum()


def join_notes(boxes: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Return one row for each run, with the enclosing box. Other columns keep their first value."""
    edges = pl.col("start_s", "low_hz").min(), pl.col("end_s", "high_hz").max()
    other_columns = pl.exclude("start_s", "end_s", "low_hz", "high_hz").drop_nulls().first()
    runs = boxes.sort(*keys, "start_s", maintain_order=True).group_by(run=compute_run_ids(keys), maintain_order=True)
    return runs.agg(*edges, other_columns).select(boxes.columns)
