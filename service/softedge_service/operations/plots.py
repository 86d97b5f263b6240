"""The routes that draw pictures."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from softedge_service import plots
from softedge_service.operations import examples, memory, trees
from softedge_service.operations.inputs import reading
from softedge_service.operations.operation import BINARY, Operation, route
from softedge_service.operations.scores import centers_of, labels_of, silhouette_of
from softedge_service.operations.sweeps import sweep
from softedge_service.schemas import plots as schemas
from softedge_service.schemas.arrays import Array, Label
from softedge_service.schemas.trees import TreeReply
from softedge_service.storage.workspace import Workspace

Picture = Callable[..., bytes]
"""Draws itself, given an `image_format`."""
_WRITERS: dict[str, Callable[[Picture], bytes]] = {
    "image/png": lambda picture: picture(image_format="png"),
    "image/svg+xml": lambda picture: picture(image_format="svg"),
    # Some generators of clients know no other type of binary reply.
    BINARY: lambda picture: picture(image_format="png"),
}


def _plot(
    name: str, summary: str, estimate: Callable[[Any, Workspace], int], **fields: Any
) -> Callable[[Callable[..., Picture]], Operation[Any, Picture]]:
    needed = partial(memory.of_plot, estimate)
    return route(f"/plot/{name}", summary, reply=None, memory=needed, writers=_WRITERS, **fields)


def _picture(request: schemas.PlotRequest, draw: Picture, *arguments: Any, **options: Any) -> Picture:
    return partial(draw, *arguments, title=request.title, size=tuple(request.size), **options)


@_plot("clusters", "Plot clusters", memory.of_score, examples=examples.CLUSTERS_PLOT)
def clusters(request: schemas.ClustersPlotRequest, workspace: Workspace) -> Picture:
    """The rows in their clusters' colours, with outliers marked.

    Above two features, it draws the first two principal components.
    """
    with reading(request, workspace, request.metric) as rows:
        labels = labels_of(request, rows, request.centers)
        # Null is no outlier, and is not drawn at all.
        points = rows.points(request.weights).without(~labels.known)
    return _picture(
        request,
        plots.plot_clusters,
        points,
        labels.codes,
        centers=centers_of(request, request.centers, rows),
        memberships=rows.kept(request.memberships, "memberships"),
        names=labels.names,
        feature_names=rows.encoded.encoding.features if rows.encoded.encoding.kind == "table" else None,
        encoding=rows.encoded.encoding,
    )


def leaf_ids(tree: TreeReply) -> list[str | None] | None:
    """The rows' ids, unless rows were dropped, so that the leaves are no longer the rows."""
    return tree.ids if tree.ids and len(tree.ids) == len(cast(Array, tree.linkage_matrix)) + 1 else None


def _dendrogram_memory(request: Any, workspace: Workspace) -> int:
    built = request.linkage_matrix is not None
    return memory.of_cut(request, workspace) if built else memory.of_tree(request.tree, workspace)


@_plot("dendrogram", "Plot a dendrogram", _dendrogram_memory, examples=examples.DENDROGRAM)
def dendrogram(request: schemas.DendrogramRequest, workspace: Workspace) -> Picture:
    """The tree of a `dataset` or of `data`, or a `linkage_matrix`, with the cut drawn if `k` or `height` is given.

    A large tree shows only its top.
    """
    merges, k = request.linkage_matrix, request.k
    ids: Array | Sequence[Label] | None = request.ids
    if merges is None:
        building: Operation[Any, TreeReply] = trees.divisive if request.method else trees.agglomerative
        tree = building.run(request.tree, workspace)
        merges, k = cast(Array, tree.linkage_matrix), tree.k if k else None
        ids = leaf_ids(tree) if ids is None else ids
    return _picture(request, plots.plot_dendrogram, merges, k=k, height=request.height, leaf_names=ids)


@_plot("elbow", "Plot a sweep of k", memory.of_sweep, examples=examples.ELBOW)
def elbow(request: schemas.ElbowPlotRequest, workspace: Workspace) -> Picture:
    """The SSE and the silhouette of each k, with the recommended one marked."""
    return _picture(request, plots.plot_elbow, sweep(request, workspace)[1])


@_plot("silhouette", "Plot silhouettes", memory.of_score, examples=examples.SILHOUETTE)
def silhouette(request: schemas.SilhouettePlotRequest, workspace: Workspace) -> Picture:
    """Each row's silhouette, cluster by cluster."""
    _, labels, found = silhouette_of(request, workspace)
    return _picture(request, plots.plot_silhouette, found, labels.codes, names=labels.names)


OPERATIONS = (clusters, dendrogram, elbow, silhouette)
