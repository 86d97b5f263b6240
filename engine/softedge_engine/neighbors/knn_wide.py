"""Exact Euclidean neighbours among many features, where a k-d tree rules out few rows.

A float32 dot product takes a quarter of the time of a float64 distance. Less a margin for its rounding, it gives a
lower bound on the distance. Only a pair whose bound beats the query's last neighbour is then measured, so the result
is that of measuring them all.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.kdtree import STACK_DEPTH, KdTree, box_costs, in_tasks
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, LANES, new_tile
from softedge_engine.simd.vector import Pack, bits, load, lowest_bit, splat

_LEAST_FEATURES, _LEAST_VALUES = 6, 20_000
"""With fewer features the tree rules out enough, and with fewer values the search takes no time."""
_QUERIES = 2 * LANES
"""The rows in a pack of float32."""
_SCANNED_STRIPS = 4
"""The boxes within a node this small cost more to try than they save."""
_TINY = 1e-30
"""More than underflow can take from a sum of float32 products."""


class _Sketch(NamedTuple):
    """By slot, with spare ones to fill the last pack."""

    rows: Floats
    """In float32: centred, and scaled to at most 1."""
    halves: Floats
    """Half of each one's squared length, less the margin. Spare rows are infinitely far."""
    factor: float
    """From a squared distance to half of that between the scaled rows."""


def suits(rows: Floats) -> bool:
    return rows.shape[1] >= _LEAST_FEATURES and rows.size >= _LEAST_VALUES


def search_wide(tree: KdTree, rows: Floats, slots: Integers, costs: Floats) -> None:
    """Fill the lists of neighbours, which start at infinite costs. `rows` are by slot."""
    in_tasks(tree, len(rows), partial(_search_packs, tree, _sketch(rows), rows, slots, costs), _QUERIES)


def _sketch(rows: Floats) -> _Sketch:
    count, features = rows.shape
    center = np.median(rows[:: count // 64 + 1], axis=0)
    scale = 1 / max(float(np.maximum(rows.max(axis=0) - center, center - rows.min(axis=0)).max()), 1e-150)
    sketched = np.zeros((-(-count // _QUERIES) * _QUERIES, features), np.float32)
    sketched[:count] = (rows - center) * scale
    # Each product, each sum and the rounding of the rows themselves errs by under an epsilon of the squared lengths.
    margin = (features + 8) * float(np.finfo(np.float32).eps)
    halves = np.einsum("ij,ij->i", sketched, sketched, dtype=np.float64) * (1 - margin) / 2 - _TINY
    halves[count:] = np.inf
    return _Sketch(sketched, halves.astype(np.float32), scale * scale / 2)


@kernel
def _search_packs(
    tree: KdTree, sketch: _Sketch, rows: Floats, slots: Integers, costs: Floats, start: int, stop: int
) -> None:
    queries, limits = new_tile(sketch.halves, 1, rows.shape[1]), new_tile(sketch.halves, 1, 1)
    bounds, stack = np.empty(_QUERIES), np.empty(STACK_DEPTH, np.int64)
    for first in range(start, stop, _QUERIES):
        for lane in range(_QUERIES):
            bounds[lane] = limits[0, 0, lane] = np.inf if first + lane < len(rows) else -np.inf
            for feature in range(rows.shape[1]):
                queries[0, feature, lane] = sketch.rows[first + lane, feature]
        _search_pack(tree, sketch, rows, slots, costs, first, queries, limits, bounds, stack)


@routine
def _search_pack(
    tree: KdTree,
    sketch: _Sketch,
    rows: Floats,
    slots: Integers,
    costs: Floats,
    first: int,
    queries: Floats,
    limits: Floats,
    bounds: Floats,
    stack: Integers,
) -> None:
    """`bounds` holds the cost of each query's last neighbour, and `limits` the same in the terms of `_excesses`."""
    home, strips, stack[0], depth = first // LANES, len(tree.tile), 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        is_near = bits(box_costs(tree, node, tree.tile, home, EUCLIDEAN) < load(bounds, 0)) or bits(
            box_costs(tree, node, tree.tile, min(home + 1, strips - 1), EUCLIDEAN) < load(bounds, LANES)
        )
        last = node
        while last < strips:
            last = 2 * last + 1
        if is_near and tree.starts[last] - tree.starts[node] >= _SCANNED_STRIPS:
            side = int(rows[first, tree.axes[node]] > tree.high[2 * node, tree.axes[node]])
            stack[depth], stack[depth + 1] = 2 * node + 1 - side, 2 * node + side
            depth += 2
        elif is_near:
            for four in range(tree.starts[node] * LANES, (tree.starts[last] + 1) * LANES, 4):
                a, b, c, d = _excesses(sketch, queries, four)
                limit = load(limits, 0, 0)
                found = bits(a < limit), bits(b < limit), bits(c < limit), bits(d < limit)
                if found[0] | found[1] | found[2] | found[3]:
                    for step in range(4):
                        _measure(sketch, rows, slots, costs, first, found[step], four + step, limits, bounds)


@inlined
def _excesses(sketch: _Sketch, queries: Floats, four: int) -> tuple[Pack, Pack, Pack, Pack]:
    """To four rows: at most half the squared distance from each query, less the query's own of the `halves`."""
    rows, zero, at = sketch.rows, splat(queries, 0), np.uint64(four)
    second, third, fourth = at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)
    a = b = c = d = zero
    for feature in range(queries.shape[1]):
        value = load(queries, 0, feature)
        a += value * rows[at, feature]
        b += value * rows[second, feature]
        c += value * rows[third, feature]
        d += value * rows[fourth, feature]
    halves = sketch.halves
    return zero + halves[at] - a, zero + halves[second] - b, zero + halves[third] - c, zero + halves[fourth] - d


@routine
def _measure(
    sketch: _Sketch,
    rows: Floats,
    slots: Integers,
    costs: Floats,
    first: int,
    lanes: int,
    slot: int,
    limits: Floats,
    bounds: Floats,
) -> None:
    """Offer `slot` to the queries in `lanes`."""
    while lanes:
        lane = lowest_bit(lanes)
        query, cost, lanes = first + lane, 0.0, lanes & (lanes - 1)
        for feature in range(rows.shape[1]):
            gap = rows[np.uint64(query), feature] - rows[np.uint64(slot), feature]
            cost += gap * gap
        if cost < bounds[lane] and query != slot:
            insert(slots, costs, query, slot, cost)
            bounds[lane] = costs[query, -1]
            # Nothing beats a repeat.
            limits[0, 0, lane] = bounds[lane] * sketch.factor - sketch.halves[query] if bounds[lane] else -np.inf


@inlined
def insert(slots: Integers, costs: Floats, query: int, slot: int, cost: float) -> None:
    """Put a neighbour in its place in the query's list, and drop the last."""
    row, place, one = np.uint64(query), np.uint64(costs.shape[1] - 1), np.uint64(1)
    while place and costs[row, place - one] > cost:
        slots[row, place], costs[row, place] = slots[row, place - one], costs[row, place - one]
        place -= one
    slots[row, place], costs[row, place] = slot, cost
