"""The record of how raw rows become features and coordinates, which a model stores, and the result of applying it.

Every field that version 1 of the model document lacked has a default under which it does nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

import softedge_engine as engine
from softedge_engine.errors import Notice

from .readers.cells import category_key
from .record import Record
from .table import MAX_COLUMNS, Integers, Mask, Matrix, Values, row_blocks
from .transforms import Circle, Globe, Logarithm, Pattern

MAX_CATEGORIES = 20
"""Each becomes a feature, and with more a column is a name rather than a kind."""
MAX_LEVELS = 1000
"""Of an ordered category, which is one feature however many it has."""
MISSING_CATEGORY = "missing"
ENCODED_METRICS = ("correlation", "haversine")
"""An encoding's coordinates turn these into metrics of the engine."""

Missing = Literal["similar", "median", "mean", "drop", "reject"]
FILLING = ("similar", "median", "mean")
FeatureRole = Literal["number", "boolean", "date", "category"]
Role = Literal[FeatureRole, "id", "truth", "described", "code", "text", "constant", "unused"]
Unit = Literal["time", "duration", "latitude", "longitude"]
Transform = Literal["log", "order", "circle", "globe"]
Weight = Annotated[float, Field(ge=0.001, le=1000)]


class ColumnRole(Record):
    """What became of one column."""

    name: str
    """The column's name."""
    role: Role
    """`number`, `boolean`, `date` and `category` are features. The others are not."""
    reason: str
    """Why the column has this role, and what was done to it."""
    transform: Transform | None = None
    """How distances see a feature, if not as it is."""
    weight: float | None = None
    """How much a feature counts in distances, if not in full."""


class EncodedColumn(Record):
    """How one column becomes features."""

    name: str
    """The column's name, by which new rows are matched."""
    type: FeatureRole
    """How its cells are read. A date becomes days since 1970-01-01."""
    scaled: bool
    """Whether it is a quantity, to which `scale` applies."""
    fill: float = 0.0
    """What stands in for a missing cell, unless the column has indicators."""
    european: bool | None = None
    """Whether `1,234` has a decimal comma, or `01/02/2024` the day first. Null if unknown."""
    categories: Annotated[list[str], Field(max_length=MAX_CATEGORIES)] = Field(default=[])
    """The values that have an indicator."""
    weight: Weight = 1.0
    """How much it counts in distances."""
    order: Annotated[list[str], Field(max_length=MAX_LEVELS)] = Field(default=[])
    """An ordered category's values, which become 1, 2, 3 and so on."""
    unit: Unit | None = None
    """What kind of number it is. Times and durations are in seconds."""
    missing_values: Annotated[list[str | float], Field(max_length=MAX_LEVELS)] = Field(default=[])
    """Cells that stand for a missing value."""

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        listed = self.categories + self.order
        if bool(self.categories) + bool(self.order) != (self.type == "category") or len(self.positions) != len(listed):
            raise ValueError("a category column, and no other, lists its categories, each once")
        return self

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each category's place among the indicators or in the order, by its key."""
        return {category_key(category): position for position, category in enumerate(self.categories + self.order)}

    @cached_property
    def features(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories] or [self.name]


def feature_spans(columns: Sequence[EncodedColumn]) -> list[slice]:
    """Where each column's features lie in a row."""
    return [slice(*ends) for ends in pairwise(accumulate((len(column.features) for column in columns), initial=0))]


class Donors(Record):
    """The means of small groups of training rows. A row takes its missing cells from the nearest."""

    means: Annotated[list[list[float]], Field(min_length=1)]
    """One row of features for each group, the largest first."""
    factors: list[Annotated[float, Field(ge=0)]]
    """What each coordinate is multiplied by to find the nearest."""


