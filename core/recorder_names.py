"""Ingest qualifies a name that several recorders may share with a label, as in `Swift (north)`."""

import polars as pl


def split_recorder_name(name: str) -> tuple[str, str]:
    """Return the shared name and the label, which is empty if there is none."""
    base_name, separator, label = name.partition(" (")
    return (base_name, label[:-1]) if separator and label.endswith(")") else (name, "")


def get_base_name(recorder: pl.Expr) -> pl.Expr:
    return recorder.str.replace(r" \(.*\)$", "")


def is_qualified_form(name: str, reference: str) -> bool:
    """Return True if `name` is `reference` with a label, or with a label that grew when another card came."""
    (base_name, label), (reference_name, reference_label) = map(split_recorder_name, (name.lower(), reference.lower()))
    return base_name == reference_name and (not reference_label or f"/{reference_label}/" in f"/{label}/")
