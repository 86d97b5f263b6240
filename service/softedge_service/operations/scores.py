"""The routes that score a given clustering."""

from typing import Any, cast

import numpy as np

import softedge_engine as engine
from softedge_service import tables
from softedge_service.errors import InvalidInput
from softedge_service.operations import examples, memory
from softedge_service.operations.inputs import Input, reading
from softedge_service.operations.labels import Coded
from softedge_service.operations.operation import route
from softedge_service.operations.predict import predict
from softedge_service.operations.replies import PER_ROW_WRITERS, reply, rows_reply
from softedge_service.schemas import scores
from softedge_service.schemas.arrays import Array, Label
from softedge_service.schemas.base import validate
from softedge_service.schemas.clusterings import PredictRequest
from softedge_service.storage.workspace import Workspace


def labels_of(request: scores.LabelledRequest, rows: Input, centers: Array | None = None) -> Coded:
    """The labels of the kept rows: those sent, or else those that the model predicts."""
    if request.labels is None:
        if rows.model is None:
            raise InvalidInput("Send each row's cluster in `labels`, or a `model` to predict them.", "labels")
        return Coded.of(engine.predict(rows.model.for_engine, rows.placed, (), rows.encoded.filled).labels)
    labels = Coded.of(request.labels)
    if centers is not None and labels.names is not None:
        raise InvalidInput("With `centers`, label j means `centers[j]`, so `labels` must be whole numbers.", "labels")
    return Coded(rows.kept(labels.codes, "labels"), rows.kept(labels.known, "labels"), labels.names)


def silhouette_of(request: scores.SilhouetteRequest, workspace: Workspace) -> "tuple[Input, Coded, engine.Silhouette]":
    with reading(request, workspace, request.metric) as rows:
        labels = labels_of(request, rows)
        source, options = rows.points_or_distances(request.weights)
        found = engine.silhouette(source, labels.codes, sample_size=request.sample_size, seed=request.seed, **options)
    return rows, labels, found


@route(
    "/evaluate/silhouette", "Silhouette", examples=examples.SILHOUETTE, memory=memory.of_score, writers=PER_ROW_WRITERS
)
def silhouette(request: scores.SilhouetteRequest, workspace: Workspace) -> scores.SilhouetteReply:
    """How much nearer each row is to its own cluster than to the next.

    Exact, unless `sample_size` is given. Send the rows and options of the fit, or its `model`, so that the score is
    taken in the fit's space.
    """
    rows, labels, found = silhouette_of(request, workspace)
    return rows_reply(
        scores.SilhouetteReply,
        rows,
        {"sample_size": found.sample_size, "seed": request.seed},
        found.warnings,
        {"samples": found.samples},
        score=found.score,
        sampled=found.sample_size is not None,
        **_by_cluster(found, labels, rows),
    )


@route("/evaluate/sse", "Sum of squared errors", examples=examples.SSE, memory=memory.of_score)
def sse(request: scores.SseRequest, workspace: Workspace) -> scores.SseReply:
    """Given a fit's rows, options, `labels` and `centers`, this equals the fit's `sse`.

    With places or times of day, send its `model` in place of the last three.
    """
    with reading(request, workspace, request.metric) as rows:
        labels, centers = labels_of(request, rows, request.centers), centers_of(request, request.centers, rows)
        found = engine.sse(rows.points(request.weights), labels.codes, centers)
    parameters = {"centers": _origin(centers)}
    return rows_reply(scores.SseReply, rows, parameters, (), sse=found.sse, **_by_cluster(found, labels, rows))


def centers_of(request: scores.LabelledRequest, sent: Array | None, rows: Input) -> Array | None:
    """Labels that a model predicts belong to its centres. Labels that were sent need not."""
    if sent is None and request.labels is None and rows.model:
        return rows.model.engine_centers
    return rows.locate(sent, "centers")


def _origin(centers: Array | None) -> str:
    return "means" if centers is None else "given"


def _by_cluster(found: "engine.Silhouette | engine.SquaredError", labels: Coded, rows: Input) -> dict[str, Any]:
    return {
        "clusters": labels.named(found.clusters),
        "sizes": found.sizes,
        "per_cluster": found.per_cluster,
        "excluded": found.excluded + rows.dropped,
    }


