"""From a single-linkage tree of mutual reachability to HDBSCAN's clusters, in linear time.

Density is 1 / height. Going down the tree, a merge is a split if both its sides are heavy enough to be clusters;
at any other, the lesser side's rows leave. A cluster's stability is the sum, over its rows, of the rise in density
from the cluster's birth until they leave it.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.simd.jit import kernel

# Repeated rows meet at height 0. This share of the tree's height stands in for it, and keeps their density finite.
_LEAST_HEIGHT = 1e-30


class DensityClusters(NamedTuple):
    labels: Integers
    """-1 for noise."""
    strengths: Floats
    outlier_scores: Floats
    """The height at which a row leaves, over that at which the nearest cluster is born. Above 1 for noise."""
    births: Floats
    """By cluster: the height at which it parts from the others."""


def select_clusters(matrix: Floats, cores: Floats, masses: Floats, least_mass: float, k: int | None) -> DensityClusters:
    """The most stable clusters, or with `k` those of the k - 1 strongest splits. Fewer splits give fewer."""
    true_heights = np.concatenate([cores, matrix[:, 2]])
    heights = np.maximum(true_heights, _LEAST_HEIGHT * true_heights.max() or 1.0)
    children = matrix[:, :2].astype(np.int64)
    weights, excess = _excess_of_mass(children, heights, masses, float(least_mass))
    splits = _strongest(np.minimum(excess[children[:, 0]], excess[children[:, 1]]), k)
    clusters, exits, parents, births, stabilities = _condense(children, heights, weights, excess, splits)
    # Clusters of no stability give way to any below them.
    owners, nearest_births = _most_stable(parents, births, stabilities if k is None else np.zeros(len(births)))
    clusters, exits = clusters[: len(cores)], exits[: len(cores)]
    chosen = np.flatnonzero(owners == np.arange(len(owners)))
    labels = np.where(owners < 0, -1, np.searchsorted(chosen, owners))[clusters]
    scores = exits / nearest_births[clusters]
    scores = np.where(labels < 0, np.maximum(scores, np.nextafter(1, 2)), scores)
    # The last height at which a row leaves the cluster itself, or at which the cluster splits, has strength 1.
    deaths = np.full(len(owners), np.inf)
    np.minimum.at(deaths, clusters, np.where(exits > _LEAST_HEIGHT * heights[-1], exits, np.inf))
    np.minimum.at(deaths, parents[1:], births[1:])
    strengths = np.where(labels < 0, 0, np.minimum(deaths[owners[clusters]] / exits, 1))
    return DensityClusters(labels, strengths, scores, births[chosen])


def _strongest(strengths: Floats, k: int | None) -> Flags:
    """No split is stronger than the one that made its side, so any k - 1 strongest leave k clusters."""
    splits = strengths > 0
    if k is not None:
        places = np.flatnonzero(splits)
        splits[places[np.argsort(strengths[places], kind="stable")[: max(len(places) - k + 1, 0)]]] = False
    return splits


@kernel
def _excess_of_mass(children: Integers, heights: Floats, masses: Floats, least_mass: float) -> tuple[Floats, Floats]:
    """Each node's weight, and the stability of all the clusters that it could hold, from its parent's height on."""
    weights, excess = np.zeros(len(heights)), np.zeros(len(heights))
    for row in range(len(masses)):
        weights[row] = masses[row]
    for merge in range(len(children)):
        node = len(masses) + merge
        for side in range(2):
            child = children[merge, side]
            weights[node] += weights[child]
            if weights[child] >= least_mass:
                excess[child] += weights[child] * (heights[node] - heights[child]) / heights[node] / heights[child]
                excess[node] += excess[child]
    return weights, excess


@kernel
def _condense(
    children: Integers, heights: Floats, weights: Floats, excess: Floats, splits: Flags
) -> tuple[Integers, Floats, Integers, Floats, Floats]:
    """By node, its last cluster and the height at which it leaves; by cluster, its parent, birth and stability."""
    clusters, exits, gone = np.zeros(len(heights), np.int64), heights.copy(), np.zeros(len(heights), np.int64)
    count = 1
    for split in splits:
        count += 2 * split
    parents, births, stabilities = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    births[0], born = heights[-1], 1
    for merge in range(len(children) - 1, -1, -1):
        node = len(children) + 1 + merge
        for side in range(2):
            child, sibling = children[merge, side], children[merge, 1 - side]
            clusters[child] = clusters[node]
            if splits[merge]:
                clusters[child], parents[born], births[born] = born, clusters[node], heights[node]
                born += 1
            elif gone[node] or excess[child] == 0 or (excess[child], side) < (excess[sibling], 1 - side):
                gone[child], exits[child] = 1, exits[node]
                continue
            stabilities[clusters[child]] += weights[child] * (1 / heights[child] - 1 / heights[node])
    return clusters, exits, parents, births, stabilities


@kernel
def _most_stable(parents: Integers, births: Floats, stabilities: Floats) -> tuple[Integers, Floats]:
    """By cluster: the chosen one that it is or lies in (or -1), and that one's birth (or the highest below it)."""
    count = len(parents)
    below, owners, levels = np.zeros(count), np.arange(count), np.zeros(count)
    for cluster in range(count - 1, -1, -1):
        is_leaf = levels[cluster] == 0
        if is_leaf or (cluster > 0 and stabilities[cluster] >= below[cluster] and stabilities[cluster] > 0):
            below[cluster], levels[cluster] = stabilities[cluster], births[cluster]
        else:
            owners[cluster] = -1
        below[parents[cluster]] += below[cluster]
        levels[parents[cluster]] = max(levels[parents[cluster]], levels[cluster])
    for cluster in range(1, count):
        if owners[parents[cluster]] >= 0:
            owners[cluster], levels[cluster] = owners[parents[cluster]], levels[parents[cluster]]
    return owners, levels
