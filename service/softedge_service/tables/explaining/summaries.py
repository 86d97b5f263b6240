"""One column's statistics in each group of rows: the k clusters, then the outliers, then all rows.

A quantity is sorted within each group and as a whole, so a column costs O(n log n) and a few copies of itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..encoding import Cells, Encoded
from ..parallel import map_columns
from ..table import Integers, Matrix, Values

Labels = NDArray[np.integer[Any]]

OUTLIERS, ALL = -2, -1
"""The positions of the last two groups."""
RARE = 0.05
"""What is usual leaves out this share of a group at each end, and each category with less."""

# A group is compared with all rows at these quantiles, which gives a strength to within about 0.01.
_PROBES = (np.arange(100) + 0.5) / 100
# To each side of a quantile that falls between two rows.
_NUDGE = 1e-12
_MARKS = np.array([RARE - _NUDGE, 0.5 - _NUDGE, 0.5 + _NUDGE, 1 - RARE + _NUDGE])
# Values on a circle are read across its start only where that brings them this much closer together.
_TIGHTER = 0.75
# A table is admitted with room to work on all its columns at once, and a matrix with room for a few.
_MATRIX_THREADS = 3


class Groups(NamedTuple):
    """The rows in the order of their groups."""

    rows: Integers
    bounds: Integers
    """Where each cluster and the outliers start, and where those end."""
    weights: Values | None

    @classmethod
    def of(cls, labels: Labels, k: int, weights: Matrix | None) -> Groups:
        groups = np.where(labels < 0, k, labels).astype(np.min_scalar_type(k))
        rows, sizes = np.argsort(groups, kind="stable"), np.bincount(groups, minlength=k + 1)
        return cls(rows, np.append(0, sizes.cumsum()), None if weights is None else weights[rows].astype(np.float64))

    @property
    def k(self) -> int:
        return len(self.bounds) - 2

    @property
    def masses(self) -> Values:
        """How many rows each group has, by their weights."""
        own = np.diff(self.bounds).astype(np.float64) if self.weights is None else _sums(self.weights, self.bounds)
        return np.append(own, own.sum())

    def members(self, group: int) -> Integers:
        return self.rows[self.bounds[group] : self.bounds[group + 1]]


@dataclass(frozen=True)
class Quantity:
    """A number or a date. Each array has an entry for each group, which is NaN if the group has no cell."""

    cells: Cells
    counts: Integers
    masses: Values
    """With `counts`: how many cells, by their weights and by their number."""
    means: Values
    medians: Values
    lows: Values
    highs: Values
    """With `lows`, the usual range. On a circle it may lie below them."""
    strengths: Values
    narrowness: Values
    """How much more of the group than of all rows lies in the group's usual range."""
    deviations: Values
    totals: Values | None
    """None if the cells have no sum to share."""
    circular: bool
    """Whether the values repeat, so that none is high or low."""
    pair: tuple[float, float] | None
    """The two values of a column that has no others, which are likely to be codes."""


@dataclass(frozen=True)
class Mix:
    """A category or a boolean."""

    cells: Cells
    counts: Integers
    masses: Values
    shares: Values
    """Shaped (groups, levels)."""
    clustered: Values
    """The shares among all clustered rows."""

    @property
    def ordered(self) -> bool:
        return not self.cells.column.categories

    @property
    def strengths(self) -> Values:
        overall = self.shares[ALL]
        if self.ordered:
            return np.asarray(self.shares @ (2 * overall.cumsum() - overall - 1))
        return np.asarray(np.abs(self.shares - overall).sum(axis=1) / 2)


Summary = Quantity | Mix


def summaries(encoded: Encoded, groups: Groups) -> list[Summary]:
    """Of the feature columns, and then of those in `describe`."""

    @np.errstate(all="ignore")  # An empty group has no mean, and 1e300 no square.
    def summary(cells: Cells) -> Summary:
        return _mix(cells, groups) if cells.levels else _quantity(cells, groups)

    threads = None if encoded.encoding.columns else _MATRIX_THREADS
    return map_columns(summary, [*encoded.cells, *encoded.described], len(groups.rows), threads)


def _present(cells: Cells, groups: Groups) -> tuple[Values, Integers, Values | None]:
    """The values that count, group by group, with their bounds and weights."""
    values, weights = cells.at(groups.rows), groups.weights
    absent = np.isnan(values) if weights is None else np.isnan(values) | (weights == 0)
    if not absent.any():
        return values, groups.bounds, weights
    bounds = groups.bounds - np.searchsorted(np.flatnonzero(absent), groups.bounds)
    return values[~absent], bounds, None if weights is None else weights[~absent]


