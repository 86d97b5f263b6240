"""The routes that run many fits: a sweep of k, and a comparison of algorithms."""

from dataclasses import replace
from typing import Any

import numpy as np

import softedge_engine as engine
from softedge_engine.errors import Notice
from softedge_service.errors import InvalidInput
from softedge_service.operations import examples, memory
from softedge_service.operations.inputs import Input, reading
from softedge_service.operations.labels import Coded
from softedge_service.operations.operation import route
from softedge_service.operations.replies import rows_reply
from softedge_service.schemas.arrays import Array
from softedge_service.schemas.selection import CompareReply, CompareRequest, ElbowReply, ElbowRequest
from softedge_service.storage.workspace import Workspace


def with_dropped(found: "engine.Sweep", rows: Input) -> "engine.Sweep":
    """The rows that were dropped are excluded too, though the engine never saw them."""
    return replace(found, excluded=found.excluded + rows.dropped)


def range_tried(found: "engine.Sweep | None") -> dict[str, Any]:
    """For a reply's `parameters`."""
    return {"k_range": [found.curve[0].k, found.curve[-1].k]} if found and found.curve else {}


def sweep(request: ElbowRequest, workspace: Workspace) -> "tuple[Input, engine.Sweep]":
    record = engine.registered().get(request.algorithm)
    metric = request.metric or (record.metrics[0] if record else None)
    with reading(request, workspace, metric) as rows:
        points = rows.points(request.weights)
        return rows, engine.elbow(points, request.k_range, algorithm=request.algorithm, seed=request.seed)


@route("/evaluate/elbow", "Choose k", examples=examples.ELBOW, memory=memory.of_sweep)
def elbow(request: ElbowRequest, workspace: Workspace) -> ElbowReply:
    """Fits each k of a range.

    SSE alone always prefers a larger k, so the recommendation comes from the silhouette, with the elbow as support. It
    says why, gives a shortlist, and says so if the data shows no clusters.
    """
    rows, found = sweep(request, workspace)
    fields = dict(vars(with_dropped(found, rows)))
    parameters = {"algorithm": request.algorithm, "seed": request.seed} | range_tried(found)
    return rows_reply(ElbowReply, rows, parameters, fields.pop("warnings"), **fields)


@route("/evaluate/compare", "Compare algorithms", examples=examples.COMPARE, memory=memory.of_comparison)
def compare(request: CompareRequest, workspace: Workspace) -> CompareReply:
    """Runs each algorithm with each seed on the same prepared rows.

    The share of rows that each flags stands beside its scores, so that none wins by discarding the hard rows.
    """
    with reading(request, workspace, request.metric) as rows:
        algorithms = request.algorithms and list(dict.fromkeys(request.algorithms))
        truth, notices = _truth(request, rows)
        found = engine.compare(rows.points(request.weights), request.k, algorithms, request.seeds, truth=truth)
    results = found.standings
    parameters = {"k": request.k, "algorithms": [result.algorithm for result in results], "seeds": request.seeds}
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


OPERATIONS = (elbow, compare)
