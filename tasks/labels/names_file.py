"""Find and open `names.csv`, which maps a user's codes and names to species."""

from pathlib import Path

from dawnchorus.core.spreadsheets.columns import Layout
from dawnchorus.core.spreadsheets.lookalikes import Lookalike, check_unused_columns, create_content_test
from dawnchorus.core.spreadsheets.reading import read_sheet
from dawnchorus.core.spreadsheets.sheet import Row
from dawnchorus.core.storage.user_files import find_user_file, get_file_key
from dawnchorus.core.taxonomy import find_species

NAMES_FILE = "names.csv"
LAYOUT = Layout(
    {
        "name": ("label", "code", "own name", "species code", "alpha code", "abbreviation", "alias", "synonym"),
        "species": (
            "scientific name", "means", "common name", "species name", "latin name", "english name", "taxon",
            "BirdNET name",
        ),
    }
)  # fmt: skip
# Without its species, each code would become a custom name.
_LOOKALIKES = (Lookalike("species", "Rename it species", "", create_content_test(find_species), None, ("species",)),)


def is_names_file(path: Path) -> bool:
    """Return False for names.txt, which is usually a data set's list of classes."""
    return get_file_key(path) == get_file_key(Path(NAMES_FILE)) and path.name.lower() != "names.txt"


def read_name_rows(directory: Path) -> list[Row]:
    """Return the rows, with the columns `name` and `species`, or none if `directory` has no such file."""
    path = find_user_file(directory / NAMES_FILE)
    if not (path.is_file() and is_names_file(path)):
        return []
    sheet = read_sheet(path, LAYOUT, required=["name"])
    check_unused_columns(sheet, _LOOKALIKES, ["species"])
    return sheet.rows
