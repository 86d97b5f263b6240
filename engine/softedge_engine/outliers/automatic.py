"""The automatic rule, for DBKIFCM and DOFCM alike.

1. Summarise a pilot sample as cells, and measure every row's isolation among them (`summaries`).
2. Find where the tail of those values may end (`radius`).
3. Spare the sparse or tiny clusters beyond the first such end (`groups`).
4. Take as the radius the first end beyond which the other rows are few, or look like noise.

Its cost is linear in the rows. Each is measured once, and its measures stay with its block.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Points
from softedge_engine.data.sampling import Sample
from softedge_engine.outliers.filter import SummaryFilter
from softedge_engine.outliers.groups import LEAST_GROUP, sparse_clusters
from softedge_engine.outliers.radius import tail_ends
from softedge_engine.outliers.summaries import Summaries, quantile, summarize
from softedge_engine.parallel.blocks import Block, Each
from softedge_engine.specs.options import MOST_NEIGHBORS, DensityRule, DistanceRule

_NEIGHBOR_SHARE = 0.1
"""Of an average cluster. A far clump with fewer rows, such as those with a sentinel value, is flagged."""
_LEAST_NEIGHBORS = 10
"""With fewer, the verdicts on a small table change when a few rows are removed."""
_NARROW, _NARROW_CELLS, _WIDE_CELLS = 32, (64, 4), (32, 3)
"""The fewest cells, and the cells for each cluster, below that many features and from there on. Narrow rows are cheap,
and fine cells steady their verdicts. Among wide rows, fine cells would give strays some of their own."""
_CELLS_AT_ONCE = 64
"""Their distances to all cells are held together."""
_PILOT_VALUES, _LEAST_PILOT, _MOST_PILOT, _PILOT_PER_CLUSTER = 1 << 17, 2048, 16384, 40
"""The pilot's values, which bound its cost; its fewest and most rows; and enough for ten in each cell."""
MOST_STRAYS = 512
"""Their distances to each other are all measured."""


def cell_count(features: int, k: int) -> int:
    least, per_cluster = _NARROW_CELLS if features < _NARROW else _WIDE_CELLS
    return max(least, per_cluster * k)


def pilot_size(count: int, features: int, k: int) -> int:
    """Narrow rows are cheap, and more of them steady the verdicts. Nearly all rows might as well be all."""
    size = max(min(_PILOT_VALUES // features, _MOST_PILOT), _LEAST_PILOT, _PILOT_PER_CLUSTER * k)
    return count if count <= 2 * size else size


def automatic_filter(
    points: Points, pilot: Sample, k: int, rule: DistanceRule | DensityRule
) -> tuple[SummaryFilter, Floats, dict[str, Any]]:
    """The filter, each row's score, and the values used. `pilot` is a sample of the points."""
    count, points = points.weighted_count, points.with_own_memos()
    given = rule.min_neighbors if isinstance(rule, DistanceRule) else None
    mass = int(given) / count if given else min(max(_NEIGHBOR_SHARE / k, _LEAST_NEIGHBORS / count), _NEIGHBOR_SHARE)
    found = _fitted(points, pilot, k, mass)
    summaries, radius = found.summaries, found.radius
    if isinstance(rule, DensityRule) and rule.threshold:
        found = replace(found, mass=float(rule.threshold) * _largest_share(summaries, radius))
    if rule.share is not None:
        factor = _cut(np.concatenate(points.blocks.map(found.measured_ratios)), rule.share)
        found = replace(found, radius=radius * factor, group_radii=found.group_radii * factor)
    scores = np.concatenate(points.blocks.map(found.measured_scores))
    used: dict[str, Any] = {"radius": float(found.group_radii.max(initial=found.radius))}
    if isinstance(rule, DensityRule):
        used["threshold"] = float(rule.threshold or min(mass / _largest_share(summaries, found.radius), 1))
    else:
        used["min_neighbors"] = min(max(round(mass * count), 1), MOST_NEIGHBORS)
    return found, scores, used | {"share": rule.share, "chosen": [name for name in used if not getattr(rule, name)]}


def _fitted(points: Points, pilot: Sample, k: int, mass: float) -> SummaryFilter:
    summaries = summarize(pilot, cell_count(points.features, k))
    found = SummaryFilter(points.space, summaries, mass, np.inf, summaries.means[:0], np.empty(0))
    places = Each(np.split(pilot.positions, np.searchsorted(pilot.positions, points.blocks.edges[1:-1])))
    isolation = np.concatenate(points.blocks.map(_isolation_at, found, places))
    ends = tail_ends(points, found, pilot, isolation, k)
    found = replace(found, radius=float(ends.radii[0]))
    flagged = _flagged(points, found)
    if k > 1 and len(flagged.positions) >= LEAST_GROUP:
        found = _with_sparse_clusters(found, points, flagged, pilot, isolation <= found.radius, k)
        flagged = _flagged(points, found) if len(found.group_radii) else flagged
    radius = ends.radius(flagged.isolation, flagged.weights / flagged.total)
    return replace(found, radius=radius, group_radii=np.maximum(found.group_radii, radius))


def _isolation_at(block: Block, found: SummaryFilter, positions: Integers) -> Floats:
    return found.measures(block)[0][positions - block.start]


class _Flagged(NamedTuple):
    positions: Integers
    isolation: Floats
    weights: Floats
    total: float
    """The weight of all rows."""


def _flagged(points: Points, found: SummaryFilter) -> _Flagged:
    positions, isolation, weights, totals = map(np.hstack, zip(*points.blocks.map(_flagged_in, found), strict=True))
    return _Flagged(positions, isolation, weights, totals.sum())


def _flagged_in(block: Block, found: SummaryFilter) -> _Flagged:
    places = np.flatnonzero((found.measured_ratios(block) > 1) & (block.weights > 0))
    return _Flagged(block.start + places, found.measures(block)[0][places], block.weights[places], block.weights.sum())


def _with_sparse_clusters(
    found: SummaryFilter, points: Points, flagged: _Flagged, pilot: Sample, usual: Flags, k: int
) -> SummaryFilter:
    """Strays come from all rows, so that a cluster too small for the pilot is seen."""
    positions, _, weights, total = flagged
    chosen = np.random.default_rng(0).permutation(len(positions))[:MOST_STRAYS]
    shares = weights[chosen] * (weights.sum() / weights[chosen].sum() / total)
    strays = Sample(points.take(positions[chosen]), shares, positions[chosen])
    groups = sparse_clusters(strays, pilot.rows, usual, found, k, quantile(pilot.weights[usual], 0.5) / total)
    if not groups:
        return found
    # Equal rows have no spread.
    radii = np.maximum([group.radius for group in groups], found.radius)
    return replace(found, group_centers=np.array([group.center for group in groups]), group_radii=radii)


def _largest_share(summaries: Summaries, radius: float) -> float:
    """The most weight that lies within the radius of one cell."""
    parts = np.array_split(summaries.means, len(summaries.means) // _CELLS_AT_ONCE + 1)
    within = max(((summaries.distances(part) <= radius) @ summaries.shares).max() for part in parts)
    return float(min(max(within, summaries.shares.max()), 1))


def _cut(scores: Floats, share: float) -> float:
    """A score that `share` of the rows exceed, or fewer where scores tie, and that none comes close to."""
    last_kept = len(scores) - 1 - min(round(share * len(scores)), len(scores) - 1)
    highest = float(np.partition(scores, last_kept)[last_kept])
    above = scores[scores > highest * (1 + 1e-4)]
    return (highest + min(float(above.min()), 2 * highest or np.inf)) / 2 if len(above) else max(2 * highest, 1)
