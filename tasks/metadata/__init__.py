"""Metadata: each recording's site, corrected time and microphones, and each site's species list."""

from dawnchorus.tasks.metadata.placements import resolve_metadata

__all__ = ["resolve_metadata"]
