"""The fields that bring rows to a route, and those that every reply about rows has."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Data
from softedge_service.schemas.base import Name, Reply, Request
from softedge_service.tables import ColumnRole, Missing

Scale = Literal["none", "standard", "robust", "minmax"]
Metric = Literal["euclidean", "cosine", "manhattan", "correlation", "haversine"]
ENGINE_METRIC = {"correlation": "cosine", "haversine": "euclidean"}
"""These metrics are the engine's own on other coordinates: rows less their mean, and points on a globe."""


class SourceRequest(Request):
    data: Data | None = None
    """The rows: a matrix (arrays of numbers), a flat array of numbers (one feature), or a table (objects)."""
    dataset: Name | None = None
    """A stored dataset, in place of `data`. `iris`, `wine`, `wisconsin` and `diamond` are built in."""
    id_column: str | None = None
    """The table column that names the rows. It comes back as `ids`. Recognised when not given."""
    truth_column: str | None = None
    """The table column that holds each row's true class. It is never a feature."""
    missing: Missing | None = None
    """What to do about empty cells. Default: `median` for tables, `reject` for matrices. A dropped row
    keeps its place in the reply, with a null label."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.data is None and self.dataset is None:
            raise InvalidInput("Send the rows in `data`, or name a stored `dataset`.", "data")
        if self.data is not None and self.dataset is not None:
            raise InvalidInput("Send `data` or `dataset`, not both.", "dataset")
        return self


class RowsRequest(SourceRequest):
    columns: Annotated[list[str], Field(min_length=1, fail_fast=True)] | None = None
    """The table columns to use as features. Default: all usable ones."""
    scale: Scale | None = None
    """How to put numbers and dates on one scale. Default: `standard` for tables; `none` for matrices,
    `.npy` files, the cosine metric and `diamond`."""


class ResultWarning(Reply):
    """Something about the result that the caller should know."""

    code: str
    """A fixed name to test for, such as `not_converged`, `centers_collapsed` or `uneven_scales`."""
    message: str
    """What happened, and what to do about it."""


class ResultReply(Reply):
    parameters: dict[str, Any]
    """Every value used, with the automatic ones resolved."""
    warnings: list[ResultWarning]
    """What the caller should know about this result."""


class RowsReply(ResultReply):
    ids: list[str | None] | None = None
    """Each row's id, as the text it came as, if the table has an id column."""
    features: list[str] | None = None
    """A table's features, in the order of the columns of `centers`."""
    column_roles: list[ColumnRole] | None = None
    """What became of each column of a table, and why."""
