"""From the bytes of a JSON body to its fields, with numeric arrays read straight into NumPy."""

from typing import Any

import numpy as np
import pydantic_core
import simdjson

from softedge_service.errors import InvalidInput, TooLarge

_FRACTIONS = (
    "data",
    "weights",
    "memberships",
    "centers",
    "linkage_matrix",
    "outlier_scores",
    "hesitation",
    "distances",
)
# By the codes of simdjson's buffers.
_NUMERIC_FIELDS = dict.fromkeys(_FRACTIONS, "d") | dict.fromkeys(("labels", "truth"), "i")
_DTYPES = {"d": np.float64, "i": np.int64}
# simdjson counts no further: `len` stops here, and `as_list` and `as_dict`, which trust it, write past their memory.
_LARGEST_COUNT = 2**24 - 1
# simdjson looks up each field by a scan of all of them. No request or reply has this many.
_MOST_FIELDS = 100


def decode(body: bytes, max_nesting: int) -> dict[str, Any]:
    """The fields of the JSON object in `body`."""
    if (fields := _with_arrays(body, max_nesting)) is not None:
        return fields
    try:
        # This parser lets NaN and 1e999 through, so that the schema can name the cell that holds them.
        document = pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InvalidInput('The body should be a JSON object, such as {"data": [[1, 2], [3, 4]], "k": 2}.')
    if body.count(b"[") + body.count(b"{") > max_nesting:
        _count_lists(document, max_nesting)
    return document


def _with_arrays(body: bytes, max_nesting: int) -> dict[str, Any] | None:
    """The fields, or None if the body is faulty or in doubt and needs reading value by value."""
    try:
        document = simdjson.Parser().parse(body)
    except (ValueError, RuntimeError):
        return None
    if not isinstance(document, simdjson.Object) or len(document) > _MOST_FIELDS:
        return None
    names = list(document.keys())
    if len(set(names)) != len(names) or "\0" in "".join(names):
        return None
    arrays = {
        name: array
        for name in names
        if name in _NUMERIC_FIELDS and (array := _array(document[name], _NUMERIC_FIELDS[name])) is not None
    }
    if not arrays:
        return None
    try:
        others = {name: _python(document[name]) for name in names if name not in arrays}
    except ValueError:  # Nested too deeply.
        return None
    # simdjson flattens any nesting inside a row. There is none if every bracket is accounted for.
    lists = _count_lists(others, max_nesting) + sum(1 + len(a) * (a.ndim - 1) for a in arrays.values())
    brackets = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))  # Four times as fast as `body.count`.
    return others | arrays if lists == brackets else None


def _array(value: Any, code: Any) -> np.ndarray | None:
    if type(value) is not simdjson.Array or not len(value):
        return None
    rows: Any = value
    try:
        cells = np.frombuffer(rows.as_buffer(of_type=code), _DTYPES[code])
        if not isinstance(rows[0], simdjson.Array):
            return cells
        (width,) = set(map(len, rows))
        return cells.reshape(-1, width) if width < _LARGEST_COUNT else None
    except (TypeError, ValueError):
        return None


def _python(value: Any) -> Any:
    return pydantic_core.from_json(value.mini) if isinstance(value, simdjson.Array | simdjson.Object) else value


def _count_lists(fields: dict[str, Any], max_nesting: int) -> int:
    """Walk the fields level by level, and refuse them if they nest too deeply."""
    level: list[Any] = [fields]
    lists = 0
    for _ in range(max_nesting):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is list or type(child) is dict
        ]
        if not level:
            return lists
        lists += sum(type(child) is list for child in level)
    raise TooLarge(f"The body nests more than {max_nesting} levels deep (SOFTEDGE_MAX_NESTING). Flatten it.")
