import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.user_files import find_user_file


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Species.TXT.txt", "._species.txt", "~$species.txt", "species.txt.bak"], "Species.TXT.txt"),
        (["species.csv", "species.txt"], "species.txt"),
        (["species.previous.txt", "species.toml"], "species.txt"),
    ],
)
def test_the_exact_name_precedes_other_spellings(tmp_path, names, expected):
    for name in names:
        (tmp_path / name).touch()
    assert find_user_file(tmp_path / "species.txt").name == expected


def test_two_other_spellings_are_rejected(tmp_path):
    for name in ("species.csv", "species.txt.txt"):
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match=r"Merge them into species\.txt"):
        find_user_file(tmp_path / "species.txt")


def test_settings_are_found_with_a_doubled_extension(tmp_path):
    (tmp_path / "survey.txt").write_text("Notes on this survey")
    (tmp_path / "survey.toml.txt").write_text("threshold = 0.7")
    assert Survey(tmp_path).settings.threshold == 0.7
