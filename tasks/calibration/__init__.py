"""Calibration: thresholds, precision and recall for each species, from verdicts and labels."""
