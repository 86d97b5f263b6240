"""Summaries of a set of rows: the distribution of each column, and how the rows fill the space. They hold no row."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.document import require
from softedge_engine.data.points import already_scaled
from softedge_engine.init.breathing import StartSearch
from softedge_engine.neighbors.nearest import Nearest, nearest
from softedge_engine.specs import Matrix, Request, Vector
from softedge_engine.specs.options import LARGEST_VALUE

LEAST_VALUES = 3
"""No figure that is kept of a column comes from fewer cells."""
_LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
"""The quantiles near which a column is cut."""
_CUT_AT = 5**-0.5
"""Of the way from one mean to the next. It is irrational, so that a cut falls on no round value."""
_MOST_REGIONS = 32
"""A new group of a tenth of the rows then outnumbers what any region held."""
_ROWS_PER_REGION = 20
"""Fewer would make a region's share too noisy to test."""
_LEAST_MEMBERS = 5
"""The mean of fewer rows would give them away."""
_ROUNDING = 1e-6
"""A relative change this small may be a change of precision."""
_MOST_COUNT = 2**53
"""Up to here a float holds every whole number."""


class ColumnSummaries(Request):
    """The distribution of some columns. Every array has an entry, or a row, for each."""

    rows: Annotated[int, Field(ge=1, le=_MOST_COUNT)]
    """The number of rows summarised."""
    present: Vector
    """How many of them have a value."""
    moments: Matrix
    """The mean and the standard deviation."""
    bounds: Matrix
    """The lowest and the highest value that count in full, so that a few far cells decide nothing."""
    held_moments: Matrix
    """The mean and the standard deviation of the values, once held within the bounds."""
    cuts: Matrix
    """Values near some quantiles."""
    below: Matrix
    """How many rows are below each cut."""

    @classmethod
    def of(cls, values: Floats, like: "ColumnSummaries | None" = None) -> Self:
        """With the bounds and cuts of `like`, or else with their own and fit to be kept. NaN is a missing cell."""
        columns = np.array(values.T, np.float64, order="C")
        columns.sort(axis=1)
        present = np.count_nonzero(~np.isnan(columns), axis=1)
        bounds, cuts = (like.bounds, like.cuts) if like else _bounds_and_cuts(_pooled(columns, present), present)
        moments = _moments(columns.copy(), present)
        held = _moments(columns.clip(bounds[:, :1], bounds[:, 1:]), present)
        if not like:
            held = _coarse(held, present)
            moments[present < LEAST_VALUES] = held[present < LEAST_VALUES] = 0
        return cls(
            rows=len(values),
            present=present,
            moments=moments,
            bounds=bounds,
            held_moments=held,
            cuts=cuts,
            below=_ranks(columns, cuts),
        )

    def has_mean(self, column: int) -> bool:
        """Whether summaries that were kept tell this column's mean."""
        return bool(self.present[column] >= LEAST_VALUES)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        count, pairs = len(self.present), (self.moments, self.bounds, self.held_moments)
        whole = {pair.shape for pair in pairs} == {(count, 2)} and len(self.cuts) == count
        require(whole and self.below.shape == self.cuts.shape, "baseline", "needs a row for each column")
        counted = self.below.min() >= 0 and (self.present >= self.below.T).all() and self.present.max() <= self.rows
        require(bool(counted), "baseline", "must have counts from 0 to the number of rows")
        ordered = (self.bounds[:, 0] <= self.bounds[:, 1]).all() and np.abs(pairs).max() <= 4 * LARGEST_VALUE
        spread = min(self.moments[:, 1].min(), self.held_moments[:, 1].min()) >= 0
        require(bool(ordered and spread), "baseline", "must have bounds and moments that rows could have")
        return self


def _pooled(columns: Floats, present: Integers) -> Floats:
    """Ascending columns with each run of `LEAST_VALUES` cells replaced by its mean. The last run takes the rest."""
    pooled = np.full(columns.shape, np.nan)
    for place in np.flatnonzero(present >= LEAST_VALUES):
        cells = columns[place, : present[place]]
        starts = np.arange(0, len(cells) - LEAST_VALUES + 1, LEAST_VALUES)
        sizes = np.diff(starts, append=len(cells))
        # Equal cells must keep exactly their value.
        means = (np.add.reduceat(cells, starts) / sizes).clip(cells[starts], cells[starts + sizes - 1])
        pooled[place, : len(cells)] = means.repeat(sizes)
    return pooled


