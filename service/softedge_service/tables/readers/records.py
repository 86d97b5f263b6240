"""Tables from JSON: inline records, and JSON and JSON Lines files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from softedge_engine.errors import InvalidInput, TooLarge

from ..lazy import pl
from ..table import Matrix, Source, Table, cell_error, check_width, quoted, unique_names
from .cells import as_text

Records = Sequence[Mapping[str, Any]]

_NUMBERS = {int, float, type(None)}
_MAX_DEPTH = 10
"""Deeper than any table's records."""
_CELLS_PER_VALUE = 50
"""Records that share few keys would make a table of empty cells, quadratic in their number."""
_FEW_RECORDS = 50
"""Up to here, handing Polars all the rows at once is quicker than handing it each column."""


class _Column(NamedTuple):
    name: str
    dtype: type[pl.DataType]
    cells: list[Any]


def table_from_records(records: Records) -> Table:
    """A key that a record lacks is a missing cell. Nested objects become `a.b`, and lists of numbers `a[0]`."""
    columns = _columns(records, "", 0)
    names, cells = unique_names([column.name for column in columns]), [column.cells for column in columns]
    schema = {name: column.dtype for name, column in zip(names, columns, strict=True)}
    try:
        if len(records) <= _FEW_RECORDS:
            return Table(pl.DataFrame(list(zip(*cells, strict=True)), schema, orient="row"))
        return Table(pl.DataFrame(cells, schema, orient="col", strict=False))
    except UnicodeEncodeError as error:
        raise InvalidInput("The records hold text that is not valid Unicode.") from error


def read_json(text: bytes) -> Source:
    """An array of records or of number arrays, bare or in an object, also as pandas writes them."""
    try:
        content = _parsed(text)
    except InvalidInput as error:
        if "trailing characters" in str(error):
            return read_json_lines(text)
        raise
    if isinstance(content, dict):
        content = _unwrapped(content)
    if not isinstance(content, list):
        raise InvalidInput('The JSON file must hold one array of records, such as [{"age": 31, "spend": 9.5}].')
    return _from_rows(content)


def read_json_lines(text: bytes) -> Source:
    if re.match(rb"\s*\[\s*\{", text):
        return _from_rows(_parsed(text))
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.strip():
                rows.append(from_json(line))
        except ValueError as error:
            raise InvalidInput(f"Line {number} is not valid JSON. Each line must hold one whole record.") from error
    return _from_rows(rows)


def _unwrapped(content: dict[str, Any]) -> list[Any] | None:
    """The rows in an object: its one array of rows, its `columns` and `data`, or its columns or rows by key."""
    values = list(content.values())
    arrays = [value for value in values if isinstance(value, list)]
    nested = [array for array in arrays if array and isinstance(array[0], dict | list)]
    names = content.get("columns")
    if len(nested) == 1 and isinstance(names, list):
        fits = all(isinstance(row, list) and len(row) == len(names) for row in nested[0])
        return [dict(zip(map(str, names), row, strict=True)) for row in nested[0]] if fits else None
    if len(nested) == 1:
        return nested[0]
    if not nested and len(arrays) == len(values) and len(set(map(len, arrays))) == 1:
        return [dict(zip(content, row, strict=True)) for row in zip(*arrays, strict=True)]
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        # Only row numbers tell which way round it is.
        outer, inner = (all(map(str.isdigit, keys)) for keys in (content, values[0]))
        if inner and not outer:
            return [{name: column[row] for name, column in content.items()} for row in values[0]]
        if outer and not inner:
            return values
    return None


def _parsed(text: bytes) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InvalidInput(f"The file is not valid JSON: {error}.") from error


def _from_rows(rows: list[Any]) -> Source:
    if all(isinstance(row, dict) for row in rows):
        return table_from_records(rows)
    return _matrix([row if isinstance(row, list) else [row] for row in rows])


def _matrix(rows: list[list[Any]]) -> Matrix:
    for number, row in enumerate(rows):
        if not row or len(row) != len(rows[0]) or not set(map(type, row)) <= _NUMBERS:
            message = f"Row {number} does not fit: the rows must all be records, or all equally long arrays of numbers."
            odd = next((f" It holds {quoted(as_text(cell) or '')}." for cell in row if type(cell) not in _NUMBERS), "")
            raise InvalidInput(message + odd, row=number)
    try:
        return np.array(rows, dtype=np.float64)
    except OverflowError as error:
        raise InvalidInput("The file holds a number that is too large.") from error


def _columns(records: Records, prefix: str, depth: int) -> list[_Column]:
    keys = dict.fromkeys(chain.from_iterable(records))
    check_width(len(keys))
    if depth > _MAX_DEPTH or len(keys) * len(records) > 10**6 + _CELLS_PER_VALUE * sum(map(len, records)):
        raise TooLarge(f"The records nest over {_MAX_DEPTH} deep, or share almost no keys. Give them the same columns.")
    return [column for key in keys for column in _column(prefix + key, [row.get(key) for row in records], depth)]


def _column(name: str, cells: list[Any], depth: int) -> list[_Column]:
    types = set(map(type, cells)) - {type(None)}
    if types == {dict}:
        return _columns([cell or {} for cell in cells], f"{name}.", depth + 1)
    if types == {list} and (vectors := _vectors(name, cells)):
        return vectors
    if types == {bool}:
        return [_Column(name, pl.Boolean, cells)]
    if types and types <= {int, float} and (int not in types or all(abs(cell or 0) < 2**53 for cell in cells)):
        return [_Column(name, pl.Float64 if float in types else pl.Int64, cells)]
    if types & {dict, list} and types & {int, float}:
        row = next(row for row, cell in enumerate(cells) if isinstance(cell, dict | list))
        raise cell_error(row, name, "is not a single value.")
    return [_Column(name, pl.String, cells if types == {str} else list(map(as_text, cells)))]


def _vectors(name: str, cells: list[Any]) -> list[_Column]:
    """Equally long lists of numbers, such as embeddings, as one column per position."""
    lists = [cell for cell in cells if cell is not None]
    if len(set(map(len, lists))) > 1 or not set(map(type, chain.from_iterable(lists))) <= {int, float}:
        return []
    records = [{f"[{position}]": value for position, value in enumerate(cell or ())} for cell in cells]
    return _columns(records, name, _MAX_DEPTH)
