"""The extractor of time-frequency events (TFEs)."""
