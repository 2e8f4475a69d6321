import os
from pathlib import Path

import pytest

pytest_plugins = [f"support.fixtures.{name}" for name in ("aggregation", "ingest", "report", "review")]

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Tests must never reach the Prefect server of whoever runs them.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]

# Tests run side by side, and torch's threads spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real recordings are not in ../shared/data")
    return SHARED_DATA
