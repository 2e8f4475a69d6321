"""Ids and fingerprints. They are text, because R rounds 64-bit integers."""

import hashlib
import json


def compute_fingerprint(*parts: object) -> str:
    """Return 16 hex digits that depend only on `parts`, on any machine."""
    return hash_text(json.dumps(parts, sort_keys=True, default=str))


def hash_text(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
