"""Validation of the metadata flags."""

import pytest

from dawnchorus.core.errors import UsageError
from dawnchorus.core.metadata_flags import MetadataFlags


@pytest.mark.parametrize(
    "flags", [{"latitude": 46.0}, {"latitude": 91, "longitude": 0}, {"timezone": "+02:00"}, {"utc_offset": "CEST"}]
)
def test_invalid_flags_are_rejected(flags):
    with pytest.raises(UsageError, match="--"):
        MetadataFlags(**flags)
