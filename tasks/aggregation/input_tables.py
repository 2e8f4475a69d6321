"""The small tables that come from other stages, in the form that the database reads."""

import polars as pl

from dawnchorus.core.local_time import add_time_columns
from dawnchorus.core.storage.label_schemas import CORRECTED_COUNTS, LABELS, PRESENCE, VALIDATION, VERDICTS
from dawnchorus.core.storage.stage_outputs import LabelTables, Metadata
from dawnchorus.core.taxonomy import fingerprint_taxonomy
from dawnchorus.tasks.aggregation.hashing import compute_fast_digest
from dawnchorus.tasks.aggregation.rules import Rules

Tables = dict[str, pl.DataFrame]
_DECLARED_SCHEMAS = {
    "verdicts": VERDICTS,
    "labels": LABELS,
    "validation": VALIDATION,
    "presence": PRESENCE,
    "corrected_counts": CORRECTED_COUNTS,
}


def build_input_tables(
    metadata: Metadata, chunks: pl.DataFrame, model_ids: dict[str, str], labels: LabelTables, rules: Rules
) -> Tables:
    """`metadata.recordings` must have the columns of `add_timelines`."""
    spans = chunks.select("recording_id", "start_s", "end_s").sort("recording_id", "start_s")
    return {
        "recordings": _build_recordings_table(metadata.recordings, spans, model_ids),
        "microphones": metadata.microphones.sort("recording_id", "channel"),
        "analysed_spans": spans,
        "sites": metadata.sites.sort("site"),
        "placements": metadata.placements,
        "expected_species": rules.expected_species,
        "exclusions": rules.exclusions,
        "thresholds": rules.thresholds,
        "verdicts": labels.verdicts,
        "labels": labels.labels,
        "event_verdicts": labels.event_verdicts,
        "validation": labels.validation,
        "comments": _list_column_comments(),
        # The database takes its current names from the package, so a release that changes them must republish.
        "taxonomy": pl.DataFrame({"fingerprint": [fingerprint_taxonomy()]}),
    }


def compute_file_names(tables: Tables) -> dict[str, str]:
    """Derive each name from the table's content, so that an unchanged table is not written again."""
    return {table: f"given/{compute_fast_digest(rows)}.{table}.parquet" for table, rows in tables.items()}


def _list_column_comments() -> pl.DataFrame:
    """Return the column comments that are declared in Arrow schemas instead of in `sql/`."""
    return pl.DataFrame(
        {"relation": relation, "column": field.name, "comment": f"{field.metadata[b'comment'].decode()}."}
        for relation, schema in _DECLARED_SCHEMAS.items()
        for field in schema
    )


def _build_recordings_table(recordings: pl.DataFrame, spans: pl.DataFrame, model_ids: dict[str, str]) -> pl.DataFrame:
    analysed = spans.group_by("recording_id").agg(analysed_s=(pl.col("end_s") - pl.col("start_s")).sum().round(6))
    return (
        add_time_columns(recordings, "origin_us", utc="started_utc", local="started_local")
        .join(analysed, on="recording_id", how="left")
        .select(
            *("recording_id", "path", "site", "recorder", "make", "started_utc", "started_local", "time_source"),
            *("duration_s", "sample_rate_hz", "channels", "battery_v", "temperature_c", "latitude", "longitude"),
            pl.col("analysed_s").fill_null(0),
            is_timed=pl.col("started_local").is_not_null(),
            model_id=pl.col("recording_id").replace_strict(model_ids, default=None, return_dtype=pl.String),
        )
        .sort("site", "recorder", "started_local", "recording_id")
    )
