"""The classifier's input for each vocalization. It is stored, so that another model can rescore without audio."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Features(NamedTuple):
    """Columns with one row for each vocalization."""

    candidates: np.ndarray  # int16 [n, CANDIDATE_COUNT]: indices of the backbone's labels
    evidence: np.ndarray  # float16 [n, CANDIDATE_COUNT, EVIDENCE]
    lcc: np.ndarray  # float16: the LCC's embedding
    local: np.ndarray  # float16: the backbone's embedding of the isolated sound; zeros without an isolated pass
    window: np.ndarray  # float16: the backbone's embedding of the window that overlaps it most

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))
