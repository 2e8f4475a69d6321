"""Export whole relations: one as CSV or Parquet, or all result relations as a standalone database."""

import json
from pathlib import Path

from dawnchorus.core.atomic_io import write_file_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.duckdb_engine import open_scratch_database, quote_identifier, quote_sql
from dawnchorus.core.taxonomy import CURRENT_COLUMNS
from dawnchorus.tasks.export.selection import Selection

# These are inputs and far larger than the results. Also, the times at which people were near a recorder are private.
SNAPSHOT_EXCLUDED = {"events", "candidates", "sound_events", "sounds", "window_scores", "speech_windows"}
MIN_DUCKDB_VERSION = "v1.2.0"  # that can open a snapshot
_ORDER = ("site", "time_local", "date", "hour", "scientific_name", "recorder", "path", "start_s", "channel", "event_id")
_COMMENTS = """
    SELECT name, column_name, comment FROM (
        SELECT schema_name, table_name AS name, column_name, comment FROM duckdb_columns()
        UNION ALL SELECT schema_name, table_name, NULL, comment FROM duckdb_tables()
        UNION ALL SELECT schema_name, view_name, NULL, comment FROM duckdb_views()
    ) WHERE schema_name = 'main' AND name IN {names} AND comment IS NOT NULL
"""


def get_provenance(selection: Selection) -> dict[str, str]:
    state = {key: str(selection.state[key]) for key in ("state_id", "published_utc", "model_id", "dawnchorus_version")}
    return state | {"filters": str(selection.filters)}


def write_csv(selection: Selection, query: str, path: Path) -> int:
    """Return the row count. As in `escape_formula`, an apostrophe stops a spreadsheet from evaluating text."""
    types = {quote_identifier(row[0]): row[1] for row in selection.database.sql(f"DESCRIBE {query}").fetchall()}
    columns = [
        rf"regexp_replace({name}, '^([=+@\t\r-])', '''\1') AS {name}" if dtype == "VARCHAR" else name
        for name, dtype in types.items()
    ]
    return _copy_rows(selection, f"SELECT {', '.join(columns)} FROM ({query})", path, "FORMAT csv, HEADER")


def write_table_csv(selection: Selection, path: Path, *, table: str = "vocalizations") -> int:
    return write_csv(selection, _build_table_query(selection, table), path)


def write_table_parquet(selection: Selection, path: Path, *, table: str = "vocalizations") -> int:
    provenance = quote_sql(json.dumps(get_provenance(selection)))
    options = f"FORMAT parquet, COMPRESSION zstd, KV_METADATA {{dawnchorus: {provenance}}}"
    return _copy_rows(selection, _build_table_query(selection, table), path, options)


def write_snapshot(selection: Selection, path: Path) -> int:
    """Materialize the views as tables, so that the file is self-contained. Return the table count."""
    names = [name for name in selection.columns if name not in SNAPSHOT_EXCLUDED]
    with write_file_atomically(path) as temporary, open_scratch_database() as snapshot:
        snapshot.execute(f"ATTACH {quote_sql(temporary)} AS snapshot (STORAGE_VERSION '{MIN_DUCKDB_VERSION}')")
        snapshot.execute("USE snapshot")
        for name in names:
            extra_column = f", {quote_sql(selection.filters)} AS filters" if name == "survey_state" else ""
            query = f"SELECT *{extra_column} FROM {selection.filter_relation(name)}"
            snapshot.register("source_rows", selection.database.sql(query).to_arrow_reader(100_000))
            snapshot.execute(f"CREATE TABLE {name} AS FROM source_rows")
        for name, column, comment in selection.fetch_frame(_COMMENTS, names=names).rows():
            target = f'COLUMN {name}."{column}"' if column else f"TABLE {name}"
            snapshot.execute(f"COMMENT ON {target} IS {quote_sql(comment)}")
        snapshot.execute("COMMENT ON COLUMN survey_state.filters IS 'What the snapshot was limited to, if anything.'")
        snapshot.execute("CHECKPOINT snapshot")
    return len(names)


def _copy_rows(selection: Selection, query: str, path: Path, options: str) -> int:
    with write_file_atomically(path) as temporary:
        return selection.database.execute(f"COPY ({query}) TO {quote_sql(temporary)} ({options})").fetchall()[0][0]


def _build_table_query(selection: Selection, table: str) -> str:
    if (columns := selection.columns.get(table := table.lower())) is None:
        raise UsageError(f"The survey has no table '{table}'. It has: {', '.join(selection.columns)}.")
    if selection.filters.min_confidence is not None and "confidence" not in columns:
        raise UsageError(f"{table} has no confidences for --min-confidence to filter. Set `threshold` in survey.toml.")
    order = ", ".join(column for column in _ORDER if column in columns) or "1"
    return build_ordered_query(selection, table, order)


def build_ordered_query(selection: Selection, table: str, order: str) -> str:
    """Select the columns of `table` and state_id. CURRENT_COLUMNS follow state_id, which so keeps its position."""
    columns = selection.columns[table]
    expressions = [quote_identifier(name) for name in columns if name not in CURRENT_COLUMNS]
    expressions += [] if "state_id" in columns else [f"{quote_sql(selection.state['state_id'])} AS state_id"]
    expressions += [name for name in CURRENT_COLUMNS if name in columns]
    return f"SELECT {', '.join(expressions)} FROM {selection.filter_relation(table)} ORDER BY {order}"
