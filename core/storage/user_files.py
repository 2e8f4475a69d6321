"""Find the files that users write, whose names vary in letter case and extension."""

from pathlib import Path

from dawnchorus.core.errors import UsageError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".toml")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def get_file_key(path: Path) -> str:
    """Return the name in lower case, without text extensions. Windows hides them, so users type them twice."""
    while path.suffix.lower() in TEXT_SUFFIXES:
        path = Path(path.stem)
    return path.name.casefold()


def list_visible_files(directory: Path) -> list[Path]:
    """Omit hidden files, macOS resource forks and the lock files of office programs."""
    return sorted(path for path in directory.glob("[!.~]*") if path.is_file())


def list_text_files(directory: Path) -> list[Path]:
    return [path for path in list_visible_files(directory) if path.suffix.lower() in TEXT_SUFFIXES]


def find_user_file(default: Path) -> Path:
    """Return `default` if it exists, or else the only file whose name has its key, or else `default`."""
    paths = [path for path in list_text_files(default.parent) if _is_spelling(path, default)]
    if len(paths) > 1 and default.name not in (path.name for path in paths):
        raise UsageError(f"{paths[0]} and {paths[1].name} have the same purpose. Merge them into {default.name}.")
    return paths[0] if len(paths) == 1 else default


def _is_spelling(path: Path, default: Path) -> bool:
    # A table or a list can have any text extension, but survey.txt is not TOML.
    is_toml = ".toml" in map(str.lower, path.suffixes)
    return get_file_key(path) == get_file_key(default) and is_toml == (default.suffix == ".toml")