@route("/evaluate/validity", "Validity indices", examples=examples.VALIDITY, memory=memory.of_score)
def validity(request: scores.ValidityRequest, workspace: Workspace) -> scores.ValidityReply:
    """Crisp indices from `labels`, and the fuzzy ones too from `memberships`.

    For long or curved clusters read `dbcv`, since the others favour round ones.
    """
    with reading(request, workspace, request.metric) as rows:
        fuzziness = getattr(rows.model, "fuzziness", None)
        fuzzifier = request.fuzzifier or (fuzziness.fuzzifier if fuzziness else 2.0)
        memberships, labels = rows.kept(request.memberships, "memberships"), None
        centers = rows.locate(request.centers, "centers")
        if memberships is None or request.labels is not None:
            labels, centers = labels_of(request, rows, centers).codes, centers_of(request, request.centers, rows)
        model = rows.model.for_engine if rows.model else None
        if memberships is None and request.labels is None and model and "memberships" in model.outputs:
            memberships = engine.predict(model, rows.placed, ["memberships"], rows.encoded.filled).memberships
        points = rows.points(request.weights)
        found = engine.validity(points, labels, memberships=memberships, centers=centers, fuzzifier=fuzzifier)
    parameters = {} if memberships is None else {"fuzzifier": fuzzifier, "centers": _origin(centers)}
    fields: dict[str, Any] = vars(found) | {"excluded": found.excluded + rows.dropped}
    return rows_reply(scores.ValidityReply, rows, parameters, fields.pop("warnings"), **fields)


def _prediction(request: scores.AccuracyRequest) -> PredictRequest:
    return validate(PredictRequest, {"name": request.model, "dataset": request.dataset, "outputs": ["labels"]})


def _accuracy_memory(request: scores.AccuracyRequest, workspace: Workspace) -> int:
    predicting = 0 if request.model is None else memory.of_prediction(_prediction(request), workspace)
    return predicting + memory.of_accuracy(request, workspace)


@route("/evaluate/accuracy", "Agreement with the truth", examples=examples.ACCURACY, memory=_accuracy_memory)
def accuracy(request: scores.AccuracyRequest, workspace: Workspace) -> scores.AccuracyReply:
    """Matches clusters to classes one to one, in the way that gets the most rows right."""
    parameters, classes = _stored_truth(request, workspace) if request.truth is None else ({}, request.truth)
    given = request.labels
    if given is None:
        given = cast(Array, predict.run(_prediction(request), workspace).labels).tolist()
        parameters["model"] = request.model
    if len(classes) != len(given):
        counts = f"has {len(given):,} entries, but the truth has {len(classes):,}"
        raise InvalidInput(f"`labels` {counts}. Give one for each row.", "labels")
    labels, truth = Coded.of(given), Coded.of(classes)
    known = labels.known & truth.known
    if not known.any():
        raise InvalidInput("Every row has null as its label or its truth, so none can be scored.", "labels")
    found = engine.accuracy(labels.codes[known], truth.codes[known])
    fields: dict[str, Any] = vars(found) | {
        "mapping": {str(labels.name(cluster)): truth.name(match) for cluster, match in found.mapping.items()},
        "classes": truth.named(found.classes),
        "clusters": labels.named(found.clusters),
        "excluded": found.excluded + int(np.count_nonzero(~known)),
    }
    return reply(scores.AccuracyReply, fields.pop("warnings"), parameters=parameters, **fields)


def _stored_truth(request: scores.AccuracyRequest, workspace: Workspace) -> tuple[dict[str, Any], list[Label]]:
    name = request.dataset or ""
    table = workspace.datasets.load(name)
    column = request.truth_column or workspace.datasets.describe(name).truth_column
    if column is None or not isinstance(table, tables.Table):
        raise InvalidInput("`dataset` must be a table, and `truth_column` the name of a column.", "truth_column")
    classes = tables.truth_labels(table, table.find(column, "truth_column"))
    return {"dataset": name, "truth_column": column}, classes or []


OPERATIONS = (silhouette, sse, accuracy, validity)
