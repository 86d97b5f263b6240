"""Single linkage in memory linear in the rows: the minimum spanning tree, by Borůvka's method on a k-d tree.

In each round every component joins its nearest other. A row searches again only if its last neighbour has
joined its own component and the bound that this left could still beat the component's best edge.
"""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.compiled import kernel, routine
from softedge_engine.progress import stage
from softedge_engine.simd import load, smallest
from softedge_engine.trees.dendrogram import find_root
from softedge_engine.trees.distances import LANES, RowDistances
from softedge_engine.trees.kdtree import build
from softedge_engine.trees.records import Merges
from softedge_engine.trees.search import Search, search_all

_MIXED = -1


def link_single(distances: RowDistances) -> Merges:
    count, metric = len(distances.rows), distances.metric
    tree, order = build(distances.rows)
    slots, nodes = len(tree.tile) * LANES, len(tree.low)
    tags, scales = np.minimum(np.arange(slots), count - 1.0), np.full(slots, 0.5)
    node_tags, node_scales = np.empty(nodes), np.full(nodes, 0.5)
    search = Search(
        tree, metric == "manhattan", False, tags, scales, node_tags, node_scales, np.zeros(count), np.arange(count)
    )
    merges, done, share = Merges.for_rows(count), 0, 0.0
    while done < count - 1:
        with stage("joining components", share, share := share + (1 - share) / 3):
            queries, resting = _open_round(search, count - done)
            search_all(search, queries)
            done = _join(search, count - done, resting, merges)
    left, right, costs = merges.reordered(np.argsort(merges.heights, kind="stable"))
    heights = np.sqrt(costs) if metric == "euclidean" else costs / 2 if metric == "cosine" else costs
    return Merges(order[left], order[right], heights)


@routine
def _best_edges(search: Search, costs: Floats, slots: Integers) -> None:
    """Each component's cheapest known edge to another. A slot's tag is its component's number."""
    for component in range(len(costs)):
        costs[component] = np.inf
    for slot in range(len(search.costs)):
        component = np.uint64(search.tags[slot])
        cost = search.costs[slot] if search.tags[np.uint64(search.nearest[slot])] != search.tags[slot] else np.inf
        if cost < costs[component]:
            costs[component], slots[component] = cost, slot


@kernel
def _open_round(search: Search, components: int) -> tuple[Integers, int]:
    """The slots that must search, and the largest component, which rests: the others will reach it."""
    tree, tags, node_tags, count = search.tree, search.tags, search.node_tags, len(search.costs)
    for node in range(len(node_tags) - 1, 0, -1):
        if node >= len(tree.tile):
            strip = load(tags, tree.starts[node] * LANES)
            first, second = smallest(strip), -smallest(-strip)
        else:
            first, second = node_tags[2 * node], node_tags[2 * node + 1]
        node_tags[node] = first if first == second else _MIXED
    limits, sizes, resting = np.empty(components), np.zeros(components, np.int64), 0
    for slot in range(count):
        sizes[np.uint64(tags[slot])] += 1
    for component in range(components):
        if sizes[component] > sizes[resting]:
            resting = component
    _best_edges(search, limits, sizes)
    limits[resting] = 0
    queries, found = np.empty(count, np.int64), 0
    for slot in range(count):
        limit = limits[np.uint64(tags[slot])]
        if search.costs[slot] < limit:
            search.costs[slot], queries[found] = limit, slot
            found += 1
    return queries[:found], resting


@kernel
def _join(search: Search, components: int, resting: int, merges: Merges) -> int:
    """Add the best edges, number the new components, and return how many merges are done."""
    tags, done = search.tags, len(search.costs) - components
    costs, slots, parents = np.empty(components), np.empty(components, np.int64), np.arange(components)
    _best_edges(search, costs, slots)
    for component in range(components):
        if component != resting:
            slot = slots[component]
            first, second = find_root(parents, component), find_root(parents, int(tags[search.nearest[slot]]))
            if first != second:
                parents[max(first, second)] = min(first, second)
                merges.left[done], merges.right[done] = slot, search.nearest[slot]
                merges.heights[done] = costs[component]
                done += 1
    numbers, found = slots, 0
    for component in range(components):
        is_root = parents[component] == component
        numbers[component] = found if is_root else numbers[parents[component]]
        found += is_root
    for slot in range(len(tags)):
        tags[slot] = numbers[np.uint64(tags[slot])]
    return done
