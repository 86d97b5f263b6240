"""Single linkage in memory linear in the rows: the minimum spanning tree, by Borůvka's method on a k-d tree.

In each round every component joins its nearest other. A row looks first in the list of its nearest neighbours, and
searches the tree only if the bound that this leaves could still beat its component's best edge.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.kdtree import least_below
from softedge_engine.neighbors.kdtree_search import MIXED, NearestSearch, search_all, search_among_all
from softedge_engine.neighbors.knn import Neighbors, nearest_neighbors
from softedge_engine.neighbors.knn_wide import Sketch, WideSearch, search_wide
from softedge_engine.progress import stage
from softedge_engine.simd.jit import kernel, routine
from softedge_engine.simd.tiles import LANES
from softedge_engine.simd.vector import load, smallest
from softedge_engine.trees.dendrogram import find_root
from softedge_engine.trees.distances import RowDistances, from_costs
from softedge_engine.trees.records import Merges

LISTED_NEIGHBORS = 5
"""A longer list spares more searches, but takes longer to make."""
_WIDE_FEATURES = 14
"""In fewer, the bound that a component's rows share saves more than rounded products do."""


class _Components(NamedTuple):
    """By component number, which is the tag of its slots."""

    sizes: Integers
    costs: Floats
    slots: Integers
    """With `costs`, the cheapest known edge to another component."""


def link_single(distances: RowDistances) -> Merges:
    with stage("finding neighbours", 0, 0.4):
        neighbors = nearest_neighbors(distances.rows, LISTED_NEIGHBORS, distances.metric == "manhattan")
    with stage("joining components", 0.4, 1):
        left, right, costs = spanning_tree(neighbors, distances.metric == "manhattan")
    return Merges(neighbors.order[left], neighbors.order[right], from_costs(costs, distances.metric))


def spanning_tree(neighbors: Neighbors, manhattan: bool, floors: Floats | None = None) -> Merges:
    """The edges between slots with their costs, cheapest first. No edge costs less than the floor of either end."""
    count, tree = len(neighbors.order), neighbors.tree
    search = search_among_all(tree, np.broadcast_to(0.5, count), manhattan)
    search.costs[:] = 0 if floors is None else floors
    if floors is not None:
        floors = np.pad(floors, (0, len(search.tags) - count), "edge")
        search = search._replace(floors=floors, node_floors=least_below(tree, floors))
    components = _Components(np.ones(count, np.int64), np.empty(count), np.arange(count))
    edges, left, share = Merges.for_rows(count), count, 0.0
    while left > 1:
        with stage("joining components", share, share := share + (1 - share) / 3):
            _consult_lists(search, neighbors.slots, neighbors.costs)
            queries = _next_queries(search, components, left)
            _search(search, neighbors.sketch, queries)
            left = _join(search, queries, components, left, edges)
    return edges.reordered(np.argsort(edges.heights))


def _search(search: NearestSearch, sketch: Sketch | None, queries: Integers) -> None:
    if sketch is None or sketch.exact.shape[1] < _WIDE_FEATURES:
        search_all(search, queries)
        return
    count = len(search.costs)
    nearest, costs = np.arange(count, dtype=np.int32).reshape(count, 1), search.costs.reshape(count, 1)
    floors = search.floors if len(search.floors) else np.zeros(count)
    search_wide(WideSearch(search.tree, sketch, search.tags, search.node_tags, floors, nearest, costs), queries)
    search.nearest[queries] = nearest[queries, 0]


@kernel
def _consult_lists(search: NearestSearch, slots: Integers, costs: Floats) -> None:
    """Any row that is not listed costs at least as much as the last that is. So a listed one at no more is nearest."""
    tags, floors, nearest = search.tags, search.floors, search.nearest
    for slot in range(len(slots)):
        bound, unlisted = search.costs[slot], costs[slot, -1]
        if bound > unlisted or tags[np.uint64(nearest[slot])] != tags[slot]:
            continue
        best, nearest[slot] = np.inf, slot
        for place in range(slots.shape[1]):
            other = np.uint64(slots[slot, place])
            cost = max(costs[slot, place], floors[slot], floors[other]) if len(floors) else costs[slot, place]
            if tags[other] != tags[slot] and cost < best and cost <= unlisted:
                best, nearest[slot] = cost, other
            if best <= max(bound, costs[slot, place]):
                break
        search.costs[slot] = min(best, unlisted)


@routine
def _offer_edges(search: NearestSearch, slots: Integers, components: _Components) -> None:
    for slot in slots:
        at = np.uint64(slot)
        component, cost = np.uint64(search.tags[at]), search.costs[at]
        better = (search.nearest[at] != slot) & (cost < components.costs[component])
        components.costs[component] = cost if better else components.costs[component]
        components.slots[component] = slot if better else components.slots[component]


@kernel
def _join(search: NearestSearch, queries: Integers, components: _Components, left: int, merges: Merges) -> int:
    """Add each component's best edge, number the new components, and return how many there are."""
    tags, done, parents = search.tags, len(search.nearest) - left, np.arange(left)
    sizes, costs, slots = components
    _offer_edges(search, queries, components)
    for component in range(left):
        if costs[component] >= 0 and done < len(merges.heights):
            start = np.uint64(slots[component])
            end = np.uint64(search.nearest[start])
            first, second = find_root(parents, component), find_root(parents, int(tags[end]))
            parents[max(first, second)] = min(first, second)
            # An edge that closes a loop is written over, which leaves the processor no branch to guess.
            merges.left[done], merges.right[done], merges.heights[done] = start, end, costs[component]
            done += first != second
    numbers, found = np.empty(left, np.int64), 0
    for component in range(left):
        numbers[component], size, sizes[component] = found, sizes[component], 0
        number = numbers[component] = numbers[parents[component]]
        sizes[number] += size
        found += number == found
    for slot in range(len(tags)):
        tags[slot] = numbers[np.uint64(tags[slot])]
    return found


@kernel
def _next_queries(search: NearestSearch, components: _Components, left: int) -> Integers:
    """The slots that must search, each with its component's best edge as the cost to beat."""
    tree, tags, node_tags, nearest = search.tree, search.tags, search.node_tags, search.nearest
    for node in range(len(node_tags) - 1, 0, -1):
        if node >= len(tree.tile):
            strip = load(tags, tree.starts[node] * LANES)
            first, second = smallest(strip), -smallest(-strip)
        else:
            first, second = node_tags[2 * node], node_tags[2 * node + 1]
        node_tags[node] = first if first == second else MIXED
    largest = 0
    for component in range(left):
        components.costs[component] = np.inf
        largest = component if components.sizes[component] > components.sizes[largest] else largest
    # The largest component need not search, since the others will reach it.
    components.costs[largest] = -1
    slots, found = np.empty(len(nearest), np.int64), 0
    for slot in range(len(nearest)):
        slots[found] = slot
        found += tags[np.uint64(nearest[slot])] != tags[slot]
    _offer_edges(search, slots[:found], components)
    found = 0
    for slot in range(len(nearest)):
        limit, cost = components.costs[np.uint64(tags[slot])], search.costs[slot]
        slots[found], search.costs[slot] = slot, max(cost, limit)
        found += cost < limit
    return slots[:found]
