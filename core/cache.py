"""The directory for files that can be rebuilt at any time."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def get_cache_directory() -> Path:
    return Path(os.environ.get("DAWNCHORUS_CACHE") or user_cache_path("dawnchorus"))
