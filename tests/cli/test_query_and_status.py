"""`query` and `status`."""

import csv
import io
import shutil
import subprocess
import sys

import pytest
from support.explicit_survey import query_rows
from support.surveys import run_command

from dawnchorus.cli.query import query
from dawnchorus.cli.status import status
from dawnchorus.core.errors import UsageError


def test_a_pipe_gets_every_row_as_csv(synthetic_summer):
    sql = "SELECT 0.7::FLOAT AS a, '=1+1' AS a, -1 AS n, NULL AS none, 'é, \"x\"' AS t FROM range(12000)"
    result = run_command("query", sql, "--survey", synthetic_summer.root)
    header, *body = csv.reader(io.StringIO(result.stdout))
    assert (result.returncode, result.stderr, header) == (0, "", ["a", "a", "n", "none", "t"])
    assert body == [["0.7", "'=1+1", "-1", "", 'é, "x"']] * 12_000


def test_a_terminal_gets_a_table_unless_csv_is_requested(synthetic_summer, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    query("SELECT site FROM sites", survey=synthetic_summer.root)
    assert "│ Wood 1" in capsys.readouterr().out
    query("SELECT site FROM sites", survey=synthetic_summer.root, csv=True)
    assert capsys.readouterr().out == "site\nWood 1\nWood 2\n"


@pytest.mark.parametrize(
    ("sql", "expected_message"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM calls", "The survey has: .*vocalizations"),
        ('FROM sites WHERE site = "Jura"', "single quotes"),
        ("DELETE FROM sites", "only reads"),
        ("COPY sites TO 'sites.csv'", "only reads"),
        ("-- nothing", "empty"),
    ],
)
def test_an_invalid_query_raises_usage_error(synthetic_summer, tmp_path, monkeypatch, sql, expected_message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=expected_message):
        query(sql, survey=synthetic_summer.root)
    assert not list(tmp_path.iterdir())
    assert len(query_rows(synthetic_summer.root, "FROM sites")) == 2


def test_status_reports_contents_and_unanalysed_audio(explicit_survey, capsys):
    explicit_survey.add_recording("2024-05-01 03:00", 3600, [1, 9], channels=2, dead={2: (0, 3600)})
    pending_id = explicit_survey.add_recording(None, 90)
    stages = explicit_survey.build_stages()
    stages.chunks = stages.chunks.filter(stages.chunks["recording_id"] != pending_id)
    state_id = stages.publish_survey(explicit_survey.root).state_id
    status(survey=explicit_survey.root)
    output = " ".join(capsys.readouterr().out.split())
    for expected in (
        state_id,
        "Wood 1 2 1.0 h 2024-05-01 2024-05-01 1 2",
        "kept out of the rates: 1",
        "dead_channel (1)",
        "0 of 2 files can be read",
        "Do not wipe the cards: 1.5 min",
        "Pruning the features keeps every table",
    ):
        assert expected in output


def test_both_repair_a_moved_survey_without_heavy_imports(synthetic_summer, tmp_path):
    moved = shutil.copytree(synthetic_summer.root, tmp_path / "moved")
    script = (
        "import sys; from dawnchorus.cli.main import build_app; app = build_app()\n"
        "for arguments in (['status'], ['query', 'FROM detections']): app([*arguments, '--survey', sys.argv[1]])\n"
        "assert not {'polars', 'pyarrow', 'numpy', 'pandas', 'prefect', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, moved], check=True, capture_output=True)
    assert (moved / "survey.duckdb").read_bytes() != synthetic_summer.database.read_bytes()
