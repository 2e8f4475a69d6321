"""The command-line flags for site, location, clock and species list."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dawnchorus.core.errors import UsageError
from dawnchorus.core.spreadsheets.geography import parse_timezone
from dawnchorus.core.spreadsheets.values import parse_offset_s


@dataclass(frozen=True)
class MetadataFlags:
    """Validated on construction, so that an invalid flag fails before any work is done."""

    site: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    timezone: str | None = None
    utc_offset: str | None = None
    species_list: Path | str | None = None

    def __post_init__(self) -> None:
        if (self.latitude is None) != (self.longitude is None):
            raise UsageError("Give --lat and --lon together.")
        for flag, degrees, limit in (("--lat", self.latitude, 90), ("--lon", self.longitude, 180)):
            if degrees is not None and not abs(degrees) <= limit:
                raise UsageError(f"{flag} {degrees:g} is not between -{limit} and {limit}. Give decimal degrees.")
        self.get_cell_values()

    @property
    def has_zero_position(self) -> bool:
        """A GPS receiver with no fix gives (0, 0), which is therefore no position."""
        return self.latitude == self.longitude == 0

    def get_cell_values(self) -> dict[str, Any]:
        """Return the values that are set, by their column in `recorders.csv`."""
        values: dict[str, Any] = {"site": (self.site or "").strip() or None}
        if not self.has_zero_position:
            values |= {"latitude": self.latitude, "longitude": self.longitude}
        for column, parse in (("timezone", parse_timezone), ("utc_offset", parse_offset_s)):
            text = getattr(self, column)
            try:
                values[column] = parse(text) if text else None
            except ValueError as error:
                raise UsageError(f"--{column.replace('_', '-')} '{text}' {error}.") from None
        return {column: value for column, value in values.items() if value is not None}
