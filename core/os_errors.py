"""Error messages, with a remedy, for operating system errors."""

import errno
import os

REMEDIES = {
    errno.ENOSPC: "Free some space, or move the survey to a larger disk",
    errno.EDQUOT: "Free some space, or ask for a larger quota",
    errno.EFBIG: "Move the survey to a disk that takes larger files",
    errno.EACCES: "Give yourself access to it, or choose another directory",
    errno.EROFS: "Copy the survey to a disk that can be written",
}


def describe_os_error(error: OSError) -> str:
    path = error.filename2 or error.filename  # for a copy, `filename2` is the target
    prefix = f"{path}: " if path else ""
    cause = os.strerror(error.errno) if error.errno else str(error)
    remedy = REMEDIES.get(error.errno or 0, "Fix that")
    return f"{prefix}{cause}. {remedy}, then give the same command again. Finished work is kept."


def find_os_error(error: BaseException) -> OSError | None:
    """Return the OSError that caused `error`. DuckDB and polars include it only as text in their own exceptions."""
    if isinstance(error, OSError) and error.errno:
        return error
    for code in REMEDIES:
        if os.strerror(code) in str(error):
            return OSError(code, os.strerror(code))
    return error if isinstance(error, OSError) else None
