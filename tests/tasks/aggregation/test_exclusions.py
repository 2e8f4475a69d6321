"""The columns of `exclusions.csv`. Its effect on rates is tested with the other rules."""

from datetime import datetime

import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.aggregation.exclusions import read_exclusions


def test_synonyms_are_read_and_unrelated_columns_ignored(tmp_path):
    text = "Station,Logger,Date from,Date to,Entered on,Observer\nWood,R1,2024-05-01,2024-05-02,2024-06-01,Ann"
    (tmp_path / "Exclusions.csv").write_text(text)
    assert read_exclusions(Survey(tmp_path)).rows() == [
        ("Wood", "R1", datetime(2024, 5, 1), datetime(2024, 5, 3), None)
    ]


@pytest.mark.parametrize(
    ("column", "cell"),
    [("Start time", "05:30"), ("Unit", "A"), ("Gerät", "S4A03895"), ("species", "Strix aluco"), ("Exclude?", "no")],
)
def test_a_column_that_would_change_the_exclusion_is_rejected(tmp_path, column, cell):
    text = f"site,from,to,{column}\nWood,2024-05-01,2024-05-02,{cell}"
    (tmp_path / "exclusions.csv").write_text(text, encoding="utf-8")
    with pytest.raises(UsageError) as error:
        read_exclusions(Survey(tmp_path))
    assert f"note_{column}" in str(error.value)
