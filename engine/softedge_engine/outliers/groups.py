"""Sparse or tiny clusters among the rows that the dense clusters do not explain.

Such a group gets a centre if it stands apart and the dense rows can spare one.
"""

import math

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.centers.nearest import distances_between, nearest
from softedge_engine.points import already_scaled
from softedge_engine.sampling import Sample


def coherent_groups(strays: Floats, stands_for: float, dense: Sample, least_size: int) -> list[Integers]:
    """Largest first. Each stray stands for `stands_for` rows, and each dense row for as many as its weight."""
    if len(strays) < least_size:
        return []
    features = strays.shape[1]
    between = distances_between(strays, strays)
    sparseness = np.partition(between, least_size - 1, axis=1)[:, least_size - 1]
    free = np.ones(len(strays), bool)
    groups = []
    for seed in np.argsort(sparseness, kind="stable"):
        if np.count_nonzero(free) < least_size:
            break
        if not free[seed]:
            continue
        members = np.arange(len(strays)) == seed
        # The seed is the densest row; later rounds take the group's own typical spacing, and so its fringe.
        for _ in range(3):
            link = np.median(sparseness[members]) * max(4 ** (1 / max(features, 2)), 1.25)
            members = _grown(members, between, link, free, sparseness <= link)
        free &= ~members
        if members.sum() < least_size:
            continue
        center = np.median(strays[members], axis=0, keepdims=True)
        to_strays = distances_between(strays, center)[:, 0]
        # Background noise also links up, but it surrounds the clusters or runs on into more noise.
        # The fewer the rows, the wider the clearing that chance would not leave among so many strays.
        chance = (10 * len(strays) ** 2) ** (1 / (members.sum() - 1) / features)
        clearing = np.median(to_strays[members]) * (1 + 3 / features) * chance
        intruders = dense.weights @ (distances_between(dense.rows, center)[:, 0] <= clearing)
        if intruders / stands_for + np.count_nonzero(to_strays[~members] <= clearing) <= members.sum() / 4:
            groups.append(np.flatnonzero(members))
    return sorted(groups, key=len, reverse=True)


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
    axis = one.mean(axis=0) - other.mean(axis=0)
    sides = one @ (axis / np.abs(axis).max()), other @ (axis / np.abs(axis).max())
    count = len(one) + len(other)
    share = len(one) / count
    within = share * sides[0].var() + (1 - share) * sides[1].var()
    if not within:
        return math.inf
    naming = -share * math.log(share) - (1 - share) * math.log(1 - share)
    return math.log(np.concatenate(sides).var() / within) / 2 - naming - 0.1 - 1 / count
