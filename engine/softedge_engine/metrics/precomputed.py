"""Mean distances to clusters, read from a caller's square matrix."""

import numpy as np

from softedge_engine.arrays import Floats, Integers, frozen
from softedge_engine.metrics.grouping import LEFT_OUT, Grouping
from softedge_engine.metrics.pairs import MeanDistances
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.jit import kernel

_BAND_COLUMNS = 1024


def precomputed_means(square: Floats, rows: Integers, grouping: Grouping) -> MeanDistances:
    """`grouping` covers these `rows` of the matrix."""
    members, ends, square = rows[grouping.order()], np.cumsum(grouping.sizes), frozen(square)
    codes = np.full(len(square), LEFT_OUT)
    codes[rows] = grouping.codes

    def read(first: int) -> Floats:
        return _read_means(square, first, codes[first : first + _BAND_COLUMNS], members, ends)

    own, nearest = np.concatenate(parallel_map(read, range(0, len(square), _BAND_COLUMNS)), axis=1)
    return MeanDistances(own[rows], nearest[rows])


@kernel
def _read_means(square: Floats, first: int, codes: Integers, members: Integers, ends: Integers) -> Floats:
    """The matrix is symmetric, so adding up a cluster's rows gives every column its sum, in one pass over memory."""
    width, start = len(codes), 0
    result, sums = np.zeros((2, width)), np.zeros(width)
    result[1] = np.inf
    for code, stop in enumerate(ends):
        for row in members[start:stop]:
            band = square[row, first : first + width]
            for column in range(width):
                # Rounding may have left a trace on the diagonal, or below 0.
                sums[column] += 0.0 if first + column == row else max(band[column], 0.0)
        for column in range(width):
            mean, sums[column] = sums[column] / (stop - start), 0.0
            if codes[column] == code:
                result[0, column] = mean
            else:
                result[1, column] = min(result[1, column], mean)
        start = stop
    return result
