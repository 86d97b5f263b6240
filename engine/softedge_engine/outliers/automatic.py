"""The automatic rule, for DBKIFCM and DOFCM alike.

1. Summarise a pilot sample as cells, and measure every row's isolation among them (`summaries`).
2. Set one radius, where the tail of those values ends (`radius`).
3. Spare the sparse or tiny clusters beyond it (`groups`).

Its cost is linear in the rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from softedge_engine.arrays import Flags, Floats
from softedge_engine.data.points import Points
from softedge_engine.data.sampling import Sample
from softedge_engine.outliers.filter import SummaryFilter
from softedge_engine.outliers.groups import LEAST_GROUP, sparse_clusters
from softedge_engine.outliers.radius import automatic_radius
from softedge_engine.outliers.summaries import Summaries, measure_rows
from softedge_engine.parallel.blocks import Block
from softedge_engine.simd.tiles import View
from softedge_engine.specs.options import MOST_NEIGHBORS, DensityRule, DistanceRule

_NEIGHBOR_SHARE = 0.1
"""Of an average cluster. A far clump with fewer rows, such as those with a sentinel value, is flagged."""
_LEAST_NEIGHBORS = 10
"""With fewer, the verdicts on a small table change when a few rows are removed."""
_LEAST_CELLS, _CELLS_PER_CLUSTER = 64, 4
"""More cells cost time in proportion, and rank outliers no better."""
_PILOT_VALUES, _LEAST_PILOT, _MOST_PILOT, _PILOT_PER_CLUSTER = 1 << 17, 2048, 16384, 40
"""The pilot's values, which bound its cost; its fewest and most rows; and enough for ten in each cell."""
_FAR = 2
"""In radii. Leaving doubtful rows out of the summaries would seal their verdict."""
_MOST_STRAYS = 512
"""Their distances to each other are all measured."""


def cell_count(k: int) -> int:
    return max(_LEAST_CELLS, _CELLS_PER_CLUSTER * k)


