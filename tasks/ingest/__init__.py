"""Ingest: find the recordings on cards, and identify them from their headers."""

from dawnchorus.tasks.ingest.inventory import scan_cards

__all__ = ["scan_cards"]
