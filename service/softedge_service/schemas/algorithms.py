"""Each algorithm's request and reply, made from its record in the engine."""

from typing import Annotated, Any, Literal, cast

from pydantic import Field

import softedge_engine as engine
from softedge_engine.specs import K, Options
from softedge_service.schemas.base import combined
from softedge_service.schemas.clusterings import FitReply
from softedge_service.schemas.fits import FitRequest, Outputs
from softedge_service.schemas.rows import ENGINE_METRIC, METRICS_HELP

_K = Annotated[K, Field(description='The number of clusters, or "auto" to have it chosen.')]
_OPTIONAL_K = Annotated[K | None, Field(description="The number of clusters. Left out, the algorithm finds it.")]
_METRIC = Field(description=f"How distance is measured. {METRICS_HELP}")


def _schema(algorithm: "engine.Algorithm", suffix: str, bases: Any, **fields: Any) -> Any:
    stem = algorithm.class_name.capitalize() if algorithm.class_name.isupper() else algorithm.class_name
    schema = combined(stem + suffix, bases, algorithm.title, __name__, **fields)
    # Requests and replies travel between processes, and pickle finds a class by its name.
    globals()[schema.__name__] = schema
    return schema


def _request(algorithm: "engine.Algorithm") -> type[FitRequest]:
    literal: Any = Literal
    outputs: Any = Outputs
    metrics = (*algorithm.metrics, *(name for name, own in ENGINE_METRIC.items() if own in algorithm.metrics))
    schema = _schema(
        algorithm,
        "Request",
        (algorithm.options, FitRequest) if algorithm.options is not Options else (FitRequest,),
        k=(_OPTIONAL_K, None) if algorithm.finds_k else (_K, ...),
        metric=(Annotated[literal[metrics], _METRIC], algorithm.metrics[0]),
        outputs=(outputs[literal[(*algorithm.outputs, "profiles", "outlier_reasons")]], None),
    )
    return cast(type[FitRequest], schema)


REQUESTS = {name: _request(algorithm) for name, algorithm in engine.registered().items()}
REPLIES: dict[str, type[FitReply]] = {
    name: _schema(algorithm, "Reply", (algorithm.results, FitReply)) for name, algorithm in engine.registered().items()
}