def _coarse(held: Floats, present: Integers) -> Floats:
    """Rounded to steps of a quarter to a half of the mean's standard error, which a test hardly notices.

    Exact ones would differ from the plain moments by just the cell that lies beyond a bound, and so give it away.
    """
    errors = held[:, 1:] / np.sqrt(np.maximum(present, 1))[:, None]
    steps = np.ldexp(0.25, np.frexp(errors)[1])
    return np.where(errors > 0, np.round(held / steps) * steps, held)


def _bounds_and_cuts(columns: Floats, present: Integers) -> tuple[Floats, Floats]:
    """Of columns that ascend, with NaN last. A cut lies between two values, so that rounding moves no row across it."""

    def at(ranks: Integers) -> Floats:
        return np.nan_to_num(np.take_along_axis(columns, ranks.clip(0, columns.shape[1] - 1), axis=1))

    quantiles = at((_LEVELS * present[:, None]).astype(np.int64))
    low, high = quantiles[:, :1], quantiles[:, -1:]
    deviation = _moments(columns.clip(low, high), present)[:, 1:]
    margin = np.maximum(deviation, _ROUNDING * np.where((low == 0) & (high == 0), 1, np.abs(low)))
    first, beyond = _ranks(columns, quantiles), _ranks(columns, np.nextafter(quantiles, np.inf))
    lower = np.where(first > 0, at(first - 1), quantiles - margin)
    higher = np.where(beyond < present[:, None], at(beyond), quantiles + margin)
    # Outwards from the median, so that both ends of a column of few values are watched.
    cuts = quantiles + _CUT_AT * (np.where(_LEVELS < 0.5, lower, higher) - quantiles)
    return np.hstack([low - margin, high + margin]), cuts


def _ranks(columns: Floats, values: Floats) -> Integers:
    return np.array([column.searchsorted(sought) for column, sought in zip(columns, values, strict=True)])


def _moments(columns: Floats, present: Integers) -> Floats:
    """Each column's mean and deviation, or zeros if it has no value. It overwrites `columns`."""
    gaps, count = np.isnan(columns), np.maximum(present, 1)
    columns[gaps] = 0
    means = columns.sum(axis=1) / count
    columns -= means[:, None]
    columns[gaps] = 0
    return np.column_stack([means, np.sqrt(np.einsum("ij,ij->i", columns, columns) / count)])


class Regions(Request):
    """Small parts of the scaled space. They show a new group that no cluster and no single column does."""

    centers: Matrix
    """Each is the mean of several training rows."""
    sizes: Vector
    """How many rows are nearest to each. They are other rows than those that made the centres, as new rows are."""
    distances: ColumnSummaries
    """Of those rows to their nearest centre."""

    @classmethod
    def fitted(cls, scaled: Floats) -> "Regions | None":
        """None if the rows are too few."""
        random = np.random.default_rng(0)
        making, counted = (scaled[half] for half in np.array_split(random.permutation(len(scaled)), 2))
        search = StartSearch(making, np.ones(len(making)), random)
        count = min(len(making) // _ROWS_PER_REGION + 1, _MOST_REGIONS, search.distinct_count)
        labels = nearest_region(making, search.rough(count)).labels
        large = np.flatnonzero(np.bincount(labels) >= _LEAST_MEMBERS)
        if not len(large):
            return None
        centers = np.array([making[labels == region].mean(axis=0) for region in large])
        return cls.of(centers, nearest_region(counted, centers))

    @classmethod
    def of(cls, centers: Floats, found: Nearest, like: "Regions | None" = None) -> Self:
        distances = np.sqrt(found.best).clip(0, LARGEST_VALUE)[:, None]
        sizes = np.bincount(found.labels, minlength=len(centers))
        summary = ColumnSummaries.of(distances, like.distances if like else None)
        return cls(centers=centers, sizes=sizes, distances=summary)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        whole = are_counts(self.sizes, len(self.centers)) and len(self.distances.present) == 1
        require(whole, "baseline", "needs a size for each region, and one column of distances")
        return self


def nearest_region(scaled: Floats, centers: Floats) -> Nearest:
    return nearest(already_scaled(scaled), np.array(centers, np.float64, order="C"))


def are_counts(sizes: Floats, length: int) -> bool:
    return bool(len(sizes) == length and sizes.min() >= 0 and 1 <= sizes.max() <= _MOST_COUNT)
