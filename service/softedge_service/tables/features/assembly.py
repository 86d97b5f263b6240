"""A table's columns put side by side as numbers, with NaN where a cell is missing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from softedge_engine.errors import TooLarge

from ..encoding import MAX_LEVELS, MISSING_CATEGORY, Cells, EncodedColumn, Missing, feature_spans
from ..lazy import pl
from ..readers.cells import BLANK, category_key
from ..readers.texts import as_texts, counted, map_distinct, matching
from ..table import Mask, Table, Values, cell_error

_BLOCK_CELLS = 65_536
"""Few enough to stay in the cache while columns become rows."""
_MAX_CELLS = 2**30
"""8.6 GB of features."""


def missing_cells(cells: pl.Series, values: Values | None) -> Mask:
    """Where a column is missing. `values` is None for a column of text."""
    return matching(cells, BLANK) if values is None else np.isnan(values)


def kept_rows(columns: Sequence[tuple[pl.Series, Values | None]], missing: Missing) -> Mask | None:
    """Apply `drop` or `reject`. None if every row stays."""
    if missing not in ("drop", "reject"):
        return None
    kept = np.ones(len(columns[0][0]), dtype=bool)
    for cells, values in columns:
        kept &= ~missing_cells(cells, values)
        if missing == "reject" and not kept.all():
            fault = "is missing. Fill it, or set `missing` to median, mean or drop."
            raise cell_error(int(kept.argmin()), cells.name, fault)
    return None if kept.all() else kept


def category_positions(cells: pl.Series, column: EncodedColumn) -> Values:
    """Each cell's place among the column's indicators, or -1."""
    return map_distinct(cells, lambda text: float(column.positions.get(category_key(text), -1)))


def category_cells(cells: pl.Series, column: EncodedColumn, positions: Values, kept: Mask | None) -> Cells:
    """From `category_positions`, with places after the indicators' for the commonest other values."""
    places, others = positions.astype(np.int16), dict[str, tuple[int, str]]()
    if (unlisted := places < 0).any():
        texts = cells.filter(unlisted)
        if (common := counted(texts)).height > MAX_LEVELS:
            common = common.top_k(MAX_LEVELS, by=["count", "text"])
        found = {}
        for text, _ in sorted(common.rows(), key=lambda row: row[::-1], reverse=True):
            key = category_key(text)
            new = len(column.categories) + len(others), text.strip() if key else MISSING_CATEGORY
            found[text] = others.setdefault(key, new)[0]
        places[unlisted] = map_distinct(texts, lambda text: found.get(text, -1))
    return Cells(column, places if kept is None else places[kept], tuple(text for _, text in others.values()))


def ranks(cells: pl.Series, order: Sequence[str]) -> Values:
    """Each cell's place in the order, from 1. NaN where it is missing, and -1 where it is not in the order."""
    places = {"": np.nan} | {category_key(level): float(rank) for rank, level in enumerate(order, 1)}
    return map_distinct(cells, lambda text: places.get(category_key(text), -1.0))


def assemble(columns: Sequence[EncodedColumn], values: Sequence[Values], kept: Mask | None) -> Values:
    """The matrix, from each column's numbers or category positions. A row that is not `kept` is all NaN."""
    spans = feature_spans(columns)
    count, width = len(values[0]), spans[-1].stop
    if count * width > _MAX_CELLS:
        raise TooLarge(
            f"The table gives over {_MAX_CELLS:,} feature values. Choose fewer `columns`, or send a .npy file."
        )
    matrix = np.empty((count, width))
    # Built feature by feature in a buffer that fits the cache, then turned.
    step = max(_BLOCK_CELLS // width, 2048)
    buffer = np.empty((width, min(step, count)))
    for start in range(0, count, step):
        block = buffer[:, : count - start]
        for column, span, cells in zip(columns, spans, values, strict=True):
            part = cells[start : start + step]
            block[span] = np.arange(len(column.categories))[:, None] == part if column.categories else part
        matrix[start : start + step] = block.T
    if kept is not None:
        matrix[~kept] = np.nan
    return matrix


def truth_labels(table: Table, name: str | None) -> list[str | int | None] | None:
    """A column of classes: whole numbers where all of them are, else text. -1 marks a true outlier either way."""
    if name is None:
        return None
    texts = as_texts(table.column(name)).str.strip_chars().replace("", None)
    numbers = texts.cast(pl.Int64, strict=False)
    if numbers.cast(pl.String).equals(texts):
        return numbers.to_list()
    return [-1 if text == "-1" else text for text in texts.to_list()]
