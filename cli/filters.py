"""The flags that select a part of the survey, for `report` and `export`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from dawnchorus.tasks.export.selection import Filters

RepeatedText = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    """Parameters
    ----------
    site
        Only this site. Repeat it for several.
    species
        Only this species, by scientific or common name. Repeat it for several.
    first
        First local date, such as 2024-05-01.
    last
        Last local date, which is included.
    model
        Only the recordings that this `model_id` named, in a survey that has two.
    """

    site: RepeatedText = ()
    species: RepeatedText = ()
    first: Annotated[str | None, Parameter(name="--from")] = None
    last: Annotated[str | None, Parameter(name="--to")] = None
    model: str | None = None

    def parse_filters(self) -> Filters:
        from dawnchorus.tasks.export.selection import Filters

        return replace(Filters.from_options(self.site, self.species, self.first, self.last), model_id=self.model)


NO_FILTERS = FilterOptions()
