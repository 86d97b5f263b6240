"""From a request's `data` or `dataset` to features in a scaled space, the same way on every route."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

import softedge_engine as engine
from softedge_engine import Blocks
from softedge_service import tables
from softedge_service.errors import InvalidInput
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.base import shortened
from softedge_service.schemas.model import ModelDocument
from softedge_service.schemas.rows import ENGINE_METRIC, RowsRequest, SourceRequest
from softedge_service.schemas.scores import SpaceRequest
from softedge_service.storage.workspace import Workspace

PerRow = TypeVar("PerRow", Array, Array | None)
Given = TypeVar("Given", bound=Array | str | None)

_MISSING_CELL = "Row {row}, column {column} is null or NaN. Fill it, or set `missing` to median, mean or drop."


@dataclass(frozen=True)
class Input:
    """A request's rows as features. Rows with a missing cell may be dropped: the engine sees only those kept."""

    encoded: tables.Encoded
    placed: Array | Blocks
    """The features for the engine: the matrix itself, or its blocks on the Dask workers."""
    options: dict[str, Any]
    """The keywords of the engine's `prepare`."""
    parameters: dict[str, Any]
    """The values used, for the reply."""
    model: ModelDocument | None = None

    @property
    def precomputed(self) -> bool:
        return bool(self.parameters["metric"] == "precomputed")

    @property
    def dropped(self) -> int:
        return self.encoded.count - len(self.encoded.matrix)

    def require_some(self) -> None:
        if not len(self.encoded.matrix):
            raise InvalidInput("Every row has a missing cell, so dropping them leaves none.", "missing")

    def kept(self, values: PerRow, field: str) -> PerRow:
        """Of a request's array with an entry for each row, the entries of the kept rows."""
        if values is None:
            return None
        if len(values) != self.encoded.count:
            counts = f"has {len(values):,} entries, but there are {self.encoded.count:,} rows"
            raise InvalidInput(f"`{field}` {counts}. Give one for each row.", field)
        return values if self.encoded.kept is None else values[self.encoded.kept]

    def numbers(self, kept_rows: Array | int) -> Array:
        """The caller's numbers for rows that the engine counts among the kept ones."""
        return np.asarray(kept_rows if self.encoded.kept is None else np.flatnonzero(self.encoded.kept)[kept_rows])

    def distances(self, found: Array, centers: Array) -> Array:
        """The engine's distances to its `centers`, or under haversine those along the surface to the restored ones."""
        encoding = self.encoded.encoding
        if not encoding.in_km:
            return found
        from scipy.spatial.distance import cdist

        return tables.arc_km(cdist(self.encoded.matrix, encoding.coordinates(encoding.restore(centers))))

    def restore(self, centers: PerRow) -> PerRow:
        """The engine's centres in the data's own units."""
        return None if centers is None else self.encoded.encoding.restore(centers)

    def locate(self, centers: Given, field: str) -> Given:
        """A request's centres, which are in the data's own units, as the engine sees them."""
        encoding = self.encoded.encoding
        if not (isinstance(centers, np.ndarray) and encoding.is_transformed):
            return centers
        if centers.shape[1] != encoding.width:
            counts = f"{centers.shape[1]} features, but the rows have {encoding.width}"
            raise InvalidInput(f"The centres of {field} have {counts}.", field)
        return cast(Given, encoding.coordinates(centers))

    def explainer(self, labels: Array, k: int, weights: Array | None = None) -> tables.Explainer:
        return tables.Explainer(self.encoded, labels, k, self.kept(weights, "weights"), self.placed)

    def points(self, weights: Array | None = None) -> "engine.Points":
        return engine.prepare(
            self.placed, weights=self.kept(weights, "weights"), filled=self.encoded.filled, **self.options
        )

    def points_or_distances(self, weights: Array | None = None) -> "tuple[engine.Points | Array, dict[str, Any]]":
        """For the engine's functions that also take precomputed distances: the rows, and the keywords to go along."""
        if not self.precomputed:
            return self.points(weights), {}
        if weights is not None:
            raise InvalidInput("Precomputed distances take no `weights`. Remove them.", "weights")
        return self.encoded.matrix, {"metric": "precomputed"}


@contextmanager
def reading(request: RowsRequest, workspace: Workspace, metric: str | None) -> Iterator[Input]:
    """The request's rows. Errors raised inside the block name rows and columns as the caller knows them."""
    rows = None
    try:
        if isinstance(request, SpaceRequest) and request.model is not None:
            model = workspace.models.load(request.model)
            _check_agreement(request, model)
            rows = as_the_model_sees(request, workspace, model, request.model)
            rows.require_some()
        else:
            rows = _fitted(request, workspace, metric or "euclidean")
        yield rows
    except InvalidInput as error:
        raise in_callers_terms(error, request, rows) from None


@contextmanager
def reading_for(request: SourceRequest, workspace: Workspace, name: str) -> Iterator[Input]:
    """As `reading`, for a request that leaves every choice to a stored model. All its rows may be dropped."""
    rows = None
    try:
        yield (rows := as_the_model_sees(request, workspace, workspace.models.load(name), name))
    except InvalidInput as error:
        raise in_callers_terms(error, request, rows) from None


