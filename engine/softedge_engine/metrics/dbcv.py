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
from softedge_engine.neighbors.kdtree import build, least_below
from softedge_engine.neighbors.kdtree_search import MIXED, search_all, search_among_all
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.argmin import earliest, no_least, with_pack
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import LANES, as_tile, distance_to_one
from softedge_engine.simd.vector import load, maximum, minimum, read, smallest, splat, sqrt, store, total, where

_MOST_ROWS, _MOST_WORK = 10_000, 2 * 10**9
"""Rows, and rows squared times features, that take a fraction of a second."""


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
    halves = round(2 * power * points.features)
    rows, part = points.space.apply(take(points.blocks, chosen).astype(np.float64)), grouping.only(chosen)
    clusters = parallel_map(
        lambda members: _inner(rows[members], part.weights[members], manhattan, halves),
        np.split(part.order(), np.cumsum(part.sizes)[:-1]),
    )
    sparseness = np.array([cluster.sparseness for cluster in clusters]) ** power
    separation = _separations(clusters, manhattan) ** power
    larger = np.maximum(separation, sparseness)
    counts = (larger > 0) & (grouping.masses > grouping.unit)
    scores = np.divide(separation - sparseness, larger, out=np.zeros(len(larger)), where=counts)
    return float(scores @ grouping.masses / grouping.weights.sum())


def _inner(rows: Floats, weights: Floats, manhattan: bool, halves: int) -> _Inner:
    """Repeated rows are one row with their summed weight. The tree is the same in any input order."""
    rows, kinds = np.unique(rows, axis=0, return_inverse=True)
    if len(rows) == 1:
        return _Inner(rows, np.zeros(1), 0.0)
    masses = np.asarray(np.bincount(kinds.ravel(), weights / weights.max()), np.float64)
    cores = _core_costs(as_tile(rows := frozen(rows), np.arange(len(rows))), rows, masses, halves, manhattan)
    # Rounding error must not decide among equally dense rows.
    fractions, exponents = np.frexp(cores)
    cores = np.ldexp(fractions.round(11), exponents)
    densest_first = np.argsort(cores, kind="stable")
    rows, cores = frozen(rows[densest_first]), cores[densest_first]
    parents, costs = _spanning_tree(as_tile(rows, np.arange(len(rows))), rows, cores, manhattan)
    is_inner = np.bincount(parents[1:], minlength=len(rows)) + (np.arange(len(rows)) > 0) > 1
    inner_edges = costs[1:][is_inner[1:] & is_inner[parents[1:]]]
    # A tree too small to have inner rows or edges is taken whole.
    kept = is_inner if is_inner.any() else slice(None)
    return _Inner(rows[kept], cores[kept], float((inner_edges if len(inner_edges) else costs[1:]).max()))


def _separations(clusters: list[_Inner], manhattan: bool) -> Floats:
    """Each row searches for the nearest of another cluster, as for a spanning tree."""
    sizes = [len(cluster.rows) for cluster in clusters]
    tree, order = build(np.concatenate([cluster.rows for cluster in clusters]))
    padded = np.pad(order, (0, -len(order) % LANES), "edge")
    codes = np.repeat(np.arange(len(clusters), dtype=np.float64), sizes)[padded]
    cores = np.concatenate([cluster.core_costs for cluster in clusters])[padded]
    lowest = least_below(tree, codes)
    search = search_among_all(tree, np.broadcast_to(0.5, len(order)), manhattan)._replace(
        tags=codes,
        node_tags=np.where(lowest == -least_below(tree, -codes), lowest, MIXED),
        floors=cores,
        node_floors=least_below(tree, cores),
    )
    search_all(search, np.arange(len(order)))
    separations = np.full(len(clusters), np.inf)
    np.minimum.at(separations, codes[: len(order)].astype(np.int64), search.costs)
    return separations


@kernel
def _core_costs(tile: Floats, rows: Floats, weights: Floats, halves: int, manhattan: bool) -> Floats:
    """The power mean, with the power -`halves` / 2, of each row's costs to the others."""
    result, costs = np.empty(len(rows)), np.empty((len(tile), LANES))
    # Arithmetic near underflow is many times slower, and terms this small change nothing.
    tiny = 2.0 ** (-1000 / max(halves, 2))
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
            ratio = maximum(minimum(least / cost, 1), tiny)
            term, left = weight * sqrt(ratio) if halves & 1 else weight, halves >> 1
            while left:
                term, ratio, left = term * ratio if left & 1 else term, ratio * ratio, left >> 1
            terms += term
            mass += weight
        result[row] = least * (total(terms) / total(mass)) ** (-2 / halves) if total(terms) > 0 else 0
    return result


@kernel
def _spanning_tree(tile: Floats, rows: Floats, cores: Floats, manhattan: bool) -> tuple[Integers, Floats]:
    """Prim's method: for each row but the first, its parent and the reach to it.

    Many reaches are equal, and which rows are inner depends on the choice among them. The earlier row wins. With the
    densest first, stray rows hang from the cluster's core and not from each other, so they stay leaves.
    """
    size = len(tile) * LANES
    # Floors are infinite for the rows that are in the tree, so that no edge to them is ever better.
    reaches, floors, sources = np.full(size, np.inf), np.full(size, np.inf), np.zeros(size)
    parents, costs, newest, waiting = np.zeros(len(rows), np.int64), np.zeros(len(rows)), 0, 1
    for row in range(1, len(rows)):
        floors[row] = cores[row]
    for _ in range(1, len(rows)):
        least = no_least(tile)
        while floors[waiting] == np.inf:
            waiting += 1
        for strip in range(waiting // LANES, len(tile)):
            first, length = strip * LANES, distance_to_one(tile, strip, rows, newest, manhattan)
            reach = maximum(maximum(length, cores[newest]), load(floors, first))
            known, source = load(reaches, first), load(sources, first)
            store(where(reach < known, newest, where(reach > known, source, minimum(source, newest))), sources, first)
            store(minimum(reach, known), reaches, first)
            least = with_pack(least, minimum(reach, known), first)
        newest, cost = earliest(least)
        parents[newest], costs[newest] = sources[newest], cost
        floors[newest] = reaches[newest] = np.inf
    return parents, costs
