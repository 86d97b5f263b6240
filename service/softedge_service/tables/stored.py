"""The Parquet file in which a table is stored, with what its reader noticed."""

import json
from pathlib import Path

from softedge_engine.errors import Notice

from .lazy import pl
from .table import Table

_NOTES_KEY = "softedge"


def write_table(table: Table, path: Path) -> None:
    notes = {name: value for name, value in vars(table).items() if name != "frame"}
    with path.open("wb") as file:
        table.frame.write_parquet(file, compression="lz4", statistics=False, metadata={_NOTES_KEY: json.dumps(notes)})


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
