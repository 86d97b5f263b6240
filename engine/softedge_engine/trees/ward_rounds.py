"""A head start for Ward's linkage: merge all pairs of mutual nearest neighbours at once, round after round.

A Ward merge brings no other cluster closer, so such pairs would have merged anyway (Murtagh, 1983), and a round's
searches can run together. Ties and chains give few pairs a round; those are left to the merges one by one.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.neighbors.kdtree import build
from softedge_engine.neighbors.kdtree_search import search_all, search_among_all
from softedge_engine.progress import stage
from softedge_engine.trees.records import Merges

_LEAST_VALUES = 1 << 13
"""With fewer, merging one pair at a time is as quick."""
_LEAST_PAIRS = 8
"""A round that merges fewer than this, plus the share below, does not repay its search."""
_LEAST_SHARE = 0.01


class _Clusters(NamedTuple):
    centers: Floats
    sizes: Floats
    members: Integers
    costs: Floats
    """Of joining `nearest`; infinite where that is unknown."""
    nearest: Integers


def merge_mutual_pairs(rows: Floats, sizes: Floats, merges: Merges) -> tuple[Floats, Floats, Integers]:
    """Record the first merges, in no order. Return the remaining clusters' centres, sizes and a row of each."""
    count = len(rows)
    clusters = _Clusters(rows, sizes.copy(), np.arange(count), np.full(count, np.inf), np.arange(count))
    while clusters.centers.size > _LEAST_VALUES:
        _, _, members, costs, nearest = clusters
        places, done = np.arange(len(nearest)), count - len(nearest)
        with stage("merging neighbours", done / count, done / count):
            _find_neighbors(clusters)
        first = np.flatnonzero((nearest[nearest] == places) & (places < nearest))
        if len(first) < _LEAST_PAIRS + _LEAST_SHARE * len(places):
            break
        for record, values in zip(merges, (members[first], members[nearest[first]], costs[first]), strict=True):
            record[done : done + len(first)] = values
        clusters = _merged(clusters, first, nearest[first])
    return clusters[:3]


def _find_neighbors(clusters: _Clusters) -> None:
    tree, order = build(clusters.centers)
    search = search_among_all(tree, 0.5 / clusters.sizes[order], manhattan=False)
    slots = np.flatnonzero(clusters.costs[order] == np.inf)
    search_all(search, slots)
    clusters.costs[order[slots]], clusters.nearest[order[slots]] = search.costs[slots], order[search.nearest[slots]]


def _merged(clusters: _Clusters, first: Integers, second: Integers) -> _Clusters:
    centers, sizes, _, costs, nearest = clusters
    changed, kept = np.zeros(len(sizes), bool), np.ones(len(sizes), bool)
    changed[first], changed[second], kept[second] = True, True, False
    costs[changed[nearest]] = np.inf
    sizes[first] += sizes[second]
    places, remaining = np.cumsum(kept) - 1, np.flatnonzero(kept)
    merged = _Clusters._make(values.take(remaining, axis=0) for values in clusters._replace(nearest=places[nearest]))
    start, end = centers.take(first, axis=0), centers.take(second, axis=0)
    merged.centers[places[first]] = start + (end - start) * (sizes[second] / sizes[first])[:, None]
    return merged
