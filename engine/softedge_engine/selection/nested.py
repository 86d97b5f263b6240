"""Quick k-means fits for every k, from one fit that divides the rows into many cells.

That fit has centres to spare, so it misses no group. Ward's method merges its cells down to any k, and a few of
Hartigan's steps settle the result. Each k then costs a few passes over the rows, and no search for a start.
"""

import math
from operator import attrgetter

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.robust import typical_distance
from softedge_engine.init.kmeans_pp import TRIALS
from softedge_engine.init.refine import SETTLED, Outcome, Refiner
from softedge_engine.metrics.grouping import numbered
from softedge_engine.selection.subspace import leading_subspace
from softedge_engine.trees.center_linkage import link_centers
from softedge_engine.trees.dendrogram import labels_at, to_linkage_matrix

_CELLS_PER_CLUSTER, _CELLS_PER_ROOT = 1.5, 3
"""For the highest k, and for the root of the rows. With fewer, seeding leaves some small group without one."""
_STEP_WORK, _MOST_STEPS = 30_000_000, 10
"""Merged cells start near an optimum, so where a step takes many multiplications, few are made."""
_FEW_CLUSTERS, _MOST_TRIES, _TRY_WORK = 10, 6, 3_000_000
"""Ward's tree is a poor guide to a few segments of one mass, so there k-means fits of the cells compete with it."""
_SPARE_CLUSTERS, _CHEAP_WORK = 3, 1_000_000
"""Among more clusters that overlap, a merge may leave one without a centre. Settling with spare ones mends that."""
_LEAST_MASS = 1e-30
"""Ward's costs hold products of masses, which must not underflow."""
_SINGLE_REACH = 1e4
"""Up to this many typical distances from the origin, float32 still tells neighbouring rows apart."""


def in_typical_units(rows: Floats) -> tuple[Floats, float]:
    """The rows over their typical distance, in float32 where that is precise enough, and that distance."""
    unit = typical_distance(rows)
    scaled = rows / np.float64(unit)
    is_near = max(scaled.max(), -scaled.min()) < _SINGLE_REACH
    return scaled.astype(np.float32) if is_near else scaled.clip(-1e100, 1e100), unit


class NestedKMeans:
    """Fits scaled rows that are in memory with any k up to `highest`."""

    def __init__(self, rows: Floats, weights: Floats, highest: int, seed: int) -> None:
        rows, self._unit = in_typical_units(rows)
        self._random = np.random.default_rng(seed)
        self._subspace = leading_subspace(rows, weights, self._random)
        self._rows = Refiner(self._subspace.coordinates if self._subspace else rows, weights)
        many = min(math.ceil(max(_CELLS_PER_CLUSTER * highest, _CELLS_PER_ROOT * math.sqrt(len(rows)))), len(rows))
        found = self._rows.seeded(self._random.random((many, TRIALS)), 2 * self._steps(many), SETTLED)
        self._cell_of_row, centers, masses = _occupied(found)
        self._cells, self._tree = Refiner(centers.astype(rows.dtype), masses), _ward_tree(centers, masses)

    def fit(self, k: int) -> tuple[Integers, Floats, float]:
        """Each row's cluster, the centres, and the sum of squared distances to them."""
        found = self._from_cells(k)
        if _FEW_CLUSTERS < k <= len(self._tree) - _SPARE_CLUSTERS and self._rows.work(k) < _CHEAP_WORK:
            labels, centers, masses = _occupied(self._from_cells(k + _SPARE_CLUSTERS))
            merged = labels_at(_ward_tree(centers, masses), min(k, len(centers)))
            found = min(found, self._settled(merged[labels], k), key=attrgetter("cost"))
        centers, cost = found.centers, found.cost
        if within := self._subspace:
            centers, cost = within.origin + centers @ within.axes.T, cost + within.lost
        return found.labels.astype(np.int64), centers * self._unit, cost * self._unit**2

    def _from_cells(self, k: int) -> Outcome:
        cells, k = self._cells, min(k, len(self._cells.rows))
        groups = labels_at(self._tree, k)
        if 1 < k <= _FEW_CLUSTERS:
            chances = self._random.random((min(_TRY_WORK // cells.work(k), _MOST_TRIES), k, TRIALS))
            tries = [cells.resettle(groups, np.zeros((k, cells.rows.shape[1]))), *map(cells.seeded, chances)]
            groups = min(tries, key=attrgetter("cost")).labels
        return self._settled(groups[self._cell_of_row], k)

    def _settled(self, labels: Integers, k: int) -> Outcome:
        unknown = np.zeros((k, self._rows.rows.shape[1]))
        return self._rows.resettle(labels, unknown, steps=self._steps(k), tolerance=SETTLED / 2)

    def _steps(self, k: int) -> int:
        return min(max(_STEP_WORK // self._rows.work(k), 1), _MOST_STEPS)


def _occupied(found: Outcome) -> tuple[Integers, Floats, Floats]:
    """The labels, centres and masses without the empty clusters."""
    used, labels = numbered(found.labels)
    return labels, found.centers[used], np.maximum(found.masses[used], _LEAST_MASS)


def _ward_tree(centers: Floats, masses: Floats) -> Floats:
    return to_linkage_matrix(*link_centers(centers, masses, "ward")) if len(centers) > 1 else np.empty((0, 4))
