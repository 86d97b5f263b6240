"""The routes that run many fits: a sweep of k, and a comparison of algorithms."""

from typing import Any, NamedTuple

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import Notice
from softedge_service.errors import InvalidInput
from softedge_service.operations import examples, memory
from softedge_service.operations.inputs import Input, reading
from softedge_service.operations.labels import Coded
from softedge_service.operations.operation import Operation
from softedge_service.operations.replies import rows_reply
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.selection import CompareReply, CompareRequest, ElbowReply, ElbowRequest
from softedge_service.storage.workspace import Workspace


class Choice(NamedTuple):
    """A number of clusters and, if it was chosen automatically, what a reply says about that."""

    k: int
    selection: dict[str, Any] | None = None
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(cls, sweep: "engine.Sweep", rows: Input) -> "Choice":
        selection = {
            "recommended_k": sweep.recommended_k,
            "reason": sweep.reason,
            "candidates": [found._asdict() | {"sizes": list(found.sizes)} for found in sweep.candidates],
            "has_clusters": sweep.has_clusters,
            "elbow": sweep.elbow,
            "curve": [point._asdict() for point in sweep.curve],
            "excluded": sweep.excluded + rows.dropped,
            "sample_size": sweep.sample_size,
        }
        return cls(sweep.recommended_k, selection, sweep.warnings)

    @property
    def parameters(self) -> dict[str, Any]:
        curve = self.selection and self.selection["curve"]
        return {"k_range": [curve[0]["k"], curve[-1]["k"]]} if curve else {}


def stability_field(found: "engine.Stability | None") -> dict[str, Any] | None:
    return None if found is None else {"overall": found.overall, "per_cluster": list(found.per_cluster)}


def sweep(request: ElbowRequest, workspace: Workspace) -> "tuple[Input, engine.Sweep]":
    record = engine.registered().get(request.algorithm)
    metric = request.metric or (record.metrics[0] if record else None)
    with reading(request, workspace, metric) as rows:
        points = rows.points(request.weights)
        return rows, engine.elbow(points, request.k_range, algorithm=request.algorithm, seed=request.seed)


def elbow(request: ElbowRequest, workspace: Workspace) -> ElbowReply:
    rows, found = sweep(request, workspace)
    choice = Choice.of(found, rows)
    parameters = {"algorithm": request.algorithm, "seed": request.seed} | choice.parameters
    return rows_reply(ElbowReply, rows, parameters, choice.notices, **choice.selection or {})


def compare(request: CompareRequest, workspace: Workspace) -> CompareReply:
    with reading(request, workspace, request.metric) as rows:
        algorithms = request.algorithms and list(dict.fromkeys(request.algorithms))
        truth, notices = _truth(request, rows)
        found = engine.compare(rows.points(request.weights), request.k, algorithms, request.seeds, truth=truth)
    results = [
        {
            "algorithm": standing.algorithm,
            "runs": standing.runs,
            "scores": {name: summary._asdict() for name, summary in standing.scores.items()},
            "flagged": standing.flagged._asdict(),
            "seconds": standing.seconds._asdict(),
        }
        for standing in found.standings
    ]
    parameters = {"k": request.k, "algorithms": [result["algorithm"] for result in results], "seeds": request.seeds}
    notices += found.warnings
    return rows_reply(CompareReply, rows, parameters, notices, results=results, sample_size=found.sample_size)


def _truth(request: CompareRequest, rows: Input) -> tuple[Array | None, tuple[Notice, ...]]:
    if request.truth is not None and request.truth_column is not None:
        raise InvalidInput("Send `truth` or `truth_column`, not both.", "truth")
    if (labels := rows.encoded.truth if request.truth is None else request.truth) is None:
        return None, ()
    truth = Coded.of(labels)
    if unknown := np.count_nonzero(~rows.kept(truth.known, "truth")):
        return None, (Notice("truth_incomplete", f"No score uses the truth, as {unknown:,} rows have none."),)
    return rows.kept(truth.codes, "truth"), ()


OPERATIONS = (
    Operation(
        path="/evaluate/elbow",
        summary="Choose k",
        description="Fits each k of a range. SSE alone always prefers a larger k, so the recommendation comes from "
        "the silhouette, with the elbow as support. It says why, gives a shortlist, and says so if the data shows "
        "no clusters.",
        examples=examples.ELBOW,
        request=ElbowRequest,
        reply=ElbowReply,
        run=elbow,
        memory=memory.of_sweep,
    ),
    Operation(
        path="/evaluate/compare",
        summary="Compare algorithms",
        description="Runs each algorithm with each seed on the same prepared rows. The share of rows that each "
        "flags stands beside its scores, so that none wins by discarding the hard rows.",
        examples=examples.COMPARE,
        request=CompareRequest,
        reply=CompareReply,
        run=compare,
        memory=memory.of_comparison,
    ),
)
