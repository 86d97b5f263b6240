"""Ward, centroid and median linkage in memory linear in the rows: the clusters' centres live in a k-d tree.

Each cluster keeps a lower bound on the cost of joining an older one, which covers every pair once. The least
bound is either exact, and that pair merges, or is made exact by a search. This holds under inversions too.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.kdtree import KdTree, build
from softedge_engine.neighbors.kdtree_search import NearestSearch, new_scratch, search_all, search_pack
from softedge_engine.progress import report, stage
from softedge_engine.simd.jit import inlined, kernel, routine
from softedge_engine.simd.tiles import LANES
from softedge_engine.simd.vector import bits, load, lowest_bit, smallest
from softedge_engine.specs.trees import Linkage
from softedge_engine.trees.records import Merges
from softedge_engine.trees.ward_rounds import merge_mutual_pairs

_WORK_PER_CALL = 1 << 22
"""Multiplications between two chances to report progress or stop."""
_REBUILD_SHARE = 0.7
"""The k-d tree is built anew when this share of its clusters is left, which keeps the total cost n log n."""
_FEW_CLUSTERS = 400
"""So few are searched quickly in any tree."""


class _Clusters(NamedTuple):
    """By slot. A cluster's tag is its time of birth, and infinity once it is gone."""

    search: NearestSearch
    sizes: Floats
    members: Integers
    """One row of each cluster."""
    node_costs: Floats
    """The least cost below each node, which makes the tree a priority queue as well."""


def link_centers(rows: Floats, sizes: Floats, linkage: Linkage) -> Merges:
    count, merges = len(rows), Merges.for_rows(len(rows))
    centers, sizes, members = (
        merge_mutual_pairs(rows, sizes, merges) if linkage == "ward" else (rows, sizes, np.arange(count))
    )
    with stage("merging", 1 - len(centers) / count, 1):
        _merge_in_order(_arrange(centers, sizes, members, linkage)[0], linkage, merges)
    if linkage == "ward":
        merges = merges.reordered(np.argsort(merges.heights, kind="stable"))
    return merges._replace(heights=np.sqrt(merges.heights))


def _merge_in_order(clusters: _Clusters, linkage: Linkage, merges: Merges) -> None:
    count, everyone = len(merges.heights) + 1, np.arange(len(clusters.sizes))
    clusters.search.tags[everyone], done = everyone, count - len(everyone)
    _summarise_all(clusters)
    with stage("finding neighbours", 0, 0.2):
        search_all(clusters.search, everyone)
    _summarise_all(clusters)
    with stage("merging", 0.2, 1):
        while done < count - 1:
            # Gone clusters still take time to scan, and moved centres widen the boxes.
            rebuild_at = count - max(int((count - done) * _REBUILD_SHARE) - _FEW_CLUSTERS, 1)
            while done < rebuild_at:
                done = _merge_some(clusters, linkage == "ward", linkage == "median", merges, done, rebuild_at)
                report(1 - ((count - done) / len(everyone)) ** 2)
            if done < count - 1:
                clusters = _rebuilt(clusters, linkage)


def _arrange(centers: Floats, sizes: Floats, members: Integers, linkage: Linkage) -> tuple[_Clusters, Integers]:
    tree, order = build(centers)
    slots, sizes = len(tree.tile) * LANES, sizes[order]
    tags, costs = np.full((2, slots), np.inf)
    scales = np.full(slots, 0.5)
    if linkage == "ward":
        scales[: len(sizes)] /= sizes
    node_tags, node_scales, node_costs = np.empty((3, len(tree.low)))
    search = NearestSearch(tree, False, True, tags, scales, node_tags, node_scales, costs, np.arange(slots))
    return _Clusters(search, sizes, members[order], node_costs), order


