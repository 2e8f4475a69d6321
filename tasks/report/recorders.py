"""Page data about a site's recorders: their health, their gaps and the vocalizations that they located."""

from typing import Any

import polars as pl

from dawnchorus.tasks.export import Selection
from dawnchorus.tasks.report.activity import Periods

MAX_GAPS = 20
MAX_POINTS_PER_PAGE = 20_000
MAX_POINTS_PER_MAP = 3000

_MICROPHONE = ("recorder", "channel")
_MEASURES = {
    "dead_percent": 100 * pl.col("dead_s").sum() / pl.col("recorded_s").sum(),
    "clipped_percent": 100 * (pl.col("clipped_share") * pl.col("recorded_s")).sum() / pl.col("recorded_s").sum(),
    "noise_db": pl.col("noise_db").median(),
}


def summarise_health(health: pl.DataFrame, gaps: pl.DataFrame, periods: Periods) -> dict[str, Any]:
    """Summarize one site's rows of recorder_health and gaps."""
    totals = pl.col("usable_s").sum(), pl.col("battery_v").drop_nulls().last(), pl.max("date").alias("last_date")
    microphones = health.sort("date").group_by(_MICROPHONE).agg(*totals, **_MEASURES).sort(_MICROPHONE)
    indices = microphones.select(_MICROPHONE).with_row_index("microphone")
    by_period = (
        periods.assign_periods(health.drop_nulls("date").join(indices, on=_MICROPHONE))
        .group_by("microphone", "period")
        .agg(pl.col("battery_v").min(), usable_h=pl.col("usable_s").mean() / 3600, **_MEASURES)
        .sort("microphone", "period")
    )
    top_gaps = gaps.sort("duration_s", "from_local", descending=True).head(MAX_GAPS).sort("from_local")
    return {
        "microphones": _round_floats(microphones).to_dicts(),
        "health": _round_floats(by_period).to_dict(as_series=False),
        "gaps": top_gaps.select("recorder", "from_local", "to_local", hours=pl.col("duration_s") / 3600).to_dicts(),
        "gap_count": gaps.height,
    }


def build_maps(selection: Selection) -> dict[str, dict[str, Any]]:
    """Return a uniform sample of located vocalizations, and the microphones, for each site that has positions."""
    sites = selection.fetch_frame("SELECT site, count(*) FROM {vocalizations} WHERE x_m IS NOT NULL GROUP BY ALL")
    if sites.is_empty():
        return {}
    query = """
        SELECT site, unnest(min_by(
            struct_pack(scientific_name, common_name, time_local, x_m, y_m, error_m), hash(vocalization_id), {limit}
        ), recursive := true)
        FROM {vocalizations} WHERE x_m IS NOT NULL GROUP BY site
    """
    limit = max(1, min(MAX_POINTS_PER_MAP, MAX_POINTS_PER_PAGE // sites.height))
    sample = selection.fetch_frame(query, limit=limit)
    sample = sample.with_columns(pl.col("x_m", "y_m", "error_m").cast(pl.Float64).round(1))
    microphones = selection.fetch_frame("""
        SELECT DISTINCT site, microphone, x_m, y_m FROM microphones JOIN {recordings} USING (recording_id)
        WHERE x_m IS NOT NULL ORDER BY ALL
    """)
    return {
        site: {
            "located": located_count,
            "calls": sample.filter(site=site).drop("site").sort("time_local", "x_m").to_dicts(),
            "microphones": microphones.filter(site=site).drop("site").to_dicts(),
        }
        for site, located_count in sites.iter_rows()
    }


def _round_floats(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(pl.Float32, pl.Float64).cast(pl.Float64).fill_nan(None).round(3))
