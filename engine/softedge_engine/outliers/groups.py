"""Sparse or tiny clusters among the rows beyond the radius.

Such rows are a cluster, and no outliers, if they fill a ball with a clearing around it, and if the other rows need
fewer than k centres. So is the loose rest of a very tight bulk.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, frozen
from softedge_engine.data.points import already_scaled
from softedge_engine.data.robust import median_row
from softedge_engine.data.sampling import Sample
from softedge_engine.init.breathing import StartSearch
from softedge_engine.neighbors.nearest import distances_between, nearest
from softedge_engine.neighbors.pairs import nearest_two
from softedge_engine.outliers.filter import SummaryFilter
from softedge_engine.outliers.radius import BULK, fence_factor
from softedge_engine.outliers.summaries import LEAST_ROWS, Summaries, measure_rows, quantile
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
"""A group with this share of the data may have a tail as heavy as itself, and smaller ones in proportion. Without
that, neighbouring sparse clusters share one ball, which takes in the noise around them."""
_FRINGE = 0.25
"""Of the way from a group's bulk to its radius. If half of the data lies within that, the group is its background."""
_LOOSE_SHARE, _TIGHT = 0.11, 0.12
"""More than the tenth that may be gross errors; and the bulk's spread over theirs, less than noise around it gives."""
_ODDS = 1e4
"""Against a clearing that chance leaves in even noise."""


class Group(NamedTuple):
    center: Floats
    core: float
    """The radius that holds most of its rows."""
    radius: float
    share: float
    """Of all the weight."""


@dataclass(frozen=True, eq=False)
class _Cluster:
    rows: Floats
    mean: Floats

    @classmethod
    def of(cls, rows: Floats) -> "_Cluster":
        rows = rows.astype(np.float64, copy=False)
        return cls(rows, np.full(len(rows), 1 / len(rows)) @ rows)


def sparse_clusters(
    strays: Sample, rows: Floats, usual: Flags, found: SummaryFilter, k: int, row_share: float
) -> list[Group]:
    """`strays` are rows beyond the radius, weighted by their share of the data. One typical row has `row_share`.

    `rows` are a sample of all rows, of which the `usual` are within the radius.
    """
    # The cells of strays would count them twice.
    near = measure_rows(plain_view(found.summaries.means), found.summaries, found.mass)[0] <= found.radius
    found = replace(found, summaries=Summaries(*(part[near] for part in found.summaries)))
    groups = [group for group in _isolated_groups(strays, found, row_share) if group.share >= _LEAST_SHARE / k]
    if not (groups := sorted(groups, key=lambda group: -group.share) or _loose_rest(strays, found.summaries)):
        return []
    means, shares, _ = found.summaries
    cells, rest = _outside(means, groups), rows[usual & _outside(rows, groups)]
    if not cells.any() or not len(rest):
        return []
    # On so few cells the search can afford the restarts that make its answer the same from run to run.
    search = StartSearch(means[cells], shares[cells].astype(np.float64), np.random.default_rng(0))
    centers = search.best(min(k, search.distinct_count))
    spare = k - len(centers) + _spare_centers(rest, centers, len(groups) + 1)
    # A handful of rows is a cluster only if the rest has clear clusters, and too few of them without it.
    return [group for group in groups[:spare] if spare <= len(groups) or group.share > _HANDFUL * row_share]


def _loose_rest(strays: Sample, ordinary: Summaries) -> list[Group]:
    """Many strays are one cluster, with no need of a clearing, if beside them the ordinary rows are a mere point."""
    share = float(strays.weights.sum())
    if share < _LOOSE_SHARE or not len(ordinary.means):
        return []
    distances = distances_between(strays.rows, _middle(strays.rows))[:, 0]
    weights = ordinary.shares / ordinary.shares.sum()
    spread = quantile(distances, BULK)
    if ordinary.distances(weights[None] @ ordinary.means)[0] ** 2 @ weights > (_TIGHT * spread) ** 2:
        return []
    # A median could be one of the rows, and a model holds none.
    center = strays.rows[distances <= spread].mean(axis=0)
    return [Group(center, 0, spread * fence_factor(len(center)), share)]


def _middle(rows: Floats) -> Floats:
    return median_row(frozen(rows), 1)[None].astype(rows.dtype)


def _outside(rows: Floats, groups: list[Group]) -> Flags:
    distances = distances_between(rows, np.array([group.center for group in groups]))
    return np.asarray(np.all(distances > [group.core for group in groups], axis=1))


def _isolated_groups(strays: Sample, found: SummaryFilter, row_share: float) -> list[Group]:
    summaries, mass = found.summaries, found.mass
    places = np.concatenate([strays.rows, summaries.means])
    shares = np.concatenate([strays.weights, summaries.shares / summaries.shares.sum() * (1 - strays.weights.sum())])
    stray_shares = np.append(strays.weights, np.zeros(len(summaries.shares)))
    # A stray that was sampled stands for several rows, but is only one piece of evidence.
    unit, features = max(row_share, quantile(strays.weights, 0.5)), places.shape[1]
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
        center = (shares[None, members] / shares[members].sum() @ places[members]).astype(places.dtype)
        to_center = distances_between(places, center)[:, 0]
        spread = quantile(to_center[members], BULK)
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
    neighbors = np.argpartition(between, LEAST_GROUP - 1, axis=1)[:, :LEAST_GROUP]
    spacing = np.take_along_axis(between, neighbors, axis=1).sum(axis=1)
    peaks = np.flatnonzero(spacing <= spacing[neighbors].min(axis=1))
    return np.concatenate([strays[peaks[np.argsort(spacing[peaks])]], _middle(strays)])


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
    clusters = [_Cluster.of(rows[labels == label]) for label in np.flatnonzero(np.bincount(labels))]
    depth = cache(_valley_depth)
    while len(centers) - len(clusters) < wanted and len(clusters) > 1:
        means = np.array([cluster.mean for cluster in clusters])
        pairs = sorted({(min(pair), max(pair)) for pair in enumerate(nearest_two(means, means)[0][1])})
        least, first, second = min((depth(clusters[one], clusters[other]), one, other) for one, other in pairs)
        if least > _CLEAR_DEPTH:
            break
        clusters[first] = _Cluster.of(np.concatenate([clusters[first].rows, clusters.pop(second).rows]))
    return min(len(centers) - len(clusters), wanted)


def _valley_depth(one: _Cluster, other: _Cluster) -> float:
    """Along the line between them: the log-likelihood per row that two normal curves gain over one.

    Halving an even spread gains exactly what naming each row's half costs. Chance gains a little more.
    """
    count = len(one.rows) + len(other.rows)
    share, axis = len(one.rows) / count, one.mean - other.mean
    middle = other.mean + share * axis
    # With few rows for their width, the line between the means shows a valley in mere noise. More rounds turn
    # it towards the principal axis, which does not.
    for _ in range(3 if len(axis) > count / 20 else 1):
        axis = axis / np.abs(axis).max()
        sides = [cluster.rows @ axis - middle @ axis for cluster in (one, other)]
        axis = sides[0] @ one.rows + sides[1] @ other.rows - (sides[0].sum() + sides[1].sum()) * middle
    if not (within := share * sides[0].var() + (1 - share) * sides[1].var()):
        return math.inf
    between = share * (1 - share) * (sides[0].mean() - sides[1].mean()) ** 2
    naming = -share * math.log(share) - (1 - share) * math.log(1 - share)
    return math.log1p(between / within) / 2 - naming - 0.1 - 1 / count
