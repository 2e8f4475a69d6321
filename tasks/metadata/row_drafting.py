"""Draft a run's changes to `recorders.csv`: a row for each new recorder, and flag values for empty cells."""

from pathlib import Path
from typing import Any

import polars as pl

from dawnchorus.tasks.metadata.precedence import SITE_COLUMNS
from dawnchorus.tasks.metadata.problems import Problem
from dawnchorus.tasks.metadata.recorders_file import Cells, format_cell
from dawnchorus.tasks.metadata.row_matching import BY_NAME, BY_SHARED_NAME
from dawnchorus.tasks.metadata.site_distance import find_distant_recorders

_IS_SHARED = pl.col("specificity").is_between(BY_SHARED_NAME, BY_NAME, closed="left")


def draft_changes(
    recordings: pl.DataFrame,
    rows: pl.DataFrame,
    pairs: pl.DataFrame,
    matches: pl.DataFrame,
    scanned_ids: set[str],
    flags: Cells,
    path: Path,
) -> tuple[dict[int, Cells], list[Cells], list[Problem]]:
    """Return the cell updates by line, the new rows, and a problem for each flag that is not applied."""
    # A row for a name that several recorders share cannot be attributed to any one of them.
    unmatched = recordings.join(matches.filter(~_IS_SHARED), on="recording_id", how="anti")
    new_rows = {recorder: {"recorder": recorder} for recorder in unmatched["recorder"].unique().sort()}
    if not flags:
        return {}, list(new_rows.values()), []
    updates: dict[int, Cells] = {}
    problems, withheld = [], set()
    available = recordings.filter(pl.col("recording_id").is_in(scanned_ids), pl.col("placement_problem").is_null())
    pairs = _select_binding_pairs(pairs, available)
    cells = pairs.group_by("recording_id").agg(
        pl.col(*flags).drop_nulls().first().name.prefix("existing_"),
        own_site=pl.col("site").filter(~_IS_SHARED).drop_nulls().first(),
        line=pl.col("line").filter(pl.col("specificity") >= BY_NAME).first(),
    )
    available = available.join(cells, on="recording_id", how="left")
    distant = find_distant_recorders(recordings, available, rows, flags)

    def set_cell(recorder: str, line: int | None, column: str, value: Any) -> None:
        row = updates.setdefault(line, {}) if line else new_rows.setdefault(recorder, {"recorder": recorder})
        row[column] = value

    needs_offset = pl.col("clock_time").is_not_null() & pl.col("stated_offset_s").is_null()
    for column, value in flags.items():
        targets = available.filter(needs_offset) if column == "utc_offset" else available
        targets = targets.select("recorder", f"existing_{column}", "line").unique().sort("recorder")
        for recorder, existing, line in targets.iter_rows():
            if column == "site" and recorder in distant and distant[recorder].inherits_site:
                set_cell(recorder, line, column, recorder)
                withheld.add(recorder)
            elif existing is None and column in SITE_COLUMNS and recorder in distant:
                # A recorder whose row names another site gets `flag_ignored` instead.
                if column == "site" or "site" not in flags:
                    withheld.add(recorder)
            elif existing is None:
                set_cell(recorder, line, column, value)
        if len(conflicts := targets.filter(_is_different(pl.col(f"existing_{column}"), value))):
            problems.append((str(path), "flag_ignored", _describe_ignored_flag(column, value, conflicts)))
    problems += [(str(path), "distant_recorder", _describe_withheld(distant[name].cause, flags)) for name in withheld]
    return updates, list(new_rows.values()), problems


def _select_binding_pairs(pairs: pl.DataFrame, available: pl.DataFrame) -> pl.DataFrame:
    """Drop an undated row for a shared name if only some of its recorders are on the cards: flags override it."""
    is_on_cards = pl.col("recording_id").is_in(available["recording_id"].implode()).any().over("line", "recorder")
    pairs = pairs.with_columns(is_on_cards=is_on_cards)
    is_dated = pl.col("from").is_not_null() | pl.col("to").is_not_null()
    return pairs.filter(~_IS_SHARED | is_dated | pl.col("is_on_cards").all().over("line"))


def _describe_withheld(cause: str, flags: Cells) -> str:
    cells = [f"{name} {format_cell(name, flags[name])}" for name in ("site", "latitude", "longitude") if name in flags]
    return (
        f"{cause}, so the site flags were not applied to it. If it is elsewhere, name its site in its row here. If its "
        f"position is out of date, put {', '.join(cells)} in that row. Then run `dawnchorus report`."
    )


def _is_different(cell: pl.Expr, value: Any) -> pl.Expr:
    return cell.str.to_lowercase() != value.lower() if isinstance(value, str) else (cell - value).abs() > 1e-6


def _describe_ignored_flag(column: str, value: Any, conflicts: pl.DataFrame) -> str:
    recorder, existing, _ = conflicts.row(0)
    if other_count := conflicts["recorder"].n_unique() - 1:
        recorder += f" and {other_count} more"
    return (
        f"The {column} {format_cell(column, value)} from the command line was not used for {recorder}, "
        f"because this file already gives {format_cell(column, existing)}. "
        "Edit it here. If the recorder has moved, give it one row for each placement, with from and to dates."
    )
