"""Build the database of one manifest: small relations are tables, and large ones are views over Parquet files."""

import json
from pathlib import Path

from dawnchorus.core.storage.duckdb_engine import Connection, create_parquet_views, open_scratch_database, quote_sql
from dawnchorus.core.storage.manifest import Manifest
from dawnchorus.core.storage.relations import get_query, load_relations
from dawnchorus.core.taxonomy import CURRENT_COLUMNS, Taxon, get_taxon, list_class_names

MATERIALIZED = ("site_species", "diel_activity")  # small and frequently queried
# These grow with the archive, so they are not copied into each state's database.
PER_RECORDING = ("recordings", "microphones", "analysed_spans")
# Each list is in dependency order.
TABLES = (
    *("survey_state", "runs", "problems", "sites", "placements"),
    *("expected_species", "exclusions", "sun", "thresholds", "verdicts", "labels", "validation"),
    "corrected_counts",
)
VIEWS = (
    *("events", "candidates", "sound_events", "sounds", "detections", "best_detections", "window_scores"),
    *("unexpected_species", "speech_windows", "clock_offsets", "hourly_activity", "recorder_activity", "effort"),
    *("daily_activity", "song_times", "recorder_health", "gaps"),
)
# These end with CURRENT_COLUMNS. The stored files lack them, so that a change of taxonomy rewrites none.
WITH_CURRENT_NAMES = (
    *("site_species", "expected_species", "unexpected_species", "validation", "vocalizations", "detections"),
    *("best_detections", "bouts", "hourly_activity", "daily_activity", "diel_activity", "recorder_activity"),
    *("song_times", "presence", "corrected_counts"),
)
# These omit a site's rejected species, and so do the views over them. The stored files keep them, for the review.
WITHOUT_REJECTED = (
    *("site_species", "vocalizations", "detections", "best_detections", "bouts", "hourly_counts", "diel_activity"),
    "masked_hours",
)
_REJECTED = "SELECT site, scientific_name FROM presence WHERE status = 'rejected'"
# An old storage version opens in older clients, and small blocks keep a file of many small tables small.
_STORAGE_OPTIONS = "STORAGE_VERSION 'v1.2.0', BLOCK_SIZE 16384"


def build_database(path: Path, directory: Path, manifest: Manifest) -> None:
    with open_scratch_database() as connection:
        connection.execute(f"ATTACH {quote_sql(path)} AS built ({_STORAGE_OPTIONS}); USE built; BEGIN")
        connection.execute("CREATE SCHEMA stored; CREATE SCHEMA inputs")
        files = manifest.group_files_by_table() | {table: [manifest.given[table]] for table in PER_RECORDING}
        inputs = {f"inputs.{table}": [name] for table, name in manifest.given.items()}
        create_parquet_views(
            connection, directory, inputs | {f"stored.{table}": names for table, names in files.items()}
        )
        _create_taxa(connection)
        _create_relation(connection, "TABLE", "presence", get_query("presence"))
        for table in files:
            if table in PER_RECORDING:
                _create_relation(connection, "VIEW", table, get_query(table))
            elif table in load_relations() and table not in VIEWS:
                _create_relation(
                    connection, "TABLE" if table in MATERIALIZED else "VIEW", table, f"FROM stored.{table}"
                )
        for name in TABLES:
            _create_relation(connection, "TABLE", name, get_query(name))
        connection.execute("CREATE TABLE stored.event_verdicts AS FROM inputs.event_verdicts")
        connection.execute(f"CREATE VIEW stored.paths AS {get_query('paths')}")
        for name in VIEWS:
            _create_relation(connection, "VIEW", name, get_query(name))
        _add_comments(connection)
        connection.execute("DROP SCHEMA inputs CASCADE; COMMIT; CHECKPOINT built")


def _create_taxa(connection: Connection) -> None:
    labels = connection.sql(get_query("stored_labels")).fetchall()
    taxa = [get_taxon(name) for name in sorted({*list_class_names(), *(label for (label,) in labels)})]
    # One JSON literal, because DuckDB imports numpy to bind a parameter, and parses thousands of VALUES slowly.
    columns = ", ".join(f'cells[{index}] AS "{name}"' for index, name in enumerate(Taxon._fields, 1))
    rows = f"SELECT unnest({quote_sql(json.dumps(taxa))}::JSON::VARCHAR[][]) AS cells"
    connection.execute(f"CREATE VIEW inputs.taxa AS SELECT {columns} FROM ({rows})")
    _create_relation(connection, "TABLE", "taxa", get_query("taxa"))
    connection.execute(f"CREATE VIEW stored.current_names AS {get_query('current_names')}")


def _create_relation(connection: Connection, kind: str, name: str, query: str) -> None:
    if name in WITHOUT_REJECTED and connection.sql(_REJECTED).fetchall():
        query = f"FROM ({query}\n) ANTI JOIN ({_REJECTED}) USING (site, scientific_name)"
    if name in WITH_CURRENT_NAMES:
        query = (
            f"SELECT source.*, {', '.join(CURRENT_COLUMNS)} FROM ({query}\n) AS source "
            "LEFT JOIN stored.current_names USING (scientific_name)"
        )
    connection.execute(f"CREATE {kind} {name} AS {query}")


def _add_comments(connection: Connection) -> None:
    columns = connection.sql(
        "SELECT table_name, list(column_name) FROM duckdb_columns() "
        "WHERE database_name = 'built' AND schema_name = 'main' AND NOT internal GROUP BY ALL"
    ).fetchall()
    declared = {(table, column): text for table, column, text in connection.sql("FROM inputs.comments").fetchall()}
    views = connection.sql("SELECT view_name FROM duckdb_views() WHERE schema_name = 'main'").fetchall()
    statements = []
    for name, names in columns:
        relation, kind = load_relations()[name], "VIEW" if (name,) in views else "TABLE"
        statements.append(f"COMMENT ON {kind} {name} IS {quote_sql(relation.comment)}")
        for column in names:
            if comment := declared.get((name, column)) or relation.columns.get(column):
                statements.append(f'COMMENT ON COLUMN {name}."{column}" IS {quote_sql(comment)}')
    connection.execute(";".join(statements))