class Encoding(Record):
    """How raw rows become the features and coordinates that a model was fitted on."""

    kind: Literal["table", "matrix"]
    """What the training rows were."""
    width: Annotated[int, Field(ge=1)]
    """The number of features."""
    missing: Missing
    """What is done with missing cells."""
    columns: Annotated[list[EncodedColumn], Field(max_length=MAX_COLUMNS)] = Field(default=[])
    """A table's feature columns, in order."""
    id_column: str | None = None
    """The column whose cells come back as `ids`."""
    fills: list[float] = Field(default=[])
    """What stands in for a missing cell in each column of a matrix."""
    donors: Donors | None = None
    """Where `similar` finds its values."""
    logarithms: list[Logarithm] = Field(default=[])
    """The features that are taken by their logarithm."""
    circles: list[Circle] = Field(default=[])
    """The features that repeat."""
    globes: list[Globe] = Field(default=[])
    """The pairs of features that are places."""
    pattern: Pattern | None = None
    """Present under the correlation metric."""
    in_km: bool = False
    """True under the haversine metric."""

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        filled = self.kind == "matrix" and self.missing in FILLING
        if sum(len(column.features) for column in self.columns) != (self.width if self.kind == "table" else 0):
            raise ValueError("a table's `columns` must give `width` features, and a matrix has none")
        if len(self.fills) != (self.width if filled else 0):
            raise ValueError("a matrix that is filled has `width` fills, and nothing else has any")
        changed = [log.feature for log in self.logarithms]
        changed += [feature for shape, _ in self.shapes for feature in shape.features]
        if len(set(changed)) < len(changed) or max(changed, default=0) >= self.width:
            raise ValueError("each logarithm, circle and globe needs features of its own")
        if any(log.shift + log.floor <= 0 for log in self.logarithms):
            raise ValueError("a logarithm needs a shift or a floor above 0")
        donors = self.donors
        if donors and ({*map(len, donors.means)}, len(donors.factors)) != ({self.width}, self.dimensions):
            raise ValueError("`donors` need a mean for each feature, and a factor for each coordinate")
        return self

    def with_(self, **changes: Any) -> Self:
        """A changed copy. `model_copy` would keep the cached properties."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    @cached_property
    def features(self) -> list[str]:
        """The features' names. Those of a matrix are x0, x1 and so on."""
        names = [feature for column in self.columns for feature in column.features]
        return names or [f"x{position}" for position in range(self.width)]

    @cached_property
    def owners(self) -> list[EncodedColumn]:
        """The column of each feature. A matrix's are plain numbers."""
        owners = [column for column in self.columns for _ in column.features]
        return owners or [EncodedColumn(name=name, type="number", scaled=True) for name in self.features]

    @property
    def dimensions(self) -> int:
        """The number of coordinates, which are what the engine clusters."""
        return self.width + len(self.circles) + len(self.globes)

    @property
    def metric(self) -> str | None:
        """The request's metric, where it is one of the engine's on these coordinates."""
        return "correlation" if self.pattern else "haversine" if self.in_km else None

    @property
    def is_transformed(self) -> bool:
        return bool(self.logarithms or self.circles or self.globes or self.pattern)

    @property
    def shapes(self) -> list[tuple[Circle | Globe, list[int]]]:
        """Each circle and globe, with the positions of its coordinates."""
        shapes: list[Circle | Globe] = [*self.circles, *self.globes]
        return [(shape, [*shape.features, extra]) for extra, shape in enumerate(shapes, self.width)]

    @cached_property
    def sources(self) -> list[int]:
        """The feature that each coordinate comes from."""
        return [*range(self.width), *(shape.features[-1] for shape, _ in self.shapes)]

    @property
    def scaled_columns(self) -> Mask | None:
        """Which coordinates the engine scales; None for all. A circle or globe would lose its shape."""
        flags = [column.scaled for column in self.columns for _ in column.features] or [True] * self.width
        mask = np.array(flags)[self.sources]
        for _, places in self.shapes:
            mask[places] = False
        return None if mask.all() else mask

    @property
    def column_weights(self) -> Values | None:
        """How much each coordinate counts. None if all count in full."""
        weights = [column.weight for column in self.columns for _ in column.features]
        return None if set(weights) <= {1} else np.array(weights)[self.sources]

    def coordinates(self, features: Matrix) -> Matrix:
        """Points in the data's own units, as the engine sees them. NaN stays NaN."""
        if not self.is_transformed:
            return features
        dtype = np.float32 if features.dtype == np.float32 and not self.shapes else np.float64
        result, logarithms = np.empty((len(features), self.dimensions), dtype), self._logarithms()
        for rows in row_blocks(features):
            block: Matrix = features[rows].astype(dtype, copy=False)
            result[rows, : self.width] = logarithms.apply(block)
            for shape, places in self.shapes:
                result[rows, places] = shape.apply(block[:, shape.features])
            if self.pattern:
                result[rows] = self.pattern.apply(result[rows])
        return result

    def restore(self, coordinates: Matrix) -> Matrix:
        """The inverse of `coordinates`. A point inside a circle or globe gives the nearest point on it."""
        if not self.is_transformed:
            return coordinates
        coordinates = self.pattern.restore(coordinates) if self.pattern else coordinates
        features = self._logarithms().restore(coordinates[:, : self.width])
        for shape, places in self.shapes:
            features[:, shape.features] = shape.restore(coordinates[:, places])
        return features

    @cached_property
    def logarithm_of(self) -> "dict[str, engine.Logarithms]":
        """By the feature's name, each for a matrix of that feature alone."""
        return {
            self.features[log.feature]: engine.Logarithms(np.array([0]), np.array([log.shift]), np.array([log.floor]))
            for log in self.logarithms
        }

    def _logarithms(self) -> "engine.Logarithms":
        rows = [(log.feature, log.shift, log.floor) for log in self.logarithms]
        columns, shifts, floors = np.reshape(rows, (-1, 3)).T
        return engine.Logarithms(columns.astype(np.int64), shifts, floors)


