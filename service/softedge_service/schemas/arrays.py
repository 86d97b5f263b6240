"""The array fields that only requests and replies have: rows or records, labels, and results with gaps."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import WithJsonSchema

from softedge_engine.specs import INTEGER, NULL, NUMBER, RESULT, array_of, as_whole, checked_by, listed, matrix, or_null
from softedge_engine.specs import Array as Array
from softedge_service.errors import InvalidInput

Records = list[dict[str, Any]]
Label = int | str | None


def is_known(values: Iterable[object]) -> Array:
    """False for each null."""
    return np.array([value is not None for value in values], dtype=bool)


def _memberships(value: object) -> Array:
    """A fit gives a dropped row null memberships. They read as an outlier's: all zero."""
    if not (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        rows = listed(value)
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
    labels = listed(value)
    kinds: set[type] = {int, str, NULL}
    if not set(map(type, labels)) <= kinds:
        # Data frames turn whole numbers into floats as soon as one of them is missing.
        labels = list(map(as_whole, labels))
        if not set(map(type, labels)) <= kinds:
            row = _first_not_of(kinds, labels)
            raise InvalidInput(f"should hold whole numbers, strings or null, and row {row} does not.", row=row)
    return labels


_CELL = {"type": ["number", "string", "boolean", "null"]}
_RECORD = {"type": "object", "additionalProperties": _CELL}
_DATA = array_of({"anyOf": [array_of(or_null(NUMBER), minItems=1), _RECORD, NUMBER, {"type": "null"}]}, minItems=1)
_LABELS = array_of({"type": ["integer", "string", "null"]}, minItems=1)

Data = Annotated[Array | Records, checked_by(_data), WithJsonSchema(_DATA)]
Memberships = Annotated[
    Array, checked_by(_memberships), WithJsonSchema(array_of(or_null(array_of(NUMBER)), minItems=1))
]
Labels = Annotated[Array | list[Label], checked_by(_labels), WithJsonSchema(_LABELS)]

# In replies. A per-row array that holds a null has the dtype `object`.
RowIntegers = Annotated[Array, RESULT, WithJsonSchema(array_of(or_null(INTEGER)))]
RowNumbers = Annotated[Array, RESULT, WithJsonSchema(array_of(or_null(NUMBER)))]
RowFlags = Annotated[Array, RESULT, WithJsonSchema(array_of(or_null({"type": "boolean"})))]
RowVectors = Annotated[Array, RESULT, WithJsonSchema(array_of(or_null(array_of(NUMBER))))]
