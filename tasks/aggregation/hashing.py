"""Fingerprints of tables."""

import numpy as np
import polars as pl

from dawnchorus.core.fingerprints import compute_fingerprint, hash_text

_NULL_CODE = 0x9E3779B97F4A7C15


def compute_digest(table: pl.DataFrame) -> str:
    """Return a digest of a small table's rows, in order. It is the same on any machine."""
    return hash_text(table.write_ndjson())


def compute_fast_digest(table: pl.DataFrame) -> str:
    """Return a digest of a table of any size. It can differ between polars versions, so no id may depend on it."""
    return compute_fingerprint(str(table.schema), table.with_row_index("#").hash_rows().to_numpy().sum(dtype=np.uint64))


def hash_rows(table: pl.DataFrame) -> pl.Series:
    """Return a machine-independent 48-bit hash of each row, which can be summed. Slow for many distinct strings."""
    mixed = np.zeros(len(table), np.uint64)
    for column in table.iter_columns():
        mixed = mix_bits(mixed + _encode_column(column) + np.uint64(_NULL_CODE))
    return pl.Series(mixed >> np.uint64(16))


def _encode_column(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        codes = {text: int(compute_fingerprint(text), 16) for text in column.unique().drop_nulls()}
        column = column.replace_strict(codes, default=None, return_dtype=pl.UInt64)
    else:
        reals = column.cast(pl.Float64)
        column = pl.Series(reals.fill_null(0).to_numpy().view(np.uint64)).set(reals.is_null(), None)
    return column.fill_null(_NULL_CODE).to_numpy()


def mix_bits(values: np.ndarray) -> np.ndarray:
    """Apply the finalizer of SplitMix64, which makes every output bit depend on every input bit."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))
