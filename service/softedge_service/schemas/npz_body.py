"""A reply as NumPy's .npz archive, since writing and reading millions of numbers as text takes longer than a fit."""

import io
from typing import Any

import numpy as np
import orjson

from softedge_service.schemas.arrays import Array
from softedge_service.schemas.base import Reply, shown_fields, to_json

NPZ = "application/x-npz"
_OTHER_FIELDS = "json"


def to_npz(reply: Reply) -> bytes:
    """Each array without nulls is a member. The member `json` holds the other fields, as bytes."""
    fields = shown_fields(reply)
    arrays: dict[str, Any] = {name: fields.pop(name) for name, value in list(fields.items()) if _is_numeric(value)}
    arrays[_OTHER_FIELDS] = np.frombuffer(to_json(fields), np.uint8)
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()


def from_npz(body: bytes) -> dict[str, Any]:
    """The fields, with arrays of the types that reading the JSON reply gives."""
    with np.load(io.BytesIO(body)) as archive:
        fields: dict[str, Any] = orjson.loads(archive[_OTHER_FIELDS].tobytes())
        return fields | {name: _as_from_json(archive[name]) for name in archive.files if name != _OTHER_FIELDS}


def _is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _as_from_json(array: Array) -> Array:
    if not len(array):
        return np.array([])
    return array.astype({"b": np.bool_, "f": np.float64}.get(array.dtype.kind, np.int64), copy=False)
