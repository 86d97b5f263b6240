"""Take centres to a nearby optimum of a sample's sum of squares."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.lloyd.hamerly import new_bounds, reassign
from softedge_engine.lloyd.loop import advance, iterate
from softedge_engine.lloyd.step import lloyd_step
from softedge_engine.neighbors.nearest import Nearest, nearest, nearest_in_block
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, View, plain_view

_SMALL_WORK = 1 << 22
"""Multiplications in a step, below which a pass on the threads costs more than it saves."""


class Outcome(NamedTuple):
    cost: float
    centers: Floats
    found: Nearest


class Refiner:
    """A small sample is handled whole, in one kernel call; a large one block by block on the thread pool."""

    def __init__(self, rows: Floats, weights: Floats) -> None:
        self.view = plain_view(rows, weights)
        self._work_per_center: int = len(rows) * (rows.shape[1] + 8)

    @cached_property
    def _points(self) -> Points:
        return already_scaled(self.view.rows, self.view.weights)

    def work(self, k: int) -> int:
        """About the multiplications in one step."""
        return self._work_per_center * k

    def is_small(self, k: int) -> bool:
        return self._work_per_center * k <= _SMALL_WORK

    def outcome(self, centers: Floats) -> Outcome:
        return self.lloyd(centers, 0.0, 0)

    def lloyd(self, centers: Floats, threshold: float, steps: int = 25) -> Outcome:
        if self.is_small(len(centers)):
            cost, centers, found = _lloyd_whole(self.view, centers, threshold, steps)
            return Outcome(cost, centers, Nearest(*found))
        points = self._points.with_own_memos()
        centers = iterate(points, lloyd_step(points), centers, steps, threshold).centers
        found = nearest(points, centers)
        return Outcome(float(np.einsum("i,i->", found.best, self.view.weights)), centers, found)

    def hartigan(self, outcome: Outcome, sweeps: int) -> Outcome:
        """Hartigan's method: move single rows whenever that lowers the sum, counting how the means then shift.

        It leaves the shallow optima in which Lloyd's steps stick when clusters have few rows for their width.
        """
        means, masses = np.zeros(outcome.centers.shape), np.zeros(len(outcome.centers))
        homes = outcome.found.labels.copy()
        for _ in range(sweeps):
            if not _sweep(self.view, *outcome.found, homes, means, masses):
                break
            centers = np.where(masses[:, None] > 0, means, outcome.centers)
            outcome = self.outcome(centers.astype(self.view.rows.dtype))
        return outcome


@kernel
def _lloyd_whole(
    view: View, centers: Floats, threshold: float, steps: int
) -> tuple[float, Floats, tuple[Integers, Floats, Floats]]:
    bounds = new_bounds(len(view.rows), centers)
    for _ in range(steps):
        reassign(view, centers, EUCLIDEAN, bounds)
        centers, shift, _empty = advance(bounds.totals.sums, centers, view.cosine, threshold > 0)
        if shift <= threshold:
            break
    found, cost = nearest_in_block(view, centers, EUCLIDEAN), 0.0
    for row in range(len(view.rows)):
        cost += found[1][row] * view.weights[row]
    return cost, centers, found


@kernel
def _sweep(
    view: View, labels: Integers, best: Floats, second: Floats, homes: Integers, means: Floats, masses: Floats
) -> int:
    """Update `homes` and their `means` and `masses`, which are zeros at first. Returns how many rows moved."""
    if not masses.any():
        for row in range(len(homes)):
            _shift(view.rows, row, view.weights[row], homes[row], means, masses)
    return _move_rows(view, labels, best, second, homes, means, masses, masses.min())


@routine
def _move_rows(
    view: View,
    labels: Integers,
    best: Floats,
    second: Floats,
    homes: Integers,
    means: Floats,
    masses: Floats,
    lightest: float,
) -> int:
    moves = 0
    for row in range(len(homes)):
        weight, home = view.weights[row], homes[row]
        rest = masses[home] - weight
        secure = best[row] * masses[home] * (lightest + weight) <= second[row] * lightest * rest
        if rest <= 1e-9 * weight or (secure and labels[row] == home):
            continue
        target, least = home, _squared(view.rows, row, means, home) * masses[home] / rest * (1 - 1e-6)
        for other in range(len(means)):
            cost = _squared(view.rows, row, means, other) * masses[other] / (masses[other] + weight)
            if other != home and cost < least:
                target, least = other, cost
        if target != home:
            _shift(view.rows, row, -weight, home, means, masses)
            _shift(view.rows, row, weight, target, means, masses)
            homes[row] = target
            moves += 1
    return moves


@inlined
def _shift(rows: Floats, row: int, weight: float, cluster: int, means: Floats, masses: Floats) -> None:
    masses[cluster] += weight
    share = weight / masses[cluster]
    for feature in range(rows.shape[1]):
        means[cluster, feature] += (rows[row, feature] - means[cluster, feature]) * share


@inlined
def _squared(rows: Floats, row: int, means: Floats, cluster: int) -> float:
    result = 0.0
    for feature in range(rows.shape[1]):
        result += (rows[row, feature] - means[cluster, feature]) ** 2
    return result
