"""The names of BirdNET's classes."""

from functools import cache

from dawnchorus.core.birdnet_files import LABELS_FILE, get_birdnet_path

# First words of the classes that are machines, people, insects, amphibians and mammals.
_NON_BIRD_PREFIXES = """
    Dog Engine Environmental Fireworks Gun Human Noise Power Siren
    Allonemobius Amblycorypha Anaxipha Apis Atlanticus Conocephalus Cyrtoxipha Eunemobius Gryllus Microcentrum
    Miogryllus Neoconocephalus Neonemobius Oecanthus Orchelimum Orocharis Phyllopalpus Pterophylla Scudderia
    Acris Anaxyrus Dryophytes Eleutherodactylus Gastrophryne Hyliola Incilius Lithobates Pseudacris Scaphiopus Spea
    Alouatta Canis Odocoileus Sciurus Tamias Tamiasciurus
"""


@cache
def _read_common_names() -> dict[str, str]:
    lines = get_birdnet_path(LABELS_FILE).read_text(encoding="utf-8").splitlines()
    return dict(line.split("_", 1) for line in lines)


@cache
def list_class_names() -> tuple[str, ...]:
    """Return all 6,522 classes, in the order of the network's outputs."""
    return tuple(_read_common_names())


@cache
def get_class_indices() -> dict[str, int]:
    return {name: index for index, name in enumerate(list_class_names())}


@cache
def list_bird_names() -> tuple[str, ...]:
    non_birds = set(_NON_BIRD_PREFIXES.split())
    return tuple(name for name in list_class_names() if name.split()[0] not in non_birds)


def get_common_name(scientific_name: str) -> str:
    return _read_common_names().get(scientific_name, scientific_name)
