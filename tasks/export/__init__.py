"""Export: results in the formats of other tools."""

from dawnchorus.tasks.export.clip_extraction import SPEECH_KIND
from dawnchorus.tasks.export.example_clips import SiteSpecies, store_examples
from dawnchorus.tasks.export.selection import Filters, Selection, sanitize_name
from dawnchorus.tasks.export.tables import build_ordered_query, write_csv

__all__ = [
    "SPEECH_KIND",
    "Filters",
    "Selection",
    "SiteSpecies",
    "build_ordered_query",
    "sanitize_name",
    "store_examples",
    "write_csv",
]
