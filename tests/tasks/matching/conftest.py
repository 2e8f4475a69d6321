import pytest

from dawnchorus.core.storage.survey import Survey


@pytest.fixture
def survey(tmp_path):
    return Survey.open(tmp_path / "survey", create=True)
