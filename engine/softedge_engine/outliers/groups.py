"""Sparse or tiny clusters among the rows beyond the radius.

Such rows are a cluster, and no outliers, if they fill a ball with a clearing around it, and if the other rows need
fewer than k centres.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats
from softedge_engine.data.points import already_scaled
from softedge_engine.data.sampling import Sample
from softedge_engine.init.breathing import StartSearch
from softedge_engine.neighbors.nearest import distances_between, nearest
from softedge_engine.neighbors.pairs import nearest_two
from softedge_engine.outliers.filter import SummaryFilter
from softedge_engine.outliers.radius import BULK, fence_factor
from softedge_engine.outliers.summaries import LEAST_ROWS, Summaries, measure_rows
from softedge_engine.simd.tiles import plain_view

LEAST_GROUP = 5
"""Fewer rows come close together by chance."""
_HANDFUL = 10
"""A few equal far rows are a mistake repeated, not a cluster."""
_CLEAR_DEPTH = 0.1
"""As between normal clusters 4.5 deviations apart. Shallower valleys come and go with the cut in real tables."""
_LEAST_SHARE = 0.002
"""Of an average cluster. A smaller group is not worth a centre."""
_INTRUDERS = 0.25
"""The weight that a clearing may hold, as a share of its group's."""
_LEAST_STRAY_SHARE = 0.25
"""A ball with fewer strays is an ordinary cluster and its outliers."""
_LARGE_SHARE = 0.1
"""A group with this share of the data may have a tail as heavy as itself, and smaller ones in proportion."""
_FRINGE = 0.25
"""Of the way from a group's bulk to its radius. If half of the data lies within that, the group is its background."""
_ODDS = 1e4
"""Against a clearing that chance leaves in even noise."""


class Group(NamedTuple):
    center: Floats
    core: float
    """The radius that holds most of its rows."""
    radius: float
    share: float
    """Of all the weight."""


def sparse_clusters(strays: Sample, ordinary: Floats, found: SummaryFilter, k: int, row_share: float) -> list[Group]:
    """`strays` are rows beyond the radius, weighted by their share of the data. One typical row has `row_share`."""
    # The cells of strays would count them twice.
    usual = measure_rows(plain_view(found.summaries.means), found.summaries, found.mass)[0] <= found.radius
    found = replace(found, summaries=Summaries(*(part[usual] for part in found.summaries)))
    groups = [group for group in _isolated_groups(strays, found, row_share) if group.share >= _LEAST_SHARE / k]
    if not groups:
        return []
    means, shares, _ = found.summaries
    cells, rest = _outside(means, groups), ordinary[_outside(ordinary, groups)]
    if not cells.any() or not len(rest):
        return []
    # On so few cells the search can afford the restarts that make its answer the same from run to run.
    search = StartSearch(means[cells], shares[cells].astype(np.float64), np.random.default_rng(0))
    centers = search.best(min(k, search.distinct_count))
    spare = k - len(centers) + _spare_centers(rest, centers, len(groups) + 1)
    largest = sorted(groups, key=lambda group: -group.share)[:spare]
    # A handful of rows is a cluster only if the rest has clear clusters, and too few of them without it.
    return [group for group in largest if spare <= len(groups) or group.share > _HANDFUL * row_share]


def _outside(rows: Floats, groups: list[Group]) -> Flags:
    distances = distances_between(rows, np.array([group.center for group in groups]))
    return np.asarray(np.all(distances > [group.core for group in groups], axis=1))


