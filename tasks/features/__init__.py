"""Features: the backbone on each window (global context) and on isolated vocalizations (local context)."""
