"""Field types that are JSON arrays on the wire and NumPy arrays in Python.

Pydantic would check these cell by cell, and report every bad one. Here a whole array is checked at once,
and only a faulty one is searched, for its first bad cell.
"""

import math
import sys
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema, WithJsonSchema
from pydantic_core import PydanticKnownError, core_schema

from softedge_engine.errors import InvalidInput

Array = NDArray[Any]

NUMBER = {"type": "number"}
INTEGER = {"type": "integer"}
NULL = type(None)
_KINDS = {bool: "a boolean", str: "text", NULL: "null", list: "an array", dict: "an object"}


def array_of(item: dict[str, Any], **limits: int) -> dict[str, Any]:
    return {"type": "array", "items": item, **limits}


def or_null(item: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [item, {"type": "null"}]}


def checked_by(check: Callable[[Any], Any]) -> GetPydanticSchema:
    """Validate a field with `check` alone."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(check))


def unboxed(value: object) -> Any:
    """A NumPy scalar as Python's own number."""
    return value.item() if isinstance(value, np.generic) else value


def as_whole(value: object) -> Any:
    """In JSON, 2.0 is the whole number 2."""
    value = unboxed(value)
    return int(value) if type(value) is float and value.is_integer() else value


def listed(value: object) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list):
        raise InvalidInput("should be an array.")
    if not value:
        raise InvalidInput("is empty. Send at least one row.")
    return value


def _bad_cell(cell: object, row: int, column: int | None) -> InvalidInput:
    place = f"row {row}" if column is None else f"row {row}, column {column}"
    kind = _KINDS.get(type(cell), "NaN, infinity or a number too large")
    return InvalidInput(f"has {kind} at {place}, where a finite number belongs.", row=row, column=column)


def _first_fault(rows: list[Any], nested: bool, allowed: set[type]) -> InvalidInput:
    for index, row in enumerate(rows):
        if nested and type(row) is not list:
            return InvalidInput(f"starts with an array, but row {index} is not one.", row=index)
        if nested and len(row) != len(rows[0]):
            sizes = f"row {index} has {len(row)} values and row 0 has {len(rows[0])}"
            return InvalidInput(f"is ragged: {sizes}. Give every row the same length.", row=index)
        for column, cell in enumerate(row if nested else [row]):
            if type(cell) not in allowed or not (cell is None or abs(cell) <= sys.float_info.max):
                return _bad_cell(cell, index, column if nested else None)
    return InvalidInput("should hold only numbers.")


def _from_lists(rows: list[Any], gaps: bool) -> Array:
    nested = type(rows[0]) is list
    allowed: set[type] = {int, float, NULL} if gaps else {int, float}
    if not nested or (set(map(type, rows)) == {list} and len(set(map(len, rows))) == 1):
        cells = list(chain.from_iterable(rows)) if nested else rows
        if set(map(type, cells)) <= allowed:
            try:
                array = np.array(cells, dtype=np.float64)
            except OverflowError:
                array = np.array([math.inf])
            unusable = len(cells) - np.count_nonzero(np.isfinite(array))
            if not unusable or unusable == cells.count(None):
                return array.reshape(len(rows), -1) if nested else array
    raise _first_fault(rows, nested, allowed)


def numbers(value: object, gaps: bool = False) -> Array:
    """Finite numbers in one or two dimensions. With `gaps`, null is allowed, and becomes NaN."""
    if not (isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.size and value.ndim in (1, 2)):
        array = _from_lists(listed(value), gaps)
        if not array.size:
            raise InvalidInput("has rows with no values.", row=0)
        return array
    unusable = np.isinf(value) if gaps else ~np.isfinite(value)
    if np.count_nonzero(unusable):
        row, *column = np.argwhere(unusable)[0].tolist()
        raise _bad_cell(math.nan, row, column[0] if column else None)
    return value if value.dtype in (np.float32, np.float64) else value.astype(np.float64)


def matrix(value: object, gaps: bool = False) -> Array:
    """Rows of numbers. A flat array is one column."""
    array = numbers(value, gaps)
    return array.reshape(len(array), -1)


def _vector(value: object) -> Array:
    array = numbers(value)
    if array.ndim != 1:
        raise InvalidInput("should be a flat array, with one number for each row.")
    return array


def _result(value: object) -> Array:
    if isinstance(value, list):
        return np.fromiter(value, dtype=object) if None in value else np.array(value)
    if not isinstance(value, np.ndarray):
        raise InvalidInput("should be an array.")
    if value.dtype.kind == "f" and np.count_nonzero(np.isfinite(value)) < value.size:
        raise PydanticKnownError("finite_number")
    return value


# One array of either kind of row. Generated clients cannot tell two kinds of array apart.
MATRIX = array_of({"anyOf": [array_of(NUMBER, minItems=1), NUMBER]}, minItems=1)
Matrix = Annotated[Array, checked_by(matrix), WithJsonSchema(MATRIX)]
Vector = Annotated[Array, checked_by(_vector), WithJsonSchema(array_of(NUMBER, minItems=1))]

# In results.
RESULT = checked_by(_result)
Counts = Annotated[Array, RESULT, WithJsonSchema(array_of(INTEGER))]
Numbers = Annotated[Array, RESULT, WithJsonSchema(array_of(NUMBER))]
CountGrid = Annotated[Array, RESULT, WithJsonSchema(array_of(array_of(INTEGER)))]
Grid = Annotated[Array, RESULT, WithJsonSchema(array_of(array_of(NUMBER)))]
Grids = Annotated[Array, RESULT, WithJsonSchema(array_of(array_of(array_of(NUMBER))))]
