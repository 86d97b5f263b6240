"""A column's own `missing_values`, applied in the same way to training rows and to new ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..lazy import pl
from ..readers.cells import as_text
from ..readers.columns import Reading, ValueType, read_column
from ..readers.texts import filled_texts, map_cells
from ..table import Values

Codes = Sequence[str | float]


def blanked(cells: pl.Series, codes: Codes) -> pl.Series:
    """The cells, with null for each that is written as one of the codes."""
    if not codes:
        return cells
    words = {str(as_text(code)).strip().lower() for code in codes}
    if cells.dtype.is_float():  # Writing each number as text would take far longer.
        coded = np.isin(cells.to_numpy(), pl.Series(list(words)).cast(cells.dtype, strict=False).to_numpy())
    else:
        coded = map_cells(
            filled_texts(cells),
            lambda text: text.strip().lower() in words,
            lambda texts: texts.str.strip_chars().str.to_lowercase().is_in(list(words)).to_numpy(),
        )
    return cells.zip_with(pl.Series(~coded), pl.Series([None], dtype=cells.dtype)) if coded.any() else cells


def read_without(cells: pl.Series, value_type: ValueType, codes: Codes) -> Reading:
    """Read a column, with NaN for each number that equals a code, however it is written."""
    reading, numbers = read_column(cells, value_type), [code for code in codes if not isinstance(code, str)]
    if not numbers or value_type != "number":
        return reading

    def without(values: Values) -> Values:
        return np.where(np.isin(values, numbers), np.nan, values)

    alternative = None if reading.alternative is None else without(reading.alternative)
    return reading._replace(values=without(reading.values), alternative=alternative)
