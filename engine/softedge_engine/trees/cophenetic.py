"""How well a tree keeps the distances: their correlation with the heights at which pairs first meet."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.parallel.blocks import added
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.progress import report
from softedge_engine.simd.jit import kernel
from softedge_engine.trees.dendrogram import leaf_order
from softedge_engine.trees.distances import Distances, bands, pairs_before

_ROUNDING = 1e-12
"""Values that differ by less than this share are equal, and have no correlation."""


def cophenetic_correlation(distances: Distances, matrix: Floats) -> float | None:
    """Exact over all pairs, in memory linear in the rows. None if the distances or the heights are all equal."""
    count, heights = len(matrix) + 1, matrix[:, 2].copy()
    if count < 3 or np.ptp(heights) <= _ROUNDING * heights.max():
        return None
    order, joins = leaf_order(matrix)
    distances, pairs = distances.reordered(order), pairs_before(count, count)
    # Sums about a typical value keep their digits.
    first_row = np.empty(count - 1)
    distances.fill(0, 1, False, first_row)
    typical = first_row.mean()
    heights -= heights[np.maximum.accumulate(joins)].mean()

    def sums(band: tuple[int, int]) -> tuple[float, ...]:
        start, stop = (pairs_before(row, count) for row in band)
        values = np.empty(stop - start)
        distances.fill(*band, False, values)
        report(stop / pairs)
        return _sums(values, typical, heights, joins, *band)

    x, y, xx, yy, xy = np.divide(added(parallel_map(sums, bands(*distances.rows.shape))), pairs)
    spread_x, spread_y = np.sqrt(np.maximum([xx - x * x, yy - y * y], 0))
    if spread_x <= _ROUNDING * typical or spread_y == 0:
        return None
    return float(np.clip((xy - x * y) / spread_x / spread_y, -1, 1))


@kernel
def _sums(values: Floats, typical: float, heights: Floats, joins: Integers, first: int, stop: int) -> tuple[float, ...]:
    x = y = xx = yy = xy = 0.0
    at = 0
    for row in range(first, stop):
        # In leaf order, two rows meet at the latest of the merges between them.
        latest = 0
        for gap in range(row, len(joins)):
            latest = max(latest, joins[np.uint64(gap)])
            distance, height = values[np.uint64(at)] - typical, heights[np.uint64(latest)]
            x, y = x + distance, y + height
            xx, yy, xy = xx + distance * distance, yy + height * height, xy + distance * height
            at += 1
    return x, y, xx, yy, xy