def as_the_model_sees(request: SourceRequest, workspace: Workspace, model: ModelDocument, name: str) -> Input:
    truth_column = _truth_column(request)
    missing = request.missing or model.encoding.missing
    encode = partial(tables.encode, model.encoding, id_column=request.id_column, truth_column=truth_column)
    encoded = _encoded(request, workspace, encode, missing)
    parameters = {"model": name, "metric": model.encoding.metric or model.metric, "scale": model.scale}
    parameters |= _source_parameters(request, encoded, truth_column)
    options = {"space": model.for_engine.space, "metric": model.metric}
    return Input(encoded, workspace.placement.placed(encoded.matrix), options, parameters, model)


def _fitted(request: RowsRequest, workspace: Workspace, metric: str) -> Input:
    scale, missing, truth_column = _given_scale(request, metric), request.missing, _truth_column(request)
    if metric == "precomputed":
        if missing not in (None, "reject"):
            raise InvalidInput("`missing` does not apply to precomputed distances. Remove it.", "missing")
        missing = "reject"
    named = {field: getattr(request, field) for field in ("exclude", "describe", "column_options")}
    encode = partial(
        tables.fit_encoding,
        columns=request.columns,
        id_column=request.id_column,
        truth_column=truth_column,
        scale=scale,
        metric=metric,
        for_new_rows=getattr(request, "save_as", None) is not None,
        **named,
    )
    encoded = _encoded(request, workspace, encode, missing)
    encoding = encoded.encoding
    scale = scale or tables.default_scale(encoding.kind == "table", metric)
    options = {
        "metric": ENGINE_METRIC.get(metric, metric),
        # The encoding has taken the logarithms. A globe has no scaled column, and no column that could dominate.
        "scale": "standard" if scale == "auto" or encoding.in_km else scale,
        "scaled_columns": encoding.scaled_columns,
        "column_weights": encoding.column_weights,
    }
    parameters = {"metric": metric, "scale": scale} | _source_parameters(request, encoded, truth_column)
    if encoding.kind == "table":
        parameters |= dict.fromkeys(named) | request.model_dump(include=set(named), exclude_none=True)
    return Input(encoded, workspace.placement.placed(encoded.matrix), options, parameters)


def _encoded(
    request: SourceRequest,
    workspace: Workspace,
    encode: Callable[..., tables.Encoded],
    missing: tables.Missing | None,
) -> tables.Encoded:
    if request.data is not None:
        return encode(request.data, missing=missing)
    return workspace.placement.encoded(workspace.datasets, request.dataset or "", encode, missing)


def _given_scale(request: RowsRequest, metric: str) -> str | None:
    """None leaves it to the kind of rows."""
    if metric == "precomputed" or metric in ENGINE_METRIC:
        if request.scale not in (None, "none", "auto"):
            raise InvalidInput(f"`scale` does not apply to {metric} distances. Remove it.", "scale")
        return "none"
    built_in = tables.BUILT_IN.get(request.dataset or "")
    return request.scale or ("none" if built_in and built_in.scale == "none" else None)


def _truth_column(request: SourceRequest) -> str | None:
    """A built-in dataset's class is its truth, unless the request has another use for that column."""
    built_in = tables.BUILT_IN.get(request.dataset or "")
    if request.truth_column is not None or built_in is None:
        return request.truth_column
    taken = [request.id_column, *((isinstance(request, RowsRequest) and request.columns) or ())]
    return None if built_in.truth_column in taken else built_in.truth_column


def _source_parameters(request: SourceRequest, encoded: tables.Encoded, truth_column: str | None) -> dict[str, Any]:
    encoding = encoded.encoding
    parameters: dict[str, Any] = {"missing": request.missing or encoding.missing}
    if request.dataset is not None:
        parameters["dataset"] = request.dataset
    if encoding.kind == "table":
        parameters["columns"] = [column.name for column in encoding.columns]
        parameters["id_column"] = None if encoded.ids is None else request.id_column or encoding.id_column
        parameters["truth_column"] = truth_column
    return parameters


def _check_agreement(request: SpaceRequest, model: ModelDocument) -> None:
    columns = [column.name for column in model.encoding.columns]
    fixed = {"scale": model.scale, "metric": model.encoding.metric or model.metric, "columns": columns}
    differing = [field for field, value in fixed.items() if getattr(request, field) not in (None, value)]
    differing += ["exclude"] if set(request.exclude or ()) & set(columns) else []
    for field in differing:
        raise InvalidInput(f"`{field}` is not the model's, and `model` decides it. Remove one of them.", field)


def in_callers_terms(error: InvalidInput, request: SourceRequest, rows: Input | None) -> InvalidInput:
    """The engine counts only the kept rows and knows coordinates by number, and it calls a dataset `data`."""
    message, field, row, column = str(error), error.field or "data", error.row, error.column
    if rows and error.template and row is not None and field not in ("init", "centers", "match"):
        encoded, template = rows.encoded, error.template
        label = column
        if field == "data" and isinstance(column, int):
            label = column = encoded.encoding.sources[column]
            if np.isnan(gaps := encoded.values[row]).any():
                label = column = int(np.isnan(gaps).argmax())
                template = _MISSING_CELL
            if encoded.encoding.kind == "table":
                column = encoded.encoding.features[column]
                label = f"`{shortened(column)}`"
        row = int(rows.numbers(row))
        message = template.format(row=row, column=label)
    field = {"data": "data" if request.dataset is None else "dataset", "match": "match_model"}.get(field, field)
    return InvalidInput(message, field, row, column)
