"""Export the networks into the cache, once. A subprocess does it, so that this process never imports torch."""

import subprocess
import sys

from filelock import FileLock

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.registry import SavedModel
from dawnchorus.models.runtime import get_network_cache_directory


def is_exported(model: SavedModel) -> bool:
    return load_backbone().is_exported() and model.get_onnx_path("encoder").exists()  # the encoder is written last


def ensure_exported(model: SavedModel) -> None:
    if is_exported(model):
        return
    with FileLock(get_network_cache_directory().with_suffix(".lock")):
        if is_exported(model):
            return
        # -P keeps the user's working directory, which may contain any module, off the import path.
        command = [sys.executable, "-P", "-m", "dawnchorus.models.export", str(model.directory)]
        result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
        raise DawnchorusError(
            f"The networks could not be prepared in {get_network_cache_directory()} ({cause}). "
            "Check that the directory is writable, or set DAWNCHORUS_CACHE to another."
        )
