"""Arguments that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from dawnchorus.core.card_paths import resolve_card_paths
from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.metadata_flags import MetadataFlags

SurveyDirectory = Annotated[Path, Parameter(help="The survey directory. The first run creates it.")]
Cards = Annotated[Path, Parameter(help="Directories copied from SD cards, or audio files. They are only read.")]
Flag = Annotated[bool, Parameter(negative=(), show_default=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Parameters
    ----------
    site
        Name of the site where these recorders were.
    lat
        Its latitude in decimal degrees; south is negative.
    lon
        Its longitude in decimal degrees; west is negative.
    timezone
        Its time zone, such as Europe/Zurich. By default it follows from the coordinates.
    utc_offset
        What the recorders' clocks were set to, such as +02:00, for files that state no offset.
    species_list
        File of the species to expect, one per line. By default BirdNET's range model gives them.
    workers
        Number of worker processes; 0 means one for each core.
    dask
        Address of a Dask scheduler to analyse on; "" means this machine.
    """

    site: str | None = None
    lat: float | None = None
    lon: float | None = None
    timezone: str | None = None
    utc_offset: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    species_list: Path | None = None
    workers: Annotated[int | None, Parameter(validator=validators.Number(gte=0))] = None
    dask: str | None = None

    def get_metadata_flags(self) -> MetadataFlags:
        return MetadataFlags(self.site, self.lat, self.lon, self.timezone, self.utc_offset, self.species_list)

    def get_flow_parameters(self) -> dict[str, Any]:
        """Return the parameters of `nightly` that are set. An invalid one raises before any file is created."""
        self.get_metadata_flags()
        values = {
            "site": self.site,
            "latitude": self.lat,
            "longitude": self.lon,
            "timezone": self.timezone,
            "utc_offset": self.utc_offset,
            "species_list": self.species_list and str(self.species_list.expanduser().resolve()),
            "workers": self.workers,
            "dask": self.dask,
        }
        return {name: value for name, value in values.items() if value is not None}


NO_OPTIONS = RunOptions()


def require_cards(cards: Sequence[Path], command: str, survey: Path) -> list[Path]:
    if not cards:
        raise UsageError(f"Name at least one directory of recordings: `dawnchorus {command} CARDS --survey {survey}`.")
    return resolve_card_paths(cards)


def require_recordings(count: int, cards: Sequence[Path]) -> None:
    if not count:
        raise DawnchorusError(
            f"No usable recording was found in {', '.join(map(str, cards))}. "
            "Name a directory with WAV, FLAC, MP3 or Ogg files, or fix the problems listed."
        )
