"""Matching: identify the detections of one call on several microphones."""
