"""The routes that fit a model, one for each of the engine's algorithms."""

from functools import partial
from typing import Any

import softedge_engine as engine
from softedge_service import tables
from softedge_service.operations import memory
from softedge_service.operations.assignments import Wanted, centers_note
from softedge_service.operations.far_rows import far_rows_notices
from softedge_service.operations.inputs import reading
from softedge_service.operations.matching import earlier_centers, match_report
from softedge_service.operations.operation import Operation
from softedge_service.operations.replies import PER_ROW_WRITERS, rows_reply
from softedge_service.operations.sweeps import range_tried, with_dropped
from softedge_service.schemas.algorithms import REPLIES, REQUESTS
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.fits import FitRequest
from softedge_service.schemas.model import ModelDocument
from softedge_service.storage.workspace import Workspace

_HEADLINE = "dbkifcm"
"""It comes first in Swagger UI."""


def fit(algorithm: "engine.Algorithm", request: FitRequest, workspace: Workspace) -> FitReply:
    options = {name: getattr(request, name) for name in algorithm.options.model_fields}
    with reading(request, workspace, request.metric) as rows, engine.stage("fitting", 0, 0.95):
        points = rows.points(request.weights)
        options |= {"init": rows.locate(options["init"], "init")} if "init" in options else {}
        earlier = None if request.match_model is None else workspace.models.load(request.match_model)
        match = None if earlier is None else earlier_centers(earlier, rows.encoded, points.space)
        table = bool(rows.encoded.roles)
        wanted = Wanted.of(request.outputs, workspace.settings, algorithm.outputs, profiles=table, reasons=table)
        found = engine.fit(
            algorithm.name,
            points,
            request.k,
            k_range=request.k_range,
            stability=request.stability,
            outputs=wanted.of_engine,
            match=match,
            **options,
        )
        far = () if "outliers" in algorithm.outputs else far_rows_notices(rows, points, found.labels)
    matches, mismatch = (None, []) if match is None else match_report(points, found, match)
    explainer = rows.explainer(found.labels, found.k, request.weights)
    result = rows_reply(
        REPLIES[algorithm.name],
        rows,
        _parameters(request, found) | range_tried(found.k_selection) | {"outputs": wanted.names(found)},
        (*found.warnings, *mismatch, *far),
        algorithm=found.algorithm,
        k=found.k,
        centers=rows.restore(found.centers),
        centers_note=centers_note(found.model, rows.encoded) if wanted.profiles else None,
        sizes=found.sizes,
        sse=found.sse,
        k_selection=found.k_selection and with_dropped(found.k_selection, rows),
        match=matches,
        stability=found.stability,
        **dict(found.results),
        **wanted.fields(rows, found, found.centers, explainer),
    )
    if request.save_as is not None:
        usual = explainer.usual_to_store if (table or wanted.reasons) and "outliers" in found.model.outputs else None
        baseline = engine.baseline(found, points, partial(tables.watched_values, rows.encoded))
        document = ModelDocument.of(found, rows.encoded.encoding, rows.parameters["scale"], usual, baseline)
        # The last chance to stop: a cancelled fit must store nothing.
        engine.report()
        workspace.models.save(request.save_as, document)
    return result


def _parameters(request: FitRequest, found: "engine.Fit") -> dict[str, Any]:
    """The engine's parameters as fields of a request, so that a caller can send them back."""
    as_given = "init", "stability", "save_as", "match_model", "keep_columns"
    return dict(found.parameters) | {name: value for name, value in request if name in as_given}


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
