"""The routes that build and cut trees."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import softedge_engine as engine
from softedge_service import tables
from softedge_service.errors import InvalidInput
from softedge_service.operations import examples, memory
from softedge_service.operations.far_rows import far_rows_notices
from softedge_service.operations.inputs import Input, reading
from softedge_service.operations.operation import route
from softedge_service.operations.replies import PER_ROW_WRITERS, accuracy_against_truth, reply, rows_reply
from softedge_service.operations.sweeps import range_tried, with_dropped
from softedge_service.schemas import trees
from softedge_service.schemas.arrays import Array
from softedge_service.storage.workspace import Workspace

_SHARE_BEFORE_REFITS = 0.3
"""With `stability`, most of the time goes to the refits."""


@route(
    "/cluster/agglomerative",
    "Agglomerative tree",
    examples=examples.AGGLOMERATIVE,
    memory=memory.of_tree,
    writers=PER_ROW_WRITERS,
)
def agglomerative(request: trees.AgglomerativeRequest, workspace: Workspace) -> trees.TreeReply:
    """Merges the nearest clusters until one is left, and cuts the tree if `k` or `height` is given.

    Ward, single, Genie, centroid and median linkage suit large inputs. The others hold every pairwise distance.
    """
    build = partial(engine.agglomerative, linkage=request.linkage, gini_threshold=request.gini_threshold)
    return _tree_reply(request, workspace, build)


@route("/cluster/divisive", "Divisive tree", examples=examples.DIVISIVE, memory=memory.of_tree, writers=PER_ROW_WRITERS)
def divisive(request: trees.DivisiveRequest, workspace: Workspace) -> trees.TreeReply:
    """Splits the rows from the top: by DIANA, which holds every pairwise distance, or by bisecting k-means,
    which suits large inputs.
    """
    return _tree_reply(request, workspace, partial(engine.divisive, method=request.method, seed=request.seed))


def _tree_reply(
    request: trees.TreeRequest, workspace: Workspace, build: "Callable[..., engine.Tree]"
) -> trees.TreeReply:
    if request.k is not None and request.height is not None:
        raise InvalidInput("Give `k` or `height`, not both.", "height")
    if request.stability and request.k is None and request.height is None:
        raise InvalidInput("`stability` is that of a cut. Give `k` or `height`.", "stability")
    with reading(request, workspace, request.metric) as rows:
        source, options = rows.points_or_distances(request.weights)
        with engine.stage("building the tree", 0, _SHARE_BEFORE_REFITS if request.stability else 1):
            tree, sweep = _tree(request, rows, source, options, partial(build, cophenetic=request.cophenetic))
        stability = _stability(tree, source, options, build, request.seed) if request.stability else None
        # Precomputed distances come as an array, and have no centres to be far from.
        far = (
            () if tree.labels is None or isinstance(source, np.ndarray) else far_rows_notices(rows, source, tree.labels)
        )
    outputs = ["labels"] if request.outputs is None else list(request.outputs)
    fields: dict[str, Any] = {name: value for name, value in vars(tree).items() if name != "labels"}
    parameters = fields.pop("parameters") | {"cophenetic": request.cophenetic, "outputs": outputs}
    if stability:
        fields["stability"] = stability
        parameters |= {"stability": True, "seed": request.seed}
    fields["centers"] = rows.restore(tree.centers)
    if tree.linkage_matrix is not None and _measures_arcs(request):
        fields["linkage_matrix"] = merges = np.array(tree.linkage_matrix)
        merges[:, 2] = tables.arc_km(merges[:, 2])
    if request.height is not None:
        parameters |= {"k": None, "height": request.height}
    notices = (*fields.pop("warnings"), *far)
    if sweep:
        fields["k_selection"], notices = with_dropped(sweep, rows), (*sweep.warnings, *notices)
        parameters |= range_tried(sweep) | {"seed": request.seed}
    if tree.labels is None or tree.k is None:
        fields["ids"] = rows.encoded.ids if outputs else None
    else:
        fields["per_row"] = {"labels": tree.labels} if "labels" in outputs else None
        fields["accuracy"] = accuracy_against_truth(rows, tree.labels)
        if (rows.encoded.roles or "profiles" in outputs) and not rows.precomputed:
            fields |= rows.explainer(tree.labels, tree.k, request.weights).profiles()._asdict()
    return rows_reply(trees.TreeReply, rows, parameters, notices, **fields)


def _stability(
    tree: "engine.Tree", source: Any, options: dict[str, Any], build: "Callable[..., engine.Tree]", seed: int
) -> "engine.Stability":
    """Heights change with the number of rows, so the refits are cut by k."""

    def refit(some: Any) -> Array:
        return np.asarray(build(some, tree.k, **options).labels)

    with engine.stage("measuring stability", _SHARE_BEFORE_REFITS, 1):
        return engine.stability(source, np.asarray(tree.labels), refit, seed=seed, **options)


def _measures_arcs(request: trees.TreeRequest) -> bool:
    """Whether heights are distances between places, which Ward's are not. The engine's run through the Earth."""
    return request.metric == "haversine" and getattr(request, "linkage", "diana") not in (None, "ward")


def _tree(
    request: trees.TreeRequest, rows: Input, source: Any, options: dict[str, Any], build: "Callable[..., engine.Tree]"
) -> "tuple[engine.Tree, engine.Sweep | None]":
    if request.k != "auto":
        height = tables.chord_km(request.height) if request.height and _measures_arcs(request) else request.height
        return build(source, request.k, height=height, **options), None
    if isinstance(request, trees.DivisiveRequest) and request.method == "bisecting" and not rows.precomputed:
        with engine.stage("choosing k", 0, 0.8):
            sweep = engine.choose_k(
                source, request.k_range, algorithm="divisive", method="bisecting", seed=request.seed
            )
        with engine.stage("building the tree", 0.8, 1):
            return build(source, sweep.recommended_k, **options), sweep
    with engine.stage("building the tree", 0, 0.6):
        tree = build(source, **options)
    with engine.stage("choosing k", 0.6, 1):
        labels_for = partial(engine.cut, np.asarray(tree.linkage_matrix))
        sweep = engine.choose_cut(source, labels_for, request.k_range, seed=request.seed, **options)
    return engine.with_cut(tree, source, sweep.recommended_k, **options), sweep


@route("/hierarchy/cut", "Cut a tree", examples=examples.CUT, memory=memory.of_cut, writers=PER_ROW_WRITERS)
def cut(request: trees.CutRequest, _: Workspace) -> trees.CutReply:
    """Labels from a `linkage_matrix`, with no refit. A cut by `k` gives exactly k clusters."""
    labels = engine.cut(request.linkage_matrix, request.k, height=request.height)
    sizes = np.bincount(labels)
    parameters = {"k": request.k, "height": request.height}
    return reply(trees.CutReply, (), k=len(sizes), labels=labels, sizes=sizes, parameters=parameters)
