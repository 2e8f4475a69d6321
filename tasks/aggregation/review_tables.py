"""The tables that combine the verdicts with the stored summaries: `presence` and `corrected_counts`."""

import polars as pl

from dawnchorus.core.storage.duckdb_engine import create_parquet_views, open_scratch_database
from dawnchorus.core.storage.label_schemas import REJECTED
from dawnchorus.core.storage.manifest import Manifest, get_published_directory
from dawnchorus.core.storage.relations import get_query
from dawnchorus.core.storage.stage_outputs import LabelTables
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.aggregation.corrected_counts import build_corrected_counts
from dawnchorus.tasks.aggregation.input_tables import Tables
from dawnchorus.tasks.aggregation.presence import build_presence

_STORED_INPUTS = ("site_species", "examples", "confidence_counts", "hourly_effort")
# A constant condition lets DuckDB skip the files of a survey without verdicts.
_IS_REVIEWED = "scientific_name IN (SELECT unnest($species::VARCHAR[])) AND len($species::VARCHAR[]) > 0"
_EXAMPLES = f"SELECT site, scientific_name, model_id, event_id, confidence FROM stored.examples WHERE {_IS_REVIEWED}"
_HISTOGRAM = f"""
    SELECT site, scientific_name, model_id, bin, recorded_s, sum(sounds)::BIGINT AS sounds
    FROM stored.confidence_counts JOIN ({{counted_time}}) USING (site, model_id, is_timed)
    WHERE {_IS_REVIEWED} GROUP BY ALL
"""


def build_review_tables(survey: Survey, manifest: Manifest, recordings: pl.DataFrame, labels: LabelTables) -> Tables:
    files, reviewed = manifest.group_files_by_table(), {"species": labels.answers["scientific_name"].unique().to_list()}
    with open_scratch_database() as connection:
        views = {f"stored.{table}": files[table] for table in _STORED_INPUTS}
        create_parquet_views(connection, get_published_directory(survey), views)
        connection.register("recordings", recordings.select("site", "model_id", "is_timed", "usable_s").to_arrow())
        species = connection.sql("FROM stored.site_species").pl()
        examples = connection.sql(_EXAMPLES, params=reviewed).pl()
        histogram = connection.sql(_HISTOGRAM.format(counted_time=get_query("counted_time")), params=reviewed).pl()
    presence = build_presence(species, examples, labels)
    histogram = histogram.join(presence.filter(status=REJECTED), on=["site", "scientific_name"], how="anti")
    return {"presence": presence, "corrected_counts": build_corrected_counts(histogram, labels)}
