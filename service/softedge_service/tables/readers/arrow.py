"""Parquet and Arrow (Feather) files, whose columns have types of their own."""

from __future__ import annotations

import json
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from softedge_engine.errors import InvalidInput, Notice

from ..lazy import pl
from ..table import Table, check_size, check_width, listed, named_frame
from .texts import as_texts

Kind = Literal["parquet", "arrow"]

_BATCH_ROWS = 10_000
"""Rows read at a time while measuring, so that measuring takes little memory."""
_LEAST_BYTES_PER_CELL = 4
"""No cell takes less once read, so a count of cells can refuse a file unread."""
_PERIOD_UNITS = {"D": "d", "M": "mo", "Q-DEC": "q", "Y-DEC": "y", "A-DEC": "y"}


class _Range(BaseModel):
    name: str | int | None = None
    start: int
    step: int


class _PandasColumn(BaseModel):
    field_name: str | None = None
    pandas_type: str | None = None


class _Pandas(BaseModel):
    """What pandas says of the data frame that it saved."""

    index_columns: list[str | _Range] = []
    columns: list[_PandasColumn] = []


class Extent(NamedTuple):
    cells: int
    size: int
    """In bytes, with a text counted on every row that has it."""


def read_arrow(path: Path, kind: Kind, max_bytes: int) -> Table:
    """Structs become `a.b`, and equally long lists of numbers `a[0]`. Categories and durations keep their type."""
    with _scanning(path, kind) as scan:
        check_size(_LEAST_BYTES_PER_CELL * _cell_count(scan), max_bytes)
        batches, size = [], 0
        for batch in scan.collect_batches(chunk_size=_BATCH_ROWS):
            batches.append(batch)
            check_size(size := size + _extent(batch).size, max_bytes)
        frame = pl.concat(batches) if batches else pl.DataFrame()
        return _table(frame, _pandas_notes(path, kind))


def arrow_extents(path: Path, kind: Kind) -> Iterator[Extent]:
    """Ever closer bounds from below on what the file holds. The last has seen every row, a few at a time."""
    with _scanning(path, kind) as scan:
        least, cells, size = _cell_count(scan), 0, 0
        yield Extent(least, 0)
        for extent in map(_extent, scan.collect_batches(chunk_size=_BATCH_ROWS)):
            cells, size = cells + extent.cells, size + extent.size
            yield Extent(max(least, cells), size)


@contextmanager
def _scanning(path: Path, kind: Kind) -> Iterator[pl.LazyFrame]:
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"  # Arrow allows a zone such as +05:30, and Polars does not.
    scan = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
    try:
        yield scan(path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InvalidInput(f"This is not a whole, readable {kind.title()} file.") from error


def _cell_count(scan: pl.LazyFrame) -> int:
    width = len(scan.collect_schema())
    check_width(width)
    return width * int(scan.select(pl.len()).collect().item())


def _extent(batch: pl.DataFrame) -> Extent:
    texts = batch.select(pl.col(pl.String, pl.Categorical).cast(pl.String).str.len_bytes().cast(pl.Int64).sum())
    size = int(batch.drop(texts.columns).estimated_size()) + sum(map(sum, texts.rows()))
    nested = sum(int(column.estimated_size()) for column in batch if column.dtype.is_nested())
    return Extent(batch.height * batch.width + nested // _LEAST_BYTES_PER_CELL, size)


def _pandas_notes(path: Path, kind: Kind) -> _Pandas:
    with suppress(ValueError, RecursionError), path.open("rb") as file:
        if kind == "parquet":
            notes = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
        else:
            # Polars does not hand over an Arrow file's metadata, which lies as plain JSON in its footer.
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                start = content.rfind(b'{"index_columns":')
                notes = json.JSONDecoder().raw_decode(content[start:].decode(errors="replace"))[0]
        return _Pandas.model_validate(notes)
    return _Pandas()


def _table(frame: pl.DataFrame, pandas: _Pandas) -> Table:
    categories = {column.field_name for column in pandas.columns if column.pandas_type == "categorical"}
    stored_index = {name for name in pandas.index_columns if isinstance(name, str)}
    # Of an index that counts in even steps, pandas saves only the start and the step.
    columns = [
        (pl.Series(str(index.name), [str(index.start + index.step * row) for row in range(frame.height)]), True)
        for index in pandas.index_columns
        if isinstance(index, _Range) and index.name is not None
    ]
    unusable = []
    for column in frame:
        try:
            parts = list(_flattened(column))
        except pl.exceptions.PolarsError:
            unusable.append(column.name)
            continue
        if column.name in categories and column.dtype.is_numeric():
            parts = [_as_category(column)]
        columns += [(part, column.name in stored_index) for part in parts]
    frame = named_frame([column.name for column, _ in columns], [column for column, _ in columns])
    message = f"Columns left out, as their type holds no plain values: {listed(unusable)}."
    return Table(
        frame,
        notices=(Notice("columns_skipped", message),) if unusable else (),
        index=tuple(name for name, (_, is_index) in zip(frame.columns, columns, strict=True) if is_index),
    )


def _as_category(column: pl.Series) -> pl.Series:
    return as_texts(column).cast(pl.Categorical)


def _flattened(column: pl.Series) -> Iterator[pl.Series]:
    """The column as numbers, booleans, dates, durations, times of day, categories or text."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        yield from _flattened(_unwrapped(column.ext.storage(), dtype.ext_name(), dtype.ext_metadata() or ""))
    elif isinstance(dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _flattened(field.rename(f"{column.name}.{field.name}"))
    elif isinstance(dtype, pl.List | pl.Array):
        lists = column.cast(pl.List(dtype.inner))
        lengths = lists.list.len().drop_nulls().unique()
        if dtype.inner.is_numeric() and len(lengths) == 1 and lengths[0]:
            check_width(lengths[0])
            names = [f"{column.name}[{position}]" for position in range(lengths[0])]
            yield from lists.list.to_array(lengths[0]).arr.to_struct(names).struct.unnest()
        else:
            yield pl.Series(column.name, [None if cell is None else str(cell) for cell in lists.to_list()], pl.String)
    elif isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        yield column.dt.convert_time_zone("UTC")
    elif dtype == pl.Binary:
        yield column.bin.encode("hex")
    elif dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        yield column
    else:
        yield column.cast(pl.String)


def _unwrapped(storage: pl.Series, extension: str, metadata: str) -> pl.Series:
    """A pandas period as the day it starts, and an interval as a category. Other extensions as they are stored."""
    if extension == "pandas.interval":
        left, right = map(as_texts, storage.struct.unnest())
        return _as_category(left + " to " + right).rename(storage.name)
    unit = next((unit for frequency, unit in _PERIOD_UNITS.items() if f'"{frequency}"' in metadata), None)
    if extension == "pandas.period" and unit:
        starts = pl.date(1970, 1, 1).dt.offset_by(pl.lit(as_texts(storage) + unit))
        return pl.select(starts).to_series().rename(storage.name)
    return storage
