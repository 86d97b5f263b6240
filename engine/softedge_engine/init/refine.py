"""Take a clustering of a sample to a nearby optimum of its sum of squares, by Hartigan's method.

J. Hartigan and M. Wong, "A k-means clustering algorithm", 1979. A row moves whenever that lowers the sum, counting how
both means then shift. This leaves the shallow optima in which Lloyd's steps stick when clusters have few rows for
their width. Each row keeps one rival cluster in view, and the rows are measured again only against centres that have
moved. So a step costs rows x moved centres x features, and a change to a few clusters is cheap however many there are.
"""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Index, Integers, frozen
from softedge_engine.data.points import already_scaled
from softedge_engine.init.kmeans_pp import seed
from softedge_engine.neighbors.nearest import nearest
from softedge_engine.parallel.threads import parallel_map, thread_count
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import distance_to_four, new_tile
from softedge_engine.simd.vector import (
    PACK_BYTES,
    Pack,
    bits,
    lanes,
    load,
    lowest_bit,
    minimum,
    read,
    splat,
    store,
    total,
    where,
)

RIVAL, LEAVING, JOINING = range(3)
ROUGH, SETTLED, POLISHED = 2.0, 1.0, 0.1
"""Tolerances. A centre has moved once it is this many standard errors of its mean from where it was measured."""
_SHARED_WORK, _WORK_PER_CALL = 1 << 23, 1 << 29
"""Multiplications from which a step repays the threads, and between two chances to stop."""


class Outcome(NamedTuple):
    cost: float
    centers: Floats
    """The clusters' means, in float64."""
    labels: Integers
    masses: Floats
    """The clusters' weights, in rows of the mean weight."""
    squares: Floats
    """Each row's squared distance to its mean."""
    options: Floats
    """For each row: its `RIVAL`, what `LEAVING` its cluster would save, and what `JOINING` the rival would cost."""
    measured: Floats
    """Where each centre was when the options were last measured against it."""


class _State(NamedTuple):
    labels: Integers
    options: Floats
    means: Floats
    masses: Floats
    measured: Floats
    moved: Integers
    """The centres to measure next."""
    movers: Floats
    """Where those are."""


