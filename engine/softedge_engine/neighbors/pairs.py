"""The two nearest of many centres, in memory that does not grow with rows times centres."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.nearest import distances_between

_MOST_DISTANCES = 1 << 20
"""Held at a time: 8 MB."""


def nearest_two(rows: Floats, centers: Floats) -> tuple[Integers, Floats]:
    """Each row's nearest and second nearest of two or more centres, and the distances. Both are shaped (2, rows)."""
    labels, distances = np.empty((2, len(rows)), np.int64), np.empty((2, len(rows)))
    size = _MOST_DISTANCES // len(centers) + 1
    for first in range(0, len(rows), size):
        part = slice(first, first + size)
        between = distances_between(rows[part], centers)
        for rank in range(2):
            labels[rank, part] = between.argmin(axis=1)
            places = np.arange(len(between)), labels[rank, part]
            distances[rank, part], between[places] = between[places], np.inf
    return labels, distances
