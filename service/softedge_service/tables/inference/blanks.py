"""A column's own `missing_values`, applied in the same way to training rows and to new ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..lazy import pl
from ..readers.cells import as_text
from ..readers.columns import Reading, Values, ValueType, as_texts, read_column

Codes = Sequence[str | float]


def blanked(cells: pl.Series, codes: Codes) -> pl.Series:
    """The cells, with null for each that is written as one of the codes."""
    if not codes:
        return cells
    texts = as_texts(cells).str.strip_chars().str.to_lowercase()
    coded = texts.is_in([str(as_text(code)).strip().lower() for code in codes]).fill_null(False)
    return pl.select(pl.when(~coded).then(cells)).to_series().rename(cells.name)


def read_without(cells: pl.Series, value_type: ValueType, codes: Codes) -> Reading:
    """Read a column, with NaN for each number that equals a code, however it is written."""
    reading, numbers = read_column(cells, value_type), [code for code in codes if not isinstance(code, str)]
    if not numbers or value_type != "number":
        return reading

    def without(values: Values) -> Values:
        return np.where(np.isin(values, numbers), np.nan, values)

    alternative = None if reading.alternative is None else without(reading.alternative)
    return replace(reading, values=without(reading.values), alternative=alternative)
