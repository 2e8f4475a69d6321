"""Detect wrong coordinates from confident birds that do not live there, and find the typing error that explains it."""

from collections.abc import Iterator
from itertools import product

import polars as pl
from tzfpy import get_tz

from dawnchorus.core.geometry import Position, format_position
from dawnchorus.core.settings import Settings
from dawnchorus.core.taxonomy import get_common_name
from dawnchorus.models.backbones.birdnet_v2.range_model import list_expected_birds

# Neither the user's threshold nor the user's list defines the range, because either may be restrictive on purpose.
_RANGE_THRESHOLD = Settings.model_fields["range_threshold"].default
_MAX_SPECIES = 10  # the rest of a large survey's species are mostly rare errors
_MIN_WINDOWS = 5
# On the Jura recordings, the share is 0.10 at the true position and 0.64 or more where its birds leave the list.
_SUSPECT_SHARE, _FITTING_SHARE = 0.5, 0.25
_MIN_UNEXPLAINED_SPECIES = 3  # one or two may be a noise that BirdNET repeatedly mistakes for a bird
_OCEAN_ZONE_PREFIX = "Etc/"


def find_position_problems(birds: pl.DataFrame, sites: pl.DataFrame, expected: pl.DataFrame) -> Iterator[str]:
    """Yield a message for each suspect site. `birds` has the `windows` of each site and scientific_name."""
    birds = birds.filter(pl.col("windows").sum().over("site") >= _MIN_WINDOWS)
    birds = birds.join(expected.with_columns(is_listed=True), on=["site", "scientific_name"], how="left")
    birds = birds.sort(-pl.col("windows"), "scientific_name").group_by("site", maintain_order=True).head(_MAX_SPECIES)
    birds_by_site = birds.partition_by("site", as_dict=True)
    located = sites.select("site", "latitude", "longitude", "timezone").drop_nulls(["latitude", "longitude"])
    for site, latitude, longitude, zone in located.sort("site").iter_rows():
        site_birds = birds_by_site.get((site,))
        if site_birds is not None and (message := _check_site(site, (latitude, longitude), zone or "", site_birds)):
            yield message


def _check_site(site: str, position: Position, zone: str, birds: pl.DataFrame) -> str | None:
    is_out_of_range = _compute_absent_share(birds, position) > _SUSPECT_SHARE
    # The range model extends a coast's birds far out to sea. A zone from the user confirms an offshore site.
    if not (is_out_of_range or (zone.startswith(_OCEAN_ZONE_PREFIX) and _is_at_sea(position))):
        return None
    absent, correction = _select_absent(birds, position), _find_correction(birds, position, is_out_of_range)
    unlisted_count = absent["is_listed"].null_count()
    if not (correction or (is_out_of_range and unlisted_count >= _MIN_UNEXPLAINED_SPECIES)):
        return None
    if is_out_of_range:
        names = ", ".join(map(get_common_name, absent["scientific_name"][:3]))
        cause = f"The most confident birds of {site}, such as {names}, are not expected at {format_position(position)}"
        cause += ", and are missing from its counts." if unlisted_count else "."
    else:
        cause = f"{site} is in the open sea at {format_position(position)}. If that is right, fill in its timezone."
    if not correction:
        return f"{cause} Check its latitude and longitude here. If they are right, give the site a species list."
    latitude, longitude = correction
    return (
        f"{cause} Its birds fit {format_position(correction)}: {_describe_error(position, correction)}. "
        f"If so, set latitude {latitude:g} and longitude {longitude:g} here, and run `dawnchorus report`."
    )


def _find_correction(birds: pl.DataFrame, position: Position, allows_sea: bool) -> Position | None:
    """Return the best fitting position with other signs or swapped coordinates. Ties go to the simplest error."""
    candidates = [
        (first * latitude_sign, second * longitude_sign)
        for (first, second), longitude_sign, latitude_sign in product((position, position[::-1]), (1, -1), (1, -1))
        if abs(first) <= 90
    ]
    shares = {other: _compute_absent_share(birds, other) for other in candidates if allows_sea or not _is_at_sea(other)}
    fitting = [other for other, share in shares.items() if share <= _FITTING_SHARE]
    return min(fitting, key=lambda other: (_is_at_sea(other), shares[other]), default=None)


def _describe_error(position: Position, correction: Position) -> str:
    is_swapped = abs(position[0]) != abs(correction[0])
    pairs = zip(("latitude", "longitude"), position[::-1] if is_swapped else position, correction, strict=True)
    errors = ["latitude and longitude may be swapped"] * is_swapped
    return ", and ".join(errors + [f"the {name} may have the wrong sign" for name, old, new in pairs if old != new])


def _select_absent(birds: pl.DataFrame, position: Position) -> pl.DataFrame:
    return birds.filter(~pl.col("scientific_name").is_in(list_expected_birds(*position, _RANGE_THRESHOLD)))


def _compute_absent_share(birds: pl.DataFrame, position: Position) -> float:
    """Weight each species by the square root of its windows, so that one abundant species does not dominate."""
    return float(_select_absent(birds, position)["windows"].sqrt().sum()) / float(birds["windows"].sqrt().sum())


def _is_at_sea(position: Position) -> bool:
    return get_tz(position[1], position[0]).startswith(_OCEAN_ZONE_PREFIX)
