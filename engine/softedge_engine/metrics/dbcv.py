"""Density-based clustering validation: a score from -1 to 1 that favours no shape (D. Moulavi and others, 2014).

A row's core distance is a mean of its distances to the rest of its cluster, in which the near ones count most. Two
rows reach each other at the largest of their distance and their two core distances. A cluster's sparseness is the
longest inner edge of its spanning tree under that measure, and its separation is the least reach from one of its
inner rows to another cluster's. It scores (separation - sparseness) over the larger of the two.

The time is quadratic in the rows, so many rows are sampled. The memory is linear.
"""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers, frozen
from softedge_engine.data.points import Points
from softedge_engine.data.sampling import take
from softedge_engine.metrics.grouping import Grouping
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.argmin import places_from
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.math import exp2, log2
from softedge_engine.simd.tiles import LANES, as_tile, distance_to_one
from softedge_engine.simd.vector import (
    load,
    maximum,
    minimum,
    read,
    smallest,
    splat,
    store,
    total,
    where,
)

_MOST_ROWS, _MOST_WORK = 10_000, 2 * 10**9
"""Rows, and rows squared times features, that take a fraction of a second."""
_ROWS_PER_TASK = 512
"""Each meets all rows, which is worth a thread."""


class _Inner(NamedTuple):
    """What counts of a cluster. Here and below, costs are squared distances, or Manhattan ones."""

    rows: Floats
    core_costs: Floats
    sparseness: float


