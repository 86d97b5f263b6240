"""Finding the table in a sheet of text: title rows above it, its header, and totals or notes below it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import isclose, isfinite, isinf
from typing import NamedTuple

import numpy as np

from softedge_engine.errors import InvalidInput, Notice

from .cells import read_date, read_number
from .columns import read_column
from .lazy import pl
from .table import Table, named_frame

HEAD_ROWS = 100
_FOOT_ROWS = 10
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean)\b.{0,20}", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|[^0-9]{1,12}[0-9]?")

Row = Sequence[str]


class Top(NamedTuple):
    """Where the table starts, and whether its first row names the columns."""

    start: int
    has_header: bool


def find_top(head: Sequence[Row]) -> Top:
    """Look at the first rows of a sheet. A title fills fewer cells than the table does."""
    rows = {index: row for index, row in enumerate(head) if _filled(row)}
    if not rows:
        raise InvalidInput("The file holds no rows.")
    lengths = Counter(len(row) for row in rows.values() if len(row) > 1)
    width = max(lengths, key=lambda length: (lengths[length], length), default=1)
    filled = {index: _filled(row) for index, row in rows.items()}
    fullest = max((index for index, row in rows.items() if len(row) <= width), key=filled.__getitem__)
    most = filled[fullest]
    wide = next(index for index, row in rows.items() if filled[index] > most / 2 or _names_index(row, most))
    only_words = not any(_has_values(row) for index, row in rows.items() if index > fullest)
    start = wide if _has_values(head[fullest]) or (only_words and filled[wide] >= most - 1) else fullest
    if _is_header(head[start], [row for index, row in rows.items() if index > start]):
        return Top(start, True)
    # Only lone titles can stand above a table with no header. Anything more is a header that does not fit its rows.
    above = [index for index, row in rows.items() if index < start and (filled[index] > 1 or _has_values(row))]
    return Top(above[0], True) if above else Top(start, False)


def table_from_sheet(sheet: pl.DataFrame, has_header: bool, titles: Sequence[Row], semicolons: bool = False) -> Table:
    """The table in a sheet of text without nulls, given from its top on. `titles` are the rows above that."""
    header = sheet.row(0) if has_header else ("",) * sheet.width
    units = has_header and sheet.height > 2 and _holds_units(sheet.row(1), sheet.slice(2, 20).rows())
    body = sheet.slice(has_header + units)
    blank = body.select(pl.all_horizontal(pl.all() == "")).to_series()
    end = _find_end(body, blank)
    skipped = sum(bool(_filled(row)) for row in titles) + units, int((~blank.slice(end)).sum())
    body = body.head(end).filter(~blank.head(end))
    used = [(name, cells) for name, cells in zip(header, body, strict=True) if name or (cells != "").any()]
    names = [name if has_header else f"column_{position}" for position, (name, _) in enumerate(used, 1)]
    notices = []
    if any(skipped):
        message = "Rows left out as titles or units above the table: {}. As totals or notes below it: {}."
        notices.append(Notice("rows_skipped", message.format(*skipped)))
    if not has_header:
        notices.append(Notice("no_header", "The first row holds data, so the columns are named column_1 and so on."))
    return Table(named_frame(names, [cells for _, cells in used]), semicolons, tuple(notices))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _names_index(row: Row, width: int) -> bool:
    """A header that is full but for the unnamed row numbers in front."""
    return len(row) == width > 1 and not row[0] and _filled(row) == width - 1


def _is_value(cell: str) -> bool:
    return any(isfinite(read(cell, european)) for read in (read_number, read_date) for european in (False, True))


def _is_word(cell: str) -> bool:
    return isinf(read_number(cell, False)) and not _is_value(cell)


def _has_values(row: Row) -> bool:
    return any(map(_is_value, row))


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    """A first row is data if it has numbers or dates, no word above a column of them, and is no run of years."""
    if not _has_values(row):
        return True
    for position, cell in enumerate(row):
        column = [other[position] for other in below[:20] if position < len(other)]
        if _is_word(cell) and sum(map(_is_value, column)) > len(column) / 2:
            return True
    return bool(below) and _is_sequence(row) and not _is_sequence(below[0])


def _is_sequence(row: Row) -> bool:
    """Whether a row's values look like column names: 0, 1, 2, rising years or dates, or evenly spaced steps."""
    cells = [cell.strip() for cell in row if _is_value(cell)]
    if not all(cell.isascii() and cell.isdigit() for cell in cells):
        return len(cells) > 2 and all(
            isinf(read_number(cell, european)) for cell in cells for european in (False, True)
        )
    numbers = np.array(cells, dtype=float)
    steps = np.diff(numbers)
    if not len(steps) or steps.min() <= 0:
        return False
    even = np.ptp(steps) == 0 and (len(steps) > 2 or (numbers[0] == 0 and steps[0] == 1))
    return bool(even or (numbers[0] >= 1900 and numbers[-1] <= 2100))


def _holds_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row under the header has nothing but units such as kg, (%) or -, all above numbers or dates."""

    def is_unit(position: int, cell: str) -> bool:
        column = [other[position] for other in below]
        written_like_one = cell == "-" or (_UNIT.fullmatch(cell) and _is_word(cell))
        return bool(written_like_one) and any(map(_is_value, column)) and not any(map(_is_word, column))

    return len(row) > 1 and any(row) and all(is_unit(position, cell) for position, cell in enumerate(row) if cell)


def _find_end(body: pl.DataFrame, blank: pl.Series) -> int:
    """The number of rows before the totals and notes. A note is a lone cell, set off by an empty row or wordy."""
    rows = np.flatnonzero(~blank.to_numpy())
    end = body.height
    for index in rows[:0:-1][:_FOOT_ROWS].tolist():
        position, first = next((position, cell) for position, cell in enumerate(body.row(index)) if cell)
        column = body.to_series(position)
        total = _is_total(body, index, position) if _TOTAL.fullmatch(first) else _is_sum(body, index, position)
        lone = _filled(body.row(index)) == 1 < body.width and _is_word(first)
        wordy = lone and len(first.split()) > max(len(cell.split()) for cell in column.head(min(index, HEAD_ROWS)))
        set_off = lone and blank[index - 1] and int(blank.head(index).sum()) <= 2
        if total or wordy or set_off:
            end = index
        elif not lone:
            break
    return end


def _is_total(body: pl.DataFrame, index: int, position: int) -> bool:
    """A row of totals has only its label in words, and that label on no other row. A firm may be called Total."""
    row = body.row(index)
    if sum(map(_is_word, row)) > 1 or int((body.to_series(position) == row[position]).sum()) > 1:
        return False
    return len(row[position].split()) == 1 or "total" in row[position].lower().split()[-1] or "(" in row[position]


def _is_sum(body: pl.DataFrame, index: int, position: int) -> bool:
    """A row of totals with no label starts with empty cells, and then has the sum of the numbers above."""
    if position == 0 or index < _FOOT_ROWS or not _is_value(body.row(index)[position]):
        return False
    values = read_column(body.to_series(position).head(index + 1), "number").values
    above, last = values[:-1][np.isfinite(values[:-1])], float(values[-1])
    return int(np.count_nonzero(above)) >= _FOOT_ROWS / 2 and last != 0 and isclose(above.sum(), last, rel_tol=1e-6)
