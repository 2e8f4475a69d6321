"""Errors that are shown to users as a message, without a traceback."""

from pathlib import Path


class DawnchorusError(Exception):
    """The job failed. The message names the file or value, the cause and the remedy."""

    exit_status = 1


class UsageError(DawnchorusError):
    """An argument, a setting or a file that the user wrote is invalid."""

    exit_status = 2


class DamagedFileError(DawnchorusError):
    """A stored file is missing, or differs from its checksum. A flow then repairs the survey and tries again."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} is missing or damaged. Run `dawnchorus check --repair` on its survey."


class AudioError(DawnchorusError):
    """One audio file cannot be used. It becomes a row of `problems`, and the run continues."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message