class Cells(NamedTuple):
    """One column over the kept rows, as the user gave it."""

    column: EncodedColumn
    values: NDArray[Any]
    """Numbers, or a category's places among the `levels`, with -1 for a value too rare to be among them."""
    others: tuple[str, ...] = ()
    """A category's commonest values that have no indicator."""
    filled: Mask | None = None
    period: float | None = None
    start: float = 0.0
    """Values with a period are given from here."""

    @property
    def levels(self) -> list[str]:
        """Empty for a number or a date."""
        column = self.column
        return [*column.categories, *self.others] or column.order or ([] if column.scaled else ["no", "yes"])

    def at(self, rows: Integers) -> Values:
        """These rows' numbers or places among the `levels`, with NaN for missing cells."""
        values = self.values[rows].astype(np.float64, copy=False)
        if self.filled is not None:
            values[self.filled[rows]] = np.nan
        if self.levels and not self.column.categories:  # A model takes any number in place of a level.
            values = (values.round() - bool(self.column.order)).clip(0, len(self.levels) - 1)
        return values


@dataclass(frozen=True)
class Encoded:
    """Rows as features and coordinates. The arrays hold the kept rows; `ids` and `truth` cover all `count` rows."""

    matrix: Matrix
    """The coordinates."""
    count: int
    encoding: Encoding
    kept: Mask | None = None
    ids: list[str | None] | None = None
    truth: list[str | int | None] | None = None
    roles: tuple[ColumnRole, ...] = ()
    warnings: tuple[Notice, ...] = ()
    filled: Mask | None = None
    """The cells of `matrix` that were missing. None if there are none."""
    untransformed: Matrix | None = None
    """The features, if they are not `matrix` itself."""
    categories: tuple[Cells, ...] = ()
    """The columns that became indicators, which tell nothing of their rarer values."""
    described: tuple[Cells, ...] = ()
    """The columns that profiles report, though they are no features."""

    @property
    def values(self) -> Matrix:
        """The features, in the data's own units."""
        return self.matrix if self.untransformed is None else self.untransformed

    @property
    def cells(self) -> list[Cells]:
        """The feature columns, without a copy."""
        encoding, categories = self.encoding, {own.column.name: own for own in self.categories}
        periods = {circle.feature: (circle.period, circle.start) for circle in encoding.circles}
        cells = {}
        for feature, column in enumerate(encoding.owners):
            filled = None if self.filled is None else self.filled[:, feature]
            # A date that is wrapped into its period would read as one in January 1970.
            turn = periods.get(feature) if column.type != "date" else None
            plain = Cells(column, self.values[:, feature], (), filled, *turn or (None, 0.0))
            cells[column.name] = categories.get(column.name, plain)
        for globe in encoding.globes:
            name = encoding.features[globe.longitude]
            cells[name] = cells[name]._replace(period=360.0, start=globe.start)
        return list(cells.values())
