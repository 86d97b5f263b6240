"""How close cluster centres are to each other, with no k x k matrix."""

import numpy as np

from softedge_engine.arrays import Floats, frozen
from softedge_engine.metrics.pairs import pair_work
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.tiles import EUCLIDEAN, measure, new_tile
from softedge_engine.simd.transpose import transpose
from softedge_engine.simd.vector import DOUBLE_LANES, lanes, load, maximum, splat, sqrt, store, where

_TASK_WORK = 2**28
"""Multiplications between two chances to report progress or stop."""


def worst_overlaps(centers: Floats, radii: Floats) -> Floats:
    """For each centre, the largest (own radius + other radius) / distance; infinity if another is on it."""
    centers, count = frozen(centers), len(centers)
    padded = np.concatenate([radii, np.zeros(DOUBLE_LANES)])
    step = (_TASK_WORK // pair_work(DOUBLE_LANES, *centers.shape) + 1) * DOUBLE_LANES
    parts = parallel_map(lambda at: _overlaps(centers, padded, at, min(at + step, count)), range(0, count, step))
    return np.concatenate(parts)


@kernel
def _overlaps(centers: Floats, radii: Floats, start: int, stop: int) -> Floats:
    side = lanes(centers)
    result = np.empty(stop - start + side)
    tile, square = new_tile(radii, 1, centers.shape[1]), new_tile(radii, 1, side)
    for first in range(start, stop, side):
        transpose(centers, None, first, stop, tile, 0)
        for row in range(first, first + side):
            result[row - start] = row
        own, worst = load(result, first - start), splat(tile, 0)
        for top in range(0, len(centers), side):
            bottom = min(top + side, len(centers))
            measure(tile, 0, centers, top, bottom, EUCLIDEAN, square)
            for other in range(top, bottom):
                gap = sqrt(load(square, 0, other - top))
                overlap = where(gap > 0, (load(radii, first) + radii[other]) / gap, np.inf)
                worst = maximum(worst, where(own == other, 0, overlap))
        store(worst, result, first - start)
    return result[: stop - start]
