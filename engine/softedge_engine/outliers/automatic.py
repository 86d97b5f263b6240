"""The automatic radii: each cluster's own idea of how far apart its rows may be.

On a pilot sample: set the sparse rows aside, cluster the rest, let coherent groups of the unexplained rows
compete for a centre, then put a fence around each cluster's neighbour distances.
"""

import math
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.centers.nearest import gaps, nearest, nearest_in_block
from softedge_engine.distinct import distinct
from softedge_engine.outliers.groups import coherent_groups, spare_centers
from softedge_engine.outliers.neighbors import Reference
from softedge_engine.points import Points, already_scaled
from softedge_engine.sampling import Sample
from softedge_engine.space import typical_distance
from softedge_engine.start.search import Search
from softedge_engine.tiles import View

_LEAST_PILOT = 2048
_PILOT_PER_CLUSTER = 40
_MOST_STRAYS = 768
_LEAST_GROUP_SHARE = 0.002
"""Of an average cluster's rows."""
_MAD_TO_DEVIATION = 1.4826


class Layout(NamedTuple):
    reference: Reference
    radii: Floats


def pilot_size(count: int, k: int) -> int:
    size = max(_LEAST_PILOT, _PILOT_PER_CLUSTER * k)
    return count if count <= 2 * size else size


