"""Excel workbooks."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from softedge_engine.errors import InvalidInput, Notice

from ..lazy import pl
from ..table import Table, check_size, quoted
from .columns import as_texts
from .layout import HEAD_ROWS, find_top, table_from_sheet

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_BYTES_PER_CELL = 32


def read_xlsx(path: Path, max_bytes: int) -> Table:
    """The first visible sheet that holds a table, passing over a cover sheet of one column."""
    from fastexcel import read_excel

    check_size(unpacked_bytes(path, max_bytes), max_bytes)
    with _as_workbook():
        workbook = read_excel(path.read_bytes())
        name, sheet = _choose_sheet(workbook)
    head = sheet.head(HEAD_ROWS).rows()
    top = find_top(head)
    table = table_from_sheet(sheet.slice(top.start), top.has_header, head[: top.start])
    if len(workbook.sheet_names) == 1:
        return table
    return table.noting(Notice("sheet_chosen", f"The workbook has several sheets, and only {quoted(name)} was read."))


def unpacked_bytes(path: Path, most_read: int) -> int:
    """The size of a workbook's parts or, if they are within `most_read` and it is larger, of its largest grid."""
    with _as_workbook(), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > most_read:
            return size
        return max([size, *(_grid_bytes(archive.read(member)) for member in archive.infolist())])


@contextmanager
def _as_workbook() -> Iterator[None]:
    from fastexcel import FastExcelError

    try:
        yield
    except (FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        message = "This is not a readable .xlsx workbook. Save it as .xlsx with no password, or as CSV."
        raise InvalidInput(message) from error


def _grid_bytes(xml: bytes) -> int:
    """A sheet is held as a full rectangle, however few of its cells are filled."""
    width = max(map(_column_number, set(re.findall(rb' r="([A-Z]{2,7})[0-9]', xml))), default=1)
    height = max(map(int, re.findall(rb'row r="([0-9]{1,10})"', xml)), default=0)
    return width * height * _BYTES_PER_CELL


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))


def _choose_sheet(workbook: ExcelReader) -> tuple[str, pl.DataFrame]:
    best = "", pl.DataFrame()
    for name in workbook.sheet_names:
        sheet = workbook.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible == "visible" and (sheet.width > 1, sheet.height) > (False, best[1].height):
            best = name, sheet.to_polars()
            if sheet.width > 1 and sheet.height > 1:
                break
    name, texts = best
    if texts.is_empty():
        return best
    numbers = workbook.load_sheet(name, header_row=None, dtypes="float").to_polars()
    return name, pl.DataFrame(list(map(_in_full, texts, numbers)))


def _in_full(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Undo what the reader does to text: it rounds numbers to nine decimals, and puts a date before a time of day."""
    if not texts.str.starts_with("1900-").any():
        texts = texts.str.strip_prefix("1899-12-31 ")
    error = (texts.cast(pl.Float64, strict=False) - numbers).abs()
    return as_texts(numbers).zip_with((error > 0).fill_null(False), texts).fill_null("").str.strip_chars()
