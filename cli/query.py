"""`dawnchorus query`"""

import csv as csv_format
import io
import shutil
import sys
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from dawnchorus.cli.options import SurveyDirectory
from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.spreadsheets.reading import escape_formula
from dawnchorus.flows.upgrade import open_survey

if TYPE_CHECKING:
    import duckdb

MAX_TERMINAL_ROWS = 100
BATCH_ROWS = 10_000
# A read-only database still lets these write files.
_WRITING_STATEMENTS = {"COPY", "COPY_DATABASE", "EXPORT", "ATTACH"}
_READ_ONLY_MESSAGE = "`query` only reads. To save a result, append `> result.csv`, or use `dawnchorus export`."


def query(
    sql: Annotated[str, Parameter(help="The query, in quotes.", allow_leading_hyphen=True)],
    /,
    *,
    survey: SurveyDirectory,
    csv: Annotated[bool, Parameter(help="Print CSV on a terminal too.", negative=())] = False,
) -> None:
    """Run SQL on the survey's tables: a table on a terminal, CSV in a pipe or a file.

    "SHOW TABLES" lists the relations, and "DESCRIBE vocalizations" the columns of one.
    """
    import duckdb

    from dawnchorus.core.storage.database import connect_database

    with connect_database(open_survey(survey)) as connection:
        try:
            _check_statements(connection, sql)
            if (result := connection.sql(sql)) is None:
                return
            if csv or not sys.stdout.isatty():
                _write_csv(connection, result)
            else:
                result.show(max_width=shutil.get_terminal_size().columns, max_rows=MAX_TERMINAL_ROWS)
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise _describe_error(error, connection) from None


def _check_statements(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    statements = connection.extract_statements(sql)
    if not statements:
        raise UsageError('The query is empty. Try `dawnchorus query "SHOW TABLES" --survey DIR`.')
    if any(statement.type.name in _WRITING_STATEMENTS for statement in statements):
        raise UsageError(_READ_ONLY_MESSAGE)


def _write_csv(connection: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows a pipe is not UTF-8, and line ends are doubled
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    writer = csv_format.writer(sys.stdout, lineterminator="\n")
    text_indices = [index for index, kind in enumerate(result.types) if str(kind) == "VARCHAR"]
    # DuckDB prints a FLOAT as 0.7, where Python would print 0.699999988079071.
    cells = result.project(", ".join(f"#{index + 1}::VARCHAR AS c{index}" for index in range(len(result.columns))))
    connection.execute(cells.sql_query())
    writer.writerow(result.columns)
    for row in map(list, chain.from_iterable(iter(lambda: connection.fetchmany(BATCH_ROWS), []))):
        for index in text_indices:
            row[index] = row[index] and escape_formula(row[index])
        writer.writerow(row)


def _describe_error(error: duckdb.Error, connection: duckdb.DuckDBPyConnection) -> DawnchorusError:
    message = str(error).strip()
    if "read-only mode" in message:
        return UsageError(_READ_ONLY_MESSAGE)
    if "IO Error" in message and "published" in message:
        return DawnchorusError(f"{message}\nA file of the survey is missing. `dawnchorus report` makes it again.")
    if "Table with name" in message:
        names = ", ".join(name for (name,) in connection.sql("SHOW TABLES").fetchall())
        message += f"\n\nThe survey has: {names}."
    elif 'Referenced column "' in message:
        message += "\n\nText goes in single quotes, as in site = 'Jura'. DESCRIBE lists a relation's columns."
    return UsageError(message)
