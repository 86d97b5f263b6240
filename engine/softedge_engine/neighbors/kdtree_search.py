"""Exact nearest neighbours in a k-d tree, among the points that a query may join.

A pack of queries walks the tree together, so each leaf is fetched once for all that need it. With many
features nothing is pruned and this becomes a blocked scan of all pairs. Of tied points, the first found stays.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.kdtree import STACK_DEPTH, KdTree, box_costs, in_tasks
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import LANES, measure, new_tile
from softedge_engine.simd.vector import Pack, bits, load, lowest_bit, maximum, smallest, store, where

MIXED = -1.0
"""The tag of a node whose points have several."""

_BOUND, _TAG, _SCALE, _FLOOR, _FOUND, _FOUND_COST = range(6)


class NearestSearch(NamedTuple):
    """Joining two points costs their distance (squared, unless `manhattan`) over the sum of their scales.

    Scales of 1/2 give the distance itself, and scales of 1 / (2 * size) give Ward's cost.
    """

    tree: KdTree
    manhattan: bool
    lower_tags_only: bool
    """A point may join those with a lower tag than its own; otherwise, those with any other tag.
    Only the second kind of search can be `manhattan`."""
    tags: Floats
    scales: Floats
    node_tags: Floats
    """A tag that a query may join if it may join any point below the node."""
    node_scales: Floats
    """The largest scale below the node."""
    costs: Floats
    """A query brings the cost to beat, and leaves a lower bound, which is exact if it may join its `nearest`."""
    nearest: Integers
    floors: Floats = np.empty(0)
    """If given, the distance between two points is at least the floor of each: HDBSCAN's mutual reachability."""
    node_floors: Floats = np.empty(0)
    """The least floor below the node."""


class Scratch(NamedTuple):
    rows: Floats
    strip: Floats
    """The queries twice: as rows to measure against a leaf, and as a strip to measure against a box."""
    packs: Floats
    """Their `_BOUND`, `_TAG`, `_SCALE`, `_FLOOR` and the slot `_FOUND` at `_FOUND_COST`."""
    distances: Floats
    stack: Integers
    """Nodes to visit, each with the lanes that will."""


def search_among_all(tree: KdTree, scales: Floats, manhattan: bool) -> NearestSearch:
    """Every point has a tag of its own, and may join any other."""
    count, nodes, slots = len(scales), len(tree.low), len(tree.tile) * LANES
    tags, slot_scales = np.arange(slots, dtype=np.float64), np.empty(slots)
    tags[count:], slot_scales[:count], slot_scales[count:] = count - 1, scales, scales[-1]
    node_tags, node_scales, costs = np.full(nodes, MIXED), np.full(nodes, scales.max()), np.full(count, np.inf)
    return NearestSearch(tree, manhattan, False, tags, slot_scales, node_tags, node_scales, costs, np.arange(count))


def search_all(search: NearestSearch, queries: Integers) -> None:
    """Update `costs` and `nearest` for these slots, which are in order."""
    in_tasks(search.tree, len(queries), lambda start, stop: _search_packs(search, queries[start:stop]))


@kernel
def new_scratch(tile: Floats) -> Scratch:
    features, like = tile.shape[1], tile[0, 0]
    strip, packs, distances = new_tile(like, 1, features), new_tile(like, 1, _FOUND_COST + 1), new_tile(like, 1, LANES)
    return Scratch(np.empty((LANES, features)), strip, packs, distances, np.empty((STACK_DEPTH, 2), np.int64))


@kernel
def _search_packs(search: NearestSearch, queries: Integers) -> None:
    scratch = new_scratch(search.tree.tile)
    for first in range(0, len(queries), LANES):
        pack, previous = queries[first : first + LANES], queries[max(first - 1, 0)]
        # A cluster that goes on from the pack before need only beat what it found there.
        tag, cost = search.tags[previous], search.costs[previous]
        for slot in pack:
            search.costs[slot] = min(search.costs[slot], cost if search.tags[slot] == tag else np.inf)
        search_pack(search, pack, scratch)


