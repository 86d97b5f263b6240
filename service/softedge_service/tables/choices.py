"""What a caller may say about a table's columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from softedge_engine.errors import InvalidInput

from .encoding import MAX_LEVELS, FeatureRole, Unit, Weight
from .readers.cells import as_text, category_key
from .record import Record
from .table import Table, quoted

Cells = Annotated[list[str | int | float], Field(max_length=MAX_LEVELS)]
NO_FEATURE = ("id", "code", "text", "unused")


class ColumnOptions(Record):
    """How to treat one column. What is left out is decided from the column's name and cells."""

    model_config = ConfigDict(strict=True)

    role: Literal[FeatureRole, Unit, "id", "code", "text", "unused"] | None = None
    """What the column is. `time` (of day), `duration`, `latitude` and `longitude` are kinds of `number`."""
    transform: Literal["log", "none"] | None = None
    """`log` takes the logarithm. `none` keeps a number as it is, and a category without an order."""
    weight: Weight | None = None
    """How much it counts in distances, after scaling. A column in full has 1."""
    period: Annotated[float, Field(ge=1e-100, le=1e100)] | None = None
    """The values repeat after this much: 24 for hours, 7 for weekdays, 360 for degrees."""
    order: Annotated[Cells, Field(min_length=2)] | None = None
    """An ordered category's values, from low to high. They count as 1, 2, 3 and so on."""
    missing_values: Cells | None = None
    """Cells that stand for a missing value, such as `[-999]`. With `[]`, no such code is looked for."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        keys = [category_key(as_text(value)) for value in self.order or ()]
        if "" in keys or len(set(keys)) < len(keys):
            raise InvalidInput("has an `order` with a blank or a repeated value. List each value once.")
        if self.order and (self.role not in (None, "category") or self.transform):
            raise InvalidInput("has an `order`, which goes with no `transform` and no role but `category`.")
        if self.period and self.transform == "log":
            raise InvalidInput("has a `period` and a logarithm. Remove one of them.")
        return self


@dataclass(frozen=True)
class Choices:
    """The request fields that name columns."""

    columns: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    describe: Sequence[str] | None = None
    id_column: str | None = None
    truth_column: str | None = None
    column_options: Mapping[str, ColumnOptions] = field(default_factory=dict)

    def found_in(self, table: Table) -> Choices:
        """The same with each name as the table spells it, once no two fields ask opposite things of a column."""

        def names(field: str) -> list[str]:
            given = getattr(self, field) or []
            listed = [given] if isinstance(given, str) else given
            return list(dict.fromkeys(table.find(name, field) for name in listed))

        found = {field: names(field) for field in ("columns", "exclude", "describe", "id_column", "truth_column")}
        options = {table.find(name, "column_options"): own for name, own in self.column_options.items()}
        if clash := set(found["columns"]) & {*found["id_column"], *found["truth_column"]}:
            message = f"Column {quoted(min(clash))} is the id or the truth, so it cannot be a feature."
            raise InvalidInput(message, "columns")
        found["column_options"] = [name for name, own in options.items() if own.role in NO_FEATURE]
        for one, other in (*combinations(("columns", "exclude", "describe"), 2), ("columns", "column_options")):
            if clash := set(found[one]) & set(found[other]):
                message = f"`{one}` and `{other}` disagree about column {quoted(min(clash))}. Remove it from one."
                raise InvalidInput(message, other)
        return Choices(
            None if self.columns is None else found["columns"],
            found["exclude"],
            found["describe"],
            next(iter(found["id_column"]), None),
            next(iter(found["truth_column"]), None),
            options,
        )

    def options(self, name: str) -> ColumnOptions:
        return self.column_options.get(name, _NO_OPTIONS)


_NO_OPTIONS = ColumnOptions()
