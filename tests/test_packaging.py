import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.surveys import run_command

from dawnchorus.cli.main import COMMANDS

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SETUPTOOLS = PYPROJECT["tool"]["setuptools"]
HEAVY = {"prefect", "torch", "polars", "numpy", "duckdb", "pyarrow", "numba", "librosa", "onnxruntime"}


def list_source_files():
    for package, directory in SETUPTOOLS["package-dir"].items():
        for path in (ROOT / directory).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                yield package, path.relative_to(ROOT / directory)


def test_every_package_is_in_the_wheel():
    packages = {
        ".".join([package, *path.parent.parts]) for package, path in list_source_files() if path.suffix == ".py"
    }
    assert packages == set(SETUPTOOLS["packages"])


def test_every_data_file_is_in_the_wheel():
    patterns = [pattern.removeprefix("**/") for pattern in SETUPTOOLS["package-data"]["*"]] + ["*.py"]
    assert [path for _, path in list_source_files() if not any(map(path.match, patterns))] == []


def test_each_lower_bound_is_the_locked_release():
    constraints = (ROOT / "constraints.txt").read_text()
    assert "://" not in constraints
    locked = dict(re.findall(r"^([\w.-]+)==([\w.]+)", constraints, re.MULTILINE))
    for requirement in PYPROJECT["project"]["dependencies"]:
        name, bound = re.match(r"([\w.-]+)[>=]=([\d.]+)", requirement).groups()
        assert f"{locked[name]}.".startswith(f"{bound}."), requirement


@pytest.mark.parametrize("name", COMMANDS)
def test_help_imports_nothing_heavy(name):
    program = (
        "import sys; from dawnchorus.cli.main import build_app;"
        f"build_app()([{name!r}, '--help']); print(*sys.modules, file=sys.stderr)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, encoding="utf-8", check=True)
    assert f"dawnchorus {name}" in result.stdout
    assert not HEAVY.intersection(result.stderr.split())


def test_an_unknown_command_is_a_usage_error():
    result = run_command("analyse")
    assert result.returncode == 2
    assert "Traceback" not in result.stderr