@routine
def search_pack(search: NearestSearch, queries: Integers, scratch: Scratch) -> int:
    """Search for at most a pack of slots, and return how many leaves that took."""
    tree, packs, stack = search.tree, scratch.packs, scratch.stack
    alone = len(queries) == 1 and search.lower_tags_only
    for lane in range(len(queries)):
        slot = queries[lane]
        packs[0, _BOUND, lane], packs[0, _TAG, lane] = search.costs[slot], search.tags[slot]
        packs[0, _SCALE, lane], packs[0, _FOUND_COST, lane] = search.scales[slot], -1
        if len(search.floors):
            packs[0, _FLOOR, lane] = search.floors[slot]
        for feature in range(tree.tile.shape[1]):
            value = tree.tile[slot // LANES, feature, slot % LANES]
            scratch.rows[lane, feature] = scratch.strip[0, feature, lane] = value
    stack[0, 0], stack[0, 1], depth, scanned = 1, (1 << len(queries)) - 1, 1, 0
    while depth:
        depth -= 1
        node, lanes = stack[depth, 0], stack[depth, 1]
        lanes &= _one_needs(search, node, scratch) if alone else _pack_needs(search, node, scratch)
        if lanes and node >= len(tree.tile):
            _scan(search, tree.starts[node], lanes, scratch)
            scanned += 1
        elif lanes:
            axis = tree.axes[node]
            right = bits(load(scratch.strip, 0, axis) > tree.high[2 * node, axis])
            side = (right >> lowest_bit(lanes)) & 1
            # All follow the first query, but for those that have found nothing yet and lie on the other side.
            strays = lanes & (right ^ -side) & bits(load(packs, 0, _BOUND) == np.inf)
            stack[depth, 0], stack[depth, 1] = 2 * node + side, strays
            depth += strays != 0
            stack[depth, 0], stack[depth, 1] = 2 * node + 1 - side, lanes
            stack[depth + 1, 0], stack[depth + 1, 1] = 2 * node + side, lanes ^ strays
            depth += 1 + (lanes != strays)
    for lane in range(len(queries)):
        slot, bound = queries[lane], packs[0, _BOUND, lane]
        search.costs[slot] = bound
        search.nearest[slot] = int(packs[0, _FOUND, lane]) if packs[0, _FOUND_COST, lane] == bound else slot
    return scanned


@inlined
def _one_needs(search: NearestSearch, node: int, scratch: Scratch) -> int:
    """`_pack_needs` without the idle lanes, for the lone queries that follow each merge of two centres."""
    tree, packs, total = search.tree, scratch.packs, 0.0
    for feature in range(tree.tile.shape[1]):
        value = scratch.rows[0, feature]
        gap = value - min(max(value, tree.low[node, feature]), tree.high[node, feature])
        total += gap * gap
    near = total < packs[0, _BOUND, 0] * (packs[0, _SCALE, 0] + search.node_scales[node])
    return int(near & (search.node_tags[node] < packs[0, _TAG, 0]))


@inlined
def _pack_needs(search: NearestSearch, node: int, scratch: Scratch) -> int:
    """The lanes whose query could find a cheaper point below the node."""
    packs, total = scratch.packs, box_costs(search.tree, node, scratch.strip, 0, search.manhattan)
    if len(search.floors):
        total = maximum(maximum(total, search.node_floors[node]), load(packs, 0, _FLOOR))
    near = bits(total < load(packs, 0, _BOUND) * (load(packs, 0, _SCALE) + search.node_scales[node]))
    tags, tag = load(packs, 0, _TAG), search.node_tags[node]
    return int(near & (bits(tags > tag) if search.lower_tags_only else ~bits(tags == tag)))


@inlined
def _scan(search: NearestSearch, strip: int, lanes: int, scratch: Scratch) -> None:
    """Measure a leaf against the queries in `lanes`, a run of neighbouring lanes at a time."""
    packs = scratch.packs
    while lanes:
        first = lowest_bit(lanes)
        stop = first + lowest_bit(~(lanes >> first))
        lanes &= -1 << stop
        measure(search.tree.tile, strip, scratch.rows, first, stop, search.manhattan, scratch.distances)
        for lane in range(first, stop):
            bound, tag, tags = packs[0, _BOUND, lane], packs[0, _TAG, lane], load(search.tags, strip * LANES)
            distances = load(scratch.distances, 0, lane - first)
            if len(search.floors):
                distances = maximum(maximum(distances, load(search.floors, strip * LANES)), packs[0, _FLOOR, lane])
            if search.lower_tags_only:
                distances = where(tags < tag, distances, np.inf)
            else:
                distances = where(tags == tag, np.inf, distances)
            scales = load(search.scales, strip * LANES) + packs[0, _SCALE, lane]
            if bits(distances < scales * bound):
                _improve(strip, distances / scales, lane, packs)


@inlined
def _improve(strip: int, costs: Pack, lane: int, packs: Floats) -> None:
    cost = smallest(costs)
    if cost < packs[0, _BOUND, lane]:
        # Queries with one tag are one cluster, which needs only the cheapest of their joins.
        together = load(packs, 0, _TAG) == packs[0, _TAG, lane]
        store(where(together, cost, load(packs, 0, _BOUND)), packs, 0, _BOUND)
        packs[0, _FOUND, lane], packs[0, _FOUND_COST, lane] = strip * LANES + lowest_bit(bits(costs == cost)), cost
