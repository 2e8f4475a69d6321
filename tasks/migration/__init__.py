"""Migrations: convert a survey that an earlier release wrote to the current format."""
