"""Clusters that are no groups: a few far rows, which k-means and its kin give a centre of their own."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.points import Rows, SpaceOptions, prepare, weights_of
from softedge_engine.metrics.grouping import checked_labels, group
from softedge_engine.metrics.sse import cluster_means, squared_errors
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.simd.tiles import EUCLIDEAN, plain_view

_FEW_ROWS, _SHARE_OF_LARGEST = 7, 0.2
"""So few rows show no peak of their own. In a tiny input they must also be few beside the largest cluster."""
_SHARE_OF_MEAN = 0.02
"""In a large input, more rows than that are still a few."""
_MOST_FAR_SHARE = 0.05
"""If more of the rows are in tiny clusters, those are what the caller's k asked for."""
_MANY_CLUSTERS, _FINE_SIZE = 10, 20
"""So are they among more clusters than this, of fewer rows on average: any tail then has some to itself."""
_FAR = 3
"""In root mean square distances from the other rows to their centres. A cluster's own tail lies nearer."""


def stray_clusters(counts: Floats) -> Flags:
    """Which of the clusters, of these numbers of rows, hold only a few."""
    few = min(max(_SHARE_OF_LARGEST * counts.max(), 1), _FEW_ROWS)
    return np.asarray(counts <= max(few, _SHARE_OF_MEAN * counts.mean()))


def far_rows(rows: Rows, labels: ArrayLike, **options: Unpack[SpaceOptions]) -> Integers:
    """The numbers of the few rows that have clusters to themselves, far from all the other clusters.

    `rows` has the shape (n, features) and `labels` (n,). `options` are those of `prepare`.

    >>> far_rows([*range(30), 1000], [0] * 30 + [1]).tolist()
    [30]
    """
    points, none = prepare(rows, **options), np.empty(0, np.int64)
    grouping = group(checked_labels(labels, "labels", points.count), weights_of(points))
    is_stray = stray_clusters(grouping.masses / grouping.unit)
    is_fine = len(is_stray) > max(_MANY_CLUSTERS, grouping.masses.sum() / grouping.unit / _FINE_SIZE)
    if is_fine or not 0 < grouping.masses[is_stray].sum() <= _MOST_FAR_SHARE * grouping.masses.sum():
        return none
    means = cluster_means(points, grouping)
    errors = grouping.totals(squared_errors(points, grouping, means))
    variance = errors[~is_stray].sum() / grouping.masses[~is_stray].sum()
    is_far = nearest_in_block(plain_view(means), means[~is_stray], EUCLIDEAN)[1] > _FAR**2 * variance
    return np.flatnonzero(is_far[grouping.codes] & grouping.kept)
