"""The files of `sql/`: a relation's grain, the comments of its columns, and its query."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import takewhile

from dawnchorus.core.fingerprints import compute_fingerprint

STEPS_DIRECTORY = "steps"  # intermediate relations
_COLUMN_COMMENT = re.compile(r"-- ([a-z_]+): (.+)")


@dataclass(frozen=True)
class Relation:
    comment: str
    columns: dict[str, str]
    query: str


@cache
def load_relations(directory: str = ".") -> dict[str, Relation]:
    """Return the relations that users see, or those of STEPS_DIRECTORY."""
    package = files("dawnchorus.sql")
    glossary = tomllib.loads((package / "glossary.toml").read_text(encoding="utf-8"))
    paths = {path.name[:-4]: path for path in (package / directory).iterdir() if re.fullmatch(r"\w+\.sql", path.name)}
    return {name: _parse_relation(paths[name].read_text(encoding="utf-8"), glossary) for name in sorted(paths)}


def get_query(name: str) -> str:
    return (load_relations().get(name) or load_relations(STEPS_DIRECTORY)[name]).query


def fingerprint_queries(*names: str) -> str:
    """Return a fingerprint of the SQL text, so that a release with changed queries recomputes their stored results."""
    return compute_fingerprint([get_query(name) for name in names])


def _parse_relation(text: str, glossary: dict[str, str]) -> Relation:
    lines = text.splitlines()
    header = list(takewhile(lambda line: line.startswith("--"), lines))
    columns = {match[1]: match[2] for line in header if (match := _COLUMN_COMMENT.fullmatch(line))}
    comment = " ".join(line[3:] for line in header if not _COLUMN_COMMENT.fullmatch(line))
    return Relation(comment, glossary | columns, "\n".join(lines[len(header) :]))
