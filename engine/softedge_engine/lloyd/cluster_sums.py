"""Each cluster's sum of rows, changed only by the rows that switch cluster."""

from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Index, Integers
from softedge_engine.simd.jit import inlined, routine
from softedge_engine.simd.tiles import View, fetch_rows, scaled_length, scaled_value
from softedge_engine.simd.vector import address_of, bits, lanes, lowest_bit, prefetch, read

_LABELS_AHEAD = 4096
"""Far enough that prefetched labels arrive before they are compared."""


class ClusterSums(NamedTuple):
    sums: Floats
    """Per cluster: the weighted sum of its rows, their weight, and their number."""
    labels: Integers
    """Where each row is counted, or -1."""
    sizes: Floats
    """Each centre's size when the rows were last counted."""


@routine
def forget_if_spoilt(centers: Floats, totals: ClusterSums) -> None:
    """A centre that shrinks greatly has lost a huge row, whose rounding error is still in the sum."""
    spoilt = False
    for center in range(len(centers)):
        size = 0.0
        for feature in range(centers.shape[1]):
            size += abs(centers[center, feature])
        spoilt |= totals.sizes[center] > 1e4 * size
        totals.sizes[center] = size
    if spoilt:
        for row in range(len(totals.labels)):
            totals.labels[row] = -1
        for center in range(len(centers)):
            _clear(totals.sums, center)


@routine
def count_switches(view: View, labels: Integers, start: int, stop: int, totals: ClusterSums, rows: Integers) -> None:
    """Bring the rows from `start` to `stop`, which ends a strip, into the sums of their `labels`. `rows` is scratch."""
    like, found = view.offset, 0
    for first in range(start, stop, lanes(like)):
        fetch_rows(totals.labels, first + _LABELS_AHEAD, lanes(like))
        switched = bits(abs(read(like, labels, first) - read(like, totals.labels, first)) > 0)
        while switched:
            rows[np.uint64(found)] = first + lowest_bit(switched)
            prefetch(address_of(view.weights, first + lowest_bit(switched)))
            switched &= switched - 1
            found += 1
    for place in range(found):
        row = np.uint64(rows[place])
        fetch_rows(view.rows, rows[min(place + 2, found - 1)], 1)
        if view.weights[row] > 0:
            _count_in(view, row, 1, labels[row], totals.sums)
            if totals.labels[row] >= 0:
                _count_in(view, row, -1, totals.labels[row], totals.sums)
        totals.labels[row] = labels[row]


@inlined
def _count_in(view: View, row: Index, sign: int, center: int, sums: Floats) -> None:
    features, place = view.rows.shape[1], np.uint64(center)
    weight = sign * view.weights[row]
    factor = weight / scaled_length(view, row) if view.cosine else weight
    for feature in range(features):
        sums[place, feature] += factor * scaled_value(view, row, feature)
    sums[place, np.uint64(features)] += weight
    sums[place, np.uint64(features + 1)] += sign
    if sums[place, np.uint64(features + 1)] == 0:
        _clear(sums, center)


@routine
def _clear(sums: Floats, center: int) -> None:
    for column in range(sums.shape[1]):
        sums[center, column] = 0
