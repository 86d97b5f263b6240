"""The choices and the results of the tree algorithms."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.display import Displayed
from softedge_engine.errors import Notice

CENTER_LINKAGES = ("centroid", "median", "ward")
"""These measure between the clusters' centres, and work on squared Euclidean distances."""


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Displayed):
    algorithm: str
    parameters: dict[str, Any]
    warnings: tuple[Notice, ...] = ()
    linkage_matrix: Floats | None = None
    """SciPy's layout: one row (left, right, height, count) per merge. None for bisecting k-means."""
    cluster_tree: Floats | None = None
    """Bisecting k-means: the same layout over the k clusters. A height is the SSE of the cluster that was split."""
    cophenetic_correlation: float | None = None
    """On request, and only if both the distances and the heights vary."""
    divisive_coefficient: float | None = None
    k: int | None = None
    """This and the fields below are None unless the tree was cut."""
    labels: Integers | None = None
    sizes: Integers | None = None
    centers: Floats | None = None
    """In the data's own units. Precomputed distances have no centres and no SSE."""
    sse: float | None = None


class Merges(NamedTuple):
    """A tree as the algorithms record it: for each merge, any one row of either side, and the height."""

    left: Integers
    right: Integers
    heights: Floats

    @classmethod
    def for_rows(cls, count: int) -> "Merges":
        return cls(np.empty(count - 1, np.int64), np.empty(count - 1, np.int64), np.empty(count - 1))

    def reordered(self, order: Integers) -> "Merges":
        return Merges(self.left.take(order), self.right.take(order), self.heights.take(order))