class Refiner:
    """Holds scaled rows and their weights, laid out once for any number of passes."""

    def __init__(self, rows: Floats, weights: Floats) -> None:
        self.rows, self.weights = frozen(rows), weights / weights.mean()
        (count, features), width = rows.shape, PACK_BYTES // rows.itemsize
        whole, spare = divmod(count, width)
        self.tile = new_tile(np.empty(0, rows.dtype), whole + (spare > 0), features)
        self.tile[:whole] = rows[: count - spare].reshape(whole, width, features).swapaxes(1, 2)
        self.tile[whole:, :, :spare] = rows[count - spare :].T
        self._row_weight = float(weights.mean())

    def work(self, k: int) -> int:
        """About the multiplications in a step in which k centres have moved."""
        return (self.rows.size + 8 * len(self.rows)) * k

    def seeded(self, chances: Floats, steps: int = 25, tolerance: float = ROUGH) -> Outcome:
        """From a k-means++ seeding. See `seed` for the `chances`."""
        centers, labels = seed(self.rows, self.weights, self.tile, chances, False)
        return self.resettle(labels, centers, steps=steps, tolerance=tolerance)

    def settle(self, centers: Floats, steps: int = 25, tolerance: float = SETTLED) -> Outcome:
        """From the rows nearest to each centre. A step measures the centres that have moved, and then moves rows."""
        labels = nearest(already_scaled(self.rows), centers.astype(self.rows.dtype)).labels
        return self.resettle(labels, centers, steps=steps, tolerance=tolerance)

    def resettle(
        self,
        labels: Integers,
        centers: Floats,
        known: tuple[Floats, Floats] | None = None,
        steps: int = 25,
        tolerance: float = SETTLED,
    ) -> Outcome:
        """From `labels`. The `centers` matter only for empty clusters. It takes over `known` options and measured."""
        (k, features), dtype = centers.shape, self.rows.dtype
        options, measured = known or (np.zeros((3, self.tile[:, 0].size), dtype), np.full((k, features), np.inf, dtype))
        means = np.array(centers, np.float64, order="C")
        moved, movers = np.empty(k + 3, np.int64), np.empty((k + 3, features), dtype)
        state = _State(labels.astype(np.int32), options, means, np.zeros(k), measured, moved, movers)
        squares, most, count = np.empty(len(labels)), _SHARED_WORK // self.work(1), 0
        while True:
            arguments = tolerance, steps, most, count > 0, squares
            count, steps, cost = _settle(self.rows, self.weights, self.tile, state, *arguments)
            if not count:
                return Outcome(cost * self._row_weight, means, state.labels, state.masses, squares, options, measured)
            parts = thread_count() * (self.work(count) // _WORK_PER_CALL + 1)
            spans = list(pairwise(len(self.tile) * part // parts for part in range(parts + 1)))
            parallel_map(partial(_measure, self.tile, state, count), spans)


@kernel
def _settle(
    rows: Floats,
    weights: Floats,
    tile: Floats,
    state: _State,
    tolerance: float,
    steps: int,
    most: int,
    resuming: bool,
    squares: Floats,
) -> tuple[int, int, float]:
    """Returns how many centres the caller must measure, if over `most`; the steps left; and in the end the cost."""
    if not resuming:
        _find_means(rows, weights, state, np.zeros(state.means.shape))
    # Rows this close to leaving may have been tipped by moves that were too short to be measured.
    slack = 1 + tolerance * math.sqrt(len(state.masses) / len(rows))
    while True:
        rough_cost = _move_rows(rows, weights, state, slack)
        count = _note_moved(state, tolerance**2 * rough_cost / len(rows)) if steps else 0
        if not count:
            return 0, 0, _cost(rows, weights, state, squares)
        steps -= 1
        if count > most:
            return count, steps, 0.0
        _measure(tile, state, count, (0, len(tile)))


@routine
def _find_means(rows: Floats, weights: Floats, state: _State, sums: Floats) -> None:
    for row in range(len(rows)):
        home, weight = np.uint64(state.labels[row]), weights[row]
        state.masses[home] += weight
        for feature in range(rows.shape[1]):
            sums[home, feature] += rows[row, feature] * weight
    for center in range(len(sums)):
        if state.masses[center]:
            for feature in range(rows.shape[1]):
                state.means[center, feature] = sums[center, feature] / state.masses[center]


@routine
def _note_moved(state: _State, limit: float) -> int:
    """List the centres whose mass times squared move is over `limit`, and return their number."""
    count, features = 0, state.measured.shape[1]
    for center in range(len(state.masses)):
        if not _squared(state.measured[center], state.means, center) * state.masses[center] <= limit:
            state.moved[count] = center
            count += 1
    # They are measured four at a time, so the last may be repeated.
    for place in range(-(-count // 4) * 4):
        center = state.moved[place] = state.moved[min(place, count - 1)]
        for feature in range(features):
            state.movers[place, feature] = state.measured[center, feature] = state.means[center, feature]
    return count


@kernel
def _measure(tile: Floats, state: _State, count: int, span: tuple[int, int]) -> None:
    """Bring the options of a span of strips up to date with the centres that have moved."""
    terms = np.empty((count + 3, 3), tile.dtype)
    for place in range(-(-count // 4) * 4):
        mass = state.masses[state.moved[place]]
        terms[place, RIVAL], terms[place, JOINING] = state.moved[place], mass / (mass + 1)
        terms[place, LEAVING] = mass / (mass - 1) if mass > 2 else 2
    _measure_strips(tile, state, count, terms, span[0], span[1])


@routine
def _measure_strips(tile: Floats, state: _State, count: int, terms: Floats, start: int, stop: int) -> None:
    options = state.options
    for strip in range(start, stop):
        first = strip * lanes(tile)
        home, former = read(tile, state.labels, first), load(options, RIVAL, first)
        found = home, load(options, LEAVING, first), splat(tile, np.inf), load(options, JOINING, first)
        for place in range(0, count, 4):
            a, b, c, d = distance_to_four(tile, strip, state.movers, place, False)
            found = _ranked(_ranked(found, a, terms[place], home, former), b, terms[place + 1], home, former)
            found = _ranked(_ranked(found, c, terms[place + 2], home, former), d, terms[place + 3], home, former)
        rival, leaving, joining, resting = found
        resting = resting if count < len(state.masses) else splat(tile, np.inf)
        store(where(resting < joining, former, rival), options, RIVAL, first)
        store(leaving, options, LEAVING, first)
        store(minimum(resting, joining), options, JOINING, first)


@inlined
def _ranked(found: tuple[Pack, ...], square: Pack, terms: Floats, home: Pack, former: Pack) -> tuple[Pack, ...]:
    """The options among the moved centres, and the cost of joining the `former` rival unless that is one of them."""
    rival, leaving, joining, resting = found
    is_home = home == terms[RIVAL]
    cost = where(is_home, np.inf, square * terms[JOINING])
    return (
        where(cost < joining, terms[RIVAL], rival),
        where(is_home, square * terms[LEAVING], leaving),
        minimum(cost, joining),
        where(former == terms[RIVAL], np.inf, resting),
    )


@routine
def _move_rows(rows: Floats, weights: Floats, state: _State, slack: float) -> float:
    """Move each row that gains by it, judged by the means as they are then. Returns about the cost before."""
    labels, options, means, masses = state.labels, state.options, state.means, state.masses
    costs = splat(options, 0)
    for first in range(0, len(rows), lanes(options)):
        costs += load(options, LEAVING, first) * read(options, weights, first)
        tempted = bits(load(options, JOINING, first) < load(options, LEAVING, first) * slack)
        while tempted and first + lowest_bit(tempted) < len(rows):
            at = np.uint64(first + lowest_bit(tempted))
            tempted &= tempted - 1
            weight, home, rival = weights[at], np.uint64(labels[at]), np.uint64(np.int32(options[RIVAL, at]))
            rest, joint = masses[home] - weight, masses[rival] + weight
            if rest <= 1e-9 * weight or rival == home:
                continue
            leaving = _squared(rows[at], means, home) * (masses[home] / rest)
            joining = _squared(rows[at], means, rival) * (masses[rival] / joint)
            if joining < leaving * (1 - 1e-6):
                _shift(rows[at], means, home, -weight / rest)
                _shift(rows[at], means, rival, weight / joint)
                masses[home], masses[rival], labels[at], options[RIVAL, at] = rest, joint, rival, home
                leaving, joining = joining, leaving
            options[LEAVING, at], options[JOINING, at] = leaving, joining
    return float(total(costs))


@routine
def _cost(rows: Floats, weights: Floats, state: _State, squares: Floats) -> float:
    cost = 0.0
    for row in range(len(rows)):
        squares[row] = _squared(rows[row], state.means, np.uint64(state.labels[row]))
        cost += squares[row] * weights[row]
    return cost


@inlined
def _shift(row: Floats, means: Floats, cluster: Index, share: float) -> None:
    for feature in range(len(row)):
        means[cluster, feature] += (row[feature] - means[cluster, feature]) * share


@inlined
def _squared(row: Floats, means: Floats, cluster: Index) -> float:
    result = 0.0
    for feature in range(len(row)):
        difference = row[feature] - means[cluster, feature]
        result += difference * difference
    return result
