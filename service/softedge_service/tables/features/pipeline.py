"""Take rows through an encoding. Training rows and new rows go the same way, so they get the same features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softedge_engine.errors import InvalidInput, Notice

from ..encoding import Cells, Encoded, EncodedColumn, Encoding, Missing
from ..inference.blanks import blanked, read_without
from ..lazy import pl
from ..parallel import map_columns
from ..readers.columns import Reading, guess_type, settle
from ..readers.records import Records, table_from_records
from ..readers.texts import as_texts
from ..table import Matrix, Source, Table, Values, quoted, row_blocks
from . import assembly
from .filling import filled_in
from .geometry import check_domain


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
        if rows.shape[1] != encoding.width:
            raise InvalidInput(f"The model takes {encoding.width} features, but the rows have {rows.shape[1]}.")
        if any(column.missing_values for column in encoding.columns):
            rows = _without_codes(rows, encoding.columns)
        return encode_numbers(encoding, rows, missing)
    table = rows if isinstance(rows, Table) else table_from_records(rows)
    if encoding.kind == "matrix":
        raise InvalidInput(
            "The model was fitted on a matrix, which has no column names. Send rows as arrays of numbers."
        )
    numbers, categories, notices = _numbers_of(table, encoding.columns, missing)
    truth_column = None if truth_column is None else table.find(truth_column, "truth_column")
    encoded = replace(encode_numbers(encoding, numbers, missing, owned=True), categories=categories)
    return with_row_names(encoded, table, _id_name(table, id_column, encoding), truth_column, notices)


def encode_numbers(encoding: Encoding, numbers: Matrix, missing: Missing, *, owned: bool = False) -> Encoded:
    """Drop or fill the NaN cells, and find the coordinates. `numbers` is changed only if it is `owned`."""
    check_domain(encoding, numbers)
    encoded = _completed(encoding, numbers, missing, owned)
    if not encoding.is_transformed:
        return encoded
    filled = encoded.filled
    if filled is not None and encoding.shapes:
        filled = filled[:, encoding.sources]
        for _, places in encoding.shapes:
            filled[:, places] = filled[:, places].any(axis=1, keepdims=True)
    return replace(encoded, matrix=encoding.coordinates(encoded.matrix), untransformed=encoded.matrix, filled=filled)


def _completed(encoding: Encoding, numbers: Matrix, missing: Missing, owned: bool) -> Encoded:
    """Under `reject` a matrix is not even read: the engine names its first NaN."""
    count = len(numbers)
    if missing == "reject" or not any(np.isnan(numbers[rows].min()) for rows in row_blocks(numbers)):
        return Encoded(numbers, count, encoding)
    gaps = np.isnan(numbers)
    if missing == "drop":
        complete = ~np.asarray(gaps.any(axis=1))
        notice = Notice("rows_dropped", f"Rows left out for a missing cell: {np.count_nonzero(~complete):,}.")
        return Encoded(numbers[complete], count, encoding, complete, warnings=(notice,))
    return Encoded(filled_in(encoding, numbers, missing, in_place=owned), count, encoding, filled=gaps)


def with_row_names(
    encoded: Encoded, table: Table, id_column: str | None, truth_column: str | None, notices: Sequence[Notice]
) -> Encoded:
    """Add what a table holds beside its features: ids, the truth, and what was noticed in reading it."""
    return replace(
        encoded,
        ids=None if id_column is None else as_texts(table.column(id_column)).to_list(),
        truth=assembly.truth_labels(table, truth_column),
        warnings=(*table.notices, *notices, *encoded.warnings),
    )


def refuse_names(**fields: object) -> None:
    """Fields that name columns have no meaning for a matrix."""
    for field, value in fields.items():
        if value is not None:
            raise InvalidInput(f"`{field}` needs a table, and a matrix has no named columns.", field)


def _numbers_of(
    table: Table, plans: Sequence[EncodedColumn], missing: Missing
) -> tuple[Matrix, tuple[Cells, ...], list[Notice]]:
    columns = [blanked(table.column(table.find(plan.name)), plan.missing_values) for plan in plans]
    readings = _read_columns(table, plans, columns)
    read = {position: reading.checked(columns[position].name) for position, reading in readings.items()}
    notices = [notice for position, reading in readings.items() for notice in reading.notices(columns[position].name)]
    for position, plan in enumerate(plans):
        if plan.order:
            ranks = assembly.ranks(columns[position], plan.order)
            notices += _unseen(plan.name, ranks, "is not in the model's order, so it counts as missing")
            read[position] = np.where(ranks < 0, np.nan, ranks)
    kept = assembly.kept_rows([(cells, read.get(position)) for position, cells in enumerate(columns)], missing)
    categories = []
    for position, plan in enumerate(plans):
        if plan.categories:
            read[position] = places = assembly.category_positions(columns[position], plan)
            categories.append(assembly.category_cells(columns[position], plan, places, kept))
            places = places if kept is None else places[kept]
            notices += _unseen(plan.name, places, "the model has no indicator for, so it matches none")
    numbers = assembly.assemble(plans, [read[position] for position in range(len(plans))], kept)
    return numbers, tuple(categories), notices


def _read_columns(table: Table, plans: Sequence[EncodedColumn], columns: Sequence[pl.Series]) -> dict[int, Reading]:
    """The number, boolean and date columns, by position."""
    types = {position: plan.type for position, plan in enumerate(plans) if plan.type != "category"}
    for position in types:
        if not plans[position].scaled and types[position] == "number" and guess_type(columns[position]) == "boolean":
            types[position] = "boolean"  # What was 0 and 1 in training may come as false and true.
    readings = map_columns(
        lambda position: read_without(columns[position], types[position], plans[position].missing_values),
        list(types),
        table.count,
    )
    known = [plans[position].european for position in types]
    return dict(zip(types, settle(readings, known, table), strict=True))


def _without_codes(matrix: Matrix, plans: Sequence[EncodedColumn]) -> Matrix:
    """A matrix that is sent to a table's model has that table's missing-value codes too."""
    matrix = np.array(matrix)
    for cells, plan in zip(matrix.T, plans, strict=True):
        cells[np.isin(cells, [code for code in plan.missing_values if not isinstance(code, str)])] = np.nan
    return matrix


def _id_name(table: Table, given: str | None, encoding: Encoding) -> str | None:
    if given is not None:
        return table.find(given, "id_column")
    try:
        return None if encoding.id_column is None else table.find(encoding.id_column)
    except InvalidInput:
        return None  # New rows need not have ids.


def _unseen(name: str, places: Values, consequence: str) -> list[Notice]:
    count = np.count_nonzero(places < 0)
    message = f"Column {quoted(name)} holds a category that {consequence}. Rows affected: {count:,}."
    return [Notice("unseen_category", message)] if count else []
