"""Matrices as features: their missing cells are filled or dropped."""

from functools import lru_cache

import numpy as np

from softedge_engine.errors import InvalidInput
from softedge_engine.progress import report

from ..encoding import Encoded, Encoding, Missing
from ..table import Matrix, row_blocks
from .features import dropped_notice, fill_value

_SLAB_COLUMNS = 16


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
