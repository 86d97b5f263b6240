"""CSV and TSV."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from math import isinf

from softedge_engine.errors import InvalidInput
from softedge_engine.progress import report

from ..lazy import pl
from ..table import Table, check_width
from .cells import read_number
from .layout import HEAD_ROWS, find_top, table_from_sheet

_SEPARATORS = [",", ";", "\t", "|"]
_HEAD_BYTES = 1 << 20
_SNIFFED_BYTES = 1 << 15
_BATCH_CELLS = 1 << 18
_ONE_LINE_END = re.compile(rb"[^\r\n\x1a]\r?\n\Z")


def read_delimited(text: bytes) -> Table:
    """Read a table in UTF-8, whatever its separator, line ends and surroundings."""
    if b"\r\n" not in text[:_HEAD_BYTES] and b"\r" in text[:_HEAD_BYTES]:
        text = text.replace(b"\r", b"\n")
    separator = _separator(text[:_SNIFFED_BYTES].decode(errors="ignore"))
    head, lines = _head(text, separator)
    if separator in "\t " and _lacks_first_name(head):
        return read_delimited(f'""{separator}'.encode() + text)
    top = find_top(head)
    width = len(head[top.start])
    check_width(width)
    skipped = lines[top.start]
    body = text.split(b"\n", skipped)[-1]
    if not _ONE_LINE_END.search(body[-3:]):  # Stripping copies the text.
        body = body.rstrip(b"\r\n\x1a")
    sheet = regular_sheet(body, separator, width)
    if sheet is None:
        sheet = irregular_sheet(body, separator, width, skipped)
    return table_from_sheet(sheet, top.has_header, head[: top.start], separator == ";")


def _separator(sample: str) -> str:
    import clevercsv

    lines = [line for line in sample.split("\n") if line.strip()][:HEAD_ROWS]
    lines = lines[:-1] if len(lines) > 2 else lines
    if lines and not any(mark in lines[0] for mark in _SEPARATORS) and all(map(_is_decimal, lines[1:])):
        return ";"  # One column: its commas are decimal.
    unquoted = re.sub('"[^"]*"?', "_", "\n".join(lines))
    counts = [len(line.split()) for line in unquoted.split("\n")]
    if not any(mark in unquoted for mark in _SEPARATORS) and min(counts) > 1 and len(set(counts[1:-1] or counts)) == 1:
        return " "  # As NumPy and R save by default.
    dialect = clevercsv.Sniffer().sniff("\n".join(lines).replace("\0", ""), delimiters=_SEPARATORS)
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _is_decimal(line: str) -> bool:
    return not isinf(read_number(line, True))


def _lacks_first_name(head: list[list[str]]) -> bool:
    """R writes each row's name in front, with no heading above it."""
    rows = [row for row in head[1:-1] if row]
    if not rows or len(head[0]) < 2 or any(len(row) != len(head[0]) + 1 for row in rows):
        return False
    return any(row[-1] for row in rows) and len({row[0] for row in rows}) == len(rows)


def _rows(text: bytes, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of lines above it."""
    lines = (line.decode(errors="ignore") for line in io.BytesIO(text))  # The head may end within a character.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped
    try:
        for row in reader:
            yield line, row
            line = skipped + reader.line_num
    except csv.Error as error:
        message = f"Line {line + 1} cannot be read ({str(error).split(' - ')[0]}). Check its quotes and line ends."
        raise InvalidInput(message) from error


def _head(text: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each starts."""
    rows: list[tuple[int, list[str]]] = []
    try:
        rows.extend(islice(_rows(text[:_HEAD_BYTES], separator, 0), HEAD_ROWS))
    except InvalidInput:
        # The cut may fall inside quotes. A real fault shows again when the whole text is read.
        if len(rows) < 2 or len(text) <= _HEAD_BYTES:
            raise
    return [row for _, row in rows], [line for line, _ in rows]


def regular_sheet(text: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """Polars' reading, provided that every row has `width` cells and every quote is where it belongs."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    has_quotes = b'"' in text
    try:
        scan = pl.scan_csv(text, has_header=False, separator=separator, schema=schema)
        # Stripped as they are read, the cells are held only once.
        sheet = scan.select(_stripped()).collect(engine="streaming")
        if has_quotes and b' "' in text and _has_spaces_before_a_quote(scan):
            return None
        counts = pl.all().str.count_matches(separator, literal=True).sum()
        unharmed = scan if separator.isspace() else sheet.lazy()
        within_cells = sum(unharmed.select(counts).collect(engine="streaming").row(0)) if has_quotes else 0
    except pl.exceptions.PolarsError:
        return None
    return sheet if text.count(separator.encode()) - within_cells == sheet.height * (width - 1) else None


def _stripped() -> pl.Expr:
    return pl.all().fill_null("").str.strip_chars()


def _has_spaces_before_a_quote(scan: pl.LazyFrame) -> bool:
    return bool(scan.select(pl.any_horizontal(pl.all().str.contains('^ +"').any())).collect(engine="streaming").item())


def irregular_sheet(text: bytes, separator: str, width: int, skipped: int = 0) -> pl.DataFrame:
    """Read row by row, allowing empty lines, spaces before quotes and notes at the end, and naming a ragged line."""
    rows = _even_rows(text, separator, width, skipped)
    batches = []
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        report()
        batches.append(pl.DataFrame(batch, schema=dict.fromkeys(map(str, range(width)), pl.String), orient="row"))
    return pl.concat(batches).select(_stripped())


def _even_rows(text: bytes, separator: str, width: int, skipped: int) -> Iterator[list[str]]:
    note: InvalidInput | None = None
    after_blank = False
    for line, row in _rows(text, separator, skipped):
        if not "".join(row).strip() or (len(row) == 1 < width and re.fullmatch("[-+=]{3,}", row[0])):
            if not after_blank:
                yield [""] * width
            after_blank = True
            continue
        after_blank = False
        if len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
            if note:
                raise note
            yield row[:width]
            continue
        advice = "Give every row the same number of cells, and quote any cell that holds the separator."
        ragged = InvalidInput(f"The table has {width} columns, but line {line + 1} has {len(row)}. {advice}")
        if len(row) > 1 or not re.search(r"[^\W\d]{2}.* |^#|^\(.*\)$", row[0]):
            raise ragged
        note = note or ragged  # Words alone on a line are a note, if no rows follow.
        yield row + [""] * (width - 1)
