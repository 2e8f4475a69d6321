"""Remove the differences between spellings of one name, and the qualifiers that may follow it."""

import re
import unicodedata

_BRITISH_SPELLINGS = {"grey": "gray", "colour": "color", "sulphur": "sulfur", "moustache": "mustache", "ochre": "ocher"}
_WORD = r"[^\W\d_]+"
_AUTHORITY = r"L\.|Linn(?:aeus|\.)?|(?:(?:de|du|van|von) |d')?[^\W\d_a-z][^\d?/()]*\b(?:1[789]|20)\d\d"
_SCIENTIFIC_NAME = re.compile(
    rf"(?P<genus>{_WORD}) (?P<epithet>{_WORD})(?: (?i:ssp|subsp)\.?)?(?: (?P<subspecies>[a-z]{{3,}}|[A-Z]{{3,}}))?"
    rf"(?:,? \(?(?:{_AUTHORITY})\)?)?"
)
# eBird's subspecies groups, and a second name: 'Dark-eyed Junco (Oregon)', 'Junco hyemalis [oreganus Group]'.
_WITH_BRACKETS = re.compile(r"([^(\[]+) [(\[]([A-Z][^?]*|[a-z]+ Group)[)\]]")


def normalize_name(name: str) -> str:
    """Return the words in lower case and American spelling, without diacritics, apostrophes or full stops."""
    if not name.isascii():
        name = re.sub("[\u0300-\u036f\u00ad\u200b\ufeff\u2018\u2019\u02bb\u02bc]", "", _decompose_text(name))
        name = re.sub("[\u2010-\u2015]", "-", name)
    name = name.casefold().replace("'", "").replace("`", "").replace(".", " ").replace("_", " ").replace("-", " ")
    for british, american in _BRITISH_SPELLINGS.items():
        name = name.replace(british, american)
    return " ".join(name.split())


def list_binomials(text: str) -> list[str]:
    """Return the species that a scientific name with a subspecies or an author may mean, the most specific first."""
    if not (match := _SCIENTIFIC_NAME.fullmatch(" ".join(text.replace("_", " ").split()))):
        return []
    # One taxonomy's subspecies is another's species, as Corvus corone cornix is BirdNET's Corvus cornix.
    return [f"{match['genus']} {epithet}" for epithet in (match["subspecies"], match["epithet"]) if epithet]


def split_brackets(text: str) -> tuple[str, ...]:
    """Return the name before the brackets and the text inside them, or nothing if `text` has another form."""
    return match.groups() if (match := _WITH_BRACKETS.fullmatch(text.strip())) else ()


def _decompose_text(text: str) -> str:
    # NFKD would convert an acute accent that is typed as an apostrophe to a space.
    return unicodedata.normalize("NFKD", text.replace("\u00b4", ""))
