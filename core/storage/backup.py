"""Second copies, in `data/backup/`, of the small files that cannot be rebuilt once the cards are erased.

They are updated after each publication, so a restored file never holds less than the published state.
"""

import filecmp
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dawnchorus.core.atomic_io import TEMPORARY_SUFFIX, write_file_atomically
from dawnchorus.core.storage.checksums import is_intact
from dawnchorus.core.storage.user_files import find_user_file

# Relative to the survey. Every command needs these, and they are few, so opening a survey restores them.
STATE_PATTERNS = ("*.*", "data/*.*", "data/analysis/*/*.*", "models/*/*")
# The label log is absent, because its own module writes both copies at each verdict.
ALL_PATTERNS = (*STATE_PATTERNS, "data/positions/**/*.parquet", "data/published/given/*")


def get_backup_directory(root: Path) -> Path:
    return root / "data" / "backup"


def get_backup_path(root: Path, path: Path) -> Path:
    return get_backup_directory(root) / path.relative_to(root)


def list_backed_up_files(root: Path, patterns: Iterable[str] = ALL_PATTERNS) -> Iterator[Path]:
    """Yield the original's path for each second copy."""
    directory = get_backup_directory(root)
    for backup in (path for pattern in patterns for path in directory.glob(pattern)):
        if not backup.name.startswith(".") and backup.suffix != TEMPORARY_SUFFIX:
            path = root / backup.relative_to(directory)
            yield find_user_file(path) if path.parent == root and not path.exists() else path


def restore_files(root: Path, patterns: Iterable[str] = ALL_PATTERNS, *, verify_all: bool = False) -> list[str]:
    """Return a note for each restored file. Without `verify_all`, a file with its copy's size is not read."""
    paths = [path for path in list_backed_up_files(root, patterns) if verify_all or not _has_backup_size(root, path)]
    return [_restore_file(root, path) for path in paths if not is_intact(path) and can_restore(root, path)]


def can_restore(root: Path, path: Path) -> bool:
    if not path.is_relative_to(root) or not is_intact(backup := get_backup_path(root, path)):
        return False
    return not (path.exists() and filecmp.cmp(path, backup, shallow=False))


def _restore_file(root: Path, path: Path) -> str:
    note = f"{path} was {'damaged' if path.exists() else 'missing'}, and is restored from its second copy."
    _copy_file(get_backup_path(root, path), path)
    return f"{note} To start afresh, empty the file instead of deleting it." if path.parent == root else note


def update_backup(root: Path, paths: Iterable[Path]) -> None:
    """Make the backup hold exactly `paths`. A missing or damaged file never replaces its second copy."""
    paths = set(paths)
    for path in paths:
        if not _is_backup_current(root, path) and is_intact(path):
            _copy_file(path, get_backup_path(root, path))
    retained = {get_backup_path(root, path) for path in paths}
    for backup in {path for pattern in ALL_PATTERNS for path in get_backup_directory(root).glob(pattern)} - retained:
        with suppress(OSError):
            backup.unlink()


def _has_backup_size(root: Path, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.stat().st_size == get_backup_path(root, path).stat().st_size
    return False


def _is_backup_current(root: Path, path: Path) -> bool:
    return _has_backup_size(root, path) and path.stat().st_mtime_ns < get_backup_path(root, path).stat().st_mtime_ns


def _copy_file(source: Path, destination: Path) -> None:
    with write_file_atomically(destination) as temporary:
        shutil.copyfile(source, temporary)