def _mix(cells: Cells, groups: Groups) -> Mix:
    codes, bounds, weights = _present(cells, groups)
    # The first place is for the values that are too rare to be listed.
    width = len(cells.levels) + 1
    places = np.repeat(np.arange(groups.k + 1) * width + 1, np.diff(bounds)) + codes.astype(np.intp)
    counts = np.bincount(places, weights, (groups.k + 1) * width).reshape(-1, width).astype(np.float64)
    counts = np.vstack([counts, counts.sum(axis=0)])
    masses, clustered = counts.sum(axis=1), counts[:OUTLIERS].sum(axis=0)
    sizes = np.append(np.diff(bounds), len(codes))
    return Mix(cells, sizes, masses, counts[:, 1:] / masses[:, None], clustered[1:] / clustered.sum())


def _quantity(cells: Cells, groups: Groups) -> Quantity:
    values, bounds, weights = _present(cells, groups)
    clustered = slice(bounds[groups.k])
    middle, spread = _mean_and_spread(values[clustered], None if weights is None else weights[clustered])
    # All rows are one more group.
    values, bounds = np.tile(values, 2), np.append(bounds, 2 * len(values))
    weights = None if weights is None else np.tile(weights, 2)
    counts = np.diff(bounds)
    masses = counts.astype(np.float64) if weights is None else _sums(weights, bounds)
    circular = False
    if cells.period:
        given, values = values, _unwrapped(values, bounds, cells.period)
        # East and west mean what they say, unless a cluster lies across the date line.
        circular = cells.column.unit != "longitude" or not np.array_equal(given[clustered], values[clustered])
    sums = _sums(values if weights is None else values * weights, bounds)
    found = _quantiles(values, bounds, weights, np.append(_MARKS, _PROBES))
    (lows, below, above, highs), probes = found[:, : len(_MARKS)].T, found[:, len(_MARKS) :]
    means, medians, overall = sums / masses, below / 2 + above / 2, probes[ALL]
    strengths = (np.searchsorted(overall, probes) + np.searchsorted(overall, probes, "right")).mean(axis=1)
    strengths = strengths / len(overall) - 1
    narrowness = _within(probes, lows, highs, cells.period) - _within(overall, lows, highs, cells.period)
    if cells.period:
        means, medians, lows, highs = (_wrapped(own, cells) for own in (means, medians, lows, highs))
    if circular:
        strengths = np.copysign(narrowness.clip(0), medians - medians[ALL])
    # A few refunds leave an amount an amount.
    summable = not cells.period and lows[ALL] >= 0 and 0 < sums[ALL] < np.inf
    totals = sums / sums[ALL] if summable else None
    deviations, ends = (means - middle) / spread, np.unique(overall)
    is_pair = len(ends) == 2 and not cells.period and ((values == ends[0]) | (values == ends[1])).all()
    pair = (float(ends[0]), float(ends[1])) if is_pair else None
    return Quantity(
        cells, counts, masses, means, medians, lows, highs, strengths, narrowness, deviations, totals, circular, pair
    )


def _mean_and_spread(values: Values, weights: Values | None) -> tuple[float, float]:
    if not len(values):
        return np.nan, np.nan
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average(np.square(values - mean), weights=weights)))


def _sums(values: Values, bounds: Integers) -> Values:
    sums, filled = np.zeros(len(bounds) - 1), np.diff(bounds) > 0
    sums[filled] = np.add.reduceat(values, bounds[:-1][filled])
    return sums


def _quantiles(values: Values, bounds: Integers, weights: Values | None, shares: Values) -> Values:
    """For each group and share, the value that is this far along its sorted rows. It sorts `values` in place."""
    found = np.full((len(bounds) - 1, len(shares)), np.nan)
    for group in np.flatnonzero(np.diff(bounds)).tolist():
        own = values[bounds[group] : bounds[group + 1]]
        if weights is None:
            own.sort()
            found[group] = own[(shares * len(own)).astype(np.intp)]
        else:
            order = own.argsort()
            running = weights[bounds[group] : bounds[group + 1]][order].cumsum()
            found[group] = own[order[np.searchsorted(running[:-1], shares * running[-1], "right")]]
    return found


def _within(probes: Values, lows: Values, highs: Values, period: float | None) -> Values:
    above = probes - lows[:, None]
    above = above % period if period else above
    return np.asarray(((above >= 0) & (above <= (highs - lows)[:, None])).mean(axis=1))


def _unwrapped(values: Values, bounds: Integers, period: float) -> Values:
    """Where a group lies across the start of its circle, 23:00 and 01:00 become 23:00 and 25:00."""
    sizes, angles = np.diff(bounds), values * (2 * np.pi / period)
    middles = np.arctan2(_sums(np.sin(angles), bounds), _sums(np.cos(angles), bounds)) * (period / (2 * np.pi))
    turned = values - period * np.round((values - middles.repeat(sizes)) / period)
    before, after = (_sums(abs(own - (_sums(own, bounds) / sizes).repeat(sizes)), bounds) for own in (values, turned))
    return np.where((after < _TIGHTER * before).repeat(sizes), turned, values)


def _wrapped(values: Values, cells: Cells) -> Values:
    period = cells.period or np.inf
    outside = (values < cells.start) | (values > cells.start + period)
    return np.where(outside, (values - cells.start) % period + cells.start, values)
