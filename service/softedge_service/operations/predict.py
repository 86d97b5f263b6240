"""The route that assigns new rows with a stored model."""

from dataclasses import replace

import softedge_engine as engine
from softedge_engine.specs import PER_ROW
from softedge_service.errors import InvalidInput
from softedge_service.operations import examples, memory
from softedge_service.operations.assignments import Wanted
from softedge_service.operations.inputs import reading_for
from softedge_service.operations.operation import route
from softedge_service.operations.replies import PER_ROW_WRITERS, rows_reply
from softedge_service.schemas.clusterings import PredictReply, PredictRequest
from softedge_service.storage.workspace import Workspace


@route(
    "/models/{name}/predict",
    "Assign new rows",
    examples=examples.PREDICT,
    memory=memory.of_prediction,
    writers=PER_ROW_WRITERS,
    reads_npy=True,
)
def predict(request: PredictRequest, workspace: Workspace) -> PredictReply:
    """Takes raw rows, and prepares them as the fit did.

    Training rows get exactly their fitted results, except from a model of prototypes (HDBSCAN, spectral), which comes
    close. A fit with `save_as` stores a model, and `iris-example` is built in.
    """
    model = workspace.models.load(request.name)
    offered, explains = model.for_engine.outputs, bool(model.usual and model.encoding.columns)
    wanted = Wanted.of(request.outputs, workspace.settings, offered, reasons=explains)
    if wanted.reasons and "outliers" in offered and not model.usual:
        message = "This model does not know what is usual in its clusters. Fit it again with `outlier_reasons`."
        raise InvalidInput(message, "outputs")
    with reading_for(request, workspace, request.name) as rows:
        matrix, k = rows.encoded.matrix, len(model.centers)
        # If every row is dropped, the model's own centres give the arrays their shape.
        assigned = rows.placed if len(matrix) else model.engine_centers
        found = engine.predict(model.for_engine, assigned, wanted.of_engine, rows.encoded.filled)
    if not len(matrix):
        found = replace(found, **{name: array[:0] for name in PER_ROW if (array := getattr(found, name)) is not None})
    return rows_reply(
        PredictReply,
        rows,
        {"outputs": wanted.names(found)},
        found.warnings,
        algorithm=model.algorithm,
        revision=workspace.models.revision(request.name),
        k=k,
        row_count=len(found.labels),
        outlier_count=int((found.labels < 0).sum()),
        **wanted.fields(rows, found, model.engine_centers, rows.explainer(found.labels, k), model.usual),
    )
