"""CSV and TSV."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import BinaryIO

import numpy as np

from softedge_engine.errors import InvalidInput
from softedge_engine.progress import report

from ..lazy import pl
from ..table import Table, check_width
from .cells import is_word
from .headers import has_values
from .layout import COMMENT, HEAD_ROWS, find_top, table_from_sheet
from .options import ReadOptions
from .separators import SPACES, find_separator
from .text import rewound
from .texts import packed_type, repeats_itself

_HEAD_BYTES = 1 << 20
"""The start of a file that shows its separator, titles and header."""
_FEWEST_HEAD_LINES = 4
"""Even when lines are very long: a header, and rows to compare it with."""
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 1 << 21, 1 << 14
"""Read at a time, so that the file is never held beside its cells. Each column of a block has a fixed cost."""
_END_BYTES = 100
"""Looked at for blank lines at the end."""
_BATCH_CELLS = 1 << 18
"""Bounds the cells that are held as Python strings."""
_LONGEST_CELL = 2**31 - 1
"""The most that the csv module takes on every system."""
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t ,:;|^~])"?[\r\n]')
"""What some programs write first, to tell Excel the separator."""
_COMMENT = re.compile(r"# (?!of )|#$")
_NOTE = re.compile(r"(?=.* .).*[^\W\d]{2}|#|\(.*\)$")
_ADVICE = "Give every row the same number of cells, and quote any cell that holds the separator. "
_ADVICE += "If the table starts further down, set `skip_rows`."


def read_delimited(text: BinaryIO, options: ReadOptions) -> Table:
    """Read a table in UTF-8, whatever its separator, line ends and surroundings."""
    if b"\r" in (start := text.read(_HEAD_BYTES)) and b"\r\n" not in start:
        text = io.BytesIO(rewound(text).read().replace(b"\r", b"\n"))
    declared = _SEPARATOR_LINE.match(start)
    skipped = options.skip_rows or int(bool(declared))
    first_lines = _first_lines(text, skipped)
    separator = declared[1].decode() if declared else find_separator("".join(first_lines))
    if separator == SPACES:
        text = io.BytesIO(rewound(text).read().replace(b"\t", b" "))
    numbered = _head(text, separator, skipped, len(first_lines))
    check_width(max((len(row) for _, row in numbered), default=0))
    head = _uncommented([row for _, row in numbered], first_lines, separator)
    if _lacks_first_name(head, separator in "\t " or any(line.startswith('"') for line in first_lines[1:])):
        head[0] = ["", *head[0]]
    if is_triangle := _is_triangle(head):
        head = [row + [""] * (len(head[0]) - len(row)) for row in head]
    top = find_top(head, options)
    if top.body >= len(head):
        raise InvalidInput("The table has no rows of data. If its one row is data, set `header` to false.")
    width, skipped = len(head[top.start]), numbered[top.body][0]
    body = read_sheet(text, separator, width, skipped, is_triangle)
    return replace(table_from_sheet(body, top), semicolons=separator == ";")


def read_sheet(text: BinaryIO, separator: str, width: int, skipped: int = 0, padded: bool = False) -> pl.DataFrame:
    """By Polars, a block at a time, and from the first block that is irregular, row by row."""
    sheets: list[pl.DataFrame] = []
    size = max(_BLOCK_BYTES, width * _BLOCK_BYTES_PER_COLUMN)
    for block in _blocks(text, skipped, size):
        report()
        regular = _regular_sheet(block, separator, width)
        sheet = irregular_sheet(text, separator, width, skipped, padded) if regular is None else regular
        if sheets:
            sheet = sheet.cast(sheets[0].schema)
        elif len(block) > size:
            sheet = sheet.cast({cells.name: packed_type() for cells in sheet if repeats_itself(cells)})
        sheets.append(sheet)
        if regular is None:
            break
        skipped += _count(block, "\n")
    return pl.concat(sheets)


def _blocks(text: BinaryIO, skipped: int, size: int) -> Iterator[bytes]:
    """Whole rows. Only the last block may end inside quotes or in a blank line."""
    for _ in islice(rewound(text), skipped):
        pass
    while (parts := [text.read(size)])[0]:
        quotes = _count(parts[0], '"')
        for line in text:
            parts.append(line)
            quotes += line.count(b'"')
            if quotes % 2 == 0 and not line.isspace():
                break
        yield b"".join(parts)


def _count(text: bytes, mark: str) -> int:
    """Several times as quick as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(mark)))


