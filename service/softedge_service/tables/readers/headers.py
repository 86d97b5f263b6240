"""Whether a row names the columns. It does if it is unlike the rows below it."""

import re
from collections.abc import Sequence
from itertools import groupby
from math import isfinite

import numpy as np

from ..table import Values
from .cells import LONGEST_VALUE, is_value, is_word, read_date, read_number

Row = Sequence[str]

_COMPARED_ROWS = 20
"""Enough to show what a column's cells are like."""
_COMPARED_COLUMNS = 64
"""Enough to tell a series from chance, and few enough that a wide table costs no more than a narrow one."""
_SHORT_SERIES = 4
"""Fewer cells than this are in order, or evenly spaced, too often by chance."""
_LONG_SERIES = 8
"""This many values are in order by chance on one row in 20,000."""
_YEARS = (1900, 2100)
"""Whole numbers in this range, side by side, are taken for years."""
_LONGEST_STRAY = 8
"""A word this short above numbers may be a stray cell, such as "unknown"."""
_UNIT = re.compile(r"[(\[].*[)\]]|[^0-9]{1,12}[0-9]?")


def has_values(row: Row) -> bool:
    return any(map(is_value, row))


def is_header(row: Row, below: Sequence[Row]) -> bool:
    """Words are names unless they recur in their columns. Values are names only where they cannot well be data."""
    below = [other for other in below if len(other) == len(row)] or below
    near = below[:_COMPARED_ROWS]
    for position, cell in enumerate(row):
        if is_word(cell):
            column = [other[position] for other in near if position < len(other) and other[position]]
            if sum(map(is_value, column)) > len(column) / 2:
                return True
    if not below or len(below[0]) != len(row):
        return not has_values(row)
    if not has_values(row):
        return not _recurs(row, below)
    return _heads_row_names(row, below) or _is_series(row, near)


def is_subheader(row: Row, header: Row, below: Sequence[Row]) -> bool:
    """Whether a row under the header is a rule, a line of units, a line of years, or a survey's questions."""
    if len(row) == 1 or not any(row):
        return False
    if all(re.fullmatch("-{2,}|={2,}", cell) for cell in row):
        return True
    if has_values(row):
        # Merged headings leave names empty or repeated, and the years below them tell the columns apart.
        return len(set(header)) < len(row) and _holds_years(row) and not any(map(_holds_years, below))
    # The next row may be a second line of questions.
    columns = list(zip(*below[len(below) > 2 :], strict=True))
    numeric = [any(map(is_value, column)) and not any(map(is_word, column)) for column in columns]
    over_numbers = [cell for cell, is_numeric in zip(row, numeric, strict=True) if is_numeric and cell]
    units = sum(cell == "-" or bool(_UNIT.fullmatch(cell) and is_word(cell)) for cell in over_numbers)
    questions = {cell for cell in over_numbers if is_word(cell) and len(cell) > _LONGEST_STRAY}
    return units == sum(map(bool, row)) or (len(questions) > 1 and all(row))


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    """Whether half the cells are among their column's answers. A ticked box repeats its name, but has no others."""
    others = [other for other in below if len(row) == 1 or list(other) != list(row)]  # Joined files repeat a header.
    answers = [set(column) - {""} for column in zip(*others, strict=True)]
    return 2 * sum(cell in found and len(found) > 1 for cell, found in zip(row, answers, strict=False)) >= len(row)


def _heads_row_names(row: Row, below: Sequence[Row]) -> bool:
    """Whether the first column names the rows, and this row lacks such a name or lists those names."""
    names = [other[0] for other in below]
    if len(set(names) - {""}) < max(len(names), 2) or not all(name.isdigit() or is_word(name) for name in names):
        return False
    return all(row[1:]) and (not row[0] or list(row[1 : len(names) + 1]) == names)


def _is_series(row: Row, below: Sequence[Row]) -> bool:
    """Whether values are names, such as years, times or wavelengths. That takes one sure sign, or two weak ones."""
    positions = [position for position, cell in enumerate(row[:_COMPARED_COLUMNS]) if is_value(cell)]
    if len(positions) < 2:
        return False
    own, *theirs = ([cells[position] for position in positions] for cells in (row, *below))
    values, *others = (np.array(list(map(_value, cells))) for cells in (own, *theirs))
    if len(set(own)) > 2 and all(map(_is_date, own)) and not any(all(map(_is_date, cells)) for cells in theirs):
        return True
    is_short = len(row) < _SHORT_SERIES or len(values) <= 2
    if _is_regular(values) and sum(map(_is_regular, others)) < (1 if is_short else len(others) / 2):
        return True
    if is_short:
        return False
    ordered, odd_label = _in_order(values), _has_odd_label(row, below)
    if (_is_whole(values) and not any(map(_is_whole, others))) or _lies_apart(values, np.array(others)):
        return ordered or odd_label
    return ordered and not any(map(_in_order, others)) and (odd_label or len(set(own)) >= _LONG_SERIES)


def _has_odd_label(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row starts with a word of another form than all those below it, as `gene` above G1 and G2."""
    own, *theirs = (_form(cells[0]) for cells in (row, *below))
    return is_word(row[0]) and len(theirs) >= _SHORT_SERIES and len(set(theirs)) == 1 and own not in theirs


def _form(label: str) -> tuple[tuple[bool, bool], ...]:
    """Its runs of capitals, digits and other characters."""
    return tuple(kind for kind, _ in groupby(label[:LONGEST_VALUE], lambda mark: (mark.isupper(), mark.isdigit())))


def _value(cell: str) -> float:
    """NaN if the cell is neither a number nor a date."""
    readings = (read(cell, european) for read in (read_number, read_date) for european in (False, True))
    return next((value for value in readings if abs(value) < 1e300), np.nan)


def _is_date(cell: str) -> bool:
    return is_value(cell) and not any(isfinite(read_number(cell, comma)) for comma in (False, True))


def _in_order(values: Values) -> bool:
    """Whether they rise or fall. Replicates may repeat a value."""
    steps = np.diff(values)
    return bool(np.count_nonzero(steps) > 1 and ((steps >= 0).all() or (steps <= 0).all()))


def _is_whole(values: Values) -> bool:
    return not (values % 1 > 0).any()


def _is_regular(values: Values) -> bool:
    """Years, even steps, or pandas' 0, 1, 2."""
    if _is_whole(values) and _YEARS[0] <= values.min() and values.max() <= _YEARS[1]:
        return len(set(values)) == len(values)
    steps = np.diff(values)
    even = steps[0] != 0 and np.allclose(steps, steps[0], atol=0)
    return bool(even and (len(values) >= _SHORT_SERIES or (values[0], steps[0]) == (0, 1)))


def _lies_apart(values: Values, others: Values) -> bool:
    """Whether half the values are further from their column than the column is wide."""
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    apart = (values < 2 * low - high) | (values > 2 * high - low)
    return len(others) >= _SHORT_SERIES and apart.mean() >= 1 / 2


def _holds_years(row: Row) -> bool:
    values = list(filter(is_value, row))
    return len(values) > 1 and all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in values)
