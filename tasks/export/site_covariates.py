"""The user's own columns of `recorders.csv`, with one value for each site."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import Any

import polars as pl

from dawnchorus.core.storage.relations import load_relations
from dawnchorus.tasks.export.selection import Selection

# A row without a site belongs to the sites of the recordings that it names.
_SITE_LINES = r"""
    WITH files AS (SELECT site, lower(recorder) AS name, lower(replace(path, '\', '/')) AS path FROM recordings),
    unplaced AS (
        SELECT line, lower(recorder) AS name,
               '/' || trim(regexp_replace(lower(replace(folder, '\', '/')), '^[a-z]:', ''), '/') || '/' AS directory
        FROM {placements} WHERE site IS NULL
    )
    SELECT site, line, true AS is_stated FROM {placements} WHERE site IS NOT NULL
    UNION
    SELECT files.site, line, false FROM unplaced JOIN files
    ON coalesce(contains(path, directory), true) AND (
        unplaced.name IS NULL OR ltrim(unplaced.name, '0') IN (ltrim(files.name, '0'), split_part(files.name, ' (', 1))
        OR starts_with(parse_filename(path), unplaced.name || '_')
    )
    ORDER BY line
"""


def build_site_covariates(selection: Selection, sites: pl.Series) -> list[pl.Series]:
    """Return one column, aligned with `sites`, for each user column. Rows that name the site take precedence."""
    # The site filter would drop the rows without a site.
    selection = Selection(selection.database, replace(selection.filters, sites=()))
    placements = selection.fetch_frame("FROM {placements}")
    columns = [column for column in placements if column.name not in load_relations()["placements"].columns]
    lines = defaultdict(list)
    for site, line, is_stated in selection.fetch_frame(_SITE_LINES).rows() if columns else []:
        lines[site, is_stated].append(line)
    covariates = []
    for column in columns:
        values = {line: value for line, value in zip(placements["line"], column, strict=True) if value is not None}
        by_key = {key: [values[line] for line in group if line in values] for key, group in lines.items()}
        merged = [_merge_values(by_key.get((site, True)) or by_key.get((site, False), [])) for site in sites]
        dtype = pl.Float64 if any(isinstance(value, float) for value in merged) else column.dtype
        covariates.append(pl.Series(column.name, merged, dtype))
    return covariates


def _merge_values(values: list[Any]) -> Any:
    """Return the mean of differing numbers, or the list of differing texts."""
    if len(distinct := sorted(set(values))) <= 1:
        return next(iter(distinct), None)
    return "; ".join(distinct) if isinstance(distinct[0], str) else round(fmean(values), 9)
