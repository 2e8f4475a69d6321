"""Resolve label text to a scientific name, a custom name, NOISE or UNKNOWN."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.core.taxonomy import (
    describe_species,
    find_classes,
    find_misspelt_names,
    find_similar_names,
    find_species,
    get_class_indices,
    get_class_name,
    get_common_name,
    is_short_name,
)
from dawnchorus.tasks.labels.names_file import NAMES_FILE, read_name_rows

MAX_NAME_LENGTH = 100
# Two typos in 16 letters. Species of one genus are less similar, for example Setophaga angelae and adelaidae.
MIN_TYPO_SIMILARITY = 0.87

_NOISE_PATTERN = (
    "noise|background|silence|nothing|empty|none|no bird|not a bird|not bird|non bird|nocall|no call|rain|wind|"
    "insects?|human.*|speech|voices?|dog|engine|environmental|fireworks|gun|power tools|siren|traffic|car|aircraft"
)
_UNKNOWN_PATTERN = r"|.*\?|unknown.*|unkn?|unid|unidentified.*|unsure|other|(\w+ )+spp?"
_CALL_TYPES = r"(?:(?:alarm|flight|contact|begging) )?call|song|subsong|alarm|drum|drumming|nfc"
_WITH_CALL_TYPE = re.compile(rf"(.+?)[\s_,:;/(-]+({_CALL_TYPES})\)?", re.IGNORECASE)


class LabelResolver:
    """Treat a name that BirdNET lacks as a custom name, unless it is ambiguous, partial or probably misspelt."""

    def __init__(self, custom_names: Iterable[str] = (), directories: Iterable[Path] = ()) -> None:
        # A custom name stays even if it is a synonym of a class, because a model in use may predict it.
        self._labels = {_normalize_key(name): name for name in custom_names}
        for directory in directories:
            self._load_aliases(directory)

    def resolve_label(self, text: str) -> tuple[str, str | None]:
        """Return the label and any trailing call type. A ValueError's message continues a sentence after `text`."""
        text = " ".join(unicodedata.normalize("NFKC", text).split()).strip(". ")
        if len(text) > MAX_NAME_LENGTH:
            raise ValueError(f"is longer than {MAX_NAME_LENGTH} characters. Use a species name")
        if label := self._find_label(text):
            return label, None
        name, _, call_type = map(str.strip, text.partition(","))
        if name and call_type:
            if find_species(call_type):
                raise ValueError("names two species. Give each its own label")
            return self.resolve_label(name)[0], call_type.lower()
        if match := _WITH_CALL_TYPE.fullmatch(text):
            return self.resolve_label(match[1])[0], match[2].lower()
        return self._labels.setdefault(_normalize_key(text), self._register_name(text)), None

    def _find_label(self, text: str) -> str | None:
        key = _normalize_key(text)
        if key in self._labels:
            return self._labels[key]
        if re.fullmatch(_NOISE_PATTERN, key):
            return NOISE
        if _WITH_CALL_TYPE.fullmatch(text) or is_short_name(text) or not (species := find_species(text)):
            return UNKNOWN if re.fullmatch(_UNKNOWN_PATTERN, key) else None
        return species

    def _register_name(self, text: str) -> str:
        name = _normalize_spelling(text)
        if candidates := find_classes(text):
            cause = "is a partial name" if is_short_name(text) else "is ambiguous"
            raise ValueError(
                f"{cause}. Did you mean {describe_species(candidates)}? "
                f"Use the scientific name, or give its species in {NAMES_FILE}"
            )
        if suggestions := _find_intended_species(name):
            raise ValueError(
                f"is not a name that BirdNET knows. Did you mean {describe_species(suggestions)}? "
                f"Correct it, or list it in {NAMES_FILE} to keep it as a custom name"
            )
        return self._labels.setdefault(_normalize_key(name), name)

    def _load_aliases(self, directory: Path) -> None:
        for row in read_name_rows(directory):
            name, target = row.get_text("name"), row.parse_cell("species", self.resolve_label)
            if name:
                self._labels[_normalize_key(name)] = target[0] if target else _normalize_spelling(name)


def is_call_type(text: str) -> bool:
    return bool(re.fullmatch(_CALL_TYPES, _normalize_key(text)))


def describe_custom_names(labels: Iterable[str]) -> list[str]:
    """Return a note for each custom name, so that the user notices a synonym of a BirdNET name."""
    notes = []
    for name in sorted(set(map(get_class_name, labels)) - set(get_class_indices()) - {NOISE, UNKNOWN}):
        matches = find_similar_names(name)
        hint = f" Its nearest names are {describe_species(matches)}." if matches else ""
        notes.append(f"BirdNET lacks '{name}', so it is treated as a custom name.{hint}")
    return notes


def _normalize_key(text: str) -> str:
    return " ".join(text.replace("_", " ").replace("-", " ").casefold().split())


def _normalize_spelling(text: str) -> str:
    """Convert 'Genus_species' and BirdNET's 'Genus species_Common name' to 'Genus species'."""
    prefix = text.split("_")[0]
    return prefix.strip() if " " in prefix else text.replace("_", " ")


def _find_intended_species(name: str) -> list[str]:
    """Return the species whose name `name` misspells, or whose common name ends with it, like 'Warbler'."""
    misspelt = [species for match in find_misspelt_names(name, MIN_TYPO_SIMILARITY) for species in find_classes(match)]
    suffix = f" {_normalize_key(name)}"
    partial = [item for item in find_similar_names(name) if _normalize_key(get_common_name(item)).endswith(suffix)]
    return list(dict.fromkeys(misspelt + partial))
