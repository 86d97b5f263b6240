"""Parquet, as users send it and as tables are stored."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from softedge_engine.errors import InvalidInput, Notice

from ..lazy import pl
from ..table import Table, check_size, check_width, named_frame

_NOTES_KEY = "softedge"
_BATCH_ROWS = 50_000


def read_parquet(path: Path, max_bytes: int) -> Table:
    """Structs become `a.b`, and equally long lists of numbers `a[0]`."""
    check_size(4 * _extent(path)[0], max_bytes)
    with _scanning(path) as scan:
        batches, size = [], 0.0
        for batch in scan.collect_batches(chunk_size=_BATCH_ROWS):
            batches.append(batch)
            check_size(size := size + batch.estimated_size(), max_bytes)
        columns = [flat for column in (pl.concat(batches) if batches else ()) for flat in _flattened(column)]
    return Table(named_frame([column.name for column in columns], columns))


def parquet_memory(path: Path) -> int:
    """About what it takes to read, store and describe the rows."""
    cells, size = _extent(path)
    return 48 * cells + 3 * size


def _extent(path: Path) -> tuple[int, int]:
    """The number of cells and their bytes, taking every row to be like the first few."""
    with _scanning(path) as scan:
        head, rows = scan.head(20).collect(), int(scan.select(pl.len()).collect().item())
        width = sum(1 for column in head.head(1) for _ in _flattened(column))
        return width * rows, int(head.estimated_size() * rows / max(head.height, 1))


@contextmanager
def _scanning(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InvalidInput("This is not a whole, readable Parquet file.") from error


def write_table(table: Table, path: Path) -> None:
    notes = json.dumps({"semicolons": table.semicolons, "notices": table.notices})
    with path.open("wb") as file:
        table.frame.write_parquet(file, compression="lz4", statistics=False, metadata={_NOTES_KEY: notes})


def load_table(path: Path) -> Table:
    """Read what `write_table` wrote."""
    content = path.read_bytes()
    notes = json.loads(pl.read_parquet_metadata(content)[_NOTES_KEY])
    return Table(pl.read_parquet(content), notes["semicolons"], tuple(Notice(*pair) for pair in notes["notices"]))


def _flattened(column: pl.Series) -> Iterator[pl.Series]:
    """The column as plain numbers, booleans, dates or text."""
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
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
    elif dtype == pl.Duration:
        yield column.dt.total_seconds(fractional=True)
    elif dtype == pl.Binary:
        yield column.bin.encode("hex")
    elif dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime):
        yield column
    else:
        yield column.cast(pl.String)
