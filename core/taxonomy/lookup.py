"""Resolve a name from any supported taxonomy to BirdNET's classes."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache

from dawnchorus.core.taxonomy.birdnet_classes import get_class_indices, get_common_name, list_class_names
from dawnchorus.core.taxonomy.current_names import Taxon, create_taxon, get_parent_class
from dawnchorus.core.taxonomy.name_tables import load_name_tables
from dawnchorus.core.taxonomy.spelling import list_binomials, normalize_name, split_brackets

type NameIndex = dict[str, tuple[str, ...]]  # the classes of each normalized name


def find_classes(text: str) -> tuple[str, ...]:
    """Return every class that `text` may mean. A lumped species has several, and so may a short name."""
    return _match_name(text)[1]


def find_species(text: str) -> str | None:
    """Return the one class that `text` means, or None if it is unknown or ambiguous.

    A lumped species means the class with its scientific name, unless `text` is also BirdNET's name of another class.
    """
    name, classes = _match_name(text)
    if len(classes) > 1:
        classes = tuple({*map(get_parent_class, classes), *_select_own_classes(name, classes)})
    return classes[0] if len(classes) == 1 else None


def resolve_species_keys[Value](table: Mapping[str, Value], custom_labels: Collection[str] = ()) -> dict[str, Value]:
    """Key a user's `table` by the classes and `custom_labels` that its keys name. An unknown key is retained.

    BirdNET's own name applies to that class only, and has priority over a name of the same or a lumped species.
    """
    synonyms: dict[str, Value] = {}
    exact: dict[str, Value] = {}
    for key, value in table.items():
        name, classes = _match_name(label := key.strip())
        if label in custom_labels or not classes:
            exact[label] = value
            synonyms.setdefault(get_class_name(label), value)
        elif own_classes := _select_own_classes(name, classes):
            exact |= dict.fromkeys(own_classes, value)
        else:
            synonyms |= dict.fromkeys(classes, value)
    resolved = synonyms | exact
    return {label: resolved[name] for label in custom_labels if (name := get_class_name(label)) in resolved} | resolved


def is_short_name(text: str) -> bool:
    """Return True for an everyday name without a qualifier, such as 'Robin'."""
    return normalize_name(text).replace(" ", "") in _list_short_keys()


def list_names(class_name: str) -> list[str]:
    """Return the full names that resolve to `class_name`, starting with BirdNET's scientific and English names."""
    tables = load_name_tables()
    names = [*get_taxon(class_name)[:4], *tables["synonyms"].get(class_name, ())]
    return list(dict.fromkeys([*names, *tables["splits"].get(class_name, ())]))


def get_class_name(label: str) -> str:
    """Return the class of which a stored `label` is a synonym, or else `label`.

    A subspecies, a short name or one part of a split class is no synonym: a model may be trained to distinguish it.
    """
    if label in get_class_indices() or (key := normalize_name(label)) not in index_names() or is_short_name(label):
        return label
    species = find_species(label) or label
    return label if key in map(normalize_name, load_name_tables()["splits"].get(species, ())) else species


def unify_labels(labels: Iterable[str], model_labels: Iterable[str] = ()) -> dict[str, str]:
    """Map the synonyms among `labels` to one name: that in `model_labels` if there is one, or else BirdNET's.

    Earlier releases stored a current name as a custom label, and the models that they trained still predict it.
    """
    predicted = set(model_labels)
    preferred = {get_class_name(label): label for label in sorted(predicted)}
    classes = {label: get_class_name(label) for label in labels}
    return {label: label if label in predicted else preferred.get(name, name) for label, name in classes.items()}


def get_taxon(label: str) -> Taxon:
    """Return the names of a class or a custom label. A custom label that is no synonym is its own current name."""
    if label in get_class_indices():
        return create_taxon(label)
    if (class_name := get_class_name(label)) not in get_class_indices():
        return Taxon(label, label, label, label, is_split=False)
    return create_taxon(class_name)._replace(scientific_name=label, common_name=label)


@cache
def index_names() -> NameIndex:
    pairs = [(name, class_name) for class_name in list_class_names() for name in list_names(class_name)]
    pairs += [(name, item) for name, classes in load_name_tables()["short_names"].items() for item in classes]
    return _group_classes((normalize_name(name), class_name) for name, class_name in pairs)


@cache
def _index_joined_names() -> NameIndex:
    """Without spaces, because taxonomies differ in compounds such as Woodpigeon and Wood Pigeon."""
    return _group_classes((key.replace(" ", ""), item) for key, classes in index_names().items() for item in classes)


@cache
def _list_short_keys() -> set[str]:
    return {normalize_name(name).replace(" ", "") for name in load_name_tables()["short_names"]}


def _group_classes(pairs: Iterable[tuple[str, str]]) -> NameIndex:
    index: NameIndex = {}
    for key, class_name in pairs:
        if class_name not in (classes := index.get(key, ())):
            index[key] = (*classes, class_name)
    return index


def _select_own_classes(name: str, classes: tuple[str, ...]) -> tuple[str, ...]:
    """Return those of `classes` that BirdNET V2.4 itself calls `name`."""
    key = normalize_name(name)
    return tuple(item for item in classes if key in (normalize_name(item), normalize_name(get_common_name(item))))


def _match_name(text: str) -> tuple[str, tuple[str, ...]]:
    """Return the first known name in `text`, and its classes."""
    prefix, underscore, _ = text.partition("_")
    if underscore and prefix in get_class_indices():  # BirdNET's label, 'Genus species_Name in any language'
        return prefix, (prefix,)
    for name in _iterate_candidates(text):
        key = normalize_name(name)
        if classes := index_names().get(key) or _index_joined_names().get(key.replace(" ", "")):
            return name, classes
    return text, ()


def _iterate_candidates(text: str) -> Iterator[str]:
    yield text
    parts = (text, text.partition("_")[0], *split_brackets(text))
    # The genus is checked, so that 'Great Tit nest' is not read as a subspecies of 'Great Tit'.
    yield from (
        name for part in parts for name in list_binomials(part) if name.split()[0].capitalize() in list_genera()
    )
    yield from (part for part in parts if not is_short_name(part))


@cache
def list_genera() -> set[str]:
    names = (name.split() for class_name in list_class_names() for name in list_names(class_name))
    return {words[0] for words in names if len(words) == 2 and words[1].islower()}