def automatic_min_neighbors(count: int, k: int) -> int:
    """About a tenth of an average cluster in the pilot, so that smaller clumps are outliers."""
    return min(max(pilot_size(count, k) // (10 * k), 1 if count < 4 * k else 2), 10, count - 1) + 1


def automatic_layout(points: Points, k: int, min_neighbors: int, seed: int) -> Layout:
    count = points.weighted_count
    pilot = points.sample(max(pilot_size(count, k), min_neighbors), seed)
    rows = pilot.rows
    spacing = _spacing_of_repeats(rows)
    members = _dense(rows, spacing, k, min_neighbors)
    search = Search(rows[members], np.ones(members.sum()), np.random.default_rng(seed))
    anchors = search.best(min(k, search.distinct_count), restarts=2)
    dense = Sample(rows[members], np.full(members.sum(), count / len(rows)), pilot.positions[members])
    for group in _rescued(points, dense, anchors, k, min_neighbors, seed):
        others = ~np.isin(pilot.positions, group.positions)
        pilot = pilot._replace(positions=np.concatenate([pilot.positions[others], group.positions]))
        rows = np.concatenate([rows[others], group.rows])
        spacing = np.concatenate([spacing[others], np.zeros(len(group.rows))])
        members = np.concatenate([members[others], np.ones(len(group.rows), bool)])
        anchors = np.concatenate([anchors, group.rows.mean(axis=0, keepdims=True)])
    reference = Reference.around(anchors, rows, exhaustive=len(rows) >= count)
    return Layout(reference, _radii(reference, rows, members, spacing, min_neighbors))


def _dense(rows: Floats, spacing: Floats, k: int, min_neighbors: int) -> Flags:
    """Lenient: it need only keep outliers from taking a centre."""
    features = rows.shape[1]
    distances = Reference.of(rows).distances(rows, min_neighbors)[0]
    everyone = np.zeros(len(rows), np.int64)
    cluster_width = typical_distance(rows) * k ** (-1 / min(features, 3))
    limit = max(_fences(distances, everyone, 1, features)[0], np.median(spacing))
    if np.median(distances) > 0:
        limit = max(limit, cluster_width)
    return np.asarray(distances <= limit * (1 + 1e-6))


def _spacing_of_repeats(rows: Floats) -> Floats:
    """For a repeated row, the distance to the nearest other repeated one: the step of rounded data. Else 0."""
    first, kind = distinct(rows)
    repeated = np.bincount(kind) > 1
    steps = np.zeros(len(first))
    if np.count_nonzero(repeated) > 1:
        lattice = rows[first[repeated]]
        steps[repeated] = Reference.of(lattice).distances(lattice, 2)[0]
    return steps[kind]


def _rescued(points: Points, dense: Sample, anchors: Floats, k: int, min_neighbors: int, seed: int) -> list[Sample]:
    """Strays come from all rows, not the pilot, so that a cluster too small for the pilot is seen."""
    found = nearest(already_scaled(dense.rows), anchors)
    extents = _fences(np.sqrt(found.best), found.labels, len(anchors), points.features, ratio=4)
    positions = np.flatnonzero(np.concatenate(points.map(_beyond, anchors, extents**2)))
    positions = np.setdiff1d(positions, dense.positions, assume_unique=True)
    least_size = max(min_neighbors, _LEAST_GROUP_SHARE * points.weighted_count / k)
    if len(positions) < least_size:
        return []
    stands_for = max(len(positions) / _MOST_STRAYS, 1)
    positions = np.random.default_rng(seed).permutation(positions)[:_MOST_STRAYS]
    strays = points.take(positions)
    groups = coherent_groups(strays, stands_for, dense, max(min_neighbors, 2))
    groups = [group for group in groups if len(group) * stands_for >= least_size]
    if len(groups) > (unused := k - len(anchors)):
        groups = groups[: unused + spare_centers(dense.rows, anchors, len(groups) - unused)]
    return [Sample(strays[group], np.ones(len(group)), positions[group]) for group in groups]


def _beyond(view: View, anchors: Floats, squared_extents: Floats) -> Flags:
    labels, best, _ = nearest_in_block(view, anchors, False)
    return np.asarray((best > squared_extents[labels]) & (view.weights > 0))


def _radii(reference: Reference, rows: Floats, members: Flags, spacing: Floats, min_neighbors: int) -> Floats:
    anchors = reference.anchors
    count, features = anchors.shape
    distances, cells = reference.distances(rows, min_neighbors)
    to_anchor = np.sqrt(nearest(already_scaled(rows), anchors).best)
    gap = gaps(anchors).astype(np.float64)
    # The first round may see only the densest rows of a sparse cluster.
    for _ in range(2):
        own, near = cells[members], distances[members]
        width = _quantiles(to_anchor[members], own, count, 0.5) * (1 + 1 / max(features, 2))
        fences = np.maximum(_fences(near, own, count, features), width)
        members = members | (distances <= fences[cells])
    # A long tail, or much room around the clusters, widens a fence. The cap holds when the tail is of outliers.
    middle, high = (_quantiles(near, own, count, level) for level in (0.5, 0.9))
    wanted = np.maximum(high + 4 * (high - middle), typical_distance(rows) / 5)
    # Rounded rows may be two steps from company. A step as long as the gap between clusters is no rounding.
    step = _quantiles(spacing[members], cells[members], count, 0.5)
    radii = np.maximum(wanted.clip(fences, 2 * fences), np.where(step < 0.9 * gap, 2.1 * step, step / 16))
    fallback = radii.max() or (gap.min() / 4 if math.isfinite(gap.min()) and gap.min() else 1.0)
    return np.where(radii > 0, radii, fallback)


def _fences(values: Floats, groups: Integers, count: int, features: int, ratio: float = 9) -> Floats:
    """Per group: six robust deviations above the median, or where the density is `ratio` times lower."""
    middle = _quantiles(values, groups, count, 0.5)
    deviation = _MAD_TO_DEVIATION * _quantiles(np.abs(values - middle[groups]), groups, count, 0.5)
    return np.asarray(np.maximum(middle + 6 * deviation, middle * ratio ** (1 / max(features, 2))))


def _quantiles(values: Floats, groups: Integers, count: int, level: float) -> Floats:
    """Of each group's values, the lower where it falls between two; 0 for a group with none."""
    ordered = np.append(values[np.lexsort((values, groups))].astype(np.float64), 0)
    sizes = np.bincount(groups, minlength=count)
    return np.where(sizes > 0, ordered[np.cumsum(sizes) - sizes + ((sizes - 1) * level).astype(int)], 0)
