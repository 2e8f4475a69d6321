"""Every example of docs/sql.md runs, and returns the known content of the synthetic survey."""

import pytest
from support.cookbook import read_examples
from support.explicit_survey import query_rows

QUERIES = read_examples("sql")


@pytest.mark.parametrize("heading", QUERIES)
def test_each_query_returns_rows(synthetic_summer, heading):
    rows = query_rows(synthetic_summer.root, QUERIES[heading])
    assert rows
    assert None not in rows[0]


def test_queries_return_the_simulated_behaviour(synthetic_summer):
    def run_example(title):
        [sql] = (sql for heading, sql in QUERIES.items() if title in heading)
        return query_rows(synthetic_summer.root, sql)

    assert {hour for _, hour, per_hour, *_ in run_example("time of day") if per_hour > 20} <= {22, 23, 0, 1, 2, 3, 4, 5}
    order = [name for name, *_ in run_example("dawn chorus")]
    assert order.index("Erithacus rubecula") < order.index("Phylloscopus collybita")
    assert {month for _, month, *_ in run_example("noise hide")} == {"2023-07"}
    assert {name for _, name, *_ in run_example("leave out")} == {"American Robin"}


def test_connecting_from_python(synthetic_summer):
    namespace = {}
    exec(
        read_examples("python")["From Python"].replace("jura/survey.duckdb", synthetic_summer.database.as_posix()),
        namespace,
    )
    assert len(namespace["species"]) == 16
