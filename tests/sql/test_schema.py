"""The schema page matches the database's comments.

`python tests/sql/test_schema.py SURVEY` regenerates the page from any survey published by the current code.
"""

import sys
from pathlib import Path

from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.relations import load_relations
from dawnchorus.core.storage.survey import Survey

SCHEMA_PAGE = Path(__file__).resolve().parents[2] / "docs" / "schema.md"
HEADING = """# The relations of survey.duckdb

This page is generated from the database's column comments, which are written in `sql/`; `tests/sql/test_schema.py`
explains how. Your client shows them too, as does
`SELECT table_name, column_name, comment FROM duckdb_columns()`.
[Rates](rates.md) explains the counting, and [the cookbook](sql.md) has examples. The schema `stored` holds the data
behind these relations, and may change in any release.
"""
COLUMNS = """
    SELECT table_name, any_value(relation.comment), list((column_name, data_type, col.comment) ORDER BY column_index)
    FROM duckdb_columns() AS col
    JOIN (
        SELECT schema_name, table_name, comment FROM duckdb_tables()
        UNION ALL SELECT schema_name, view_name, comment FROM duckdb_views()
    ) AS relation USING (schema_name, table_name)
    WHERE schema_name = 'main' AND NOT internal
    GROUP BY table_name
    ORDER BY table_name
"""


def query_comments(survey):
    with connect_database(survey) as connection:
        return connection.sql(COLUMNS).fetchall()


def format_schema_page(survey):
    relations = query_comments(survey)
    lines = [HEADING, "| Relation | Holds |", "|---|---|"]
    lines += [f"| [`{name}`](#{name}) | {comment.split('. ')[0].removesuffix('.')} |" for name, comment, _ in relations]
    for name, comment, columns in relations:
        lines += ["", f"## {name}", "", comment, "", "| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{column}` | {kind} | {meaning} |" for column, kind, meaning in columns]
    return "\n".join(lines) + "\n"


def test_every_relation_states_its_grain_and_every_column_its_meaning(synthetic_summer):
    relations = query_comments(synthetic_summer)
    assert [name for name, _, _ in relations] == sorted(load_relations())
    assert [name for name, comment, _ in relations if not comment.startswith("One row")] == []
    assert [(name, column) for name, _, columns in relations for column, _, comment in columns if not comment] == []


def test_the_schema_page_is_current(synthetic_summer):
    assert SCHEMA_PAGE.read_text(encoding="utf-8") == format_schema_page(synthetic_summer), __doc__


if __name__ == "__main__":
    SCHEMA_PAGE.write_text(format_schema_page(Survey.open(sys.argv[1])), encoding="utf-8")
