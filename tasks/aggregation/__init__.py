"""Aggregation: from matched sounds to effort, rates and the published tables."""
