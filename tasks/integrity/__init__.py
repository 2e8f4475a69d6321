"""Integrity: find and repair damaged files, and refuse a publication that would lose results."""
