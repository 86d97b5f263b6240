"""The graph that joins each row to its nearest neighbours, and the normalised cut of a clustering on it.

An edge weighs exp(-d² / (s_i s_j)), where s is a row's distance to one of its farther neighbours (Zelnik-Manor and
Perona, 2004). So dense and sparse clusters hold together equally well. It is then multiplied by the fourth power of
the lesser s over the greater, so that a sudden change of density is a border too.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.simd.jit import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEIGHBORS = 10
"""Enough to keep a cluster in one piece, and few enough not to bridge a gap."""
# The paper's scale is the distance to the seventh neighbour.
_SCALE_RANK = 0.7
# No edge is weaker, so that a far row still belongs with its neighbours.
_LEAST_WEIGHT = 1e-6
_LEAST_FACTOR = _LEAST_WEIGHT**0.5


class Graph(NamedTuple):
    """Directed, as (rows, neighbours) arrays."""

    ends: Integers
    weights: Floats

    @classmethod
    def of(cls, ends: Integers, distances: Floats, masses: Floats) -> "Graph":
        """Of distinct rows. A row that stands for several has as much more weight on its edges."""
        scales = distances[:, : round(_SCALE_RANK * ends.shape[1])].max(axis=1, initial=np.finfo(float).tiny ** 0.5)
        own, other = scales[:, None], scales[ends]
        likeness = np.minimum(own, other) / np.maximum(own, other)
        weights = np.exp(-(distances / own) * (distances / other)) * np.square(likeness * likeness) + _LEAST_WEIGHT
        roots = np.sqrt(masses / masses.max())
        return cls(np.ascontiguousarray(ends), weights * roots[:, None] * roots[ends])

    def by_shared_neighbors(self) -> "Graph":
        """An edge across a gap has ends with few neighbours in common (Jarvis and Patrick, 1973), so it weighs less."""
        return Graph(self.ends, self.weights * (_shared_shares(self.ends) + _LEAST_WEIGHT))

    def by_density(self, radii: Floats) -> "Graph":
        """Rows with wider neighbourhoods than most weigh less, or many rows would bridge any thin ground."""
        factors = np.square(np.median(radii) / np.maximum(radii, np.median(radii) or 1)) + _LEAST_FACTOR
        return Graph(self.ends, self.weights * factors[:, None] * factors[self.ends])

    def symmetric(self) -> "csr_array":
        from scipy.sparse import csr_array

        count, width = self.ends.shape
        starts = np.arange(count + 1, dtype=np.int32 if self.ends.size < 2**30 else np.int64) * width
        directed = csr_array((self.weights.ravel(), self.ends.ravel(), starts), (count, count))
        return directed + directed.T


@kernel
def _shared_shares(ends: Integers) -> Floats:
    """For each edge, the rows in both ends' neighbourhoods, as a share of one. A row is in its own."""
    count, width = ends.shape
    shares, marks = np.empty((count, width)), np.full(count, -1)
    for row in range(count):
        marks[row] = row
        for place in range(width):
            marks[ends[row, place]] = row
        for place in range(width):
            shared, other = 1, np.uint64(ends[row, place])
            for beyond in range(width):
                shared += marks[np.uint64(ends[other, beyond])] == row
            shares[row, place] = shared / (width + 1)
    return shares
