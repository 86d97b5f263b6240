"""Exact Euclidean neighbours among many features, where a k-d tree rules out few rows.

A dot product of rows rounded to 16-bit integers takes an eighth of the time of a float64 distance. Less a margin for
the rounding, it gives a lower bound on the distance. Only a pair whose bound beats the query's last neighbour is then
measured, so the result is that of measuring them all. The same search lists each row's neighbours, and finds the
nearest row of another component for a spanning tree.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.kdtree import STACK_DEPTH, KdTree, box_costs, in_tasks
from softedge_engine.simd.int16 import add_pair_products, as_floats
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import EUCLIDEAN, LANES, new_tile
from softedge_engine.simd.vector import Pack, bits, load, lowest_bit, minimum, splat

_LEAST_FEATURES, _LEAST_VALUES = 6, 20_000
"""With fewer features the tree rules out enough, and with fewer values the search takes no time."""
_QUERIES = 2 * LANES
"""The rows in a pack of float32."""
_LEAST_SCANNED, _MOST_SCANNED = 4, 64
"""The strips in a node whose own boxes are not tried. It grows while no box rules anything out."""
_LONGEST = 32_000
"""Of the rounded rows, so that their values fit in 16 bits and their products in 32."""
_SHARP = 50
"""A bound rules out nearly all that it could if a row's neighbours are this many margins away."""
_SAMPLE_ROWS = 256
"""Enough to place the centre and the radius, on which only the speed depends."""
_ROUNDING = 1e-6
"""More than float32 can take from the few steps that follow a product."""


class Sketch(NamedTuple):
    """All by slot."""

    exact: Floats
    rows: Floats
    """Centred, scaled and rounded: two features in the bits of each float32."""
    halves: Floats
    """Half of each one's squared length. Spare slots are infinitely far."""
    scale: float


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
    center = np.median(rows[:: count // _SAMPLE_ROWS + 1], axis=0)
    centered = rows - center
    lengths = np.sqrt(np.einsum("ij,ij->i", centered, centered)) + 1e-150
    radius = _radius(centered, lengths)
    # Pulling rows onto a ball brings no two further apart, so the bounds hold.
    centered *= (_LONGEST / np.maximum(lengths, radius))[:, None]
    rounded = np.zeros((-(-count // LANES) * LANES, features + features % 2), np.int16)
    rounded[:count, :features] = np.rint(centered, out=centered)
    halves = np.full(len(rounded), np.inf, np.float32)
    halves[:count] = np.einsum("ij,ij->i", centered, centered) * (1 - _ROUNDING) / 2
    return Sketch(rows, rounded.view(np.float32), halves, _LONGEST / radius)


def _radius(rows: Floats, lengths: Floats) -> float:
    """That which suits the most rows. Beyond it their bounds are weak, but a wide one leaves near rows few digits."""
    sample = np.arange(1, len(rows), len(rows) // _SAMPLE_ROWS + 1)
    gaps = np.linalg.norm(rows[sample] - rows[sample - 1], axis=1)
    widest, radii = gaps * _LONGEST / (_SHARP * np.sqrt(rows.shape[1])), np.append(lengths[sample], lengths.max())
    suited = ((lengths[sample, None] <= radii) & (radii <= widest[:, None])).sum(axis=0)
    return float(radii[suited == suited.max()].max())


def search_wide(search: WideSearch, queries: Integers) -> None:
    """Improve the lists of these slots, which are in order."""
    in_tasks(search.tree, len(queries), lambda start, stop: _search_packs(search, queries[start:stop]), _QUERIES)


@kernel
def _search_packs(search: WideSearch, slots: Integers) -> None:
    sketch, features, stack = search.sketch, search.tree.tile.shape[1], np.empty(STACK_DEPTH, np.int64)
    exact, sketched = new_tile(search.tags, 2, features), new_tile(sketch.halves, 1, sketch.rows.shape[1])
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
            for pair in range(sketch.rows.shape[1]):
                sketched[0, pair, lane] = sketch.rows[slot, pair]
        _search_pack(search, queries, stack)


@inlined
def _update_bound(search: WideSearch, queries: _Queries, lane: int) -> None:
    slot, sketch = queries.slots[lane], search.sketch
    bound = search.costs[slot, -1]
    if bound > search.floors[slot]:
        # Rounding moves each of two rows by at most half a unit in each feature.
        reach = np.sqrt(bound) * sketch.scale + np.sqrt(sketch.exact.shape[1])
        queries.bounds[lane], queries.limits[0, 0, lane] = bound, reach**2 * (0.5 + _ROUNDING) - sketch.halves[slot]
    else:
        queries.bounds[lane] = queries.limits[0, 0, lane] = -np.inf


@routine
def _search_pack(search: WideSearch, queries: _Queries, stack: Integers) -> None:
    tree, stack[0], depth, scanned = search.tree, 1, 1, _LEAST_SCANNED
    while depth:
        depth -= 1
        node = last = stack[depth]
        if not (_needs(search, queries, 0, node) or _needs(search, queries, 1, node)):
            scanned = _LEAST_SCANNED
            continue
        while last < len(tree.tile):
            last = 2 * last + 1
        if tree.starts[last] - tree.starts[node] >= scanned:
            side = int(queries.exact[0, tree.axes[node], 0] > tree.high[2 * node, tree.axes[node]])
            stack[depth], stack[depth + 1] = 2 * node + 1 - side, 2 * node + side
            depth += 2
            continue
        _scan(search, queries, tree.starts[node] * LANES, (tree.starts[last] + 1) * LANES)
        scanned = min(scanned + 1, _MOST_SCANNED)


@inlined
def _scan(search: WideSearch, queries: _Queries, start: int, stop: int) -> None:
    for four in range(start, stop, 4):
        a, b, c, d = _excesses(search.sketch, queries.sketched, four)
        limit = load(queries.limits, 0, 0)
        if bits(minimum(minimum(a, b), minimum(c, d)) < limit):
            found = bits(a < limit), bits(b < limit), bits(c < limit), bits(d < limit)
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
    """To four rows: half the squared distance from each query in the sketch, less the query's own of the `halves`."""
    rows, zero, at = sketch.rows, splat(queries, 0), np.uint64(four)
    second, third, fourth = at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)
    a = b = c = d = zero
    for pair in range(queries.shape[1]):
        value = load(queries, 0, pair)
        a, b = add_pair_products(a, value, rows[at, pair]), add_pair_products(b, value, rows[second, pair])
        c, d = add_pair_products(c, value, rows[third, pair]), add_pair_products(d, value, rows[fourth, pair])
    halves = sketch.halves
    return (
        halves[at] - as_floats(a),
        halves[second] - as_floats(b),
        halves[third] - as_floats(c),
        halves[fourth] - as_floats(d),
    )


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
