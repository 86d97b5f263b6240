"""What a dataset holds, column by column."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from softedge_engine.errors import InvalidInput

from .choices import Choices
from .encoding import ColumnRole
from .features.assembly import missing_cells
from .inference.examining import examine
from .inference.roles import FEATURE_ROLES, Column, commonest_categories
from .parallel import map_columns
from .readers.cells import date_text
from .record import Record
from .stored import cell_bytes
from .table import Source, Table

_BYTES_PER_CELL = 48
"""Covers the working arrays of a column, erring high."""


class ColumnDescription(ColumnRole):
    """A column, with the role it gets by default."""

    type: Literal["number", "boolean", "date", "text"] = Field(description="How its cells are read.")
    missing: int = Field(description="The number of missing cells.")
    minimum: float | str | None = Field(default=None, description="The lowest number, or the earliest date.")
    maximum: float | str | None = Field(default=None, description="The highest number, or the latest date.")
    categories: list[str] | None = Field(
        default=None, description="The commonest categories, which get an indicator each."
    )
    order: list[str] | None = Field(default=None, description="An ordered category's values, from low to high.")
    problem: str | None = Field(default=None, description="Why a fit that uses this column will be refused.")


class Description(Record):
    """The shape and the columns of a dataset."""

    kind: Literal["table", "matrix"] = Field(description="A table has named columns. A matrix holds only numbers.")
    rows: int = Field(description="The number of rows.")
    width: int = Field(description="The number of columns.")
    features: int = Field(description="The number of features that the columns give by default.")
    memory_bytes: int = Field(description="About how much memory it takes to load the rows and make their features.")
    columns: list[ColumnDescription] = Field(default=[], description="A table's columns.")
    notes: list[str] = Field(default=[], description="What was noticed on reading the file, such as title rows.")


def describe(source: Source, truth_column: str | None = None) -> Description:
    if not isinstance(source, Table):
        rows, width = source.shape
        return Description(kind="matrix", rows=rows, width=width, features=width, memory_bytes=source.nbytes)
    examined = examine(source, Choices(truth_column=truth_column), kept=_without_text)
    by_name = {column.name: column for column in examined}
    columns = map_columns(_describe_column, [by_name[name] for name in source.names], source.count)
    features = sum(len(column.categories or [column.name]) for column in columns if column.role in FEATURE_ROLES)
    memory = 2 * cell_bytes(source) + source.count * (_BYTES_PER_CELL * len(columns) + 8 * features)
    notices = [*source.notices, *(notice for column in examined for notice in column.notices)]
    return Description(
        kind="table",
        rows=source.count,
        width=len(columns),
        features=features,
        memory_bytes=memory,
        columns=columns,
        notes=[notice.message for notice in notices],
    )


def _without_text(column: Column) -> Column:
    """Without the cells that no later step looks at. A long table's would take more memory than its file."""
    if column.role == "category" or (column.reading and np.isinf(column.reading.values).any()):
        return column
    if column.reading:
        return replace(column, cells=column.cells.clear(), reading=column.reading._replace(texts=None))
    # Of an id or free text, only the missing cells are counted.
    return replace(column, cells=column.cells.clear(int(missing_cells(column.cells, None).sum())))


def _describe_column(column: Column) -> ColumnDescription:
    reading = column.reading
    low: float | str | None = None
    high: float | str | None = None
    problem = None
    if reading:
        try:
            present = reading.checked(column.name)
            low, high = float(np.nanmin(present)), float(np.nanmax(present))
            if reading.type == "date":
                low, high = date_text(low), date_text(high)
        except InvalidInput as error:
            problem = str(error)
    return ColumnDescription(
        name=column.name,
        role=column.role,
        reason=column.reason,
        type=reading.type if reading else "text",
        missing=int(missing_cells(column.cells, reading.values if reading else None).sum()),
        minimum=low,
        maximum=high,
        categories=commonest_categories(column.cells) if column.role == "category" and not column.order else None,
        order=list(column.order) or None,
        problem=problem,
    )
