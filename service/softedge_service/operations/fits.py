"""The routes that fit centres."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import softedge_engine as engine
from softedge_service.errors import InvalidInput
from softedge_service.operations import examples, memory
from softedge_service.operations.assignments import Wanted
from softedge_service.operations.inputs import Input, reading
from softedge_service.operations.operation import Operation
from softedge_service.operations.replies import PER_ROW_WRITERS, rows_reply
from softedge_service.operations.sweeps import Choice
from softedge_service.schemas import fits
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.model import ModelDocument

if TYPE_CHECKING:
    from softedge_service.storage.workspace import Workspace

_ROWS_FOR_MEANS = 4096


def fit(algorithm: str, request: fits.FitRequest, workspace: "Workspace") -> FitReply:
    options = _engine_options(request)
    with reading(request, workspace, request.metric) as rows:
        points = rows.points(request.weights)
        match = None if request.match_model is None else _centers_to_match(workspace, request.match_model, rows)
        if request.k == "auto":
            with engine.stage("choosing k", 0, 0.7):
                choice = Choice.of(engine.choose_k(points, request.k_range, algorithm=algorithm, **options), rows)
        else:
            choice = Choice(request.k)
        most = workspace.settings.max_default_memberships
        wanted = Wanted.of(request.outputs, algorithm, points.count * choice.k, most)
        wanted = wanted.with_profiles() if rows.encoded.roles else wanted
        with engine.stage("fitting", 0.7 if request.k == "auto" else 0, 0.95):
            found = engine.CENTER_FITS[algorithm](points, choice.k, outputs=wanted.of_engine, match=match, **options)
    result = rows_reply(
        FitReply,
        rows,
        _parameters(request, found) | choice.parameters | {"outputs": wanted.names},
        (*choice.notices, *found.warnings, *wanted.notices),
        algorithm=algorithm,
        k=found.k,
        centers=found.centers,
        sizes=found.sizes,
        objective=found.objective,
        sse=found.sse,
        iterations=found.iterations,
        converged=found.converged,
        k_selection=choice.selection,
        **wanted.fields(rows, found, found.k, rows.kept(request.weights, "weights")),
    )
    if request.save_as is not None:
        document = ModelDocument.of(found, rows.encoded.encoding)
        # The last chance to stop: a cancelled fit must store nothing.
        engine.report()
        workspace.models.save(request.save_as, document)
    return result


def _parameters(request: fits.FitRequest, found: "engine.Fit") -> dict[str, Any]:
    """The engine's parameters as fields of a request, so that a caller can send them back."""
    used = dict(found.parameters)
    if rule := used.get("outlier_rule"):
        used["outlier_rule"] = {name: value for name, value in rule.items() if name != "reference_rows"}
    return used | {"init": request.init, "save_as": request.save_as, "match_model": request.match_model}


def _engine_options(request: fits.FitRequest) -> dict[str, Any]:
    if request.k == "auto" and not isinstance(request.init, str):
        raise InvalidInput('Centres in `init` fix the number of clusters. Give that as `k`, not "auto".', "init")
    plain = ("init", "seed", "restarts", "max_iterations", "tolerance", "fuzzifier", "alpha", "center_update")
    options = {name: value for name, value in vars(request).items() if name in plain}
    if isinstance(request, fits.KernelRequest):
        options["kernel"] = engine.Kernel(**vars(request.kernel))
    if isinstance(request, fits.DofcmRequest):
        options["outlier_rule"] = engine.DensityRule(**vars(request.outlier_rule))
    if isinstance(request, fits.DbkifcmRequest):
        options["outlier_rule"] = engine.DistanceRule(**vars(request.outlier_rule))
    return options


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


def _operation(
    algorithm: str, request: type[fits.FitRequest], summary: str, description: str
) -> Operation[Any, FitReply]:
    return Operation(
        path=f"/cluster/{algorithm}",
        summary=summary,
        description=description,
        examples=examples.FITS[algorithm],
        request=request,
        reply=FitReply,
        run=partial(fit, algorithm),
        memory=partial(memory.of_fit, algorithm),
        writers=PER_ROW_WRITERS,
    )


OPERATIONS = (
    _operation(
        "dbkifcm",
        fits.DbkifcmRequest,
        "DBKIFCM: fuzzy clusters, with outliers flagged",
        "Flags the rows that have too few neighbours, then fits KIFCM to the rest, so no outlier moves a centre. "
        "It needs only the rows and `k`. Start here if the data may be dirty.",
    ),
    _operation(
        "kmeans",
        fits.KMeansRequest,
        "k-means",
        "Gives each row to its nearest mean. The quickest choice for clean data.",
    ),
    _operation(
        "kmedians",
        fits.KMediansRequest,
        "k-medians",
        "Like k-means, with Manhattan distances and medians, which extreme values move less.",
    ),
    _operation(
        "fcm",
        fits.FcmRequest,
        "Fuzzy c-means",
        "Gives each row a membership in every cluster, so rows between clusters show as such.",
    ),
    _operation(
        "ifcm",
        fits.IfcmRequest,
        "Intuitionistic fuzzy c-means",
        "Fuzzy c-means with a degree of hesitation about each membership.",
    ),
    _operation(
        "kifcm",
        fits.KifcmRequest,
        "Kernel intuitionistic fuzzy c-means",
        "IFCM with a radial basis kernel in place of the squared distance.",
    ),
    _operation(
        "dofcm",
        fits.DofcmRequest,
        "Density-oriented fuzzy c-means",
        "Flags the rows of low relative density, then fits fuzzy c-means to the rest.",
    ),
)
