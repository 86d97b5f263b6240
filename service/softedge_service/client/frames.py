"""Data frames of pandas or Polars, with what plain records would lose: a named index, and the columns' types."""

import io
import json
import math
from collections import Counter
from typing import Any

from softedge_service.errors import InvalidInput
from softedge_service.tables import Table
from softedge_service.tables.lazy import pl
from softedge_service.tables.readers.cells import as_text
from softedge_service.tables.readers.columns import as_durations
from softedge_service.tables.readers.texts import as_texts

_MOST_DENSE_BYTES = 10**9
"""A sparse matrix is sent dense, which could fill the caller's memory."""


def dense(rows: Any) -> Any:
    """A SciPy sparse matrix as an array, since every algorithm takes dense rows. Other rows stay as they are."""
    if not hasattr(rows, "toarray"):
        return rows
    if (size := math.prod(rows.shape) * rows.dtype.itemsize) > _MOST_DENSE_BYTES:
        raise InvalidInput(
            f"Rows are clustered as a dense matrix, and this sparse one would take {size / 10**9:,.1f} GB. "
            "Reduce it to a few hundred columns first, as with scikit-learn's TruncatedSVD.",
            "data",
        )
    return rows.toarray()


def is_frame(rows: object) -> bool:
    return hasattr(rows, "columns")


def index_name(frame: Any) -> str | None:
    """The name of a pandas index. One with no name only counts the rows."""
    levels = getattr(getattr(frame, "index", None), "names", ())
    return ".".join(str(name) for name in levels if name is not None) or None


def records(frame: Any, with_index: bool = False) -> list[dict[str, Any]]:
    columns = _columns(frame)
    if with_index and (name := index_name(frame)):
        columns = {name: map(_joined, frame.index)} | columns
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def column_options(frame: Any) -> dict[str, dict[str, Any]]:
    """The request field that says which columns are categories or durations."""
    return {name: options for name, cells in _columns(frame).items() if (options := _options(cells))}


def as_parquet(frame: Any, table: Table) -> bytes:
    """The `table` that the frame's records make, with the frame's types and index."""
    typed = [
        _typed(table.frame[name], options) for name, options in column_options(frame).items() if name in table.frame
    ]
    output = io.BytesIO()
    notes = {"index_columns": list(filter(None, [index_name(frame)]))}
    table.frame.with_columns(typed).write_parquet(output, metadata={"pandas": json.dumps(notes)})
    return output.getvalue()


def _typed(cells: "pl.Series", options: dict[str, Any]) -> "pl.Series":
    if options.get("role") == "duration":
        return as_durations(cells)
    texts, order = as_texts(cells), options.get("order")
    return texts.cast(pl.Enum(order) if order and set(texts.drop_nulls()) <= set(order) else pl.Categorical)


def _columns(frame: Any) -> dict[str, Any]:
    for name, count in Counter(map(_joined, frame.columns)).items():
        if count > 1:
            raise InvalidInput(f"The frame has {count} columns named `{name}`. Give each its own name.", "data")
    return {_joined(name): frame[name] for name in frame.columns}


def _joined(name: object) -> str:
    """A MultiIndex's levels as one name."""
    return ".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def _options(cells: Any) -> dict[str, Any]:
    dtype = cells.dtype
    kind = str(dtype).lower()
    if kind.startswith(("timedelta", "duration")):
        return {"role": "duration"}
    if not kind.startswith(("categor", "enum")):
        return {}
    order = list(dtype.categories) if getattr(dtype, "ordered", kind.startswith("enum")) else []
    return {"order": list(map(as_text, order))} if len(order) > 1 else {"role": "category"}
