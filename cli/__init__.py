"""The `dawnchorus` command."""
