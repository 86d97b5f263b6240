"""Which character separates a text's cells: the one that gives the most lines the same number of them."""

import re
from collections import Counter
from math import isinf
from typing import NamedTuple

from .cells import is_value, read_number

SPACES = " "
"""Any run of spaces and tabs."""

_MARKS = "\t;|,"
"""The rarer a mark is within cells, the sooner it is believed."""
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"?')
_TASTED_ROWS = 3
"""These few rows and cells settle a tie between separators."""
_TASTED_CELLS = 64


class _Split(NamedTuple):
    separator: str
    rows: int
    """How many lines have the commonest number of cells, or 0 if they make no table."""
    values: int
    words: int


def find_separator(head: str) -> str:
    """`head` holds the first whole lines of the text."""
    lines = [line for line in _QUOTED.sub("_", head).split("\n") if line.strip() and not line.startswith("# ")]
    if lines and not any(mark in lines[0] for mark in _MARKS) and all(map(_is_decimal, lines[1:])):
        return ";"  # One column: its commas are decimal.
    splits = [_split([line.split(mark) for line in lines], mark) for mark in _MARKS]
    best = max(splits, key=lambda split: (split.rows, split.values))
    # Spaces are common within cells, so they must part every line, and explain more than a mark does.
    spaced = _split(rows := [line.split() for line in lines], SPACES)
    explains_more = best.rows < len(lines) / 2 or (spaced.rows >= best.rows and spaced.words < best.words)
    if explains_more and spaced.rows > len(lines) / 2 and min(map(len, rows)) > 1:
        return SPACES
    return best.separator if best.rows else ","


def _split(rows: list[list[str]], separator: str) -> _Split:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    even = [number for number, row in enumerate(rows) if len(row) == width]
    if not even or 2 * widths.total() <= len(rows) - even[0] or len(even) == 1 < even[0]:
        return _Split(separator, 0, 0, 0)
    cells = [cell.strip() for number in even[-_TASTED_ROWS:] for cell in rows[number][:_TASTED_CELLS]]
    values = sum(map(is_value, cells))
    return _Split(separator, len(even), values, sum(map(bool, cells)) - values)


def _is_decimal(line: str) -> bool:
    return not isinf(read_number(line, True))
