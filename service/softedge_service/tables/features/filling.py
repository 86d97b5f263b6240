"""What stands in for a missing cell."""

import numpy as np

from softedge_engine.errors import InvalidInput
from softedge_engine.progress import report

from ..encoding import Encoding, Missing
from ..table import Matrix

# Columns are copied this many at a time: a cache line or two of each row.
_SLAB_COLUMNS = 16


def fill_value(values: Matrix, missing: Missing) -> float:
    """The mean or the median of the cells that are present."""
    present = values[~np.isnan(values)].astype(np.float64, copy=False)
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


def filled_in(encoding: Encoding, numbers: Matrix) -> Matrix:
    """A copy with no NaN."""
    fills = encoding.fills or [column.fill for column in encoding.columns for _ in column.features]
    if not fills:
        raise InvalidInput("The model has no fill values. Set `missing` to drop, or refit with it set.", "missing")
    return np.where(np.isnan(numbers), np.array(fills, dtype=numbers.dtype), numbers)
