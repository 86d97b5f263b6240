"""Cluster means, and the sum of squared errors. Both take time linear in the rows, whatever the labels."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points, Rows, SpaceOptions, prepare
from softedge_engine.errors import InvalidInput
from softedge_engine.metrics.grouping import LEFT_OUT, Grouping, checked_centers, grouped, numbered
from softedge_engine.metrics.records import SquaredError
from softedge_engine.neighbors.nearest import own_distances
from softedge_engine.progress import report
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import View, load_strip, new_tile
from softedge_engine.simd.vector import lanes

# One over a smaller weight would overflow.
_LEAST_WEIGHT = 1e-300


def sse(
    rows: Rows, labels: ArrayLike, centers: ArrayLike | None = None, **options: Unpack[SpaceOptions]
) -> SquaredError:
    """The weighted sum of squared Euclidean distances from each row to its centre, in the scaled space.

    Label j belongs to `centers[j]`, in the data's own units. Without `centers`, each cluster's mean is its
    centre, at unit length under the cosine metric.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        labels: Shaped (n,). Rows labelled -1 are left out.
        centers: Shaped (k, features).
        **options: Those of `prepare`.

    >>> sse([0, 2, 10, 14], [0, 0, 1, 1]).per_cluster.tolist()
    [2.0, 8.0]
    """
    points, grouping = grouped(prepare(rows, **options), labels)
    if centers is None:
        middles = cluster_centers(points, grouping)
    else:
        middles = points.space.locate(checked_centers(centers, points.features))
        if grouping.clusters[0] < 0 or grouping.clusters[-1] >= len(middles):
            message = f"With {len(middles)} centers, labels must run from 0 to {len(middles) - 1}, or be -1."
            raise InvalidInput(message, "labels")
        middles = middles[grouping.clusters]
    per_cluster = grouping.totals(squared_errors(points, grouping, middles))
    return SquaredError(float(per_cluster.sum()), grouping.clusters, grouping.sizes, per_cluster, grouping.excluded)


def cluster_centers(points: Points, grouping: Grouping) -> Floats:
    """The means, at unit length under the cosine metric."""
    means = cluster_means(points, grouping)
    if not points.space.cosine:
        return means
    # Every direction suits a cluster whose rows cancel out equally well.
    means[np.linalg.norm(means, axis=1) == 0, 0] = 1
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))


def cluster_means(points: Points, grouping: Grouping) -> Floats:
    """Running means, unlike sums, are exact on equal rows, so such a cluster has no spread at all."""
    means, masses = np.zeros((len(grouping.clusters), points.features)), np.zeros(len(grouping.clusters))
    for present, block_masses, block_means in points.map(_block_means, points.blocks.split(grouping.codes)):
        report()
        masses[present] += block_masses
        means[present] += (block_means - means[present]) * (block_masses / masses[present])[:, None]
    return means


def squared_errors(points: Points, grouping: Grouping, centers: Floats) -> Floats:
    """Each row's squared distance to its own centre; 0 for a row left out."""
    return np.concatenate(points.map(own_distances, points.blocks.split(grouping.codes), centers))


def _block_means(view: View, codes: Integers) -> tuple[Integers, Floats, Floats]:
    """Only of the clusters that the block holds, so that many clusters cost no more memory than the rows."""
    present, places = numbered(codes)
    masses, means = np.zeros(len(present)), np.zeros((len(present), view.rows.shape[1]))
    _add_rows(view, places, masses, means)
    first = int(present[0] == LEFT_OUT)
    return present[first:], masses[first:], means[first:]


@kernel
def _add_rows(view: View, codes: Integers, masses: Floats, means: Floats) -> None:
    count, features = view.rows.shape
    tile = new_tile(view.offset, 1, features)
    for first in range(0, count, lanes(tile)):
        load_strip(view, None, first, count, tile, 0)
        for lane in range(min(lanes(tile), count - first)):
            code, weight = codes[first + lane], max(view.weights[first + lane], _LEAST_WEIGHT)
            masses[code] += weight
            share = weight / masses[code]
            for feature in range(features):
                means[code, feature] += share * (tile[0, feature, lane] - means[code, feature])
