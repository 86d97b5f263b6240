"""The middle and the spread of a few rows."""

import math

import numpy as np

from softedge_engine.arrays import Floats, frozen
from softedge_engine.simd.jit import kernel, routine

_SPREAD_ROWS = 300
"""Enough to know a median to within a few per cent."""
_DOMINANT_SHARE = 0.98
"""With this share of the variance in one column, the others hardly move a distance."""


def typical_distance(rows: Floats) -> float:
    """The median distance to the median row, among rows that differ from it: a spread that outliers leave alone."""
    rows = frozen(rows[:: len(rows) // _SPREAD_ROWS + 1])
    # Over many features, the errors of rougher medians average out.
    return _median_distance(rows, median_row(rows, min(rows.shape[1] // 16, len(rows) // 40) + 1))


@kernel
def median_row(rows: Floats, step: int) -> Floats:
    """Each column's lower median in `rows[::step]`, which is one of its own values."""
    medians, values = np.empty(rows.shape[1]), np.empty(-(-len(rows) // step))
    for column in range(len(medians)):
        for place in range(len(values)):
            values[place] = rows[place * step, column]
        medians[column] = _lower_median(values, len(values))
    return medians


@kernel
def _median_distance(rows: Floats, middle: Floats) -> float:
    squares, count = np.empty(len(rows)), 0
    for row in range(len(rows)):
        square = 0.0
        for column in range(len(middle)):
            square += (rows[row, column] - middle[column]) ** 2
        squares[count] = square
        count += square > 0
    return math.sqrt(_lower_median(squares, count)) if count else 1.0


@kernel
def dominant_column(rows: Floats, spread: Floats) -> int:
    """Of several columns that vary, the one with nearly all the variance once divided by `spread`; or -1."""
    sums = np.zeros((2, len(spread)))
    for row in range(len(rows)):
        for column in range(len(spread)):
            offset = np.float64(rows[row, column]) - rows[0, column]
            sums[0, column] += offset
            sums[1, column] += offset * offset
    widest, largest, whole, varying = 0, 0.0, 0.0, 0
    for column in range(len(spread)):
        variance = (sums[1, column] - sums[0, column] ** 2 / len(rows)) / spread[column] ** 2
        widest, largest = (column, variance) if variance > largest else (widest, largest)
        whole += variance
        varying += variance > 0
    return widest if varying > 1 and largest > _DOMINANT_SHARE * whole else -1


@routine
def _lower_median(values: Floats, count: int) -> float:
    """Close in on it by counting, which for a few hundred values is quicker than moving them."""
    low, high = -np.inf, np.inf
    for candidate in range(count):
        value = values[candidate]
        if low < value < high:
            at_most = 0
            for place in range(count):
                at_most += values[place] <= value
            low, high = (low, value) if 2 * at_most >= count else (value, high)
    return high
