"""Opening a survey directory."""

import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.survey import Survey


def test_directory_that_is_not_a_survey_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="is not a survey"):
        Survey.open(tmp_path)
