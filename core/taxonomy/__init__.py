"""Species names. Results are stored under the names of BirdNET's classes, and every other name resolves to those."""

from dawnchorus.core.taxonomy.birdnet_classes import (
    get_class_indices,
    get_common_name,
    list_bird_names,
    list_class_names,
)
from dawnchorus.core.taxonomy.current_names import CURRENT_COLUMNS, Taxon, fingerprint_taxonomy
from dawnchorus.core.taxonomy.lookup import (
    find_classes,
    find_species,
    get_class_name,
    get_taxon,
    is_short_name,
    list_names,
    resolve_species_keys,
    unify_labels,
)
from dawnchorus.core.taxonomy.suggestions import describe_species, find_misspelt_names, find_similar_names

__all__ = [
    "CURRENT_COLUMNS",
    "Taxon",
    "describe_species",
    "find_classes",
    "find_misspelt_names",
    "find_similar_names",
    "find_species",
    "fingerprint_taxonomy",
    "get_class_indices",
    "get_class_name",
    "get_common_name",
    "get_taxon",
    "is_short_name",
    "list_bird_names",
    "list_class_names",
    "list_names",
    "resolve_species_keys",
    "unify_labels",
]
