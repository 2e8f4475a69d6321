"""The layout of the LCC's outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dawnchorus.models.lcc.grid import convert_hz_to_position

# Channels of a cell. The box is that of the vocalization which dominates the cell, without its reverberation.
FOREGROUND = 0  # logit that a vocalization dominates the cell
QUALITY = 1  # logit of the IoU that the predicted box has with the true one
BOX = slice(2, 6)  # seconds since its start and until its end, and distances down and up to its edges, as asinh
VOICE = slice(6, 22)  # direction that is similar for the cells of one singer
CELL_CHANNELS = 24  # a multiple of ONNX Runtime's channel block
BOX_SCALES = (0.1, 0.1, 0.04, 0.04)  # an edge's distance is scale * sinh(output): seconds, then mel positions

FEATURE_WIDTH = 64
FEATURE_STRIDE = 4  # cells, along both axes
SHAPE_WIDTH = 3  # log of the duration, and the mel positions of the lower and upper edges
EMBEDDING_WIDTH = 64

NO_SOUND, OTHER_SOUND = -1, -2  # owners of a cell that belongs to none of the vocalizations
BAND_WEIGHT = 0.3
DESCRIPTORS = ("snr_db", "log_cells", "foreground", "quality", "coherence", "fill", "bird_logit")


@dataclass(frozen=True)
class Vocalizations:
    """Columns with one row for each vocalization. Times count from the first sample of the analysed audio."""

    boxes: np.ndarray  # [n, 4]: start_s, end_s, low_hz, high_hz
    descriptors: np.ndarray  # float32 [n, DESCRIPTORS]
    embeddings: np.ndarray  # the LCC's unit vectors
    owner: np.ndarray  # int32 [columns, rows]: the vocalization that each cell belongs to

    def __len__(self) -> int:
        return len(self.boxes)

    def get_descriptor(self, name: str) -> np.ndarray:
        return self.descriptors[:, DESCRIPTORS.index(name)]

    @cached_property
    def band_overlaps(self) -> np.ndarray:
        """The IoU of each pair of bands on the mel scale, [n, n]."""
        low, high = convert_hz_to_position(self.boxes[:, 2:]).T.astype(np.float32)
        shared = np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])
        return shared / (np.maximum(high, high[:, None]) - np.minimum(low, low[:, None]))

    @cached_property
    def similarities(self) -> np.ndarray:
        """At most 1, [n, n]. In a chorus an embedding also reflects the other singers, so the bands count as well."""
        return self.embeddings @ self.embeddings.T - BAND_WEIGHT * (1 - self.band_overlaps)

    @cached_property
    def gaps_s(self) -> np.ndarray:
        """The time between each pair of boxes, negative where they overlap, [n, n]."""
        start_s, end_s = self.boxes[:, :2].T
        return np.maximum(start_s, start_s[:, None]) - np.minimum(end_s, end_s[:, None])

    @cached_property
    def shares(self) -> np.ndarray:
        """Each vocalization's share of the cells within 1 s of it. A longer neighbour counts in proportion."""
        sizes = np.expm1(self.get_descriptor("log_cells"))
        start_s, end_s = self.boxes[:, :2].T
        near_s = np.minimum(end_s, end_s[:, None] + 1) - np.maximum(start_s, start_s[:, None] - 1)
        return (sizes + 1) / ((near_s.clip(0) / (end_s - start_s)) @ sizes + 1)

    def take(self, rows: np.ndarray) -> Self:
        """Select `rows`. The cells of the other vocalizations become OTHER_SOUND."""
        indices = np.append(np.full(len(self), OTHER_SOUND), [OTHER_SOUND, NO_SOUND]).astype(np.int32)
        indices[rows] = np.arange(len(rows))
        return type(self)(self.boxes[rows], self.descriptors[rows], self.embeddings[rows], indices[self.owner])

    def append(self, other: Self) -> Self:
        """Add the rows of `other`, without their cells."""
        boxes, descriptors = np.vstack([self.boxes, other.boxes]), np.vstack([self.descriptors, other.descriptors])
        return type(self)(boxes, descriptors, np.vstack([self.embeddings, other.embeddings]), self.owner)
