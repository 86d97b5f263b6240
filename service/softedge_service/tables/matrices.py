"""Matrices: .npy files mapped into memory, and missing cells."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap, write_array_header_1_0
from numpy.typing import NDArray

from softedge_engine.errors import InvalidInput
from softedge_engine.progress import report

from .encoding import Encoded, Encoding, Missing
from .features import dropped_notice, fill_value
from .table import Matrix

_BLOCK_CELLS = 1 << 17
_SLAB_COLUMNS = 16


def map_npy(path: Path) -> NDArray[Any]:
    """The array in a .npy file, as rows, read-only and still on disk. Mapping cannot unpickle."""
    try:
        array: NDArray[Any] = open_memmap(path, mode="r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        message = (
            "This is not a whole .npy file of numbers. Save one array with numpy.save; pickled objects are refused."
        )
        raise InvalidInput(message) from error
    if array.dtype.kind not in "fiub":
        raise InvalidInput("The .npy file must hold real numbers. Send named or text columns as CSV or Parquet.")
    if array.ndim not in (1, 2) or not array.size:
        raise InvalidInput(f"The .npy file must hold rows by features, but its shape is {array.shape}.")
    return array.reshape(len(array), -1)


def working_type(array: NDArray[Any]) -> np.dtype[Any]:
    """float32 where it holds the array's values exactly, else float64."""
    return np.dtype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)


def write_npy(array: NDArray[Any], path: Path) -> None:
    """Write an array row by row in its working type, a block at a time."""
    dtype = working_type(array)
    with path.open("wb") as file:
        write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": array.shape})
        for rows in row_blocks(array):
            file.write(np.ascontiguousarray(array[rows], dtype=dtype).data)


def row_blocks(matrix: NDArray[Any]) -> Iterator[slice]:
    step = max(_BLOCK_CELLS // matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        report()
        yield slice(start, start + step)


def refuse_names(**fields: object) -> None:
    """Fields that name columns have no meaning for a matrix."""
    for field, value in fields.items():
        if value is not None:
            raise InvalidInput(f"`{field}` needs a table, and a matrix has no named columns.", field)


def matrix_encoding(matrix: Matrix, missing: Missing) -> Encoding:
    width, fills = matrix.shape[1], list[float]()
    if missing not in ("median", "mean"):
        return _unfilled(width, missing)
    for start in range(0, width, _SLAB_COLUMNS):
        report()
        for position, values in enumerate(matrix[:, start : start + _SLAB_COLUMNS].copy().T, start):
            if (infinite := np.isinf(values)).any():
                row = int(infinite.argmax())
                raise InvalidInput(f"Row {row}, column {position} is not a finite number.", row=row, column=position)
            if np.isnan(values).all():
                raise InvalidInput(f"Column {position} has no value to fill its cells with.", column=position)
            fills.append(fill_value(values, missing))
    return Encoding(kind="matrix", width=width, missing=missing, fills=fills)


@lru_cache(maxsize=16)
def _unfilled(width: int, missing: Missing) -> Encoding:
    return Encoding(kind="matrix", width=width, missing=missing)


def encode_matrix(encoding: Encoding, matrix: Matrix, missing: Missing) -> Encoded:
    """Drop or fill the NaN cells. A matrix with none is not copied, and under `reject` not even read."""
    count, width = matrix.shape
    if width != encoding.width:
        raise InvalidInput(f"The model takes {encoding.width} features, but the rows have {width}.")
    if missing == "reject":
        return Encoded(matrix, count, encoding)
    kept = np.ones(count, dtype=bool)
    for rows in row_blocks(matrix):
        kept[rows] = ~np.isnan(matrix[rows]).any(axis=1)
    if kept.all():
        return Encoded(matrix, count, encoding)
    if missing == "drop":
        return Encoded(matrix[kept], count, encoding, kept, warnings=tuple(dropped_notice(kept)))
    fills = encoding.fills or [column.fill for column in encoding.columns]
    if not fills:
        raise InvalidInput("The model has no fill values. Set `missing` to drop, or refit with it set.", "missing")
    filled = np.isnan(matrix)
    return Encoded(np.where(filled, np.array(fills, dtype=matrix.dtype), matrix), count, encoding, filled=filled)
