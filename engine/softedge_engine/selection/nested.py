"""Quick k-means fits for every k, from one fit with many centres.

That fit has centres to spare, so it misses no group. Ward's method merges its centres down to any k, and a few of
Hartigan's steps settle the result. Each k then costs a few passes over the rows, and no search for a start.
"""

import math
from operator import attrgetter

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.robust import typical_distance
from softedge_engine.init.breathing import StartSearch
from softedge_engine.init.refine import POLISHED, Outcome, Refiner
from softedge_engine.trees.center_linkage import link_centers

_CENTERS_PER_CLUSTER, _CENTERS_PER_ROOT = 1.5, 3
"""For the highest k, and for the root of the rows. With fewer, seeding leaves some small group without one."""
_STEP_WORK, _LEAST_STEPS, _MOST_STEPS = 100_000_000, 1, 10
"""Merged centres start near an optimum, so where a step takes many multiplications, few are made."""
_CHEAP_WORK = 1_000_000
"""Multiplications in a step, below which a second way to each k is tried."""
_FEW_CLUSTERS, _SPARE_CENTERS = 10, 3
"""Among more clusters that overlap, a merge may leave one without a centre. Settling with spare ones mends that."""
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
        self._refiner = Refiner(rows, weights)
        search = StartSearch(rows, weights, np.random.default_rng(seed))
        wanted = max(_CENTERS_PER_CLUSTER * highest, _CENTERS_PER_ROOT * math.sqrt(len(rows)))
        many = min(math.ceil(wanted), search.distinct_count)
        self._centers, self._masses = _occupied(
            self._refiner.settle(search.seeding(many), 2 * self._steps(many), POLISHED)
        )
        self._groups = _ward_groups(self._centers, self._masses)

    def fit(self, k: int) -> tuple[Integers, Floats, float]:
        """Each row's cluster, the centres, and the sum of squared distances to them."""
        outcome = self._settled(_merged(self._centers, self._masses, self._groups, k))
        if k > _FEW_CLUSTERS and self._refiner.work(k) < _CHEAP_WORK:
            outcome = min(outcome, self._by_way_of_more(k), key=attrgetter("cost"))
        return outcome.labels.astype(np.int64), outcome.centers * self._unit, outcome.cost * self._unit**2

    def _by_way_of_more(self, k: int) -> Outcome:
        more = self._settled(_merged(self._centers, self._masses, self._groups, k + _SPARE_CENTERS))
        centers, masses = _occupied(more)
        return self._settled(_merged(centers, masses, _ward_groups(centers, masses), k))

    def _settled(self, start: Floats) -> Outcome:
        return self._refiner.settle(start, self._steps(len(start)), POLISHED)

    def _steps(self, k: int) -> int:
        return min(max(_STEP_WORK // self._refiner.work(k), _LEAST_STEPS), _MOST_STEPS)


def _occupied(outcome: Outcome) -> tuple[Floats, Floats]:
    """The centres that have rows, and their shares of the weight."""
    masses = outcome.masses
    return outcome.centers[masses > 0], masses[masses > 0] / masses.sum()


def _merged(centers: Floats, masses: Floats, levels: list[Integers], k: int) -> Floats:
    """The means of the centres' k groups."""
    groups = levels[max(len(levels) - k, 0)]
    members = (groups == np.unique(groups)[:, None]) * masses
    return np.asarray((members / members.sum(axis=1, keepdims=True)) @ centers)


def _ward_groups(centers: Floats, masses: Floats) -> list[Integers]:
    """Each centre's group before any merge, and after each one."""
    levels: list[Integers] = [np.arange(len(centers))]
    if len(centers) > 1:
        # Ward's costs hold products of masses, which must not underflow.
        merges = link_centers(centers, np.maximum(masses * len(masses), 1e-30), "ward")
        for left, right in zip(merges.left, merges.right, strict=True):
            groups = levels[-1]
            levels.append(np.where(groups == groups[right], groups[left], groups))
    return levels
