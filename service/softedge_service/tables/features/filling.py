"""What stands in for a missing cell.

One value for a whole column puts the rows that lack it on a plane of their own, which then looks like a cluster. So
`similar` summarises the training rows as the means of small groups, found by k-means on the cells that are present,
and a row takes what it lacks from the nearest group.
"""

from typing import NamedTuple

import numpy as np

from softedge_engine.errors import InvalidInput
from softedge_engine.progress import report

from ..encoding import Donors, Encoding, Missing
from ..table import Integers, Matrix, row_blocks

_MOST_SAMPLE_ROWS, _SAMPLE_CELLS = 4096, 1 << 16
"""Bounds on the sample from which fills are learnt, in rows and in cells."""
# Columns are copied this many at a time: a cache line or two of each row.
_SLAB_COLUMNS = 16
# More groups than a table is likely to have clusters, but few enough to keep a wide model small.
_MOST_DONORS, _MOST_DONOR_VALUES = 64, 100_000
_ROWS_PER_DONOR = 10
# A model holds no training row, only summaries of this many or more.
_LEAST_ROWS = 3
_ROUNDS = 5
"""Of k-means. Rough groups give much the same fills."""


class _Gappy(NamedTuple):
    """Rows with missing cells, in the form in which matrix products skip those."""

    terms: Matrix
    """Side by side: the squares, the values, and 1 for each cell that is present."""

    @classmethod
    @np.errstate(over="ignore")
    def of(cls, rows: Matrix) -> "_Gappy":
        present = ~np.isnan(rows)
        values = np.where(present, rows, 0.0)
        return cls(np.hstack([values * values, values, present], dtype=np.float64))

    @property
    def values(self) -> Matrix:
        width = self.terms.shape[1] // 3
        return self.terms[:, width:-width]

    @property
    def present(self) -> Matrix:
        return self.terms[:, -self.terms.shape[1] // 3 :]

    def means(self, groups: Integers, count: int, least: int = 1) -> Matrix:
        """Of each of `count` groups, given each row's. NaN where a group has under `least` cells."""
        members = np.zeros((count, len(groups)))
        members[groups, np.arange(len(groups))] = 1
        cells = members @ self.present
        return np.where(cells >= least, (members @ self.values) / cells, np.nan)

    @np.errstate(over="ignore", invalid="ignore")
    def squares(self, centers: "_Gappy") -> Matrix:
        """From each row to each centre, summed over the cells that both have."""
        own = centers.terms[:, : centers.present.shape[1]]
        return self.terms @ np.hstack([centers.present, -2 * centers.values, own]).T

    @np.errstate(invalid="ignore", divide="ignore")
    def mean_squares(self, centers: "_Gappy") -> Matrix:
        """Infinity where a row and a centre share no cell."""
        means, shared = self.squares(centers), self.present @ centers.present.T
        means /= shared
        means[shared == 0] = np.inf
        return means

    def nearest(self, centers: "_Gappy") -> Integers:
        """A row shares as many cells with each complete centre, and then the sums decide."""
        apart = self.squares(centers) if centers.present.all() else self.mean_squares(centers)
        return np.asarray(apart.argmin(axis=1))


def donor_sample_size(width: int) -> int:
    return min(max(_SAMPLE_CELLS // width, _MOST_DONORS * _ROWS_PER_DONOR), _MOST_SAMPLE_ROWS)


def fill_value(values: Matrix, missing: Missing) -> float:
    """The mean, or else the median, of the cells that are present."""
    present = values[~np.isnan(values)].astype(np.float64, copy=False)
    if not len(present):
        return 0.0
    if missing == "mean":
        return float(np.sum(present / len(present)))
    middle = len(present) // 2
    present.partition(middle)
    return float(present[middle] if len(present) % 2 else present[:middle].max() / 2 + present[middle] / 2)


def matrix_fills(matrix: Matrix, missing: Missing) -> list[float]:
    fills = []
    for start in range(0, matrix.shape[1], _SLAB_COLUMNS):
        report()
        for position, values in enumerate(matrix[:, start : start + _SLAB_COLUMNS].copy().T, start):
            if (infinite := np.isinf(values)).any():
                row = int(infinite.argmax())
                raise InvalidInput(f"Row {row}, column {position} is not a finite number.", row=row, column=position)
            if np.isnan(values).all():
                raise InvalidInput(f"Column {position} has no value to fill its cells with.", column=position)
            fills.append(fill_value(values, missing))
    return fills


def filled_in(encoding: Encoding, numbers: Matrix, missing: Missing, *, in_place: bool = False) -> Matrix:
    """With no NaN."""
    fills = encoding.fills or [column.fill for column in encoding.columns for _ in column.features]
    if not fills:
        raise InvalidInput("The model has no fill values. Set `missing` to drop, or refit with it set.", "missing")
    result = numbers if in_place else np.array(numbers)
    if missing != "similar" or encoding.donors is None:
        np.copyto(result, np.array(fills, dtype=numbers.dtype), where=np.isnan(numbers))
        return result
    columnwise = _columnwise(encoding)
    means, factors = np.array(encoding.donors.means), np.array(encoding.donors.factors)
    donors = columnwise.coordinates(means)
    origin, centers = donors[0], _Gappy.of((donors - donors[0]) * factors)
    for rows in row_blocks(numbers):
        block = result[rows]
        gappy = np.unique(np.flatnonzero(np.isnan(block)) // encoding.width)
        own = block[gappy]
        nearest = _Gappy.of((columnwise.coordinates(own) - origin) * factors).nearest(centers)
        block[gappy] = np.where(np.isnan(own), means[nearest], own)
    return result


@np.errstate(over="ignore", invalid="ignore", divide="ignore")  # A group may lack a column, and 1e300 has no square.
def donors_of(encoding: Encoding, sample: Matrix, scaled: bool) -> Donors | None:
    """None if there are too few rows for two groups. `sample` holds features, with NaN for missing cells."""
    count = min(len(sample) // _ROWS_PER_DONOR, _MOST_DONORS, _MOST_DONOR_VALUES // encoding.width)
    if count < 2 or encoding.width < 2:
        return None
    columnwise = _columnwise(encoding)
    coordinates = columnwise.coordinates(sample).astype(np.float64)
    usual = columnwise.coordinates(filled_in(encoding, np.full((1, encoding.width), np.nan), "median"))[0]
    factors = _factors(encoding, coordinates - usual, scaled)
    scaled_rows = (coordinates - usual) * factors
    points = _Gappy.of(scaled_rows)
    centers = scaled_rows[_seeds(points, count)]
    for _ in range(_ROUNDS):
        nearest = points.nearest(_Gappy.of(centers))
        centers = points.means(nearest, count)
    sizes = np.bincount(nearest, minlength=count)
    groups = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _LEAST_ROWS)]
    cells = _Gappy.of(coordinates)
    means = cells.means(nearest, count, _LEAST_ROWS)[groups]
    # A group with too few cells in a column takes the mean of the nearest rows that have one.
    incomplete = np.flatnonzero(np.isnan(means).any(axis=1))
    for group, apart in zip(incomplete, points.mean_squares(_Gappy.of(centers[groups[incomplete]])).T, strict=True):
        order, lacking = np.argsort(apart, kind="stable"), np.isnan(means[group])
        values, present = (part[:, lacking][order] for part in (cells.values, cells.present))
        first = present * (present.cumsum(axis=0) <= _LEAST_ROWS)
        enough = first.sum(axis=0) == _LEAST_ROWS
        means[group, lacking] = np.where(enough, (values * first).sum(axis=0) / _LEAST_ROWS, usual[lacking])
    means = columnwise.restore(means)
    return Donors(means=means.tolist(), factors=factors.tolist()) if np.isfinite(means).all() else None


def _columnwise(encoding: Encoding) -> Encoding:
    """Without the step through which one missing cell would spoil all of a row's coordinates."""
    return encoding.with_(pattern=None) if encoding.pattern else encoding


def _factors(encoding: Encoding, offsets: Matrix, scaled: bool) -> Matrix:
    """Like the engine's scaling, but by the mean absolute deviation, which a far cell moves less."""
    weights, mask = encoding.column_weights, encoding.scaled_columns
    spreads = _Gappy.of(np.abs(offsets)).means(np.zeros(len(offsets), np.intp), 1)[0]
    usable = (spreads > np.finfo(float).tiny) & scaled & (True if mask is None else mask)
    return np.asarray((1.0 if weights is None else weights) / np.where(usable, spreads, 1.0))


def _seeds(points: _Gappy, count: int) -> list[int]:
    """k-means++, from the most complete row."""
    random, chosen = np.random.default_rng(0), [int(points.present.sum(axis=1).argmax())]
    squares = np.full(len(points.present), np.inf)
    while len(chosen) < count:
        apart = points.mean_squares(_Gappy(points.terms[chosen[-1:]]))[:, 0]
        squares = np.minimum(squares, np.where(apart < np.inf, apart, 0))
        chosen.append(int((squares / random.exponential(size=len(squares))).argmax()))
    return chosen