def _rebuilt(old: _Clusters, linkage: Linkage) -> _Clusters:
    alive = np.flatnonzero(old.search.tags < np.inf)
    centers = np.ascontiguousarray(old.search.tree.tile[alive // LANES, :, alive % LANES])
    new, order = _arrange(centers, old.sizes[alive], old.members[alive], linkage)
    sources, slots = alive[order], np.arange(len(alive))
    moved_to = np.full(len(old.search.tags), -1)
    moved_to[sources] = slots
    nearest = moved_to[old.search.nearest[sources]]
    new.search.nearest[: len(alive)] = np.where(nearest < 0, slots, nearest)
    new.search.tags[: len(alive)], new.search.costs[: len(alive)] = old.search.tags[sources], old.search.costs[sources]
    _summarise_all(new)
    return new


@kernel
def _summarise_all(clusters: _Clusters) -> None:
    for node in range(len(clusters.node_costs) - 1, 0, -1):
        _summarise(clusters, node)


@inlined
def _summarise(clusters: _Clusters, node: int) -> bool:
    """Take a node's least tag, least cost and largest scale from what lies below it. True if any changed."""
    search, costs = clusters.search, clusters.node_costs
    tags, scales = search.node_tags, search.node_scales
    if node >= len(search.tree.tile):
        slot = search.tree.starts[node] * LANES
        tag, cost = smallest(load(search.tags, slot)), smallest(load(search.costs, slot))
        scale = -smallest(-load(search.scales, slot))
    else:
        left, right = 2 * node, 2 * node + 1
        tag, cost = min(tags[left], tags[right]), min(costs[left], costs[right])
        scale = max(scales[left], scales[right])
    changed = (tags[node] != tag) | (costs[node] != cost) | (scales[node] != scale)
    tags[node], costs[node], scales[node] = tag, cost, scale
    return bool(changed)


@inlined
def _summarise_above(clusters: _Clusters, slot: int) -> None:
    node = clusters.search.tree.leaves[slot // LANES]
    while node and _summarise(clusters, node):
        node //= 2


@inlined
def _cheapest(clusters: _Clusters) -> int:
    search, costs, node = clusters.search, clusters.node_costs, 1
    while node < len(search.tree.tile):
        node = 2 * node + (costs[2 * node + 1] < costs[2 * node])
    slot = search.tree.starts[node] * LANES
    return int(slot + lowest_bit(bits(load(search.costs, slot) == costs[node])))


@kernel
def _merge_some(clusters: _Clusters, ward: bool, median: bool, merges: Merges, done: int, stop: int) -> int:
    search, sizes, members, _ = clusters
    query, scratch, work = np.empty(1, np.int64), new_scratch(search.tree.tile), 0
    while done < stop and work < _WORK_PER_CALL:
        slot = _cheapest(clusters)
        other = search.nearest[slot]
        if search.tags[other] < search.tags[slot]:
            merges.left[done], merges.right[done] = members[slot], members[other]
            merges.heights[done] = search.costs[slot]
            done += 1
            if sizes[other] > sizes[slot]:
                slot, other = other, slot
            sizes[slot] += sizes[other]
            _move_center(search.tree, slot, other, 0.5 if median else sizes[other] / sizes[slot])
            search.tags[slot], search.scales[slot] = len(merges.heights) + done, 0.5 / sizes[slot] if ward else 0.5
            search.tags[other], search.costs[other], search.scales[other] = np.inf, np.inf, 0
            _summarise_above(clusters, other)
        query[0], search.costs[slot] = slot, np.inf
        work += (search_pack(search, query, scratch) + 1) * (scratch.rows.shape[1] + 32)
        _summarise_above(clusters, slot)
    return done


@routine
def _move_center(tree: KdTree, slot: int, towards: int, share: float) -> None:
    tile, low, high = tree.tile, tree.low, tree.high
    for feature in range(tile.shape[1]):
        value = tile[slot // LANES, feature, slot % LANES]
        value += (tile[towards // LANES, feature, towards % LANES] - value) * share
        tile[slot // LANES, feature, slot % LANES] = value
        node = tree.leaves[slot // LANES]
        while node and not low[node, feature] <= value <= high[node, feature]:
            low[node, feature], high[node, feature] = min(low[node, feature], value), max(high[node, feature], value)
            node //= 2
