"""The Parquet file in which a table is stored, with what its reader noticed."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from pathlib import Path

from softedge_engine.errors import Notice

from .lazy import pl
from .readers.texts import as_texts, is_text
from .table import Table

_NOTES_KEY = "softedge"
_LEAST_ROWS, _LEAST_ROWS_PER_COLUMN = 100_000, 1000
"""A shorter table takes little memory. Each read goes through the file's list of columns, so a wider one takes long."""


@dataclass(frozen=True, kw_only=True)
class _TableInFile(Table):
    """`frame` only names the columns. A column is read whenever it is asked for."""

    path: Path
    rows: int
    size: int

    @property
    def count(self) -> int:
        return self.rows

    def column(self, name: str) -> pl.Series:
        with self.path.open("rb") as file:
            return pl.read_parquet(file, columns=[name]).to_series()


def cell_bytes(table: Table) -> int:
    """The size of its cells, with packed text written out."""
    if isinstance(table, _TableInFile):
        return table.size
    return sum(int((as_texts(cells) if is_text(cells) else cells).estimated_size()) for cells in table.frame)


def write_table(table: Table, path: Path) -> Table:
    """Gives the table back to be described. A long one leaves its cells in the file."""
    notes = {field.name: getattr(table, field.name) for field in fields(Table) if field.name != "frame"}
    with path.open("wb") as file:
        table.frame.write_parquet(file, compression="lz4", statistics=False, metadata={_NOTES_KEY: json.dumps(notes)})
    if table.count < max(_LEAST_ROWS, _LEAST_ROWS_PER_COLUMN * table.frame.width):
        return table
    names = pl.DataFrame({name: [None] for name in table.names})
    return _TableInFile(names, **notes, path=path, rows=table.count, size=cell_bytes(table))


def load_table(path: Path) -> Table:
    """Read what `write_table` wrote, in this release or an earlier one."""
    content = path.read_bytes()
    notes = json.loads(pl.read_parquet_metadata(content)[_NOTES_KEY])
    return Table(
        pl.read_parquet(content),
        semicolons=notes["semicolons"],
        notices=tuple(Notice(*pair) for pair in notes["notices"]),
        index=tuple(notes.get("index", ())),
        decimal_comma=notes.get("decimal_comma"),
    )
