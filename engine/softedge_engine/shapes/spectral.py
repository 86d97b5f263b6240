"""Spectral clustering (Ng, Jordan and Weiss, 2002): cut the neighbour graph where few edges cross.

The k lowest eigenvectors of the graph's normalised Laplacian give each row k coordinates, in which rows that the graph
holds together point the same way, whatever their cluster's shape. k-means then clusters those directions. Beyond the
neighbour search, it takes O(n k²) time and O(n k) memory.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from softedge_engine.arrays import Integers
from softedge_engine.cluster.kmeans import kmeans
from softedge_engine.data.points import Rows, already_scaled, undivided
from softedge_engine.errors import Notice
from softedge_engine.models.fit import Fit, task_of
from softedge_engine.progress import stage
from softedge_engine.shapes.fit import finish
from softedge_engine.shapes.graph import NEIGHBORS
from softedge_engine.shapes.hdbscan import METRICS
from softedge_engine.shapes.neighborhood import Neighborhood, scaled_sample
from softedge_engine.specs import Options
from softedge_engine.specs.options import MinNeighbors
from softedge_engine.trees.dendrogram import labels_at, to_linkage_matrix


class SpectralOptions(Options):
    neighbors: Annotated[MinNeighbors, Field(le=200)] | None = None
    """How many nearest rows each row is joined to. Default: 10, or fewer if the clusters have under 20 rows."""


class GraphCut(NamedTuple):
    labels: Integers
    pieces: int
    """The graph's connected components."""


@undivided
def spectral(rows: Rows, k: int, **keywords: Any) -> Fit:
    """Divide the rows into k clusters of any shape, each held together by near neighbours.

    Args:
        rows: Shaped (n, features).
        k: The number of clusters.
        keywords: Those of `SpectralOptions` and of `prepare`, `outputs` and `match`. A weight is a number of repeats.

    >>> lines = [[x, y] for y in (0, 5) for x in range(30)]
    >>> spectral(lines, 2, neighbors=4).labels[[0, 29, 30, 59]].tolist()
    [0, 0, 1, 1]
    """
    task = task_of(rows, keywords, SpectralOptions, METRICS)
    points, given, k = task.points, task.options.neighbors, task.checked_k(k)
    with stage("finding neighbours", 0, 0.3):
        sample = scaled_sample(points, points.count)
        nodes = Neighborhood.of(sample, points.metric, given or NEIGHBORS, merge_repeats=True)
    neighbors = min(given or usual_neighbors(len(nodes.rows), k), len(nodes.rows) - 1)
    with stage("cutting the graph", 0.3, 0.9):
        labels, pieces = cut_graph(nodes, k, neighbors, task.options.seed)
    warnings = []
    if pieces > k:
        message = f"The neighbour graph is in {pieces:,} pieces, so the nearest were joined. Raise k or neighbors."
        warnings.append(Notice("graph_in_pieces", message))
    with stage("summarising", 0.9, 1):
        return finish(task, "spectral", nodes, labels, {"neighbors": max(neighbors, 1)}, tuple(warnings))


def usual_neighbors(count: int, k: int) -> int:
    """Most of a row's neighbours should be in its own cluster."""
    return min(max(count // (2 * k), 2), NEIGHBORS)


def cut_graph(nodes: Neighborhood, k: int, neighbors: int, seed: int) -> GraphCut:
    """Of distinct rows, at least k."""
    from scipy.sparse.csgraph import connected_components

    from softedge_engine.shapes.eigenvectors import lowest_eigenvectors

    if k in (1, len(nodes.rows)):
        return GraphCut(np.arange(len(nodes.rows)) % k, 1)
    graph = nodes.graph(neighbors).by_shared_neighbors().by_density(nodes.distances[:, neighbors - 1]).symmetric()
    count, pieces = connected_components(graph, connection="strong")
    if count >= k:
        return GraphCut(pieces.astype(np.int64) if count == k else _joined(nodes, pieces, k), count)
    with stage("finding eigenvectors", 0, 0.8):
        vectors = lowest_eigenvectors(graph, k, np.random.default_rng(seed))[1]
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.finfo(float).tiny)
    with stage("clustering the eigenvectors", 0.8, 1):
        return GraphCut(kmeans(already_scaled(directions, nodes.masses), k, seed=seed, restarts=2).labels, count)


def _joined(nodes: Neighborhood, pieces: Integers, k: int) -> Integers:
    """Every grouping of whole pieces cuts nothing, so the eigenvectors cannot choose. Single linkage does."""
    edges = nodes.spanning_tree
    within_first = np.argsort(pieces[edges.left] != pieces[edges.right], kind="stable")
    return labels_at(to_linkage_matrix(*edges.reordered(within_first)), k)
