"""Reading and writing `survey.toml`."""

import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.core.settings import Settings
from dawnchorus.core.storage.survey import save_settings


def test_new_file_has_the_defaults_and_edits_preserve_comments(card_setup):
    assert save_settings(card_setup.survey).settings == Settings()
    path = card_setup.survey.settings_file
    path.write_text("# mine\n" + path.read_text())
    assert save_settings(card_setup.survey, workers=3, dask=None).settings == Settings(workers=3)
    assert path.read_text().startswith("# mine\n")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("treshold = 0.4", "Did you mean `threshold`"),
        ("threshold = 50", "`threshold` cannot be 50"),
        ("threshold = 0,5", "decimals take a point"),
        ("[thresholds]\nworkers = 2", "Move it above"),
        ("[thresholds]\nthreshold = 0.3", "Move it above"),
    ],
)
def test_invalid_settings_are_rejected(card_setup, text, expected_message):
    card_setup.survey.settings_file.write_text(text)
    with pytest.raises(UsageError, match=expected_message):
        save_settings(card_setup.survey)
