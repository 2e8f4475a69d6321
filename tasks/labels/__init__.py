"""Labels: read, import and export users' label and verdict files."""

from dawnchorus.tasks.labels.names import describe_custom_names
from dawnchorus.tasks.labels.reading import read_label_rows, read_labels

__all__ = ["describe_custom_names", "read_label_rows", "read_labels"]
