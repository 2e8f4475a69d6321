"""Entries for the label log."""

BOX = {"recording_id": "r", "path": "a.wav", "channel": 1, "start_s": 1, "end_s": 2, "low_hz": 100, "high_hz": 900}


def create_verdict(verdict, start_s=1, label=None):
    return BOX | {
        "kind": "verdict",
        "scientific_name": "Strix aluco",
        "verdict": verdict,
        "start_s": start_s,
        "label": label,
    }
