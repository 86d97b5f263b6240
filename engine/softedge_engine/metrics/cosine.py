"""Mean cosine distances in O(nkd), with no pairs of rows.

Between unit vectors the cosine distance is |x - y|^2 / 2, so its mean over a cluster is
(|x - mean|^2 + variance) / 2. Unlike 1 - x . mean, that keeps its digits in a tight cluster.
"""

import numpy as np

from softedge_engine.arrays import Floats, Integers, frozen
from softedge_engine.data.points import Points
from softedge_engine.metrics.grouping import Grouping
from softedge_engine.metrics.pairs import MeanDistances, pair_work
from softedge_engine.metrics.sse import cluster_means, squared_errors
from softedge_engine.progress import report
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import EUCLIDEAN, View, load_strip, measure, new_tile
from softedge_engine.simd.vector import lanes, load, minimum, splat, store, where

_TASK_WORK = 2**33
"""Multiplications between two chances to report progress or stop."""


def cosine_means(points: Points, grouping: Grouping) -> MeanDistances:
    centers = cluster_means(points, grouping)
    errors = squared_errors(points, grouping, centers)
    variances = grouping.totals(errors) / grouping.masses
    nearest = np.full(points.count, np.inf)
    step = _TASK_WORK // pair_work(points.blocks.edges[1], 1, points.features) + 1
    for first in range(0, len(centers), step):
        report(first / len(centers))
        some = frozen(centers[first : first + step].astype(points.dtype)), variances[first : first + step]
        found = points.map(_nearest_other, points.blocks.split(grouping.codes - first), *some)
        np.minimum(nearest, np.concatenate(found), out=nearest)
    own = errors + variances[grouping.codes]
    # Rows of one direction differ by rounding alone, and the ratio of two such distances would be noise.
    rounding = (8 * np.finfo(points.dtype).eps) ** 2
    return MeanDistances(*(np.where(mean > rounding, mean / 2, 0.0) for mean in (own, nearest)))


@kernel
def _nearest_other(view: View, codes: Integers, centers: Floats, variances: Floats) -> Floats:
    count, side = len(codes), lanes(centers)
    result = np.empty(count + side, centers.dtype)
    tile, square = new_tile(view.offset, 1, centers.shape[1]), new_tile(view.offset, 1, side)
    for first in range(0, count, side):
        load_strip(view, None, first, count, tile, 0)
        for row in range(first, first + side):
            result[row] = codes[min(row, count - 1)]
        own, nearest = load(result, first), splat(tile, np.inf)
        for other in range(0, len(centers), side):
            stop = min(other + side, len(centers))
            measure(tile, 0, centers, other, stop, EUCLIDEAN, square)
            for code in range(other, stop):
                nearest = minimum(nearest, where(own == code, np.inf, load(square, 0, code - other) + variances[code]))
        store(nearest, result, first)
    return result[:count]
