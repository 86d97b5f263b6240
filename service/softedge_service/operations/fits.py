"""The routes that fit a model, one for each of the engine's algorithms."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import softedge_engine as engine
from softedge_service.errors import InvalidInput
from softedge_service.operations import memory
from softedge_service.operations.assignments import Wanted
from softedge_service.operations.inputs import Input, reading
from softedge_service.operations.operation import Operation
from softedge_service.operations.replies import PER_ROW_WRITERS, rows_reply
from softedge_service.operations.sweeps import Choice
from softedge_service.schemas.algorithms import REPLIES, REQUESTS
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.fits import FitRequest
from softedge_service.schemas.model import ModelDocument

if TYPE_CHECKING:
    from softedge_service.storage.workspace import Workspace

_HEADLINE = "dbkifcm"
"""It comes first in Swagger UI."""
_ROWS_FOR_MEANS = 4096


def fit(algorithm: "engine.Algorithm", request: FitRequest, workspace: "Workspace") -> FitReply:
    options = {name: getattr(request, name) for name in algorithm.options.model_fields}
    with reading(request, workspace, request.metric) as rows, engine.stage("fitting", 0, 0.95):
        points = rows.points(request.weights)
        match = None if request.match_model is None else _centers_to_match(workspace, request.match_model, rows)
        wanted = Wanted.of(request.outputs, workspace.settings, described=bool(rows.encoded.roles))
        found = engine.fit(
            algorithm.name, points, request.k, k_range=request.k_range, outputs=wanted.of_engine, match=match, **options
        )
    choice = Choice.of(found.k_selection, rows) if found.k_selection else Choice(found.k)
    result = rows_reply(
        REPLIES[algorithm.name],
        rows,
        _parameters(request, found) | choice.parameters | {"outputs": wanted.names(found)},
        found.warnings,
        algorithm=found.algorithm,
        k=found.k,
        centers=found.centers,
        sizes=found.sizes,
        sse=found.sse,
        k_selection=choice.selection,
        **dict(found.results),
        **wanted.fields(rows, found, found.k, rows.kept(request.weights, "weights")),
    )
    if request.save_as is not None:
        document = ModelDocument.of(found, rows.encoded.encoding)
        # The last chance to stop: a cancelled fit must store nothing.
        engine.report()
        workspace.models.save(request.save_as, document)
    return result


def _parameters(request: FitRequest, found: "engine.Fit") -> dict[str, Any]:
    """The engine's parameters as fields of a request, so that a caller can send them back."""
    used = dict(found.parameters)
    if rule := used.get("outlier_rule"):
        used["outlier_rule"] = {name: value for name, value in rule.items() if name != "reference_rows"}
    return used | {name: value for name, value in request if name in ("init", "save_as", "match_model")}


def _centers_to_match(workspace: "Workspace", name: str, rows: Input) -> Array:
    """The stored model's centres over the new features, which may have gained, lost or moved some."""
    model, encoding = workspace.models.load(name), rows.encoded.encoding
    if "matrix" in (encoding.kind, model.encoding.kind):
        if encoding.width != model.encoding.width:
            counts = f"{model.encoding.width} features, but the rows have {encoding.width}"
            raise InvalidInput(f"The model in `match_model` has {counts}.", "match_model")
        return model.centers
    earlier = dict(zip(model.encoding.features, model.centers.T, strict=True))
    if earlier.keys().isdisjoint(encoding.features):
        raise InvalidInput("The model in `match_model` has no feature in common with these rows.", "match_model")
    # A feature that the model lacks is the same for all its centres, and so favours none.
    means = rows.encoded.matrix[:_ROWS_FOR_MEANS].mean(axis=0)
    columns = [earlier.get(feature, mean) for feature, mean in zip(encoding.features, means, strict=True)]
    return np.column_stack(np.broadcast_arrays(*columns))


OPERATIONS = tuple(
    Operation(
        path=f"/cluster/{algorithm.name}",
        summary=algorithm.title,
        description=algorithm.description,
        examples=algorithm.examples,
        request=REQUESTS[algorithm.name],
        reply=REPLIES[algorithm.name],
        run=partial(fit, algorithm),
        memory=partial(memory.of_fit, algorithm),
        writers=PER_ROW_WRITERS,
    )
    for algorithm in sorted(engine.registered().values(), key=lambda algorithm: algorithm.name != _HEADLINE)
)
