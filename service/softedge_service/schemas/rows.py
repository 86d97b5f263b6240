"""The fields that bring rows to a route, and those that every reply about rows has."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Data
from softedge_service.schemas.base import Name, Reply, Request
from softedge_service.tables import ColumnOptions, ColumnRole, Missing

Scale = Literal["none", "auto", "standard", "robust", "minmax"]
Metric = Literal["euclidean", "cosine", "manhattan", "correlation", "haversine"]
ENGINE_METRIC = {"correlation": "cosine", "haversine": "euclidean"}
"""These metrics are the engine's own on other coordinates: rows less their mean, and points on a globe."""
METRICS_HELP = (
    "`cosine` compares directions, as suits embeddings, and `correlation` patterns, whatever their level and size. "
    "`haversine` takes a latitude and a longitude in degrees, and measures in km."
)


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
    """What to do about empty cells. `similar` fills them from the most similar rows, and is the default for tables,
    or `median` if a `scale` other than `auto` is given. For matrices it is `reject`. A dropped row keeps
    its place in the reply, with a null label."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self._check_source()
        return self

    def _check_source(self) -> None:
        if self.data is None and self.dataset is None:
            raise InvalidInput("Send the rows in `data`, or name a stored `dataset`.", "data")
        if self.data is not None and self.dataset is not None:
            raise InvalidInput("Send `data` or `dataset`, not both.", "dataset")


class RowsRequest(SourceRequest):
    columns: Annotated[list[str], Field(min_length=1, fail_fast=True)] | None = None
    """The table columns to use as features. Default: all usable ones."""
    exclude: Annotated[list[str], Field(fail_fast=True)] | None = None
    """The table columns to leave out."""
    describe: Annotated[list[str], Field(fail_fast=True)] | None = None
    """The table columns that profiles report but that are no features, such as revenue or churn."""
    column_options: dict[str, ColumnOptions] | None = None
    """How to treat single columns of a table, by name. Where a `model` is given, its own treatment stands."""
    scale: Scale | None = None
    """How to put numbers and dates on one scale. `auto`, the default for tables, takes the logarithm of each
    long-tailed column before `standard`, and treats a table's orders, places, times and unrelated columns as such.
    The default is `none` for matrices, `.npy` files, `diamond`, and the metrics cosine, correlation and haversine."""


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
