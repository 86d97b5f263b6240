"""Every column's role, from the caller's choices, its own cells, and the other columns."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from softedge_engine.errors import InvalidInput, Notice

from ..choices import Choices
from ..encoding import ENCODED_METRICS
from ..parallel import map_columns
from ..readers.columns import settle
from ..table import Table, Values, quoted
from . import units
from .roles import FEATURE_ROLES, Column, as_values, role_of, with_order
from .sentinels import sentinels

Kept = Callable[[Column], Column]
"""What to keep of each column while the others are read."""


def examine(table: Table, choices: Choices, *, automatic: bool = True, kept: Kept | None = None) -> list[Column]:
    """Those in `columns` come first, in their order. If `automatic`, orders and missing-value codes are applied."""
    given = {name: Column(table.column(name), "unused", "named in `exclude`") for name in choices.exclude or ()}
    if (name := choices.id_column) is not None:
        given[name] = Column(table.column(name), "id", "named as `id_column`")
    if (name := choices.truth_column) is not None:
        given[name] = Column(table.column(name), "truth", "named as `truth_column`")
    for name in choices.describe or ():
        given.setdefault(name, Column(table.column(name), "described", "named in `describe`"))
    wanted = dict.fromkeys(choices.columns or ())
    for name in table.index:
        if name not in wanted and name not in choices.column_options:
            given.setdefault(name, Column(table.column(name), "id", "the file marks it as the rows' names"))
    others = [name for name in table.names if name not in given and name not in wanted]
    columns = read_roles(table, [*wanted, *others], set(wanted), choices, kept)
    if choices.columns is not None:
        columns[len(wanted) :] = [
            column if column.role == "id" else Column(column.cells, "unused", "not in `columns`")
            for column in columns[len(wanted) :]
        ]
    return [*refined(columns, choices, automatic), *given.values()]


def read_roles(
    table: Table, names: list[str], chosen: set[str], choices: Choices, kept: Kept | None = None
) -> list[Column]:
    """The named columns, each by itself. Those that are `chosen` become features unless they are constant."""

    def read(name: str) -> Column:
        column = role_of(table.column(name), name in chosen, choices.options(name))
        return kept(column) if kept else column

    columns = map_columns(read, names, table.count)
    readings = [column.reading for column in columns if column.reading]
    settled = iter(settle(readings, [None] * len(readings), table))
    return [replace(column, reading=next(settled)) if column.reading else column for column in columns]


def refined(columns: list[Column], choices: Choices, automatic: bool) -> list[Column]:
    """Find the missing-value codes, the orders and the places."""
    numbers = _plain_numbers(columns)
    codes = sentinels({name: own for name, own in numbers.items() if choices.options(name).missing_values is None})
    columns = [_without_codes(column, codes.get(column.name, []), automatic) for column in columns]
    for position, column in enumerate(columns):
        options = choices.options(column.name)
        if automatic and column.role == "category" and not (column.order or options.role or options.transform):
            columns[position] = with_order(column)
    pairs = units.places(_plain_numbers(columns))
    axes = {name: unit for pair in pairs for name, unit in zip(pair, units.DEGREES, strict=True)}
    return [replace(column, unit=axes[column.name]) if column.name in axes else column for column in columns]


def feature_columns(examined: list[Column], choices: Choices, metric: str) -> list[Column]:
    used = [column for column in examined if column.role in FEATURE_ROLES]
    # Identical rows are still one cluster, and a place or a pattern needs its constant columns too.
    if not used or metric in ENCODED_METRICS:
        used = [
            replace(column, role=column.reading.type) if column.reading and column.role == "constant" else column
            for column in examined
            if column.reading or column.role in FEATURE_ROLES
        ]
    if metric == "haversine":
        return _one_place(used)
    if metric == "correlation":
        used = [column for column in used if column.role in ("number", "boolean") or column.order]
        if left_out := set(choices.columns or ()) - {column.name for column in used}:
            raise InvalidInput(f"`correlation` compares numbers, and {quoted(min(left_out))} has none.", "columns")
    if not used:
        reasons = "; ".join(f"{quoted(column.name)}: {column.reason}" for column in examined[:8])
        raise InvalidInput(f"No column can be a feature ({reasons}). Name the features in `columns`.", "columns")
    return used


def _one_place(used: list[Column]) -> list[Column]:
    pair = [column for unit in units.DEGREES for column in used if column.unit == unit]
    if not pair:
        pair = [column for column in used if column.role == "number"]
        # Values out of range must not hide that the longitude comes first.
        pair = sorted(pair, key=lambda column: units.named_axis(column.name) == "longitude")
    if len(pair) != 2 or pair[0].unit == pair[1].unit is not None:
        raise InvalidInput("`haversine` needs a latitude and a longitude. Name those two in `columns`.", "columns")
    return [replace(column, unit=unit) for column, unit in zip(pair, units.DEGREES, strict=True)]


def _plain_numbers(columns: list[Column]) -> dict[str, Values]:
    return {
        column.name: column.reading.values
        for column in columns
        if column.role == "number" and column.reading and not column.unit
    }


def _without_codes(column: Column, codes: list[float], automatic: bool) -> Column:
    if not codes or column.reading is None:
        return column
    coded = np.isin(column.reading.values, codes)
    if not coded.any():  # New rows may have them.
        return replace(column, missing_values=tuple(codes)) if automatic else column
    listed = " and ".join(f"{code:.10g}" for code in codes)
    message = (
        f"Column {quoted(column.name)} has {listed} in {np.count_nonzero(coded):,} cells, apart from its other values"
    )
    if not automatic:
        message += ". If that stands for a missing value, list it as `missing_values` in `column_options`."
        return replace(column, notice=Notice("missing_code", message))
    message += ", so those were taken as missing. If they are real, set `missing_values` to [] in `column_options`."
    reading = column.reading._replace(values=np.where(coded, np.nan, column.reading.values))
    column = column if np.isinf(reading.values).any() else as_values(column.cells, reading)
    return replace(
        column,
        reason=f"{column.reason}; {listed} stands for a missing value",
        missing_values=tuple(codes),
        notice=Notice("missing_code", message),
    )
