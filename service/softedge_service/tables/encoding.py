"""The record of how raw rows become features, which a model stores, and the result of applying it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from softedge_engine.errors import Notice

from .readers.cells import category_key
from .table import MAX_COLUMNS, Matrix

MAX_CATEGORIES = 20
MISSING_CATEGORY = "missing"

Missing = Literal["median", "mean", "drop", "reject"]
FeatureRole = Literal["number", "boolean", "date", "category"]
Role = Literal[FeatureRole, "id", "truth", "code", "text", "constant", "unused"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ColumnRole(Record):
    """What became of one column."""

    name: str = Field(description="The column's name.")
    role: Role = Field(description="`number`, `boolean`, `date` and `category` are features. The others are not.")
    reason: str = Field(description="Why the column has this role.")


class EncodedColumn(Record):
    """How one column becomes features."""

    name: str = Field(description="The column's name, by which new rows are matched.")
    type: FeatureRole = Field(description="How its cells are read. A date becomes days since 1970-01-01.")
    scaled: bool = Field(description="Whether `scale` applies to it.")
    fill: float = Field(default=0.0, description="What stands in for a missing number, boolean or date.")
    european: bool | None = Field(
        default=None, description="Whether `1,234` has a decimal comma, or `01/02/2024` the day first. Null if unknown."
    )
    categories: list[str] = Field(
        default=[], max_length=MAX_CATEGORIES, description="The values that have an indicator."
    )
    weight: float = Field(default=1.0, ge=0.01, le=1, description="How much it counts in distances.")

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        if bool(self.categories) != (self.type == "category") or len(self.positions) != len(self.categories):
            raise ValueError("a category column, and no other, lists its categories, each once")
        return self

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each category's place among the indicators, by its key."""
        return {category_key(category): position for position, category in enumerate(self.categories)}

    @cached_property
    def features(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories] or [self.name]


class Encoding(Record):
    """How raw rows become the features that a model was fitted on."""

    kind: Literal["table", "matrix"] = Field(description="What the training rows were.")
    width: int = Field(ge=1, description="The number of features.")
    missing: Missing = Field(description="What is done with missing cells.")
    columns: list[EncodedColumn] = Field(
        default=[], max_length=MAX_COLUMNS, description="A table's feature columns, in order."
    )
    id_column: str | None = Field(default=None, description="The column whose cells come back as `ids`.")
    fills: list[float] = Field(default=[], description="What stands in for a missing cell in each column of a matrix.")

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        filled = self.kind == "matrix" and self.missing in ("median", "mean")
        if sum(len(column.features) for column in self.columns) != (self.width if self.kind == "table" else 0):
            raise ValueError("a table's `columns` must give `width` features, and a matrix has none")
        if len(self.fills) != (self.width if filled else 0):
            raise ValueError("a matrix that is filled has `width` fills, and nothing else has any")
        return self

    @cached_property
    def features(self) -> list[str]:
        """The features' names. Those of a matrix are x0, x1 and so on."""
        names = [feature for column in self.columns for feature in column.features]
        return names or [f"x{position}" for position in range(self.width)]

    @property
    def dimensions(self) -> int:
        """The number of coordinates, which are what the engine clusters."""
        return self.width

    def coordinates(self, features: Matrix) -> Matrix:
        """Points in the data's own units, as the engine sees them."""
        return features

    def restore(self, coordinates: Matrix) -> Matrix:
        """The inverse of `coordinates`."""
        return coordinates

    @property
    def scaled_columns(self) -> NDArray[np.bool_] | None:
        """Which features `scale` applies to. None for all."""
        mask = [column.scaled for column in self.columns for _ in column.features]
        return None if all(mask) else np.array(mask)

    @property
    def column_weights(self) -> NDArray[np.float64] | None:
        """How much each feature counts. None if all count in full."""
        weights = [column.weight for column in self.columns for _ in column.features]
        return None if set(weights) <= {1} else np.array(weights)


@dataclass(frozen=True)
class Encoded:
    """Rows as features. `matrix` holds the kept rows; `ids` and `truth` cover all `count` rows."""

    matrix: Matrix
    count: int
    encoding: Encoding
    kept: NDArray[np.bool_] | None = None
    ids: list[str | None] | None = None
    truth: list[str | int | None] | None = None
    roles: tuple[ColumnRole, ...] = ()
    warnings: tuple[Notice, ...] = ()
    filled: NDArray[np.bool_] | None = None
    """The cells of `matrix` that were missing. None if there are none."""