def _regular_sheet(text: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """Polars' reading, provided that every row has `width` cells and every quote is where it belongs."""
    # In a table of one column, only "" is an empty cell, and a line with nothing on it is a blank line.
    cells = pl.all().str.strip_chars()
    cells = cells.fill_null("") if width > 1 else pl.when(~pl.all().str.contains(r"^\s+$")).then(cells)
    try:
        # The line in front keeps Polars from unpacking a text that starts with x^, as zlib's output does.
        scan = pl.scan_csv(b"\n" + text, has_header=False, separator=separator, schema=_schema(width), skip_lines=1)
        sheet = scan.select(cells).collect(engine="streaming")  # Stripped as they are read, cells are held only once.
    except pl.exceptions.PolarsError:
        return None
    if text.startswith(codecs.BOM_UTF8) or text.endswith(b"\x1a") or _has_spaces_before_a_quote(text, scan):
        return None
    # Polars fills up a short row in silence, so only the separators can tell it from one that ends in an empty cell.
    if (sheet.to_series(width - 1) == "").any():
        blank_end = sum(1 for _ in takewhile(lambda line: not line, reversed(text[-_END_BYTES:].splitlines())))
        quoted = _count_in_cells(separator, scan if separator.isspace() else sheet.lazy()) if b'"' in text else 0
        if _count(text, separator) - quoted != (sheet.height - blank_end) * (width - 1):
            return None
    return sheet


def irregular_sheet(text: BinaryIO, separator: str, width: int, skipped: int = 0, padded: bool = False) -> pl.DataFrame:
    """Read row by row, allowing empty lines, spaces before quotes and notes at the end, and naming a ragged line."""
    rows = _even_rows(text, separator, width, skipped, padded)
    batches = [pl.DataFrame(schema=_schema(width))]
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        report()
        batches.append(pl.DataFrame(batch, schema=_schema(width), orient="row"))
    return pl.concat(batches).select(pl.all().str.strip_chars())


def _schema(width: int) -> dict[str, type[pl.String]]:
    return dict.fromkeys(map(str, range(width)), pl.String)


def _first_lines(text: BinaryIO, skipped: int) -> list[str]:
    """The first whole lines, fewer where they are long. Blank lines and comments come along, but do not count."""
    lines: list[str] = []
    size = filled = 0
    for line in islice(rewound(text), skipped, None):
        lines.append(line.decode())
        size, filled = size + len(line), filled + (not line.isspace() and not line.startswith(b"# "))
        if filled >= HEAD_ROWS or (size > _HEAD_BYTES and len(lines) >= _FEWEST_HEAD_LINES):
            break
    return lines


def _rows(text: BinaryIO, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of lines above it."""
    csv.field_size_limit(_LONGEST_CELL)
    # DOS ends a file with this mark.
    lines = filter(None, (line.rstrip(b"\x1a").decode() for line in islice(rewound(text), skipped, None)))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped
    try:
        for row in reader:
            yield line, row[:-1] if separator == SPACES and row[-1:] == [""] else row
            line = skipped + reader.line_num
    except csv.Error as error:
        message = f"Line {line + 1} cannot be read ({str(error).split(' - ')[0]}). Check its quotes and line ends."
        raise InvalidInput(message) from error


def _head(text: BinaryIO, separator: str, skipped: int, count: int) -> list[tuple[int, list[str]]]:
    rows = islice(_rows(text, separator, skipped), count)
    return [(line, [cell.strip() for cell in row]) for line, row in rows]


def _uncommented(head: list[list[str]], lines: list[str], separator: str) -> list[list[str]]:
    """Comments at the top are titles. The last may be the header, as NumPy writes it."""
    count = sum(1 for _ in takewhile(lambda line: _COMMENT.match(line.rstrip()), lines))
    if not 0 < count < len(head):
        return head
    last, rows = head[count - 1], head[count:]
    if separator != SPACES:
        last = [last[0][1:].strip(), *last[1:]]
    elif len(last) != len(rows[0]):
        last = last[1:]
    if len(last) != len(rows[0]) or (not has_values(rows[0]) and any(map(has_values, rows))):
        last = COMMENT
    return [*[COMMENT] * (count - 1), last, *rows]


def _lacks_first_name(head: list[list[str]], whole_cells: bool) -> bool:
    """R writes each row's name in front, with no heading above it. A number may instead be cut by a decimal comma."""
    rows = [row for row in head[1:] if row]
    if not rows or len(head[0]) < 2 or any(len(row) != len(head[0]) + 1 for row in rows):
        return False
    named = whole_cells or all(is_word(row[0]) for row in rows)
    distinct = len({row[0] for row in rows}) == len(rows) > 1
    return named and distinct and any(row[-1] for row in rows)


def _is_triangle(head: list[list[str]]) -> bool:
    """Under a full header, each row of a table of distances may stop at the diagonal."""
    lengths = [len(row) for row in head[1:] if row]
    return len(lengths) > 2 and lengths[0] <= 2 and lengths == list(range(lengths[0], len(head[0]) + 1))[: len(lengths)]


def _has_spaces_before_a_quote(text: bytes, scan: pl.LazyFrame) -> bool:
    codes = np.frombuffer(text, np.uint8)
    if not (codes[np.flatnonzero(codes == ord('"')) - 1] == ord(" ")).any():
        return False
    return bool(scan.select(pl.any_horizontal(pl.all().str.contains('^ +"').any())).collect(engine="streaming").item())


def _count_in_cells(mark: str, cells: pl.LazyFrame) -> int:
    counts = cells.select(pl.all().str.count_matches(mark, literal=True).sum())
    return int(sum(counts.collect(engine="streaming").row(0)))


def _even_rows(
    text: BinaryIO, separator: str, width: int, skipped: int, padded: bool
) -> Iterator[list[str] | list[None]]:
    note: InvalidInput | None = None
    after_blank = False
    for line, row in _rows(text, separator, skipped):
        is_empty = not "".join(row).strip()
        if len(row) != width and (is_empty or (len(row) == 1 and re.fullmatch("[-+=`]{3,}", row[0]))):
            if not after_blank:
                yield [None] * width
            after_blank = True
            continue
        after_blank = False
        if padded:
            row += [""] * (width - len(row))
        if len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
            if note and not is_empty:
                raise note
            yield row[:width]
            continue
        ragged = InvalidInput(f"The table has {width} columns, but line {line + 1} has {len(row)}. {_ADVICE}")
        if len(row) > 1 or not _NOTE.match(row[0]):
            raise ragged
        note = note or ragged  # Words alone on a line are a note, if no rows follow.
        yield row + [""] * (width - 1)
