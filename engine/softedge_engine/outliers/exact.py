"""A given radius, with neighbours counted among all rows (Knorr and Ng, 1998). Quadratic in the worst case."""

from dataclasses import replace
from typing import Any

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.data.points import Points
from softedge_engine.neighbors.ball_search import Reference
from softedge_engine.outliers.filter import NeighborFilter
from softedge_engine.specs.options import DensityRule, DistanceRule

MOST_VALUES = 40_000_000
"""Rows times features. More would take minutes."""


def exact_filter(
    points: Points, k: int, rule: DistanceRule | DensityRule
) -> tuple[NeighborFilter, Floats, dict[str, Any]]:
    """The filter, each row's score, and the values used."""
    count, radius = points.weighted_count, float(rule.radius or 0)
    given = rule.min_neighbors if isinstance(rule, DistanceRule) else None
    min_neighbors = int(given or _default_min_neighbors(count, k))
    rows, weights, _ = points.sample(count)
    # A row that weighs as much as several typical ones is that many neighbours.
    repeats = (weights / np.median(weights)).clip(1, min_neighbors).astype(np.int64)
    reference = Reference.of(rows.repeat(repeats, axis=0))
    found = NeighborFilter(points.space, reference, np.full(len(reference.anchors), radius), min_neighbors, False)
    used: dict[str, float] = {"min_neighbors": min_neighbors}
    if isinstance(rule, DensityRule):
        largest = reference.largest_count(radius)
        used = {"threshold": float(rule.threshold or min((min_neighbors - 0.5) / largest, 1))}
        found = replace(found, needed=used["threshold"] * largest, by_density=True)
    return found, found.scores(points), {"radius": radius, **used, "share": None}


def _default_min_neighbors(count: int, k: int) -> int:
    """The row itself and a tenth of an average cluster, from 3 to 11. Large data counts as a sample of it would."""
    sample = max(2048, 40 * k)
    tenth = (count if count <= 2 * sample else sample) // (10 * k)
    return min(max(tenth, 1 if count < 4 * k else 2), 10, count - 1) + 1