def pilot_size(count: int, features: int, k: int) -> int:
    """Narrow rows are cheap, and more of them steady the verdicts. Nearly all rows might as well be all."""
    size = max(min(_PILOT_VALUES // features, _MOST_PILOT), _LEAST_PILOT, _PILOT_PER_CLUSTER * k)
    return count if count <= 2 * size else size


def far_rows(points: Points, pilot: Sample, summaries: Summaries, k: int) -> Flags:
    """Which of the points, all of which are in `pilot`, lie so far out that nothing should be learnt from them."""
    mass = _automatic_mass(points.count, k)
    found, (isolation, _, weights) = _plain_filter(points, pilot, summaries, k, mass)
    if isolation.max() > _FAR * found.radius:
        found = _with_sparse_clusters(found, points, pilot, k, isolation, weights)
    return _ratios(found, points, isolation) > _FAR


def automatic_filter(
    points: Points, pilot: Sample, summaries: Summaries, k: int, rule: DistanceRule | DensityRule
) -> tuple[SummaryFilter, Floats, dict[str, Any]]:
    """The filter, each row's score, and the values used. `pilot` holds those of the points that were summarised."""
    count = points.weighted_count
    given = rule.min_neighbors if isinstance(rule, DistanceRule) else None
    mass = int(given) / count if given else _automatic_mass(count, k)
    found, (isolation, remoteness, weights) = _plain_filter(points, pilot, summaries, k, mass)
    found, radius = _with_sparse_clusters(found, points, pilot, k, isolation, weights), found.radius
    if isinstance(rule, DensityRule) and rule.threshold:
        found = replace(found, mass=float(rule.threshold) * _largest_share(summaries, radius))
        isolation, remoteness, _ = _measured(points, summaries, found.mass)
    split = points.blocks.split
    if rule.share is not None:
        factor = _cut(_ratios(found, points, isolation), rule.share)
        found = replace(found, radius=radius * factor, group_radii=found.group_radii * factor)
    scores = np.concatenate(points.blocks.map(_scores_of, found, split(isolation), split(remoteness)))
    used: dict[str, Any] = {"radius": float(found.group_radii.max(initial=found.radius))}
    if isinstance(rule, DensityRule):
        used["threshold"] = float(rule.threshold or min(mass / _largest_share(summaries, found.radius), 1))
    else:
        used["min_neighbors"] = min(max(round(mass * count), 1), MOST_NEIGHBORS)
    return found, scores, used | {"share": rule.share, "chosen": [name for name in used if not getattr(rule, name)]}


def _automatic_mass(count: int, k: int) -> float:
    return min(max(_NEIGHBOR_SHARE / k, _LEAST_NEIGHBORS / count), _NEIGHBOR_SHARE)


def _plain_filter(
    points: Points, pilot: Sample, summaries: Summaries, k: int, mass: float
) -> tuple[SummaryFilter, list[Floats]]:
    """The filter of one radius, and what was `_measured` to find it."""
    isolation, _, weights = measured = _measured(points, summaries, mass)
    # Beside numbers, the columns of categories are faint.
    numbers = np.count_nonzero(np.broadcast_to(points.scaling.columns if points.scaling else True, points.features))
    radius = automatic_radius(pilot, k, len(summaries.means), int(numbers) or points.features, isolation, weights)
    return SummaryFilter(points.space, summaries, mass, radius, summaries.means[:0], np.empty(0)), measured


def _measured(points: Points, summaries: Summaries, mass: float) -> list[Floats]:
    """Each row's isolation, remoteness and weight."""
    return [np.concatenate(parts) for parts in zip(*points.map(_measure_block, summaries, mass), strict=True)]


def _measure_block(view: View, summaries: Summaries, mass: float) -> tuple[Floats, Floats, Floats]:
    return *measure_rows(view, summaries, mass), view.weights


def _ratios(found: SummaryFilter, points: Points, isolation: Floats) -> Floats:
    return np.concatenate(points.blocks.map(_ratios_of, found, points.blocks.split(isolation)))


def _ratios_of(block: Block, found: SummaryFilter, isolation: Floats) -> Floats:
    return found.ratios(block, isolation)


def _scores_of(block: Block, found: SummaryFilter, isolation: Floats, remoteness: Floats) -> Floats:
    return found.scores_from(block, isolation, remoteness)


def _with_sparse_clusters(
    found: SummaryFilter, points: Points, pilot: Sample, k: int, isolation: Floats, weights: Floats
) -> SummaryFilter:
    """Strays come from all rows, so that a cluster too small for the pilot is seen."""
    positions = np.flatnonzero((isolation > found.radius) & (weights > 0))
    if k == 1 or len(positions) < LEAST_GROUP:
        return found
    total, ordinary = weights.sum(), pilot.only(isolation[pilot.positions] <= found.radius)
    chosen = np.random.default_rng(0).permutation(positions)[:_MOST_STRAYS]
    shares = weights[chosen] * (weights[positions].sum() / weights[chosen].sum() / total)
    strays = Sample(points.take(chosen), shares, chosen)
    groups = sparse_clusters(strays, ordinary.rows, found, k, float(np.median(ordinary.weights) / total))
    if not groups:
        return found
    radii = np.array([max(group.radius, found.radius) for group in groups])
    return replace(found, group_centers=np.array([group.center for group in groups]), group_radii=radii)


def _largest_share(summaries: Summaries, radius: float) -> float:
    """The most weight that lies within the radius of one cell."""
    parts = np.array_split(summaries.means, len(summaries.means) // _LEAST_CELLS + 1)
    within = max(((summaries.distances(part) <= radius) @ summaries.shares).max() for part in parts)
    return float(min(max(within, summaries.shares.max()), 1))


def _cut(scores: Floats, share: float) -> float:
    """A score that `share` of the rows exceed, or fewer where scores tie, and that none comes close to."""
    last_kept = len(scores) - 1 - min(round(share * len(scores)), len(scores) - 1)
    highest = float(np.partition(scores, last_kept)[last_kept])
    above = scores[scores > highest * (1 + 1e-4)]
    return (highest + min(float(above.min()), 2 * highest or np.inf)) / 2 if len(above) else max(2 * highest, 1)
