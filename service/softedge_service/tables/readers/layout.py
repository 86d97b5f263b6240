"""Finding the table in a sheet of text: the titles above it, and its header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import isinf
from typing import NamedTuple

import numpy as np

from softedge_engine.errors import InvalidInput, Notice

from ..lazy import pl
from ..table import Table, named_frame
from .cells import is_value, is_word, read_number
from .totals import data_rows

HEAD_ROWS = 100
_MOST_SUBHEADERS = 2
_LONGEST_STRAY = 8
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
    start = int(has_header)
    while 0 < start <= min(_MOST_SUBHEADERS, sheet.height - 2) and _is_subheader(sheet, start):
        start += 1
    body = sheet.slice(start)
    blank = body.select(pl.all_horizontal(pl.all() == "")).to_series().to_numpy()
    kept = data_rows(body, blank)
    skipped = sum(bool(_filled(row)) for row in titles) + start - has_header, np.count_nonzero(~kept & ~blank)
    body = body.filter(kept)
    used = [(name, cells) for name, cells in zip(header, body, strict=True) if name or (cells != "").any()]
    names = [name if has_header else f"column_{position}" for position, (name, _) in enumerate(used, 1)]
    notices = []
    if any(skipped):
        message = "Rows left out as titles or units above the table: {}. As totals or notes: {}."
        notices.append(Notice("rows_skipped", message.format(*skipped)))
    if not has_header:
        notices.append(Notice("no_header", "The first row holds data, so the columns are named column_1 and so on."))
    return Table(named_frame(names, [cells for _, cells in used]), semicolons, tuple(notices))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _names_index(row: Row, width: int) -> bool:
    """A header that is full but for the unnamed row numbers in front."""
    return len(row) == width > 1 and not row[0] and _filled(row) == width - 1


def _has_values(row: Row) -> bool:
    return any(map(is_value, row))


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    """A first row is data if it has numbers or dates, no word above a column of them, and is no run of years."""
    if not _has_values(row):
        return True
    for position, cell in enumerate(row):
        column = [other[position] for other in below[:20] if position < len(other)]
        if is_word(cell) and sum(map(is_value, column)) > len(column) / 2:
            return True
    return bool(below) and _is_sequence(row) and not _is_sequence(below[0])


def _is_sequence(row: Row) -> bool:
    """Whether a row's values look like column names: 0, 1, 2, rising years or dates, or evenly spaced steps."""
    cells = [cell.strip() for cell in row if is_value(cell)]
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


def _is_subheader(sheet: pl.DataFrame, index: int) -> bool:
    """Whether a row under the header is a rule, a line of units, a line of years, or a survey's questions."""
    row, below = sheet.row(index), sheet.slice(index + 1, 20)
    if len(row) == 1 or not any(row):
        return False
    if all(re.fullmatch("-{2,}|={2,}", cell) for cell in row):
        return True
    if _has_values(row):
        # Merged headings leave names empty or repeated, and the years below them tell the columns apart.
        return len(set(sheet.row(0))) < len(row) and _holds_years(row) and not any(map(_holds_years, below.rows()))
    # The next row may be a second line of questions.
    columns = [column.slice(len(column) > 2).to_list() for column in below]
    numeric = [any(map(is_value, column)) and not any(map(is_word, column)) for column in columns]
    over_numbers = [cell for cell, is_numeric in zip(row, numeric, strict=True) if is_numeric and cell]
    units = sum(cell == "-" or bool(_UNIT.fullmatch(cell) and is_word(cell)) for cell in over_numbers)
    questions = {cell for cell in over_numbers if is_word(cell) and len(cell) > _LONGEST_STRAY}
    return units == _filled(row) or (len(questions) > 1 and all(row))


def _holds_years(row: Row) -> bool:
    values = list(filter(is_value, row))
    return len(values) > 1 and all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in values)
