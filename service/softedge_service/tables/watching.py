"""The columns that a drift check watches: every feature, and the share of each category column's other values."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .encoding import Encoded, EncodedColumn, Encoding, feature_spans
from .table import Matrix

OTHER = "(other)"


class Watched(NamedTuple):
    name: str
    column: EncodedColumn
    category: str | None = None


def watched_columns(encoding: Encoding) -> list[Watched]:
    named = zip(encoding.features, encoding.owners, strict=True)
    features = [
        Watched(name, column, name.removeprefix(f"{column.name}=") if column.categories else None)
        for name, column in named
    ]
    others = [Watched(f"{column.name}={OTHER}", column, OTHER) for column in encoding.columns if column.categories]
    return features + others


def watched_values(encoded: Encoded, rows: NDArray[Any]) -> Matrix:
    """Those rows in the order of `watched_columns`, with NaN where a cell was filled."""
    encoding, values = encoded.encoding, encoded.values[rows].astype(np.float64)
    if encoded.filled is not None:
        values[encoded.filled[rows, : encoding.width]] = np.nan
    spans = zip(encoding.columns, feature_spans(encoding.columns), strict=True)
    others = [1 - values[:, span].sum(axis=1) for column, span in spans if column.categories]
    return np.column_stack([values, *others]) if others else values
