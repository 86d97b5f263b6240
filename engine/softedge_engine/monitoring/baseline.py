"""What is kept of a fit's rows, to compare later rows with."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softedge_engine.arrays import Flags, Floats, Integers
from softedge_engine.data.document import check_points, require
from softedge_engine.data.points import Rows, blocks_of
from softedge_engine.data.sampling import draw
from softedge_engine.errors import InvalidInput
from softedge_engine.models.fit import Fit
from softedge_engine.models.model import Model
from softedge_engine.monitoring.summaries import LEAST_VALUES, ColumnSummaries, Regions, are_counts
from softedge_engine.parallel.blocks import Block
from softedge_engine.specs import Request, Vector
from softedge_engine.specs.options import LARGEST_VALUE

Values = Callable[[Integers], Floats]
"""From row numbers to those rows' columns as the caller knows them, with NaN for a missing cell."""

_MOST_ROWS = 8000
"""Of the sample behind the columns and regions. More would show only changes that are too small to count."""
_MOST_VALUES, _LEAST_ROWS = 1_500_000, 2000
"""Wide rows get a smaller sample, so that a summary stays a small part of a fit."""
_COPIES, _COLUMN_BYTES = 6, 4000
"""The copies of the sample that are held at once; and what a column's summaries take, also as text."""


class Baseline(Request):
    """Summaries of the training rows, against which drift is measured. They hold no row."""

    sizes: Vector
    """The number of flagged rows, and then the number in each cluster."""
    columns: ColumnSummaries
    """In the data's own units."""
    regions: Regions | None = None
    """Absent if the rows were very few."""

    def check(self, k: int, features: int, columns: int) -> None:
        """That these are summaries for a model of this shape."""
        require(are_counts(self.sizes, k + 1), "baseline", f"needs {k + 1} `sizes`")
        require(len(self.columns.present) == columns, "baseline", f"needs {columns} columns")
        if self.regions:
            check_points(self.regions.centers, "baseline", features, "float64")


class Observed(NamedTuple):
    """The sizes count every row once, unless its weight is 0. The rest is a sample."""

    sizes: Integers
    positions: Integers
    scaled: Floats
    values: Floats

    @classmethod
    def of(cls, model: Model, labels: Integers, rows: Rows, values: Values | None) -> "Observed":
        blocks, logarithms = blocks_of(rows, None, model.space), model.space.logarithms
        if blocks.count != len(labels):
            raise InvalidInput(f"The fit has {len(labels):,} rows, but these are {blocks.count:,}.", "data")
        if sum(blocks.weighted_counts) < blocks.count:
            labels = labels[np.concatenate(blocks.map(_counted))]
        size, counted = _sample_size(blocks.features), len(labels)
        # A row or two left out would be the gap between the sample's means and the model's.
        sample = draw(blocks, size if counted >= size + LEAST_VALUES else counted)
        double = sample.rows.astype(np.float64, copy=False)
        return cls(
            np.bincount(labels + 1, minlength=len(model.centers) + 1),
            sample.positions,
            model.space.apply(double).clip(-LARGEST_VALUE, LARGEST_VALUE),
            values(sample.positions) if values else logarithms.restore(double) if logarithms else double,
        )


def _counted(block: Block) -> Flags:
    return block.weights > 0


def _sample_size(features: int) -> int:
    return min(max(_MOST_VALUES // features, _LEAST_ROWS), _MOST_ROWS)


def baseline_memory(rows: int, features: int) -> int:
    """The most bytes that `baseline` takes, and that `drift` takes beyond a prediction."""
    return 16 * rows + features * (8 * _COPIES * min(rows, _sample_size(features)) + _COLUMN_BYTES)


def baseline(fit: Fit, rows: Rows, values: Values | None = None) -> Baseline:
    """Summarise the rows of a fit, for `drift`.

    Args:
        fit: The result of any algorithm that gives a model.
        rows: The fit's own, shaped (n, features), or its prepared points.
        values: Gives the columns to watch, if they are not the features themselves.

    >>> import softedge_engine as engine
    >>> engine.baseline(engine.kmeans([0, 1, 2, 10], 2), [0, 1, 2, 10]).sizes.tolist()
    [0.0, 3.0, 1.0]
    """
    seen = Observed.of(fit.model, fit.labels, rows, values)
    return Baseline(sizes=seen.sizes, columns=ColumnSummaries.of(seen.values), regions=Regions.fitted(seen.scaled))
