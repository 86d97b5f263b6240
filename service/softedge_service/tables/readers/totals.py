"""Rows that are not data: totals above, between and below the rows, and notes at the end.

Labels differ from language to language, so most totals are known by their arithmetic.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from math import isfinite

import numpy as np

from ..lazy import pl
from ..table import Integers, Mask, Values
from .cells import is_word, read_number
from .columns import read_column

_FOOT_ROWS = 10
"""Notes and a grand total lie within this many rows of the end."""
_LABEL_COLUMNS = 3
"""The word "Total" stands in one of the first columns."""
_SUMMED_COLUMNS = 4
"""Sums that agree in this many are no chance."""
_MANY_TERMS = 10
"""A sum of fewer may equal a cell by chance."""
_GLANCE_ROWS = 100
"""Tried first, which spares most tables a pass over all rows."""
_ROUNDING = 1e-4
"""Totals are often of figures that were rounded afterwards."""
_LARGEST = 1e200
"""Larger values could overflow a sum."""
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean)\b.{0,20}", re.IGNORECASE)
_STATISTIC = re.compile(r"(min|max)(imum)?|median|s[de]|std?\.? ?(dev\w*)?|variance|count|n", re.IGNORECASE)
_SUBTOTAL = ["tota", "sum", "som", "ergebnis", "итог", "Итог", "ИТОГ", "計"]


class _Numbers:
    """A column with 0 for every cell that is no number. Most tables never need all of it read."""

    def __init__(self, cells: pl.Series) -> None:
        self._cells = cells

    @cached_property
    def values(self) -> Values:
        values = read_column(self._cells, "number").values
        return np.where(np.abs(values) < _LARGEST, values, 0)

    def is_ordinary(self, row: int, others: Mask) -> bool:
        """True if the first of the `others` show that the row is not outsized, whatever the notation."""
        glance = np.flatnonzero(others[:_GLANCE_ROWS]).tolist()
        sizes = {comma: self._size(row, comma) for comma in (False, True)}
        return all(any(size <= 2 * self._size(other, comma) for other in glance) for comma, size in sizes.items())

    def _size(self, row: int, decimal_comma: bool) -> float:
        size = abs(read_number(self._cells[row], decimal_comma))
        return size if size < _LARGEST else 0


def data_rows(body: pl.DataFrame, blank: Mask) -> Mask:
    """Which rows of a sheet of text, below its header, are data."""
    kept = ~blank
    if not kept.any():
        return kept
    numbers = _summed_columns(body, np.flatnonzero(kept))
    kept[_subtotals(body, numbers)] = False
    for row in np.flatnonzero(kept)[:0:-1][:_FOOT_ROWS].tolist():
        cells = body.row(row)
        position, first = next((position, cell) for position, cell in enumerate(cells) if cell)
        lone = sum(map(bool, cells)) == 1 < body.width and is_word(first)
        if (
            (lone and _is_note(body, row, position, blank))
            or _is_labelled_total(body, row, position)
            or _is_sum(cells, numbers, row, kept & (np.arange(len(kept)) < row))
        ):
            kept[row:] = False
        elif not (lone or _STATISTIC.fullmatch(first)):  # Max may be a person, unless a total stands above him.
            break
    top = int(kept.argmax())
    kept[top] = False
    kept[top] = not _is_sum(body.row(top), numbers, top, kept)
    return kept


def _summed_columns(body: pl.DataFrame, rows: Integers) -> list[_Numbers]:
    """The last few columns that hold numbers near the end."""
    foot = body[rows[-_FOOT_ROWS:]]
    names = (
        name
        for name in reversed(body.columns)
        if any(isfinite(read_number(cell, comma)) for cell in foot[name] for comma in (False, True))
    )
    return [_Numbers(body[name]) for name in islice(names, _SUMMED_COLUMNS)]


def _subtotals(body: pl.DataFrame, numbers: list[_Numbers]) -> Integers:
    """Labelled rows, if two or more of them, and most, each hold the sum of the rows since the one before."""
    has_label = pl.all().cast(pl.String).str.contains_any(_SUBTOTAL, ascii_case_insensitive=True)
    labelled = body[:, :_LABEL_COLUMNS].select(pl.any_horizontal(has_label))
    rows = np.flatnonzero(labelled.to_series().to_numpy())
    if not 2 <= len(rows) <= body.height / 2:
        return rows[:0]
    starts = np.append(0, rows[:-1] + 1)
    sums, telling = np.zeros(len(rows), dtype=bool), 0
    for column in numbers:
        running, totals = np.append(0, column.values.cumsum()), column.values[rows]
        equal = (totals != 0) & np.isclose(running[rows] - running[starts], totals, rtol=_ROUNDING, atol=0)
        # A row that merely repeats the one above it proves nothing.
        if np.count_nonzero(equal & (rows - starts > 1)) >= 2:
            sums, telling = sums | equal, max(telling, int(equal.sum()))
    return rows[sums] if telling > len(rows) / 2 else rows[:0]


def _is_note(body: pl.DataFrame, row: int, position: int, blank: Mask) -> bool:
    """A lone cell is a note if an empty row sets it off, or if it has more words than those above it."""
    column = body.to_series(position)
    wordy = len(column[row].split()) > max(len(cell.split()) for cell in column.head(min(row, 100)))
    return wordy or bool(blank[row - 1] and blank[:row].sum() <= 2)


def _is_labelled_total(body: pl.DataFrame, row: int, position: int) -> bool:
    """The row has only its label in words, and that label is on no other row. A firm may be called Total."""
    cells = body.row(row)
    label = cells[position]
    if (
        not _TOTAL.fullmatch(label)
        or sum(map(is_word, cells)) > 1
        or (body[:, position].cast(pl.String) == label).sum() > 1
    ):
        return False
    return len(label.split()) == 1 or "total" in label.lower().split()[-1] or "(" in label


def _is_sum(cells: Sequence[str], numbers: list[_Numbers], row: int, others: Mask) -> bool:
    """Whether a row holds the sum of the `others`, in a way that chance would not give."""
    matches = 0
    for column in numbers:
        if cells[0] and column.is_ordinary(row, others):
            continue
        terms, total = column.values[others], column.values[row]
        count = np.count_nonzero(terms)
        if len(cells) == 1 or count < 3 or total == 0 or abs(terms.sum() - total) > _ROUNDING * abs(total):
            continue
        # Numbers of both signs may add up to an ordinary value, and then the row must look unlike data.
        outsized = abs(total) > 2 * np.abs(terms).max()
        if count >= _MANY_TERMS and (outsized or (not cells[0] and abs(total) not in np.abs(terms))):
            return True
        matches += bool(outsized)
    return matches == len(numbers) > 1 and not all(cell[:1].isdigit() for cell in cells)
