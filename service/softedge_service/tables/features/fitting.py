"""Choose the features of a table or matrix, and record how they were made."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softedge_engine.errors import InvalidInput

from ..encoding import Encoded, EncodedColumn, Encoding, Missing
from ..inference.identifiers import id_label, named_like_index
from ..inference.relevance import relevance_weights
from ..inference.roles import FEATURE_ROLES, Column, assign_roles, commonest_categories
from ..parallel import map_columns
from ..readers.columns import Values
from ..readers.records import Records, table_from_records
from ..table import Source, Table, quoted
from . import assembly
from .filling import fill_value, matrix_fills
from .pipeline import encode_numbers, refuse_names, with_row_names


def fit_encoding(
    source: Source | Records,
    *,
    columns: Sequence[str] | None = None,
    id_column: str | None = None,
    truth_column: str | None = None,
    missing: Missing | None = None,
    scaled: bool = True,
) -> Encoded:
    """Turn training rows into features. Categories are weighed against the numbers only if those will be `scaled`."""
    if not isinstance(source, Table | np.ndarray):
        source = table_from_records(source)
    if isinstance(source, Table):
        return _fit_table(source, columns, id_column, truth_column, missing or "median", scaled)
    refuse_names(columns=columns, id_column=id_column, truth_column=truth_column)
    missing = missing or "reject"
    fills = matrix_fills(source, missing) if missing in ("median", "mean") else []
    encoding = Encoding(kind="matrix", width=source.shape[1], missing=missing, fills=fills)
    encoded = encode_numbers(encoding, source, missing)
    _check_some_kept(encoded.kept)
    return encoded


def _fit_table(
    table: Table,
    chosen: Sequence[str] | None,
    id_column: str | None,
    truth_column: str | None,
    missing: Missing,
    scaled: bool,
) -> Encoded:
    id_column = None if id_column is None else table.find(id_column, "id_column")
    truth_column = None if truth_column is None else table.find(truth_column, "truth_column")
    examined = examine(table, chosen, id_column, truth_column)
    used = _feature_columns(examined)
    values = [column.reading.checked(column.name) if column.reading else None for column in used]
    kept = assembly.kept_rows([(column.cells, own) for column, own in zip(used, values, strict=True)], missing)
    _check_some_kept(kept)
    fitted = map_columns(
        lambda pair: _fit_column(*pair, missing, kept), list(zip(used, values, strict=True)), table.count
    )
    plans, numbers = [plan for plan, _ in fitted], [own for _, own in fitted]
    if id_column is None:
        id_column = _best_id([column for column in examined if column.role == "id"])
    matrix = assembly.assemble(plans, numbers, kept)
    encoding = Encoding(kind="table", width=matrix.shape[1], missing=missing, columns=plans, id_column=id_column)
    encoded = encode_numbers(encoding, matrix, missing)
    if scaled:
        weights = relevance_weights(encoded.matrix, plans)
        plans = [plan.model_copy(update={"weight": weight}) for plan, weight in zip(plans, weights, strict=True)]
    roles = {column.name: column for column in examined}
    for column, plan, own in zip(used, plans, numbers, strict=True):
        treatment = _treatment(plan, own if kept is None else own[kept], missing)
        roles[column.name] = replace(column, reason=column.reason + treatment)
    encoded = replace(
        encoded,
        encoding=encoding.model_copy(update={"columns": plans}),
        roles=tuple(roles[name].report() for name in table.names),
    )
    notices = [notice for column in examined for notice in column.notices]
    return with_row_names(encoded, table, id_column, truth_column, notices)


def examine(
    table: Table, chosen: Sequence[str] | None, id_column: str | None, truth_column: str | None
) -> list[Column]:
    """Every column with its role, the `chosen` ones first and in their order."""
    given = {}
    if id_column is not None:
        given[id_column] = Column(table.frame.get_column(id_column), "id", "named as `id_column`")
    if truth_column is not None:
        given[truth_column] = Column(table.frame.get_column(truth_column), "truth", "named as `truth_column`")
    wanted = dict.fromkeys(table.find(name, "columns") for name in chosen or ())
    if clash := wanted.keys() & given.keys():
        raise InvalidInput(f"Column {quoted(min(clash))} is the id or the truth, so it cannot be a feature.", "columns")
    others = [name for name in table.names if name not in given and name not in wanted]
    columns = assign_roles(table, [*wanted, *others], wanted)
    if chosen is not None:
        columns[len(wanted) :] = [
            column if column.role == "id" else Column(column.cells, "unused", "not in `columns`")
            for column in columns[len(wanted) :]
        ]
    return [*columns, *given.values()]


def _feature_columns(examined: list[Column]) -> list[Column]:
    used = [column for column in examined if column.role in FEATURE_ROLES]
    # Identical rows are still one cluster.
    used = used or [replace(column, role=column.reading.type) for column in examined if column.reading]
    if not used:
        reasons = "; ".join(f"{quoted(column.name)}: {column.reason}" for column in examined[:8])
        raise InvalidInput(f"No column can be a feature ({reasons}). Name the features in `columns`.", "columns")
    return used


def _check_some_kept(kept: assembly.Mask | None) -> None:
    if kept is not None and not kept.any():
        raise InvalidInput("Every row has a missing cell, so dropping them leaves none. Use median or mean.", "missing")


def _fit_column(
    column: Column, values: Values | None, missing: Missing, kept: assembly.Mask | None
) -> tuple[EncodedColumn, Values]:
    if column.reading is None or values is None:
        cells = column.cells if kept is None else column.cells.filter(kept)
        plan = EncodedColumn(name=column.name, type="category", scaled=False, categories=commonest_categories(cells))
        return plan, assembly.category_positions(column.cells, plan)
    plan = EncodedColumn(
        name=column.name,
        type=column.reading.type,
        scaled=column.role != "boolean",
        fill=fill_value(values if kept is None else values[kept], missing),
        european=column.reading.european,
    )
    return plan, values


def _treatment(plan: EncodedColumn, values: Values, missing: Missing) -> str:
    """The end of a feature's reason: what was filled in, and why it counts for less."""
    filled = np.count_nonzero(np.isnan(values))
    text = f"; {filled:,} missing, filled with the {missing}" if filled else ""
    if plan.weight < 1:
        text += f"; weight {plan.weight}, since it shows little relation to the other columns"
    return text


def _best_id(candidates: list[Column]) -> str | None:
    """The column that best tells rows apart. Of equals, one that is called an id, and row numbers last."""
    if len(candidates) < 2:
        return candidates[0].name if candidates else None

    def merit(column: Column) -> tuple[bool, bool, bool]:
        unique = column.cells.n_unique() >= 0.9 * len(column.cells)
        return unique, bool(id_label(column.name)), not named_like_index(column.name)

    return max(candidates, key=merit).name
