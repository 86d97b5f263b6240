"""Logarithms for long-tailed columns, the first step of `scale="auto"`.

Amounts such as spending differ by factors, so on a linear scale a few large rows decide the clusters and the rest look
alike. A column x becomes log(x + shift), where the shift is 0, or the lower quartile of the positive values if there
are zeros. Below `floor`, the least training value or 0, the curve is mirrored, so every number has an image and an
inverse. The cost is one sort of a sample for each column.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from softedge_engine.arrays import Floats, Integers

# Enough to judge a tail by. Of wide rows there are fewer, down to the least.
_SAMPLE_ROWS, _SAMPLE_VALUES, _LEAST_SAMPLE_ROWS = 1 << 15, 1 << 22, 500
# With fewer rows a tail is a few far cells. With fewer distinct values, the column is a rating or a small count.
_LEAST_ROWS, _LEAST_DISTINCT = 20, 11
# The share cut from each end before judging, so that a few wrong cells or refunds decide nothing.
_TRIMMED = 0.02
_LEAST_SKEW = 1.0
"""The usual line above which a column counts as highly skewed."""
# A tail is also there between the deciles, where a small far group is not: the upper is this much further from the
# median than the lower.
_LEAST_LEAN = 1.5
# Values that differ by a smaller factor lie on a nearly straight part of the logarithm.
_LEAST_RATIO = 3.0


class Logarithms(NamedTuple):
    """Which columns are taken by their logarithm, each with its shift and floor.

    >>> spend = np.exp(np.random.default_rng(0).normal(size=(200, 1)))
    >>> logarithms = Logarithms.of(spend, long_tailed(spend))
    >>> bool(np.allclose(logarithms.restore(logarithms.apply(spend)), spend)), logarithms.columns.tolist()
    (True, [0])
    """

    columns: Integers
    shifts: Floats
    floors: Floats

    @classmethod
    def of(cls, rows: Floats, columns: Iterable[int]) -> Self:
        """For these `columns` of `rows`, of shape (rows, features). NaN cells are ignored."""
        chosen = np.fromiter(columns, np.int64)
        shifts, floors = np.array([_shift_and_floor(rows[:, column]) for column in chosen]).reshape(-1, 2).T
        return cls(chosen, shifts, floors)

    def apply(self, rows: Floats) -> Floats:
        """A copy of `rows` with the logarithms taken."""
        result, base = np.array(rows), self.floors + self.shifts
        above = rows[:, self.columns] - self.floors
        result[:, self.columns] = np.log(base) + np.copysign(np.log1p(np.abs(above) / base), above)
        return result

    def restore(self, rows: Floats) -> Floats:
        """The inverse of `apply`."""
        result, base = np.array(rows), self.floors + self.shifts
        above = rows[:, self.columns] - np.log(base)
        result[:, self.columns] = self.floors + np.copysign(np.expm1(np.abs(above)) * base, above)
        return result


def tail_sample_size(features: int) -> int:
    """How many rows of this width to give to `long_tailed`.

    >>> tail_sample_size(4)
    32768
    """
    return min(_SAMPLE_ROWS, max(_SAMPLE_VALUES // features, _LEAST_SAMPLE_ROWS))


def long_tailed(rows: Floats) -> list[int]:
    """The columns of `rows`, of shape (rows, features), whose bulk is not negative and has a long upper tail.

    >>> long_tailed(np.column_stack([np.arange(100.0), 1.1 ** np.arange(100)]))
    [1]
    """
    return [column for column, values in enumerate(rows.T) if _has_long_tail(np.sort(values[np.isfinite(values)]))]


def _has_long_tail(ascending: Floats) -> bool:
    count = len(ascending)
    if count < _LEAST_ROWS:
        return False
    cut = math.ceil(_TRIMMED * count)
    bulk = ascending[cut:-cut].astype(np.float64)
    low, median, high = ascending[[count // 10, count // 2, -1 - count // 10]].tolist()
    if bulk[0] < 0 or bulk[-1] <= _LEAST_RATIO * bulk[0] or high - median <= _LEAST_LEAN * (median - low):
        return False
    offsets = bulk / bulk[-1]
    offsets -= offsets.mean()
    squares = offsets * offsets
    skew = (squares * offsets).mean() / squares.mean() ** 1.5
    return bool(skew > _LEAST_SKEW and 1 + np.count_nonzero(np.diff(ascending)) >= _LEAST_DISTINCT)


def _shift_and_floor(values: Floats) -> tuple[float, float]:
    """Rounded down to two digits, so that they are no row's own cells, and seldom change with a few rows."""
    positive = np.sort(values[values > 0])
    if not len(positive):
        return 1.0, 0.0
    if (values <= 0).any():
        return _two_digits(float(positive[len(positive) // 4])), 0.0
    return 0.0, _two_digits(float(positive[0]))


def _two_digits(value: float) -> float:
    unit = 10.0 ** max(math.floor(math.log10(value)) - 1, -100)
    return float(f"{max(value // unit, 1) * unit:.2g}")
