"""Excel and OpenDocument workbooks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from softedge_engine.errors import InvalidInput, Notice

from ..lazy import pl
from ..table import Table, check_size, check_width, listed, quoted
from .cells import SECONDS_PER_DAY
from .columns import as_durations
from .layout import HEAD_ROWS, find_top, table_from_sheet
from .options import ReadOptions
from .packed import DAMAGED
from .texts import as_texts
from .workbook_xml import unpacked_bytes, with_plain_errors

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_EARLY_MOMENT = r"^1(89|90)[0-9]-[0-9]{2}-[0-9]{2} [0-9]{2}:"
"""How the reader shows a duration: as that long after the start of Excel's calendar."""
_DURATION = r"^(-?[0-9]+ days [0-9:.]+)?$"


def read_workbook(path: Path, options: ReadOptions, max_bytes: int) -> Table:
    """The sheet that is asked for, or the first visible one that holds a table, passing over a cover of one column."""
    check_size(workbook_bytes(path, max_bytes), max_bytes)
    with _as_workbook():
        names, name, sheet = _load(path.read_bytes(), options)
    sheet = sheet.slice(options.skip_rows or 0)
    top = find_top(sheet.head(HEAD_ROWS).rows(), options)
    # In a sheet, an empty row is a spacer.
    body = sheet.slice(top.body).select(pl.when(pl.any_horizontal(pl.all() != "")).then(pl.all()))
    table = table_from_sheet(body, top)
    table = replace(table, frame=pl.DataFrame(list(map(_typed, table.frame))))
    if len(names) == 1 or options.sheet is not None:
        return table
    message = f"The workbook has several sheets, and only {quoted(name)} was read. For another, set `sheet`."
    return table.noting(Notice("sheet_chosen", message))


def workbook_bytes(path: Path, most_read: int) -> int:
    """About the size of a workbook once it is read. One whose parts exceed `most_read` is not looked into."""
    with _as_workbook():
        return unpacked_bytes(path, most_read)


@contextmanager
def _as_workbook() -> Iterator[None]:
    from fastexcel import FastExcelError

    try:
        yield
    except InvalidInput:
        raise
    except BaseException as error:
        # Each library written in Rust has its own class for a panic, and none exports it.
        if not isinstance(error, (FastExcelError, *DAMAGED)) and type(error).__name__ != "PanicException":
            raise
        message = "This is not a readable workbook. Save it as .xlsx with no password, or as CSV."
        raise InvalidInput(message) from error


def _load(content: bytes, options: ReadOptions) -> tuple[list[str], str, pl.DataFrame]:
    """The names of all sheets, and the name and the text of the chosen one."""
    from fastexcel import CalamineError, read_excel

    workbook = read_excel(content)
    try:
        name, texts = _choose_sheet(workbook, options.sheet)
    except CalamineError:
        workbook = read_excel(with_plain_errors(content))
        name, texts = _choose_sheet(workbook, options.sheet)
    if texts.is_empty():
        raise InvalidInput("The sheet holds no rows.")
    check_width(texts.width)
    numbers = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    texts = texts.with_columns(_durations(workbook, name, texts))
    columns = list(map(_in_full, texts, numbers))
    if options.decimal == "," or any(cells.str.contains("[0-9],[0-9]").any() for cells in columns):
        # Where text may have decimal commas, a true number such as 1.234 must not pass for a thousand and more.
        truths = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
        columns = [
            cells.zip_with(truth.is_null(), cells.str.replace(r"^(-?[0-9]{1,3}\.[0-9]{3})$", "${1}0"))
            for cells, truth in zip(columns, truths, strict=True)
        ]
    return workbook.sheet_names, name, pl.DataFrame(columns)


def _choose_sheet(workbook: ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    best, best_rank = ("", pl.DataFrame()), (False, 0)
    for name in workbook.sheet_names if wanted is None else [_named_sheet(workbook.sheet_names, wanted)]:
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if (sheet.visible == "visible" or wanted) and (rank := (sheet.width > 1, sheet.height)) > best_rank:
            best, best_rank = (name, sheet.to_polars()), rank
            if sheet.width > 1 and best[1].select(pl.any_horizontal(pl.all().is_not_null()).sum()).item() > 1:
                break
    return best


def _named_sheet(names: list[str], wanted: str) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    if wanted.casefold() not in known:
        raise InvalidInput(f"There is no sheet {quoted(wanted)}. The sheets are {listed(names)}.", "sheet")
    return known[wanted.casefold()]


def _durations(workbook: ExcelReader, name: str, texts: pl.DataFrame) -> Iterator[pl.Series]:
    """The columns that are formatted as durations, with those cells written as 1 days 12:00:00.0."""
    suspects = defaultdict(list)
    for position, cells in enumerate(texts):
        if (early := cells.str.contains(_EARLY_MOMENT)).any():
            suspects[early.arg_true()[0]].append(position)
    positions = []
    for row, columns in suspects.items():
        one_row = workbook.load_sheet(name, header_row=None, skip_rows=row, n_rows=1, use_columns=columns)
        positions += [column.index for column in one_row.selected_columns if column.dtype == "duration"]
    if positions:
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="duration", use_columns=positions)
        for position, spans in zip(positions, sheet.to_polars(), strict=True):
            day, length = 1000 * SECONDS_PER_DAY, spans.dt.total_milliseconds()
            clock = (length % day * 10**6).cast(pl.Time).dt.to_string("%T%.3f")
            cells = texts.to_series(position)
            yield (as_texts(length // day) + " days " + clock).zip_with(spans.is_not_null(), cells).rename(cells.name)


def _in_full(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Undo what the reader does to text: it rounds numbers to nine decimals, and puts a date before a time of day."""
    if not texts.str.starts_with("1900-").any():
        texts = texts.str.strip_prefix("1899-12-31 ")
    error = (texts.cast(pl.Float64, strict=False) - numbers).abs()
    texts = as_texts(numbers).zip_with((error > 0).fill_null(False), texts).rename(texts.name)
    return texts.fill_null("").str.strip_chars()


def _typed(cells: pl.Series) -> pl.Series:
    return as_durations(cells) if cells.str.contains(_DURATION).all() and (cells != "").any() else cells
