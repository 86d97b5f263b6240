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
from ..table import Matrix, row_blocks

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

    values: Matrix
    squares: Matrix
    present: Matrix

    @classmethod
    @np.errstate(over="ignore")
    def of(cls, rows: Matrix) -> "_Gappy":
        present = ~np.isnan(rows)
        values = np.where(present, rows, 0.0)
        return cls(values, values * values, present.astype(np.float64))

    def means(self, members: Matrix, least: int = 1) -> Matrix:
        """`members` has a row of zeros and ones for each group. NaN where a group has under `least` cells."""
        cells = members @ self.present
        return np.where(cells >= least, (members @ self.values) / cells, np.nan)

    @np.errstate(over="ignore", invalid="ignore")
    def mean_squares(self, centers: "_Gappy") -> Matrix:
        """From each row to each centre, over the cells that both have. Infinity if there are none."""
        sums = (
            self.squares @ centers.present.T - 2 * (self.values @ centers.values.T) + self.present @ centers.squares.T
        )
        shared = self.present @ centers.present.T
        return np.where(shared > 0, sums / np.maximum(shared, 1), np.inf)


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
        gappy = np.flatnonzero(np.isnan(block).any(axis=1))
        nearest = (
            _Gappy.of((columnwise.coordinates(block[gappy]) - origin) * factors).mean_squares(centers).argmin(axis=1)
        )
        block[gappy] = np.where(np.isnan(block[gappy]), means[nearest], block[gappy])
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
        nearest = points.mean_squares(_Gappy.of(centers)).argmin(axis=1)
        members = np.equal.outer(np.arange(count), nearest).astype(np.float64)
        centers = points.means(members)
    sizes = members.sum(axis=1)
    groups = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= _LEAST_ROWS)]
    cells = _Gappy.of(coordinates)
    means = cells.means(members[groups], _LEAST_ROWS)
    # A group with too few cells in a column takes the mean of the nearest rows that have one.
    apart = points.mean_squares(_Gappy.of(centers[groups]))
    for group in np.flatnonzero(np.isnan(means).any(axis=1)):
        order, lacking = np.argsort(apart[:, group], kind="stable"), np.isnan(means[group])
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
    spreads = _Gappy.of(np.abs(offsets)).means(np.ones((1, len(offsets))))[0]
    usable = (spreads > np.finfo(float).tiny) & scaled & (True if mask is None else mask)
    return np.asarray((1.0 if weights is None else weights) / np.where(usable, spreads, 1.0))


def _seeds(points: _Gappy, count: int) -> list[int]:
    """k-means++, from the most complete row."""
    random, chosen = np.random.default_rng(0), [int(points.present.sum(axis=1).argmax())]
    squares = np.full(len(points.present), np.inf)
    while len(chosen) < count:
        last = _Gappy(*(part[chosen[-1:]] for part in points))
        squares = np.minimum(squares, np.nan_to_num(points.mean_squares(last)[:, 0], posinf=0))
        chosen.append(int((squares / random.exponential(size=len(squares))).argmax()))
    return chosen
