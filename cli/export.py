"""`dawnchorus export`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from dawnchorus.cli.filters import NO_FILTERS, FilterOptions, RepeatedText
from dawnchorus.cli.options import Flag
from dawnchorus.flows.upgrade import open_survey

FormatName = Literal["csv", "parquet", "raven", "audacity", "birdnet", "clips", "occupancy", "darwin-core", "snapshot"]


def export(
    format: FormatName,
    *,
    survey: Path,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    filters: FilterOptions = NO_FILTERS,
    min_confidence: Annotated[float | None, Parameter(validator=Number(gte=0, lte=1))] = None,
    table: str | None = None,
    limit: Annotated[int | None, Parameter(validator=Number(gte=0))] = None,
    occasion_days: Annotated[int | None, Parameter(validator=Number(gte=1, lte=366))] = None,
    all_species: Flag = False,
    daily: Flag = False,
    blur: RepeatedText = (),
) -> None:
    """Write results for other tools, as of the last `run` or `report`.

    Parameters
    ----------
    format
        What to write. birdnet is BirdNET-Analyzer's CSV; snapshot is one standalone DuckDB file.
    survey
        The survey directory.
    output
        A new file or directory. By default one is made in the survey's exports directory.
    min_confidence
        Only calls at least this confident.
    table
        csv, parquet: the table to write, if not vocalizations.
    limit
        clips: how many of each site and species, if not 10; 0 means all.
    occasion_days
        occupancy: days in one occasion, if not 1.
    all_species
        birdnet: also the species that are not on the site's list.
    daily
        darwin-core: one occurrence for each site, day and species, and not for each call.
    blur
        darwin-core: a sensitive species, whose coordinates are coarsened. Repeat it for several.
    """
    from dawnchorus.tasks.export import formats

    options = {
        "table": table,
        "limit": limit,
        "occasion_days": occasion_days,
        "all_species": all_species or None,
        "daily": daily or None,
        "blur": blur or None,
    }
    selected_options = {name: value for name, value in options.items() if value is not None}
    selection = replace(filters.parse_filters(), min_confidence=min_confidence)
    target, summary = formats.export_survey(open_survey(survey), format, output, selection, **selected_options)
    print(summary, f"Written to {target}", sep="\n")
