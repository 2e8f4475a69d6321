"""The files that `dawnchorus remove` excludes from a survey. Their results stay stored, so a removal can be undone."""

import polars as pl
import pyarrow as pa

from dawnchorus.core.storage.schemas import TEXT, TIME
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table, read_table, write_table

# A recording is matched by its id and not by its path, because every card may be mounted at the same path.
REMOVALS = pa.schema(
    {
        "removed_utc": TIME,  # the same for all rows of one command
        "recording_id": TEXT,  # null for a file that has only a row in `problems`
        "path": TEXT,
        "site": TEXT,
        "recorder": TEXT,
        "duration_s": pa.float64(),
    }
)


def read_removals(survey: Survey) -> pl.DataFrame:
    return read_table(survey.removals_file) if survey.removals_file.exists() else create_table([], REMOVALS)


def list_removed_ids(survey: Survey) -> set[str]:
    return set(read_removals(survey)["recording_id"].drop_nulls())


def write_removals(survey: Survey, removals: pl.DataFrame) -> None:
    write_table(survey.removals_file, removals, REMOVALS)
