"""The current names of BirdNET's classes."""

from functools import cache
from typing import NamedTuple

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.taxonomy.birdnet_classes import get_common_name
from dawnchorus.core.taxonomy.name_tables import load_name_tables

CURRENT_COLUMNS = ("current_scientific_name", "current_common_name")


class Taxon(NamedTuple):
    """A row of the relation `taxa`."""

    scientific_name: str
    common_name: str
    current_scientific_name: str
    current_common_name: str
    is_split: bool


def create_taxon(class_name: str) -> Taxon:
    tables, species = load_name_tables(), get_parent_class(class_name)
    current_common_name = tables["english_names"].get(species) or _respell_name(get_common_name(species))
    current_name = _map_scientific_names().get(species, species)
    return Taxon(
        class_name, get_common_name(class_name), current_name, current_common_name, species in tables["splits"]
    )


def get_parent_class(class_name: str) -> str:
    """Return the class into which `class_name` is lumped, or else `class_name`."""
    return _map_lumps().get(class_name, class_name)


def fingerprint_taxonomy() -> str:
    return compute_fingerprint(load_name_tables())


def _respell_name(common_name: str) -> str:
    prefix, space, group = common_name.replace("Gray", "Grey").replace("-gray", "-grey").rpartition(" ")
    return prefix + space + load_name_tables()["group_names"].get(group, group)


@cache
def _map_lumps() -> dict[str, str]:
    return {name: parent for parent, names in load_name_tables()["lumps"].items() for name in names}


@cache
def _map_scientific_names() -> dict[str, str]:
    tables = load_name_tables()
    moves = {name: f"{genus} {name.split()[1]}" for genus, names in tables["genus_moves"].items() for name in names}
    return moves | tables["epithet_changes"]
