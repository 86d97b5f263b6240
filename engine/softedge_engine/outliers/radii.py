"""Fences around the distances within each cluster."""

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import already_scaled
from softedge_engine.data.robust import typical_distance
from softedge_engine.data.unique import distinct
from softedge_engine.neighbors.ball_search import Reference
from softedge_engine.neighbors.nearest import gaps, nearest

_MAD_TO_DEVIATION = 1.4826


def cluster_radii(
    reference: Reference, rows: Floats, members: Flags, min_neighbors: int, continuous: bool, stretch: float
) -> Floats:
    """A radius for each anchor, from the reference rows known to be `members` of a cluster.

    If the data is `continuous`, a cluster that is mostly a heap of one value, such as 0, takes the spacing of the rest.
    """
    anchors = reference.anchors
    count, features = anchors.shape
    distances, cells = reference.distances(rows, min_neighbors)
    to_anchor = np.sqrt(nearest(already_scaled(rows), anchors).best)
    # The first round may see only the densest rows of a sparse cluster.
    for _ in range(2):
        own, near = cells[members], distances[members]
        width = _quantiles(to_anchor[members], own, count, 0.5) * (1 + 1 / max(features, 2))
        base = np.maximum(fences(near, own, count, features), width)
        if continuous and near.any():
            base = np.where(_quantiles(near, own, count, 0.5) > 0, base, fence(near[near > 0], features))
        members = members | (distances <= base[cells])
    # A long tail, or much room around the clusters, stretches a fence. The cap holds when the tail is of outliers.
    middle, high = (_quantiles(near, own, count, level) for level in (0.5, 0.9))
    spread = typical_distance(rows[members])
    wanted = np.maximum(high + 4 * (high - middle), spread / 5)
    # Rounded rows may be two steps from company. A step as long as the gap between clusters is no rounding.
    step = _quantiles(spacing_of_repeats(rows)[members], cells[members], count, 0.5)
    radii = np.maximum(wanted.clip(base, stretch * base), np.where(step < 0.9 * gaps(anchors), 2.1 * step, 0))
    return np.where(radii > 0, radii, typical_distance(rows) / 16)


def spacing_of_repeats(rows: Floats) -> Floats:
    """For a repeated row, the distance to the nearest other repeated one: the step of rounded data. Else 0."""
    first, kind = distinct(rows)
    repeated = np.bincount(kind) > 1
    steps = np.zeros(len(first))
    if np.count_nonzero(repeated) > 1:
        lattice = rows[first[repeated]]
        steps[repeated] = Reference.of(lattice).distances(lattice, 2)[0]
    return steps[kind]


def fence(values: Floats, features: int) -> float:
    return float(fences(values, np.zeros(len(values), np.int64), 1, features)[0])


def fences(values: Floats, groups: Integers, count: int, features: int, ratio: float = 9) -> Floats:
    """Per group: six robust deviations above the median, or where the density is `ratio` times lower."""
    middle = _quantiles(values, groups, count, 0.5)
    deviation = _MAD_TO_DEVIATION * _quantiles(np.abs(values - middle[groups]), groups, count, 0.5)
    # In wide, sparse data most distances tie, and neither of those leaves any room.
    return np.asarray(np.maximum(middle + 6 * deviation, middle * max(ratio ** (1 / max(features, 2)), 1.05)))


def _quantiles(values: Floats, groups: Integers, count: int, level: float) -> Floats:
    """Of each group's values, the lower where it falls between two; 0 for a group with none."""
    order = np.argsort(values)
    # A stable sort of short integers takes linear time.
    order = order[np.argsort(groups[order].astype(np.min_scalar_type(count)), kind="stable")]
    ordered = np.append(values[order].astype(np.float64), 0)
    sizes = np.bincount(groups, minlength=count)
    return np.where(sizes > 0, ordered[np.cumsum(sizes) - sizes + ((sizes - 1) * level).astype(int)], 0)
