"""References to a recorder whose name has gained a label."""

import pytest

from dawnchorus.core.recorder_names import is_qualified_form


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("swift", True), ("Swift (north)", True), ("Swift (may/north)", True), ("Swift (nor)", False), ("Swif", False)],
)
def test_reference_matches_whole_components(reference, expected):
    assert is_qualified_form("Swift (may/north)", reference) == expected
