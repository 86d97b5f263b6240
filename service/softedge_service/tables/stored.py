"""The Parquet file in which a table is stored, with what its reader noticed.

Packed text is stored as plain text, since Polars does not promise to keep the type that marks it. The notes name
those columns only so that they can be packed again.
"""

from __future__ import annotations

import io
import json
from dataclasses import dataclass, fields
from pathlib import Path

from softedge_engine.errors import Notice

from .lazy import pl
from .readers.texts import as_texts, is_packed, packed_type
from .table import Table

_NOTES_KEY = "softedge"
_LEAST_ROWS, _LEAST_ROWS_PER_COLUMN = 100_000, 1000
"""A shorter table takes little memory. Each read goes through the file's list of columns, so a wider one takes long."""


@dataclass(frozen=True, kw_only=True)
class _TableInFile(Table):
    """`frame` has only the columns' names and types. A column is read whenever it is asked for."""

    path: Path
    rows: int
    size: int

    @property
    def count(self) -> int:
        return self.rows

    def column(self, name: str) -> pl.Series:
        with self.path.open("rb") as file:
            cells = pl.col(name).cast(self.frame[name].dtype)
            return pl.scan_parquet(file).select(cells).collect(engine="streaming").to_series()


def cell_bytes(table: Table) -> int:
    """The size of its cells, with packed text written out."""
    if isinstance(table, _TableInFile):
        return table.size
    return sum(int((as_texts(cells) if is_packed(cells) else cells).estimated_size()) for cells in table.frame)


def write_table(table: Table, path: Path) -> Table:
    """Gives the table back to be described. A long one leaves its cells in the file."""
    notes = {field.name: getattr(table, field.name) for field in fields(Table) if field.name != "frame"}
    packed = [cells.name for cells in table.frame if is_packed(cells)]
    metadata = {_NOTES_KEY: json.dumps(notes | {"packed": packed})}
    if packed:
        metadata |= _schema_with_text(table.frame, packed)
    with path.open("wb") as file:
        table.frame.write_parquet(file, compression="lz4", statistics=False, metadata=metadata)
    if table.count < max(_LEAST_ROWS, _LEAST_ROWS_PER_COLUMN * table.frame.width):
        return table
    return _TableInFile(table.frame.clear(1), **notes, path=path, rows=table.count, size=cell_bytes(table))


def _schema_with_text(frame: pl.DataFrame, packed: list[str]) -> dict[str, str]:
    """To Parquet, packed cells are text already. Only this metadata would say otherwise, so none need be unpacked."""
    empty = io.BytesIO()
    frame.clear().cast(dict.fromkeys(packed, pl.String)).write_parquet(empty)
    return pl.read_parquet_metadata(empty.getvalue())


def load_table(path: Path) -> Table:
    """Read what `write_table` wrote, in this release or an earlier one."""
    content = path.read_bytes()
    notes = json.loads(pl.read_parquet_metadata(content)[_NOTES_KEY])
    packed = {name: packed_type() for name in notes.get("packed", ())}
    return Table(
        pl.scan_parquet(content).cast(packed).collect(engine="streaming"),
        semicolons=notes["semicolons"],
        notices=tuple(Notice(*pair) for pair in notes["notices"]),
        index=tuple(notes.get("index", ())),
        decimal_comma=notes.get("decimal_comma"),
    )
