"""Turn new rows into the features of a stored encoding."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, isfinite, nan

import numpy as np

from softedge_engine.errors import InvalidInput, Notice

from ..encoding import Encoded, EncodedColumn, Encoding, Missing
from ..lazy import pl
from ..parallel import map_columns
from ..readers.cells import as_text, category_key
from ..readers.columns import READERS, Reading, guess_type, read_column, settle
from ..readers.records import Records, table_from_records
from ..table import Source, Table, folded, quoted
from . import features
from .matrices import encode_matrix, refuse_names

_FEW_RECORDS = 200
_SCALARS = (str, int, float, bool, type(None))


def encode(
    encoding: Encoding,
    rows: Source | Records,
    *,
    id_column: str | None = None,
    truth_column: str | None = None,
    missing: Missing | None = None,
) -> Encoded:
    """Match columns by name and ignore the others. Under `drop`, the result may hold no rows."""
    missing = missing or encoding.missing
    if isinstance(rows, np.ndarray):
        refuse_names(id_column=id_column, truth_column=truth_column)
        if any(column.categories for column in encoding.columns):
            raise InvalidInput("The model has category columns, so it takes records with named columns, not a matrix.")
        return encode_matrix(encoding, rows, missing)
    if not isinstance(rows, Table):
        if not truth_column and (encoded := _encode_few(encoding, rows, id_column, missing)):
            return encoded
        rows = table_from_records(rows)
    if encoding.kind == "matrix":
        raise InvalidInput(
            "The model was fitted on a matrix, which has no column names. Send rows as arrays of numbers."
        )
    return _encode_table(encoding, rows, id_column, truth_column, missing)


def _encode_table(
    encoding: Encoding, table: Table, id_column: str | None, truth_column: str | None, missing: Missing
) -> Encoded:
    columns = [table.frame.get_column(table.find(plan.name)) for plan in encoding.columns]
    readings = _read_columns(table, encoding.columns, columns)
    read = {position: reading.checked(columns[position].name) for position, reading in readings.items()}
    kept = features.kept_rows([(cells, read.get(position)) for position, cells in enumerate(columns)], missing)
    numbers, notices = [], [*table.notices, *features.dropped_notice(kept)]
    notices += [notice for position, reading in readings.items() for notice in reading.notices(columns[position].name)]
    for position, (plan, cells) in enumerate(zip(encoding.columns, columns, strict=True)):
        values = features.category_positions(cells, plan) if plan.categories else read[position]
        numbers.append(values if kept is None else values[kept])
        if plan.categories and (unseen := np.count_nonzero(numbers[-1] < 0)):
            notices.append(_unseen_notice(plan.name, int(unseen)))
    return Encoded(
        features.assemble(encoding.columns, numbers),
        table.count,
        encoding,
        kept,
        features.id_texts(table, _id_name(table, id_column, encoding)),
        features.truth_labels(table, None if truth_column is None else table.find(truth_column, "truth_column")),
        warnings=tuple(notices),
        filled=features.filled_cells(encoding.columns, numbers),
    )


def _read_columns(table: Table, plans: Sequence[EncodedColumn], columns: Sequence[pl.Series]) -> dict[int, Reading]:
    """The number, boolean and date columns, by position."""
    types = {position: plan.type for position, plan in enumerate(plans) if plan.type != "category"}
    for position in types:
        if not plans[position].scaled and guess_type(columns[position]) == "boolean":
            types[position] = "boolean"  # What was 0 and 1 in training may come as false and true.
    readings = map_columns(lambda position: read_column(columns[position], types[position]), list(types), table.count)
    known = [plans[position].european for position in types]
    return dict(zip(types, settle(readings, known, table), strict=True))


def _id_name(table: Table, given: str | None, encoding: Encoding) -> str | None:
    if given is not None:
        return table.find(given, "id_column")
    try:
        return None if encoding.id_column is None else table.find(encoding.id_column)
    except InvalidInput:
        return None  # New rows need not have ids.


def _unseen_notice(name: str, count: int) -> Notice:
    message = f"Column {quoted(name)} holds a category that the model has no indicator for, so it matches none."
    return Notice("unseen_category", f"{message} Rows affected: {count:,}.")


def _encode_few(encoding: Encoding, records: Records, id_column: str | None, missing: Missing) -> Encoded | None:
    """A few ordinary records, in microseconds. None leaves the rest, and every error, to `_encode_table`."""
    if not 0 < len(records) <= _FEW_RECORDS or encoding.kind == "matrix":
        return None
    fills = missing in ("median", "mean")
    rows: list[float] = []
    gaps: list[int] = []
    unseen: dict[str, int] = {}
    for record in records:
        for plan in encoding.columns:
            cell = record.get(plan.name, record)
            if type(cell) not in _SCALARS:
                return None
            if plan.type == "category":
                key = category_key(as_text(cell))
                if not (key or fills):
                    return None
                indicators = [0.0] * len(plan.categories)
                if (position := plan.positions.get(key)) is None:
                    unseen[plan.name] = unseen.get(plan.name, 0) + 1
                else:
                    indicators[position] = 1.0
                rows += indicators
                continue
            value = cell if type(cell) is float and plan.type == "number" else _read_cell(cell, plan)
            if not (isfinite(value) or (fills and value != value)):
                return None
            if value != value:
                gaps.append(len(rows))
            rows.append(value if value == value else plan.fill)
    id_name = id_column or encoding.id_column
    ids = None
    if id_name is not None and all(id_name in record for record in records):
        ids = [as_text(record[id_name]) for record in records]
    elif id_column or (id_name and folded(id_name) in {folded(name) for record in records for name in record}):
        return None
    notices = tuple(_unseen_notice(plan.name, unseen[plan.name]) for plan in encoding.columns if plan.name in unseen)
    matrix = np.array(rows).reshape(len(records), -1)
    filled = np.bincount(gaps, minlength=matrix.size).reshape(matrix.shape) > 0 if gaps else None
    return Encoded(matrix, len(records), encoding, ids=ids, warnings=notices, filled=filled)


def _read_cell(cell: object, plan: EncodedColumn) -> float:
    """Infinity where the cell cannot be read, or could be read in two ways."""
    text = as_text(cell)
    if text is None or plan.type == "category":
        return nan
    read = READERS[plan.type]
    value = read(text, bool(plan.european) and type(cell) is str)
    if plan.type == "date" and plan.european is None and not text[:4].isdigit() and abs(value - read(text, True)) > 0:
        return inf
    return value
