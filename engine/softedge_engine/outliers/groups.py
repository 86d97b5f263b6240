"""Sparse or tiny clusters among the rows that the dense clusters do not explain.

Such a group gets a centre if it stands apart and the dense rows can spare one.
"""

import math
from collections.abc import Iterator

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import already_scaled
from softedge_engine.data.sampling import Sample
from softedge_engine.neighbors.nearest import distances_between, nearest

_LARGE_GROUP_SHARE = 0.1


def coherent_groups(strays: Floats, stands_for: float, dense: Sample, least_sizes: list[int]) -> list[Integers]:
    """Groups of each least size in turn. A stray stands for `stands_for` rows, and a dense row for its weight."""
    between = distances_between(strays, strays)
    ungrouped = np.ones(len(strays), bool)
    groups: list[Integers] = []
    for least_size in least_sizes:
        for members in _components(between, ungrouped.copy(), max(least_size, 2), strays.shape[1]):
            if _stands_apart(strays, members, stands_for, dense):
                groups.append(np.flatnonzero(members))
                ungrouped &= ~members
    return groups


def _components(between: Floats, free: Flags, least_size: int, features: int) -> Iterator[Flags]:
    """Rows that link up at about their own spacing, densest first."""
    if np.count_nonzero(free) < least_size:
        return
    sparseness = np.partition(between, least_size - 1, axis=1)[:, least_size - 1]
    for seed in np.argsort(sparseness, kind="stable"):
        members, size = free & (np.arange(len(free)) == seed), 0
        # Later rounds take the group's typical spacing in place of the seed's, and so its fringe.
        while size < (size := int(np.count_nonzero(members))):
            link = np.median(sparseness[members]) * max(4 ** (1 / features), 1.25)
            members = _grown(members, between, link, free, sparseness <= link)
        free &= ~members
        if size >= least_size:
            yield members


def _stands_apart(strays: Floats, members: Flags, stands_for: float, dense: Sample) -> bool:
    """Background noise also links up, but it surrounds the clusters or runs on into more noise."""
    size, features = np.count_nonzero(members), strays.shape[1]
    center = np.median(strays[members], axis=0, keepdims=True)
    to_strays = distances_between(strays, center)[:, 0]
    clearing = np.median(to_strays[members])
    if size * stands_for < _LARGE_GROUP_SHARE * dense.weights.sum():
        # The fewer the rows, the wider the clearing that chance would not leave among so many strays.
        clearing *= (1 + 3 / features) * (4 * len(strays) ** 3) ** (1 / (size - 1) / features)
    intruders = dense.weights @ (distances_between(dense.rows, center)[:, 0] <= clearing) / stands_for
    return bool(intruders + np.count_nonzero(to_strays[~members] <= clearing) <= size / 4)


def _grown(members: Flags, between: Floats, link: float, free: Flags, passes_on: Flags) -> Flags:
    frontier = members
    while frontier.any():
        reached = (between[frontier] <= link).any(axis=0) & free & ~members
        members, frontier = members | reached, reached & passes_on
    return members


def spare_centers(rows: Floats, centers: Floats, wanted: int) -> int:
    """How many of the centres, up to `wanted`, only cut a cluster in two, with no valley between the halves."""
    labels = nearest(already_scaled(rows), centers).labels
    clusters = [rows[labels == label].astype(np.float64) for label in np.unique(labels)]
    while len(centers) - len(clusters) < wanted and len(clusters) > 1:
        means = np.array([cluster.mean(axis=0) for cluster in clusters])
        partners = np.argsort(distances_between(means, means), axis=1, kind="stable")[:, 1]
        depths = [
            _valley_depth(cluster, clusters[partner]) for cluster, partner in zip(clusters, partners, strict=True)
        ]
        shallowest = int(np.argmin(depths))
        if depths[shallowest] > 0:
            break
        clusters[shallowest] = np.concatenate([clusters[shallowest], clusters[partners[shallowest]]])
        del clusters[partners[shallowest]]
    return min(len(centers) - len(clusters), wanted)


def _valley_depth(one: Floats, other: Floats) -> float:
    """Along the line between them: the log-likelihood per row that two normal curves gain over one.

    Halving an even spread gains exactly what naming each row's half costs. Chance gains a little more.
    """
    both = np.concatenate([one, other])
    both -= both.mean(axis=0)
    # With few rows for their width, the line between the means shows a valley in mere noise. More rounds turn
    # it towards the principal axis, which does not.
    along = np.repeat([1.0, -1.0], [len(one), len(other)])
    for _ in range(3 if both.shape[1] > len(both) / 20 else 1):
        axis = along @ both
        along = both @ (axis / np.abs(axis).max())
    sides = along[: len(one)], along[len(one) :]
    count = len(one) + len(other)
    share = len(one) / count
    within = share * sides[0].var() + (1 - share) * sides[1].var()
    if not within:
        return math.inf
    naming = -share * math.log(share) - (1 - share) * math.log(1 - share)
    return math.log(along.var() / within) / 2 - naming - 0.1 - 1 / count
