"""Each row's k nearest other rows, exactly, in memory linear in the rows.

The rows of a leaf of the k-d tree search together: in their own leaf, then in the sibling of each ancestor in
turn (Friedman, Bentley and Finkel, 1977). In few features that takes O(n log n). In many, few boxes are too far, and
`knn_wide` makes the scan of the rest cheaper. Of tied neighbours, the first found stays.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.kdtree import STACK_DEPTH, KdTree, box_costs, build, in_tasks
from softedge_engine.neighbors.knn_wide import Sketch, WideSearch, insert, search_wide, sketch_of, suits
from softedge_engine.simd.argmin import places_from
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import LANES, copy_lanes, measure, new_tile
from softedge_engine.simd.vector import Pack, bits, load, lowest_bit, smallest, where


class Neighbors(NamedTuple):
    """Everything is by slot of the tree, an order in which near rows are near in memory too."""

    tree: KdTree
    order: Integers
    """The row in each slot."""
    slots: Integers
    """(rows, k): the neighbours, nearest first. A row is not its own neighbour, but its repeats are."""
    costs: Floats
    """Their squared Euclidean distances, or their Manhattan distances."""
    sketch: Sketch | None = None
    """If the rows are wide."""


def nearest_neighbors(rows: Floats, k: int, manhattan: bool = False) -> Neighbors:
    """Of scaled float64 rows. With too few rows for `k`, each gets all the others."""
    shape = len(rows), min(k, len(rows) - 1)
    found = Neighbors(*build(rows), np.zeros(shape, np.int32), np.full(shape, np.inf))
    if shape[1] and not manhattan and suits(rows):
        sketch, tags = sketch_of(rows[found.order]), np.arange(len(rows), dtype=np.float64)
        node_tags, floors = np.full(len(found.tree.low), -1.0), np.zeros(len(rows))
        search = WideSearch(found.tree, sketch, tags, node_tags, floors, found.slots, found.costs)
        search_wide(search, np.arange(len(rows)))
        return found._replace(sketch=sketch)
    if shape[1]:
        in_tasks(found.tree, len(rows), partial(_search_leaves, found.tree, manhattan, found.slots, found.costs))
    return found


@kernel
def _search_leaves(tree: KdTree, manhattan: bool, slots: Integers, costs: Floats, start: int, stop: int) -> None:
    like = tree.tile[0, 0]
    queries, distances, bounds = np.empty((LANES, tree.tile.shape[1])), new_tile(like, 1, LANES), np.empty(LANES)
    stack = np.empty(STACK_DEPTH, np.int64)
    for first in range(start, stop, LANES):
        copy_lanes(tree.tile, first // LANES, queries, 0)
        _search_leaf(tree, manhattan, slots, costs, first // LANES, queries, distances, bounds, stack)


@routine
def _search_leaf(
    tree: KdTree,
    manhattan: bool,
    slots: Integers,
    costs: Floats,
    home: int,
    queries: Floats,
    distances: Floats,
    bounds: Floats,
    stack: Integers,
) -> None:
    """`bounds` holds the cost of each query's k-th neighbour so far."""
    for lane in range(LANES):
        bounds[lane] = np.inf if home * LANES + lane < len(slots) else 0
    ancestor = stack[0] = tree.leaves[home]
    depth = 1
    while depth or ancestor > 1:
        if not depth:
            stack[0], depth, ancestor = ancestor ^ 1, 1, ancestor // 2
        depth -= 1
        node = stack[depth]
        lanes = bits(box_costs(tree, node, tree.tile, home, manhattan) < load(bounds, 0))
        if lanes and node < len(tree.tile):
            axis = tree.axes[node]
            side = int(queries[lowest_bit(lanes), axis] > tree.high[2 * node, axis])
            stack[depth], stack[depth + 1] = 2 * node + 1 - side, 2 * node + side
            depth += 2
            continue
        strip = tree.starts[node]
        while lanes:
            first = lowest_bit(lanes)
            stop = first + lowest_bit(~(lanes >> first))
            lanes &= -1 << stop
            measure(tree.tile, strip, queries, first, stop, manhattan, distances)
            for lane in range(first, stop):
                found, query = load(distances, 0, lane - first), home * LANES + lane
                if bits(found < bounds[lane]):
                    bounds[lane] = _keep_nearest(slots, costs, query, strip * LANES, found)


@inlined
def _keep_nearest(slots: Integers, costs: Floats, query: int, first: int, found: Pack) -> float:
    """Merge a leaf's distances into the query's list, least first, and return the cost of the last neighbour."""
    row, last = np.uint64(query), np.uint64(costs.shape[1] - 1)
    places = places_from(first)
    found = where(places < len(slots), where(places == query, np.inf, found), np.inf)
    while bits(found < costs[row, last]):
        cost = smallest(found)
        slot = first + lowest_bit(bits(found == cost))
        found = where(places == slot, np.inf, found)
        insert(slots, costs, query, slot, cost)
    return float(costs[row, last])