def most_rows(features: int) -> int:
    return min(math.isqrt(_MOST_WORK // features), _MOST_ROWS)


def dbcv(points: Points, grouping: Grouping, chosen: Integers) -> float:
    """From the `chosen` rows, which include some of each of at least two clusters.

    Rows left out count as noise, with a score of 0, as does a cluster of one row.
    """
    manhattan = points.metric == "manhattan"
    # A cosine distance goes as the squared distance between unit vectors.
    power = 0.5 if points.metric == "euclidean" else 1.0
    rows, part = points.space.apply(take(points.blocks, chosen).astype(np.float64)), grouping.only(chosen)
    clusters = parallel_map(
        lambda members: _inner(rows[members], part.weights[members], power * points.features, manhattan),
        np.split(part.order(), np.cumsum(part.sizes)[:-1]),
    )
    sparseness = np.array([cluster.sparseness for cluster in clusters]) ** power
    separation = _separations(clusters, manhattan) ** power
    larger = np.maximum(separation, sparseness)
    counts = (larger > 0) & (grouping.masses > grouping.unit)
    scores = np.divide(separation - sparseness, larger, out=np.zeros(len(larger)), where=counts)
    return float(scores @ grouping.masses / grouping.weights.sum())


def _inner(rows: Floats, weights: Floats, exponent: float, manhattan: bool) -> _Inner:
    """Repeated rows are one row with their summed weight. Sorted, they give the same tree in any input order."""
    rows, kinds = np.unique(rows, axis=0, return_inverse=True)
    if len(rows) == 1:
        return _Inner(rows, np.zeros(1), 0.0)
    tile = as_tile(rows := frozen(rows), np.arange(len(rows)))
    masses = np.asarray(np.bincount(kinds.ravel(), weights / weights.max()), np.float64)
    cores = _core_costs(tile, rows, masses, exponent, manhattan)
    parents, costs = _spanning_tree(tile, rows, cores, manhattan)
    is_inner = np.bincount(parents[1:], minlength=len(rows)) + (np.arange(len(rows)) > 0) > 1
    inner_edges = costs[1:][is_inner[1:] & is_inner[parents[1:]]]
    # A tree too small to have inner rows or edges is taken whole.
    kept = is_inner if is_inner.any() else slice(None)
    return _Inner(rows[kept], cores[kept], float((inner_edges if len(inner_edges) else costs[1:]).max()))


def _separations(clusters: list[_Inner], manhattan: bool) -> Floats:
    sizes = [len(cluster.rows) for cluster in clusters]
    rows = frozen(np.concatenate([cluster.rows for cluster in clusters]))
    cores = np.concatenate([cluster.core_costs for cluster in clusters])
    tile, codes = as_tile(rows, np.arange(len(rows))), np.repeat(np.arange(len(clusters)), sizes)
    parts = parallel_map(
        lambda first: _least_reaches(
            tile, rows, cores, codes, manhattan, first, min(first + _ROWS_PER_TASK, len(rows))
        ),
        range(0, len(rows), _ROWS_PER_TASK),
    )
    return np.minimum.reduceat(np.concatenate(parts), np.cumsum(sizes) - sizes)


@kernel
def _core_costs(tile: Floats, rows: Floats, weights: Floats, exponent: float, manhattan: bool) -> Floats:
    """The power mean, with the power -`exponent`, of each row's costs to the others."""
    result, costs = np.empty(len(rows)), np.empty((len(tile), LANES))
    for row in range(len(rows)):
        nearest = splat(tile, np.inf)
        for strip in range(len(tile)):
            cost = distance_to_one(tile, strip, rows, row, manhattan)
            store(cost, costs, strip)
            nearest = minimum(nearest, where(cost > 0, cost, np.inf))
        # Ratios to the least cost are at most 1, so no power of them overflows.
        least, terms, mass = smallest(nearest), splat(tile, 0), splat(tile, 0)
        for strip in range(len(tile)):
            cost = load(costs, strip)
            weight = where(cost > 0, read(tile, weights, strip * LANES), 0)
            terms += weight * exp2(maximum(log2(minimum(least / cost, 1)) * exponent, -500))
            mass += weight
        result[row] = least * (total(terms) / total(mass)) ** (-1 / exponent) if total(terms) > 0 else 0
    return result


@kernel
def _spanning_tree(tile: Floats, rows: Floats, cores: Floats, manhattan: bool) -> tuple[Integers, Floats]:
    """Prim's method: for each row but the first, its parent and the reach to it.

    Many reaches are equal, and which rows are inner depends on the choice among them. Here the shorter distance
    wins, which `trees.single_linkage` cannot promise.
    """
    size = len(tile) * LANES
    reaches, lengths, sources = np.full(size, np.inf), np.full(size, np.inf), np.zeros(size)
    # Infinite for the rows that are in the tree, so that no edge to them is ever better.
    floors = np.full(size, np.inf)
    parents, costs, newest = np.zeros(len(rows), np.int64), np.zeros(len(rows)), 0
    for row in range(1, len(rows)):
        floors[row] = cores[row]
    for _ in range(1, len(rows)):
        least = shortest = splat(tile, np.inf)
        place = splat(tile, 0)
        for strip in range(len(tile)):
            first, length = strip * LANES, distance_to_one(tile, strip, rows, newest, manhattan)
            reach = maximum(maximum(length, cores[newest]), load(floors, first))
            known, known_length = load(reaches, first), load(lengths, first)
            better = where(reach == known, length - known_length, reach - known) < 0
            reach, length = where(better, reach, known), where(better, length, known_length)
            store(reach, reaches, first)
            store(length, lengths, first)
            store(where(better, newest, load(sources, first)), sources, first)
            better = where(reach == least, length - shortest, reach - least) < 0
            least, shortest = where(better, reach, least), where(better, length, shortest)
            place = where(better, places_from(first), place)
        shortest = where(least == smallest(least), shortest, np.inf)
        newest = int(smallest(where(shortest == smallest(shortest), place, np.inf)))
        parents[newest], costs[newest] = sources[newest], reaches[newest]
        floors[newest] = reaches[newest] = np.inf
    return parents, costs


@kernel
def _least_reaches(
    tile: Floats, rows: Floats, cores: Floats, codes: Integers, manhattan: bool, start: int, stop: int
) -> Floats:
    """From each of these rows to any row of another cluster."""
    result = np.empty(stop - start)
    for row in range(start, stop):
        least = splat(tile, np.inf)
        for strip in range(len(tile)):
            first = strip * LANES
            reach = maximum(distance_to_one(tile, strip, rows, row, manhattan), read(tile, cores, first))
            reach = where(read(tile, codes, first) == codes[row], np.inf, reach)
            least = minimum(least, where(places_from(first) < len(rows), reach, np.inf))
        result[row - start] = max(smallest(least), cores[row])
    return result