def _isolated_groups(strays: Sample, found: SummaryFilter, row_share: float) -> list[Group]:
    summaries, mass = found.summaries, found.mass
    places = np.concatenate([strays.rows, summaries.means])
    shares = np.concatenate([strays.weights, summaries.shares / summaries.shares.sum() * (1 - strays.weights.sum())])
    stray_shares = np.append(strays.weights, np.zeros(len(summaries.shares)))
    # A stray that was sampled stands for several rows, but is only one piece of evidence.
    unit, features = max(row_share, float(np.median(strays.weights))), places.shape[1]
    seeds, groups = _seeds(strays.rows), list[Group]()
    for distances in np.hstack([distances_between(seeds, strays.rows), summaries.distances(seeds)]):
        order = np.argsort(distances)
        # Gaps no wider than those between ordinary rows part no groups.
        radii = np.maximum(distances[order], found.radius / fence_factor(features))
        ball = _cleared_ball(radii, shares[order].cumsum(), stray_shares[order].cumsum(), mass, unit, features)
        if ball is None:
            continue
        core, clearing = distances <= ball[0], distances <= ball[1]
        members = np.flatnonzero(core | (clearing & (stray_shares > 0)))
        center = np.average(places[members], axis=0, weights=shares[members], keepdims=True).astype(places.dtype)
        to_center = distances_between(places, center)[:, 0]
        spread = float(np.quantile(to_center[members], BULK))
        # Background noise has ordinary rows in its midst.
        crowded = shares @ (to_center <= spread) > stray_shares[members].sum() / _LEAST_STRAY_SHARE
        if crowded or shares @ (to_center <= spread * (1 + _FRINGE * (fence_factor(features) - 1))) > 0.5:
            continue
        group = Group(center[0], ball[0], spread * fence_factor(features), float(shares[members].sum()))
        apart = (math.dist(group.center, other.center) > max(other.radius, spread) for other in groups)
        if len(members) >= LEAST_ROWS and all(apart):
            groups.append(group)
    return groups


def _seeds(strays: Floats) -> Floats:
    """Each stray that is denser than its neighbours, the densest first; and then the middle of them all."""
    between = distances_between(strays, strays)
    neighbors = np.argsort(between, axis=1)[:, :LEAST_GROUP]
    spacing = np.take_along_axis(between, neighbors, axis=1).sum(axis=1)
    peaks = np.flatnonzero(spacing <= spacing[neighbors].min(axis=1))
    return np.concatenate([strays[peaks[np.argsort(spacing[peaks])]], np.median(strays, axis=0, keepdims=True)])


def _cleared_ball(
    radii: Floats, inside: Floats, astray: Floats, mass: float, unit: float, features: int
) -> tuple[float, float] | None:
    """The radius of the smallest ball that has a clearing, and that of the clearing.

    For each of the ascending `radii`, `inside` is the share of the data within it, and `astray` the strays' part.
    """
    sizes = inside / unit
    # The fewer the rows, the wider the clearing that chance would not leave.
    clearings = radii * (1 + fence_factor(features)) / 2 * _ODDS ** (1 / features / np.maximum(sizes - 1, 1))
    ends = np.searchsorted(radii, clearings, "right") - 1
    alone = inside[ends] - inside <= _INTRUDERS * inside
    # A larger group may border on other clusters, so long as it does not run on into more strays.
    distinct = (astray >= mass) & (astray[ends] - astray <= (_INTRUDERS + astray / _LARGE_SHARE) * astray)
    sized = (sizes > LEAST_GROUP - 0.5) & (inside < 0.5) & (astray >= _LEAST_STRAY_SHARE * inside)
    found = np.flatnonzero((alone | distinct) & sized)
    return (float(radii[found[0]]), float(clearings[found[0]])) if len(found) else None


def _spare_centers(rows: Floats, centers: Floats, wanted: int) -> int:
    """How many of the centres, up to `wanted`, only cut a cluster in two, with no clear valley between the halves."""
    labels = nearest(already_scaled(rows), centers).labels
    clusters = [rows[labels == label].astype(np.float64) for label in np.unique(labels)]
    while len(centers) - len(clusters) < wanted and len(clusters) > 1:
        means = np.array([cluster.mean(axis=0) for cluster in clusters])
        partners = nearest_two(means, means)[0][1]
        depths = [
            _valley_depth(cluster, clusters[partner]) for cluster, partner in zip(clusters, partners, strict=True)
        ]
        shallowest = int(np.argmin(depths))
        if depths[shallowest] > _CLEAR_DEPTH:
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
