"""Finding the table in a sheet of text: the titles above it, its header, and the rows that are data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softedge_engine.errors import InvalidInput, Notice

from ..lazy import pl
from ..table import Mask, Table, named_frame
from .cells import is_word
from .distances import as_distances
from .headers import Row, has_values, is_header, is_subheader
from .options import ReadOptions
from .totals import data_rows

HEAD_ROWS = 100
"""The header is looked for this far down."""
COMMENT = ["#"]
"""Stands for a line of comment, which is a title even above a single column."""
_MOST_SUBHEADERS = 2
"""Survey exports put up to two rows, such as the question and its id, under the names."""
_ROWS_UNDER_SUBHEADER = 20
"""Enough to show that such a row is unlike the data."""


class Top(NamedTuple):
    """What stands above a table's rows."""

    start: int
    """The table's first row, which may be its header."""
    header: Row | None
    titles: int
    notices: tuple[Notice, ...]

    @property
    def body(self) -> int:
        """The first row below the header."""
        return self.start + (self.header is not None)


def find_top(head: Sequence[Row], options: ReadOptions) -> Top:
    """Look at the first rows of a sheet, from which the user's `skip_rows` are already gone."""
    rows = {index: row for index, row in enumerate(head) if any(row)}
    if not rows:
        raise InvalidInput("The file holds no rows" + (" below `skip_rows`." if options.skip_rows else "."))
    start = min(rows) if options.skip_rows is not None else _below_titles(rows)
    has_header = _is_header(rows, start) if options.header is None else options.header
    if not has_header:
        # Only lone words can stand above a table with no header. Anything more is a sparse row, or its header.
        earlier = next(index for index, row in rows.items() if index == start or _filled(row) > 1 or has_values(row))
        if earlier < start and options.header is None:
            has_header = len(rows[earlier]) != len(rows[start]) or _is_header(rows, earlier)
        start = earlier
    notices = () if options.header is not None else _header_notices(rows[start], has_header)
    return Top(start, rows[start] if has_header else None, sum(index < start for index in rows), notices)


def table_from_sheet(body: pl.DataFrame, top: Top) -> Table:
    """The table in the stripped text below a header. A row of nulls is a blank line, and there are no other nulls."""
    subheaders = 0
    while top.header and subheaders < min(_MOST_SUBHEADERS, body.height - 1):
        row, *below = body.slice(subheaders, 1 + _ROWS_UNDER_SUBHEADER).fill_null("").rows()
        if not is_subheader(row, top.header, below):
            break
        subheaders += 1
    body, notes = _records(body.slice(subheaders), top.titles + subheaders > 0)
    header = top.header or [""] * body.width
    used = [(name, cells) for name, cells in zip(header, body, strict=True) if name or not _is_empty(cells).all()]
    names = [name if top.header else f"column_{position}" for position, (name, _) in enumerate(used, 1)]
    table = Table(named_frame(names, [cells for _, cells in used]), notices=top.notices)
    if top.titles + subheaders or notes:
        message = f"Rows left out as titles or units above the table: {top.titles + subheaders}. "
        message += f"As totals or notes: {notes}." + (" If it starts elsewhere, set `skip_rows`." if top.titles else "")
        table = table.noting(Notice("rows_skipped", message))
    return as_distances(table)


def _below_titles(rows: dict[int, Row]) -> int:
    """A title fills fewer cells than the table does."""
    rows = {index: row for index, row in rows.items() if row is not COMMENT} or rows
    lengths = Counter(len(row) for row in rows.values() if len(row) > 1)
    width = max(lengths, key=lambda length: (lengths[length], length), default=1)
    filled = {index: _filled(row) for index, row in rows.items()}
    fullest = max((index for index, row in rows.items() if len(row) <= width), key=filled.__getitem__)
    most = filled[fullest]
    wide = next(index for index, row in rows.items() if filled[index] > most / 2 or _names_index(row, most))
    only_words = not any(has_values(row) for index, row in rows.items() if index > fullest)
    return wide if has_values(rows[fullest]) or (only_words and filled[wide] >= most - 1) else fullest


def _is_header(rows: dict[int, Row], start: int) -> bool:
    return is_header(rows[start], [row for index, row in rows.items() if index > start])


def _header_notices(first: Row, has_header: bool) -> tuple[Notice, ...]:
    if not has_header:
        message = "The first row holds data, so the columns are named column_1 and so on."
        return (Notice("no_header", f"{message} If it names them, set `header` to true."),)
    if has_values(first) and not any(map(is_word, first[1:])):
        message = "The first row's numbers or dates were taken as the columns' names."
        return (Notice("header_assumed", f"{message} If it is data, set `header` to false."),)
    return ()


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _names_index(row: Row, width: int) -> bool:
    """A header that is full but for the unnamed row numbers in front."""
    return len(row) == width > 1 and not row[0] and _filled(row) == width - 1


def _records(body: pl.DataFrame, titled: bool) -> tuple[pl.DataFrame, int]:
    """The rows of data, and how many others were totals or notes."""
    lines = body.to_series().is_not_null().to_numpy()
    if not lines.all():
        body = body.fill_null("")
    empty = _empty_rows(body)
    kept = data_rows(body, empty)
    notes = int(np.count_nonzero(~kept & ~empty))
    # A program writes a record with every cell missing as bare separators. So does a spreadsheet write a spacer,
    # but that comes with titles or totals, or among rows that have names.
    bare = empty & lines & np.logical_or.accumulate(kept[::-1])[::-1]
    if bare.any() and not (titled or notes or any(map(_names_rows, body.filter(kept)))):
        kept |= bare
    return (body if kept.all() else body.filter(kept)), notes


def _empty_rows(body: pl.DataFrame) -> Mask:
    empty = np.ones(body.height, dtype=bool)
    for cells in body:
        empty &= _is_empty(cells)
        if not empty.any():
            break
    return empty


def _is_empty(cells: pl.Series) -> Mask:
    return (cells.cast(pl.String) == "").to_numpy()


def _names_rows(cells: pl.Series) -> bool:
    return is_word(cells[0]) and cells.n_unique() == len(cells)
