"""Mean distances to clusters, read from a caller's square matrix."""

import numpy as np

from softedge_engine.arrays import Floats, Integers, frozen
from softedge_engine.metrics.grouping import LEFT_OUT, Grouping
from softedge_engine.metrics.pairs import MeanDistances
from softedge_engine.parallel.threads import parallel_map
from softedge_engine.simd.jit import kernel

_BAND_COLUMNS = 1024
"""One task's share: worth a thread, and its sums stay in the cache."""


def precomputed_means(square: Floats, rows: Integers, grouping: Grouping) -> MeanDistances:
    """`grouping` covers these `rows` of the matrix."""
    order, ends, square = grouping.order(), np.cumsum(grouping.sizes), frozen(square)
    members, shares = rows[order], grouping.weights[order] / grouping.masses[grouping.codes[order]]
    codes = np.full(len(square), LEFT_OUT)
    codes[rows] = grouping.codes

    def read(first: int) -> Floats:
        return _read_means(square, first, codes[first : first + _BAND_COLUMNS], members, shares, ends)

    own, nearest = np.concatenate(parallel_map(read, range(0, len(square), _BAND_COLUMNS)), axis=1)
    return MeanDistances(own[rows], nearest[rows])


@kernel
def _read_means(
    square: Floats, first: int, codes: Integers, members: Integers, shares: Floats, ends: Integers
) -> Floats:
    """The matrix is symmetric, so adding up a cluster's rows gives every column its mean, in one pass over memory."""
    width, start = len(codes), 0
    result, sums = np.zeros((2, width)), np.zeros(width + 1)
    result[1] = np.inf
    for code, stop in enumerate(ends):
        for place in range(start, stop):
            row, share = members[place], shares[place]
            band = square[row, first : first + width]
            # Rounding may have left a trace below 0, or on the diagonal, whose sum is put back as it was.
            diagonal = row - first if first <= row < first + width else width
            before = sums[diagonal]
            for column in range(width):
                sums[column] += share * max(band[column], 0.0)
            sums[diagonal] = before
        for column in range(width):
            mean, sums[column] = sums[column], 0.0
            if codes[column] == code:
                result[0, column] = mean
            else:
                result[1, column] = min(result[1, column], mean)
        start = stop
    return result
