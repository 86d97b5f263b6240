"""From the labels of a neighbourhood's nodes to a fit: the numbering, the model, and every row's results."""

from collections.abc import Collection
from typing import Any

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import uneven_scales, view_of, weights_of
from softedge_engine.data.scaling import Frame
from softedge_engine.errors import Notice
from softedge_engine.metrics.grouping import group
from softedge_engine.metrics.sse import cluster_centers
from softedge_engine.models.fit import Fit, Task
from softedge_engine.models.model import Assignment
from softedge_engine.models.predict import completed
from softedge_engine.outliers.screening import Screening
from softedge_engine.parallel.blocks import Arrays, Block
from softedge_engine.shapes.condensed_tree import DensityClusters
from softedge_engine.shapes.model import LEAST_REACH, PrototypeModel
from softedge_engine.shapes.neighborhood import Neighborhood
from softedge_engine.shapes.prototypes import Summary, summarize
from softedge_engine.specs import Options, wanted_outputs
from softedge_engine.trees.distances import from_costs

_NOT_A_NODE = -2
# Rounding, as to float32, must not put a prototype's furthest row beyond its reach.
_REACH_MARGIN = 1.001
_LEAST_AGREEMENT = 0.99
"""Of a model with its fit, as the docs promise."""


def finish(
    task: Task[Options],
    algorithm: str,
    nodes: Neighborhood,
    found: Integers | DensityClusters,
    parameters: dict[str, Any],
    warnings: tuple[Notice, ...] = (),
    screening: Screening | None = None,
) -> Fit:
    """A row that is a node keeps its exact results. Any other gets those that the model predicts."""
    points, labels = task.points, found.labels if isinstance(found, DensityClusters) else found
    known = np.full(points.count, _NOT_A_NODE)
    known[nodes.positions] = labels[nodes.nodes]
    centers = cluster_centers(points, group(np.maximum(known, -1), weights_of(points))).astype(points.dtype)
    order = task.numbering(centers)
    numbers = np.concatenate([np.argsort(order), [_NOT_A_NODE, -1]])
    summary = summarize(nodes, labels)
    warnings += _roughness(labels[nodes.nodes], summary.labels[summary.nearest[nodes.nodes]])
    model = PrototypeModel.of(
        points,
        algorithm,
        centers=centers[order],
        prototypes=summary.prototypes.astype(points.dtype),
        prototype_labels=numbers[summary.labels],
        outlier_filter=screening and screening.filter,
        **(_noise_fields(nodes, found, summary) if isinstance(found, DensityClusters) else {}),
    )
    wanted, notices = wanted_outputs(task.outputs, model.outputs, points.count * len(centers))
    scores = screening and points.blocks.split(screening.scores)
    arrays = points.blocks.stack(_assign, points.frame, model, points.blocks.split(numbers[known]), scores, wanted)[0]
    if isinstance(found, DensityClusters):
        for name in wanted & {"outlier_scores", "strengths"}:
            arrays[name][nodes.positions] = getattr(found, name)[nodes.nodes]
    assignment = Assignment(**arrays, warnings=(*warnings, *uneven_scales(points), *notices))
    return Fit.of(model, points, assignment, task.options, parameters=parameters)


def _roughness(fitted: Integers, predicted: Integers) -> tuple[Notice, ...]:
    if (share := (fitted == predicted)[fitted >= 0].mean()) >= _LEAST_AGREEMENT:
        return ()
    message = f"The clusters have no clear borders, so the model gives only {share:.1%} of these rows the same label."
    return (Notice("rough_model", message),)


def _noise_fields(nodes: Neighborhood, found: DensityClusters, summary: Summary) -> dict[str, Floats]:
    """A new row would join a cluster if it were within the height of its birth, so a prototype reaches that far."""
    clustered, count = found.labels >= 0, len(summary.labels)
    nearest, reaches = summary.nearest[clustered], found.births[summary.labels]
    np.maximum.at(reaches, nearest, _REACH_MARGIN * from_costs(summary.costs[clustered], nodes.metric))
    strengths = np.bincount(nearest, found.strengths[clustered], count) / np.bincount(nearest, minlength=count)
    return {"reaches": np.maximum(reaches, LEAST_REACH), "strengths": np.minimum(strengths, 1)}


def _assign(
    block: Block, frame: Frame, model: PrototypeModel, known: Integers, scores: Floats | None, wanted: Collection[str]
) -> tuple[Arrays, None]:
    view = view_of(block, frame)
    # The model has nothing to add for nodes, but for which cluster is nearest to those that are noise.
    is_known = known.min(initial=0) >= (0 if "nearest" in wanted else -1)
    if is_known:
        arrays: Arrays = {name: np.zeros(len(known)) for name in model.own_outputs} | {"labels": known}
    else:
        arrays = model.assign(view, wanted)
    arrays.setdefault("nearest", arrays["labels"])
    arrays["nearest"] = np.where(known < 0, arrays["nearest"], known)
    arrays["labels"] = np.where(known == _NOT_A_NODE, arrays["labels"], known)
    arrays["outliers"] = arrays["labels"] < 0
    return completed(arrays, view, model, scores, wanted), None
