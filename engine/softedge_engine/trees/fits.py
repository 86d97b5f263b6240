"""The public functions that build trees."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast, get_args

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, undivided, uneven_scales, weights_of
from softedge_engine.data.precomputed import DistanceOptions, GivenDistances, Source, source_of, undeclared_distances
from softedge_engine.errors import InvalidInput
from softedge_engine.init.coreset import require_distinct
from softedge_engine.metrics.grouping import group
from softedge_engine.metrics.sse import cluster_centers, squared_errors
from softedge_engine.progress import stage
from softedge_engine.specs.trees import GINI_THRESHOLD, Linkage, Method
from softedge_engine.trees import memory
from softedge_engine.trees.bisecting import bisect
from softedge_engine.trees.cophenetic import cophenetic_correlation
from softedge_engine.trees.dendrogram import check_cut, labels_at, to_linkage_matrix
from softedge_engine.trees.diana import diana, divisive_coefficient
from softedge_engine.trees.distances import Distances, RowDistances
from softedge_engine.trees.linking import link
from softedge_engine.trees.records import CENTER_LINKAGES, Merges, Tree


@undivided
def agglomerative(
    rows: Rows,
    k: int | None = None,
    *,
    height: float | None = None,
    linkage: Linkage | None = None,
    gini_threshold: float | None = None,
    cophenetic: bool = False,
    memory_limit: int | None = None,
    **options: Unpack[DistanceOptions],
) -> Tree:
    """Merge the nearest clusters until one is left, and cut the tree if `k` or `height` is given.

    `linkage` defaults to Ward's, or to average if the metric is not Euclidean. Heights are SciPy's.
    `gini_threshold`, from 0 to 1 and by default 0.3, is how uneven Genie linkage lets the clusters' sizes become.

    Args:
        rows: Shaped (n, features), or (n,) for one feature. Under the metric "precomputed", distances shaped (n, n).
        k: The number of clusters to cut into.
        height: The height to cut at, in place of `k`.
        cophenetic: Whether to measure how well the tree keeps the distances, which takes all pairs.
        memory_limit: In bytes. A tree that would need more is refused.
        **options: Those of `prepare`.

    >>> agglomerative([0, 1, 10, 12], 2, linkage="single").linkage_matrix[:, 2].tolist()
    [1.0, 2.0, 9.0]
    """
    source = source_of(rows, options)
    count, features, metric = source.count, source.features, source.metric
    chosen = memory.default_linkage(metric) if linkage is None else linkage
    checks.one_of(chosen, "linkage", get_args(Linkage))
    if chosen in CENTER_LINKAGES and metric in ("cosine", "manhattan"):
        message = f"{chosen} linkage needs Euclidean distances. With {metric}, use average, complete or single."
        raise InvalidInput(message, "linkage")
    if gini_threshold is not None and chosen != "genie":
        raise InvalidInput('gini_threshold is an option of linkage "genie" alone.', "gini_threshold")
    threshold = GINI_THRESHOLD if gini_threshold is None else gini_threshold
    if threshold != 0:
        checks.number(threshold, "gini_threshold", 0, 1)
    used = {"gini_threshold": float(threshold)} if chosen == "genie" else {}
    _check_cut(source, k, height)
    memory.require_memory(
        memory.agglomerative_memory(count, features, chosen, metric),
        memory_limit,
        f"{chosen.capitalize()} linkage of {count:,} rows",
        "fewer rows, bisecting k-means, or ward or single linkage on rows of features, which need no distance matrix",
    )
    merge = partial(link, chosen, gini_threshold=threshold)
    tree = _grown("agglomerative", source, {"linkage": chosen, **used}, merge, cophenetic)
    return _cut(tree, source, k, height)


@undivided
def divisive(
    rows: Rows,
    k: int | None = None,
    *,
    height: float | None = None,
    method: Method = "diana",
    seed: int = 0,
    cophenetic: bool = False,
    memory_limit: int | None = None,
    **options: Unpack[DistanceOptions],
) -> Tree:
    """Split clusters from the top: down to single rows by DIANA, or into `k` by bisecting k-means.

    The arguments are those of `agglomerative`. Only bisecting k-means uses `seed`.

    >>> divisive([0, 1, 10, 12], 2).labels.tolist()
    [0, 0, 1, 1]
    """
    checks.one_of(method, "method", get_args(Method))
    source = source_of(rows, options)
    _check_cut(source, k, height)
    memory.require_memory(
        memory.divisive_memory(source.count, source.features, method, source.metric),
        memory_limit,
        f"Method {method} on {source.count:,} rows",
        "fewer rows, or method bisecting, which needs no distance matrix" if method == "diana" else "kmeans",
    )
    if method == "bisecting":
        return _bisected(source, k, seed, cophenetic)
    tree = _grown("divisive", source, {"method": method}, diana, cophenetic)
    tree = replace(tree, divisive_coefficient=divisive_coefficient(cast(Floats, tree.linkage_matrix)))
    return _cut(tree, source, k, height)


def with_cut(
    tree: Tree, rows: Rows, k: int | None = None, *, height: float | None = None, **options: Unpack[DistanceOptions]
) -> Tree:
    """The tree of these rows, cut at another place, with no refit.

    >>> rows = [0, 1, 10, 14]
    >>> with_cut(agglomerative(rows), rows, 3).labels.tolist()
    [0, 0, 1, 2]
    """
    source = source_of(rows, options)
    if tree.linkage_matrix is None or len(tree.linkage_matrix) != source.count - 1:
        raise InvalidInput("The tree needs a linkage matrix that was built from these rows.", "linkage_matrix")
    _check_cut(source, k, height)
    return _cut(tree, source, k, height)


def _check_cut(source: Source, k: int | None, height: float | None) -> None:
    check_cut(source.count, k, height)
    if k is not None and isinstance(source, Points):
        require_distinct(source, k)


def _described(algorithm: str, source: Source, parameters: dict[str, Any], **results: Any) -> Tree:
    parameters |= {"metric": source.metric, "scale": source.scale or "given"}
    warnings = (*undeclared_distances(source), *uneven_scales(source)) if isinstance(source, Points) else ()
    return Tree(algorithm, parameters, warnings, **results)


def _grown(
    algorithm: str, source: Source, parameters: dict[str, Any], merge: Callable[[Distances], Merges], cophenetic: bool
) -> Tree:
    """The full tree, with the cophenetic correlation if it is wanted."""
    distances = RowDistances.of(source) if isinstance(source, Points) else source
    with stage("building the tree", 0, 0.5 if cophenetic else 1):
        matrix = to_linkage_matrix(*merge(distances))
    correlation = None
    if cophenetic:
        with stage("cophenetic correlation", 0.5, 1):
            correlation = cophenetic_correlation(distances, matrix)
    return _described(algorithm, source, parameters, linkage_matrix=matrix, cophenetic_correlation=correlation)


def _bisected(source: Source, k: int | None, seed: int, cophenetic: bool) -> Tree:
    if k is None:
        raise InvalidInput("Bisecting k-means needs k, and takes no height.", "k")
    if cophenetic:
        raise InvalidInput("The cophenetic correlation needs a full tree. Use method diana.", "cophenetic")
    if isinstance(source, GivenDistances) or source.metric == "manhattan":
        raise InvalidInput("Bisecting k-means needs the euclidean or cosine metric. Use method diana.", "metric")
    parameters = {"method": "bisecting", "k": int(k), "seed": checks.whole_number(seed, "seed", 0)}
    labels, cluster_tree = bisect(source, k, seed)
    return _labelled(_described("divisive", source, parameters, cluster_tree=cluster_tree), source, labels)


def _cut(tree: Tree, source: Source, k: int | None, height: float | None) -> Tree:
    if k is None and height is None:
        return tree
    matrix = cast(Floats, tree.linkage_matrix)
    if isinstance(source, GivenDistances) and k is not None and k > (distinct := 1 + np.count_nonzero(matrix[:, 2])):
        raise InvalidInput(f"k is {k}, but there are only {distinct} distinct rows.", "k")
    tree = _labelled(tree, source, labels_at(matrix, k, height))
    return replace(tree, parameters={**tree.parameters, "k": tree.k, "height": height})


def _labelled(tree: Tree, source: Source, labels: Integers) -> Tree:
    sizes = np.bincount(labels)
    tree = replace(tree, k=len(sizes), labels=labels, sizes=sizes)
    if not isinstance(source, Points):
        return tree
    grouping = group(labels, weights_of(source))
    centers = cluster_centers(source, grouping)
    sse = grouping.totals(squared_errors(source, grouping, centers)).sum()
    return replace(tree, centers=source.space.restore(centers), sse=float(sse))
