"""Field types that are JSON arrays on the wire and NumPy arrays in Python.

Pydantic would check these cell by cell, and report every bad one. Here a whole array is checked at once,
and only a faulty one is searched, for its first bad cell.
"""

import math
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema, WithJsonSchema
from pydantic_core import PydanticKnownError, core_schema

from softedge_service.errors import InvalidInput

Array = NDArray[Any]
Records = list[dict[str, Any]]
Label = int | str | None

NUMBER = {"type": "number"}
INTEGER = {"type": "integer"}
_NULL = type(None)
_KINDS = {bool: "a boolean", str: "text", _NULL: "null", list: "an array", dict: "an object"}


def array_of(item: dict[str, Any], **limits: int) -> dict[str, Any]:
    return {"type": "array", "items": item, **limits}


def or_null(item: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [item, {"type": "null"}]}


def checked_by(check: Callable[[Any], Any]) -> GetPydanticSchema:
    """Validate a field with `check` alone."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(check))


def as_whole(value: object) -> Any:
    """In JSON, 2.0 is the whole number 2."""
    return int(value) if type(value) is float and value.is_integer() else value


def is_known(values: Iterable[object]) -> Array:
    """False for each null."""
    return np.array([value is not None for value in values], dtype=bool)


def _listed(value: object) -> list[Any]:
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
    allowed: set[type] = {int, float, _NULL} if gaps else {int, float}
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
        array = _from_lists(_listed(value), gaps)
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


def _memberships(value: object) -> Array:
    """A fit gives a dropped row null memberships. They read as an outlier's: all zero."""
    if not (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        rows = _listed(value)
        width = next((len(row) for row in rows if type(row) is list), 1)
        value = [[0] * width if row is None else row for row in rows]
    return matrix(value)


def _first_not_of(kinds: set[type], items: Iterable[object]) -> int:
    return next(index for index, item in enumerate(items) if type(item) not in kinds)


def _data(value: object) -> Array | Records:
    if not (isinstance(value, list) and value and type(value[0]) is dict):
        return matrix(value, gaps=True)
    if set(map(type, value)) != {dict}:
        row = _first_not_of({dict}, value)
        raise InvalidInput(f"starts with an object, but row {row} is not one.", row=row)
    return value


def _labels(value: object) -> Array | list[Label]:
    if isinstance(value, np.ndarray) and value.dtype.kind == "i" and value.ndim == 1 and value.size:
        return value
    labels = _listed(value)
    kinds: set[type] = {int, str, _NULL}
    if not set(map(type, labels)) <= kinds:
        # Data frames turn whole numbers into floats as soon as one of them is missing.
        labels = list(map(as_whole, labels))
        if not set(map(type, labels)) <= kinds:
            row = _first_not_of(kinds, labels)
            raise InvalidInput(f"should hold whole numbers, strings or null, and row {row} does not.", row=row)
    return labels


def _result(value: object) -> Array:
    if isinstance(value, list):
        return np.fromiter(value, dtype=object) if None in value else np.array(value)
    if not isinstance(value, np.ndarray):
        raise InvalidInput("should be an array.")
    if value.dtype.kind == "f" and np.count_nonzero(np.isfinite(value)) < value.size:
        raise PydanticKnownError("finite_number")
    return value


def _rows_of(cell: dict[str, Any]) -> dict[str, Any]:
    return array_of(array_of(cell, minItems=1), minItems=1)


MATRIX = {"anyOf": [_rows_of(NUMBER), array_of(NUMBER, minItems=1)]}
_CELL = {"type": ["number", "string", "boolean", "null"]}
_DATA = {
    "anyOf": [
        _rows_of(or_null(NUMBER)) | {"title": "Matrix"},
        array_of(or_null(NUMBER), minItems=1) | {"title": "One feature"},
        array_of({"type": "object", "additionalProperties": _CELL}, minItems=1) | {"title": "Table"},
    ]
}
_LABELS = array_of({"type": ["integer", "string", "null"]}, minItems=1)

Data = Annotated[Array | Records, checked_by(_data), WithJsonSchema(_DATA)]
Matrix = Annotated[Array, checked_by(matrix), WithJsonSchema(MATRIX)]
Vector = Annotated[Array, checked_by(_vector), WithJsonSchema(array_of(NUMBER, minItems=1))]
Memberships = Annotated[
    Array, checked_by(_memberships), WithJsonSchema(array_of(or_null(array_of(NUMBER)), minItems=1))
]
Labels = Annotated[Array | list[Label], checked_by(_labels), WithJsonSchema(_LABELS)]

# In replies. A per-row array that holds a null has the dtype `object`.
_RESULT = checked_by(_result)
Counts = Annotated[Array, _RESULT, WithJsonSchema(array_of(INTEGER))]
Numbers = Annotated[Array, _RESULT, WithJsonSchema(array_of(NUMBER))]
CountGrid = Annotated[Array, _RESULT, WithJsonSchema(array_of(array_of(INTEGER)))]
Grid = Annotated[Array, _RESULT, WithJsonSchema(array_of(array_of(NUMBER)))]
RowIntegers = Annotated[Array, _RESULT, WithJsonSchema(array_of(or_null(INTEGER)))]
RowNumbers = Annotated[Array, _RESULT, WithJsonSchema(array_of(or_null(NUMBER)))]
RowFlags = Annotated[Array, _RESULT, WithJsonSchema(array_of(or_null({"type": "boolean"})))]
RowVectors = Annotated[Array, _RESULT, WithJsonSchema(array_of(or_null(array_of(NUMBER))))]
