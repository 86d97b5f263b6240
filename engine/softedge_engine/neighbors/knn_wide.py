"""Exact Euclidean neighbours among many features, where a k-d tree rules out few rows.

A float32 dot product takes a quarter of the time of a float64 distance. Less a margin for its rounding, it gives a
lower bound on the distance. Only a pair whose bound beats the query's last neighbour is then measured, so the result
is that of measuring them all. The same search lists each row's neighbours, and finds the nearest row of another
component for a spanning tree.
"""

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


class Sketch(NamedTuple):
    """All by slot."""

    exact: Floats
    rows: Floats
    """In float32: centred, and scaled to at most 1."""
    halves: Floats
    """Half of each one's squared length, less the margin. Spare slots are infinitely far."""
    factor: float
    """From a squared distance to half of that between the scaled rows."""


class WideSearch(NamedTuple):
    """A query's neighbours are among the slots with another tag. No pair costs less than the floor of either."""

    tree: KdTree
    sketch: Sketch
    tags: Floats
    node_tags: Floats
    """The tag of all slots below a node, or one that no slot has."""
    floors: Floats
    slots: Integers
    costs: Floats
    """With `slots`, shaped (rows, neighbours): each query's list, which it brings and which the search improves."""


class _Queries(NamedTuple):
    """One pack, by lane."""

    slots: Integers
    exact: Floats
    sketched: Floats
    """With `exact`, as tiles."""
    tags: Floats
    bounds: Floats
    """The cost to beat."""
    limits: Floats
    """The same, in the terms of `_excesses`."""


def suits(rows: Floats) -> bool:
    return rows.shape[1] >= _LEAST_FEATURES and rows.size >= _LEAST_VALUES


def sketch_of(rows: Floats) -> Sketch:
    count, features = rows.shape
    center = np.median(rows[:: count // 64 + 1], axis=0)
    scale = 1 / max(float(np.maximum(rows.max(axis=0) - center, center - rows.min(axis=0)).max()), 1e-150)
    sketched = np.zeros((-(-count // LANES) * LANES, features), np.float32)
    sketched[:count] = (rows - center) * scale
    # Each product, each sum and the rounding of the rows themselves errs by under an epsilon of the squared lengths.
    margin = (features + 8) * float(np.finfo(np.float32).eps)
    halves = np.einsum("ij,ij->i", sketched, sketched, dtype=np.float64) * (1 - margin) / 2 - _TINY
    halves[count:] = np.inf
    return Sketch(rows, sketched, halves.astype(np.float32), scale * scale / 2)


def search_wide(search: WideSearch, queries: Integers) -> None:
    """Improve the lists of these slots, which are in order."""
    in_tasks(search.tree, len(queries), lambda start, stop: _search_packs(search, queries[start:stop]), _QUERIES)


@kernel
def _search_packs(search: WideSearch, slots: Integers) -> None:
    sketch, features, stack = search.sketch, search.tree.tile.shape[1], np.empty(STACK_DEPTH, np.int64)
    exact, sketched = new_tile(search.tags, 2, features), new_tile(sketch.halves, 1, features)
    tags, bounds, limits = np.empty(_QUERIES), np.empty(_QUERIES), new_tile(sketch.halves, 1, 1)
    for first in range(0, len(slots), _QUERIES):
        queries = _Queries(slots[first : first + _QUERIES], exact, sketched, tags, bounds, limits)
        for lane in range(_QUERIES):
            bounds[lane] = limits[0, 0, lane] = -np.inf
        for lane, slot in enumerate(queries.slots):
            tags[lane] = search.tags[slot]
            _update_bound(search, queries, lane)
            for feature in range(features):
                exact[lane // LANES, feature, lane % LANES] = sketch.exact[slot, feature]
                sketched[0, feature, lane] = sketch.rows[slot, feature]
        _search_pack(search, queries, stack)


@inlined
def _update_bound(search: WideSearch, queries: _Queries, lane: int) -> None:
    slot, sketch = queries.slots[lane], search.sketch
    bound = search.costs[slot, -1] if search.costs[slot, -1] > search.floors[slot] else -np.inf
    queries.bounds[lane], queries.limits[0, 0, lane] = bound, bound * sketch.factor - sketch.halves[slot]


@routine
def _search_pack(search: WideSearch, queries: _Queries, stack: Integers) -> None:
    tree, stack[0], depth = search.tree, 1, 1
    while depth:
        depth -= 1
        node = last = stack[depth]
        if not (_needs(search, queries, 0, node) or _needs(search, queries, 1, node)):
            continue
        while last < len(tree.tile):
            last = 2 * last + 1
        if tree.starts[last] - tree.starts[node] >= _SCANNED_STRIPS:
            side = int(queries.exact[0, tree.axes[node], 0] > tree.high[2 * node, tree.axes[node]])
            stack[depth], stack[depth + 1] = 2 * node + 1 - side, 2 * node + side
            depth += 2
            continue
        for four in range(tree.starts[node] * LANES, (tree.starts[last] + 1) * LANES, 4):
            a, b, c, d = _excesses(search.sketch, queries.sketched, four)
            limit = load(queries.limits, 0, 0)
            found = bits(a < limit), bits(b < limit), bits(c < limit), bits(d < limit)
            if found[0] | found[1] | found[2] | found[3]:
                for step in range(4):
                    if found[step]:
                        _measure(search, queries, found[step], four + step)


@inlined
def _needs(search: WideSearch, queries: _Queries, half: int, node: int) -> int:
    """The lanes of half a pack whose query could find a nearer row below the node."""
    near = bits(box_costs(search.tree, node, queries.exact, half, EUCLIDEAN) < load(queries.bounds, half * LANES))
    return int(near & ~bits(load(queries.tags, half * LANES) == search.node_tags[node]))


@inlined
def _excesses(sketch: Sketch, queries: Floats, four: int) -> tuple[Pack, Pack, Pack, Pack]:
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


@inlined
def _measure(search: WideSearch, queries: _Queries, lanes: int, slot: int) -> None:
    """Offer `slot` to the queries in `lanes`."""
    rows, tag = search.sketch.exact, search.tags[slot]
    lanes &= ~(bits(load(queries.tags, 0) == tag) | bits(load(queries.tags, LANES) == tag) << LANES)
    while lanes:
        lane = lowest_bit(lanes)
        query, cost, lanes = queries.slots[lane], 0.0, lanes & (lanes - 1)
        for feature in range(rows.shape[1]):
            gap = rows[np.uint64(query), feature] - rows[np.uint64(slot), feature]
            cost += gap * gap
        cost = max(cost, search.floors[query], search.floors[slot])
        if cost < queries.bounds[lane]:
            insert(search.slots, search.costs, query, slot, cost)
            _update_bound(search, queries, lane)


@inlined
def insert(slots: Integers, costs: Floats, query: int, slot: int, cost: float) -> None:
    """Put a neighbour in its place in the query's list, and drop the last."""
    row, place, one = np.uint64(query), np.uint64(costs.shape[1] - 1), np.uint64(1)
    while place and costs[row, place - one] > cost:
        slots[row, place], costs[row, place] = slots[row, place - one], costs[row, place - one]
        place -= one
    slots[row, place], costs[row, place] = slot, cost
