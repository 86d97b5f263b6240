"""The automatic rule: which rows form clusters, so that each cluster can get a radius of its own.

On a pilot sample: set aside the sparse rows and any small far clumps, and cluster the rest. Coherent groups
of the unexplained rows then compete for the centres that the rest can spare.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.sampling import Sample, joined
from softedge_engine.data.unique import distinct
from softedge_engine.init.breathing import StartSearch
from softedge_engine.neighbors.ball_search import Reference
from softedge_engine.neighbors.nearest import gaps, nearest, nearest_in_block
from softedge_engine.outliers.groups import coherent_groups, spare_centers
from softedge_engine.outliers.radii import cluster_radii, fence, fences, spacing_of_repeats
from softedge_engine.simd.tiles import View

_LEAST_PILOT = 2048
_PILOT_PER_CLUSTER = 40
_MOST_STRAYS = 768
_LEAST_GROUP = 5
# As shares of an average cluster's rows.
_LEAST_GROUP_SHARE = 0.002
_CLUMP_SHARE = 0.1
_MOST_OUTLIERS_BESIDE_HEAPS = 0.15


class Layout(NamedTuple):
    reference: Reference
    radii: Floats
    min_neighbors: int


def pilot_size(count: int, k: int) -> int:
    size = max(_LEAST_PILOT, _PILOT_PER_CLUSTER * k)
    return count if count <= 2 * size else size


def automatic_min_neighbors(count: int, k: int) -> int:
    """About a tenth of an average cluster in the pilot, so that smaller clumps are outliers."""
    return min(max(pilot_size(count, k) // (10 * k), 1 if count < 4 * k else 2), 10, count - 1) + 1


def counted_rows(sample: Sample, most_copies: int) -> Sample:
    """A row that weighs as much as several typical ones is that many neighbours."""
    copies = (sample.weights / np.median(sample.weights)).clip(1, most_copies).astype(np.int64)
    return sample if copies.max() == 1 else sample.only(np.repeat(np.arange(len(copies)), copies))


def automatic_layout(points: Points, k: int, given_neighbors: int | None, seed: int, stretch: float) -> Layout:
    count = points.weighted_count
    min_neighbors = given_neighbors or automatic_min_neighbors(count, k)
    pilot = counted_rows(points.sample(max(pilot_size(count, k), min_neighbors), seed), min_neighbors)
    pilot = pilot._replace(weights=np.full(len(pilot.rows), count / len(pilot.rows)))
    is_dense, continuous = _dense(pilot.rows, k, min_neighbors)
    dense = pilot.only(is_dense)
    anchors = _anchors(dense.rows, k, seed)
    if clumps := _far_clumps(dense, anchors):
        dense = _apart_from(dense, clumps)
        anchors = _anchors(dense.rows, k, seed)
    sizes = [min_neighbors] if given_neighbors or min_neighbors <= _LEAST_GROUP else [min_neighbors, _LEAST_GROUP]
    groups = _stray_groups(points, dense, anchors, k, sizes, seed)
    groups = _winners(groups, dense.rows, anchors, k, min_neighbors)
    # A clump that lost must not vouch for its own rows.
    known = joined([_apart_from(pilot, [*clumps, *groups]), *groups])
    members = np.isin(known.positions, joined([dense, *groups]).positions)
    anchors = np.concatenate([anchors, *(group.rows.mean(axis=0, keepdims=True) for group in groups)])
    min_neighbors = min([min_neighbors, len(known.rows), *(len(group.rows) for group in groups)])
    reference = Reference.around(anchors, known.rows, exhaustive=len(pilot.rows) >= count)
    radii = cluster_radii(reference, known.rows, members, min_neighbors, continuous, stretch)
    return Layout(reference, radii, min_neighbors)


def _dense(rows: Floats, k: int, min_neighbors: int) -> tuple[Flags, bool]:
    """Lenient, as it need only keep outliers from taking a centre. Also whether the data is more than heaps."""
    distances = Reference.of(rows).distances(rows, min_neighbors)[0]
    loose = distances > 0
    continuous = loose.mean() > _MOST_OUTLIERS_BESIDE_HEAPS or len(distinct(rows[~loose]).first) < k
    limit = float(np.median(spacing_of_repeats(rows)))
    if continuous and loose.any():
        features = rows.shape[1]
        cluster_width = typical_distance(rows) * k ** (-1 / min(features, 3))
        limit = max(limit, cluster_width, fence(distances if loose.mean() > 0.5 else distances[loose], features))
    return np.asarray(distances <= limit * (1 + 1e-6)), bool(continuous)


def _anchors(rows: Floats, k: int, seed: int) -> Floats:
    search = StartSearch(rows, np.ones(len(rows)), np.random.default_rng(seed))
    return search.best(min(k, search.distinct_count), restarts=2)


def _far_clumps(dense: Sample, anchors: Floats) -> list[Sample]:
    """Clusters that are dense, but small and far outside the rest, as rows with a sentinel value are."""
    labels = nearest(already_scaled(dense.rows), anchors).labels
    sizes = np.bincount(labels, minlength=len(anchors))
    small = (sizes > 0) & (sizes < _CLUMP_SHARE * sizes.mean())
    if not small.any():
        return []
    far = gaps(anchors) > 3 * typical_distance(dense.rows)
    return [dense.only(labels == label) for label in np.flatnonzero(small & far)]


def _stray_groups(points: Points, dense: Sample, anchors: Floats, k: int, sizes: list[int], seed: int) -> list[Sample]:
    """Strays come from all rows, not the pilot, so that a cluster too small for the pilot is seen."""
    found = nearest(already_scaled(dense.rows), anchors)
    extents = fences(np.sqrt(found.best), found.labels, len(anchors), points.features, ratio=4)
    positions = np.flatnonzero(np.concatenate(points.map(_beyond, anchors, extents**2)))
    positions = np.setdiff1d(positions, dense.positions)
    least_rows = max(min(sizes), _LEAST_GROUP_SHARE * points.weighted_count / k)
    if len(positions) < least_rows:
        return []
    stands_for = max(len(positions) / _MOST_STRAYS, 1)
    positions = np.random.default_rng(seed).permutation(positions)[:_MOST_STRAYS]
    strays = Sample(points.take(positions), np.full(len(positions), stands_for), positions)
    groups = [strays.only(group) for group in coherent_groups(strays.rows, stands_for, dense, sizes)]
    return [group for group in groups if group.weights.sum() >= least_rows]


def _beyond(view: View, anchors: Floats, squared_extents: Floats) -> Flags:
    labels, best, _ = nearest_in_block(view, anchors, False)
    return np.asarray((best > squared_extents[labels]) & (view.weights > 0))


def _winners(groups: list[Sample], dense: Floats, anchors: Floats, k: int, min_neighbors: int) -> list[Sample]:
    """The largest groups, as many as there are centres to spare."""
    if not groups:
        return []
    groups = sorted(groups, key=lambda group: -group.weights.sum())
    spare = k - len(anchors) + spare_centers(dense, anchors, len(groups) + 1)
    # A handful of rows is a cluster only if the rest has clear clusters, and too few of them without it.
    return [group for group in groups[:spare] if spare <= len(groups) or len(group.rows) >= min_neighbors]


def _apart_from(sample: Sample, groups: list[Sample]) -> Sample:
    return sample.only(~np.isin(sample.positions, joined(groups).positions)) if groups else sample
