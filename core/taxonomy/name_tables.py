"""Load the tables of `renames.toml` and `synonyms.toml`, whose comments describe them."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def load_name_tables() -> dict[str, dict[str, Any]]:
    package = files("dawnchorus.core.taxonomy")
    texts = ((package / name).read_text(encoding="utf-8") for name in ("renames.toml", "synonyms.toml"))
    return tomllib.loads("\n".join(texts))
