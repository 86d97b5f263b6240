"""Square tables of distances, as people save them: with the same names across and down, and often only one half."""

from dataclasses import replace

import numpy as np

from softedge_engine.errors import Notice

from ..lazy import pl
from ..table import Table
from .columns import read_column

_FEWEST_ROWS = 3
"""A smaller table may be square and symmetric by chance."""
_GAPS = ("", "-", "NA", "NaN", "nan")


def as_distances(table: Table) -> Table:
    """Mark the column that names a square table's rows, and fill in an empty half. Other tables stay as they are."""
    labels = table.names[: len(table.names) - table.count]
    if table.count < _FEWEST_ROWS or len(table.names) - table.count not in (0, 1):
        return table
    square = table.frame.drop(labels)
    if labels and table.frame[labels[0]].to_list() == square.columns:
        table = replace(table, index=tuple(labels))
    gaps = square.select(pl.all().is_in(_GAPS)).to_numpy()
    off_diagonal = ~np.eye(table.count, dtype=bool)
    above = np.triu(off_diagonal)
    if not any(np.array_equal(gaps & off_diagonal, half) for half in (above, above.T)):
        return table
    # A triangle of payments by year and age has a figure on its diagonal, and is no table of distances.
    diagonal = read_column(pl.Series([cells[row] for row, cells in enumerate(square)]), "number").values
    if np.nan_to_num(diagonal).any():
        return table
    whole = [
        pl.Series(cells.name, square.row(row)).zip_with(pl.Series(gaps[:, row]), cells).scatter(row, "0")
        for row, cells in enumerate(square)
    ]
    message = "The table is one half of a square of distances, so the other half was filled in from it."
    return replace(table, frame=table.frame.with_columns(whole)).noting(Notice("half_mirrored", message))
