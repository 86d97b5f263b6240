"""Mean distances to clusters, read from a caller's square matrix."""

import numpy as np

from softedge_engine.arrays import Floats, Integers, frozen
from softedge_engine.compiled import kernel
from softedge_engine.pool import parallel_map
from softedge_engine.scores.grouping import Grouping
from softedge_engine.scores.pairs import MeanDistances

_CELLS_PER_TASK = 1 << 20


def precomputed_means(square: Floats, rows: Integers, grouping: Grouping) -> MeanDistances:
    """`grouping` covers these `rows` of the matrix."""
    order, square = grouping.order(), frozen(square)
    members, ends = rows[order], np.cumsum(grouping.sizes)
    parts = np.array_split(np.arange(len(order)), len(order) ** 2 // _CELLS_PER_TASK + 1)
    result = MeanDistances(np.zeros(len(rows)), np.zeros(len(rows)))
    found = parallel_map(lambda places: _read_means(square, members, ends, places), parts)
    result.own[order], result.nearest[order] = np.concatenate(found, axis=1)
    return result


@kernel
def _read_means(square: Floats, members: Integers, ends: Integers, places: Integers) -> Floats:
    result = np.empty((2, len(places)))
    for at in range(len(places)):
        row, start, nearest = members[places[at]], 0, np.inf
        for stop in ends:
            total = 0.0
            for member in range(start, stop):
                # Rounding may have left a trace on the diagonal, or below 0.
                total += max(square[row, members[member]], 0.0) * (members[member] != row)
            if start <= places[at] < stop:
                result[0, at] = total / (stop - start)
            else:
                nearest = min(nearest, total / (stop - start))
            start = stop
        result[1, at] = nearest
    return result
