"""Argument checks shared by the public functions. Each failure names the field and the cause."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats, frozen
from softedge_engine.errors import InvalidInput
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.vector import lanes, load, maximum, smallest, splat, where
from softedge_engine.specs.options import LARGEST_VALUE


def whole_number(value: object, field: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < least:
        raise InvalidInput(f"{field} must be a whole number of at least {least}.", field)
    return int(value)


def number(value: object, field: str, above: float, at_most: float = LARGEST_VALUE) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, Real)) or not above < float(value) <= at_most:
        raise InvalidInput(f"{field} must be a number above {above:g} and at most {at_most:g}.", field)
    return float(value)


def one_of(value: object, field: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InvalidInput(f"{field} must be one of {', '.join(choices)}.", field)


def matrix(values: ArrayLike, field: str) -> Floats:
    """A float32 or float64 matrix, copied only if it must be. A flat array is one feature."""
    if hasattr(values, "toarray"):
        raise InvalidInput(f"{field} is a sparse matrix. Make it dense with toarray().", field)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InvalidInput(f"The rows of {field} must all have the same length.", field) from None
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2):
        raise InvalidInput(f"{field} must be a matrix or a flat array of numbers.", field)
    if array.size == 0:
        raise InvalidInput(f"{field} needs at least one row and one column.", field)
    single = array.dtype.kind == "f" and array.itemsize <= 4
    floats: Floats = np.asarray(array, np.float32 if single else np.float64)
    return floats.reshape(len(array), -1)


def magnitude(rows: Floats, field: str, first_row: int = 0) -> float:
    """The largest absolute value, once every cell is known to be usable."""
    largest = _largest(frozen(rows).reshape(-1))
    if not largest <= LARGEST_VALUE:
        row, column = map(int, np.argwhere(~(np.abs(rows, dtype=np.float64) <= LARGEST_VALUE))[0])
        cause = f"is beyond {LARGEST_VALUE:g}" if math.isfinite(rows[row, column]) else "is not a finite number"
        message = f"Row {{row}}, column {{column}} of {field} {cause}. Correct or remove it."
        raise InvalidInput.at(message, field, first_row + row, column)
    return largest


@kernel
def _largest(values: Floats) -> float:
    """Infinity if any is NaN."""
    largest, whole = splat(values, 0), len(values) - len(values) % lanes(values)
    for first in range(0, whole, lanes(values)):
        size = abs(load(values, first))
        largest = maximum(largest, where(size < np.inf, size, np.inf))
    result = -smallest(-largest)
    for place in range(whole, len(values)):
        result = max(result, abs(values[place]) if abs(values[place]) < np.inf else np.inf)
    return float(result)


def row_weights(values: ArrayLike, count: int) -> Floats:
    column = matrix(values, "weights")
    if column.shape != (count, 1):
        raise InvalidInput(f"weights needs one number for each of the {count} rows.", "weights")
    if not column.any():
        raise InvalidInput("The weights are all zero, so no row takes part.", "weights")
    if not 1e-15 <= magnitude(column, "weights") <= 1e15:
        raise InvalidInput("The largest of the weights must be between 1e-15 and 1e15.", "weights")
    if column.min() < 0:
        row = int(np.argmax(column < 0))
        raise InvalidInput.at("The weight of row {row} is negative. Weights must be 0 or more.", "weights", row)
    return np.array(column[:, 0], np.float64)
