"""HDBSCAN (Campello, Moulavi and Sander, 2013): the clusters that last longest as the density threshold rises.

A row's core distance is that to its `min_samples`-th nearest row, itself included. Two rows are as far apart as their
distance or the core distance of either, whichever is most. Single linkage on that measure holds DBSCAN's clusters for
every radius, and the most stable of them are kept. It is exact, and its memory is linear in the rows. Its time is
O(n log n) in few features, and at most quadratic in many.
"""

from dataclasses import replace
from math import isqrt, sqrt
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from softedge_engine.arrays import Floats
from softedge_engine.data.points import Metric, Rows, undivided
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.models.fit import Fit, task_of
from softedge_engine.progress import stage
from softedge_engine.shapes.condensed_tree import DensityClusters, select_clusters
from softedge_engine.shapes.fit import finish
from softedge_engine.shapes.neighborhood import Neighborhood, scaled_sample
from softedge_engine.specs import Count, Options
from softedge_engine.specs.options import MinNeighbors
from softedge_engine.trees.distances import from_costs

METRICS: tuple[Metric, ...] = ("euclidean", "cosine", "manhattan")
_USUAL_MIN_SAMPLES = 5
"""As in other libraries."""
# More neighbours than this smooth the density little further, and cost time and memory for every row.
_MOST_IMPLIED_MIN_SAMPLES = 100


class HdbscanOptions(Options):
    min_cluster_size: Annotated[Count, Field(ge=2)] | None = None
    """The fewest rows in a cluster. Default: the square root of the rows, or less if it takes that to find k."""
    min_samples: MinNeighbors | None = None
    """Density is measured over this many rows, the row itself included. More make more rows noise.
    Default: `min_cluster_size` up to 100 if that is given, and otherwise 5."""

    @property
    def most_samples(self) -> int:
        """`min_samples`, unless the rows are too few for its default."""
        return self.min_samples or min(self.min_cluster_size or _USUAL_MIN_SAMPLES, _MOST_IMPLIED_MIN_SAMPLES)


@undivided
def hdbscan(rows: Rows, k: int | None = None, **keywords: Any) -> Fit:
    """Find dense clusters of any shape, and call the rows between them noise.

    Args:
        rows: Shaped (n, features).
        k: The number of clusters. Default: as many as are most stable.
        keywords: Those of `HdbscanOptions` and of `prepare`, `outputs` and `match`. Whole weights are numbers of
            repeats if `min_cluster_size` is given. Otherwise only the weights' ratios count.

    Returns:
        A fit whose `labels` are -1 for noise, with `outliers`, `outlier_scores` and `strengths`, each shaped (n,).

    >>> hdbscan([0, 1, 2, 3, 20, 21, 22, 23, 90], min_cluster_size=3).labels.tolist()
    [0, 0, 0, 0, 1, 1, 1, 1, -1]
    """
    task = task_of(rows, keywords, HdbscanOptions, METRICS)
    points, options = task.points, task.options
    k = None if k is None else task.checked_k(k)
    with stage("finding neighbours", 0, 0.35):
        sample = scaled_sample(points, points.count)
        nodes = Neighborhood.of(sample, points.metric, options.most_samples - 1)
    are_whole = not (sample.weights % 1).any()
    are_repeats = are_whole and options.min_cluster_size is not None
    count = int(nodes.masses.sum()) if are_repeats else len(nodes.rows)
    if not are_repeats:
        nodes = replace(nodes, masses=np.bincount(nodes.nodes, _relative(sample.weights)).astype(np.float64))
    for name in ("min_cluster_size", "min_samples"):
        if (given := getattr(options, name)) and given > count:
            raise InvalidInput(f"{name} is {given}, but there are only {count} rows to cluster.", name)
    with stage("building the tree", 0.35, 0.8):
        found, least_size, min_samples = _clusters(nodes, options, k, count, are_repeats)
    warnings = []
    if k is None and len(found.births) == 1:
        message = f"The rows do not part into dense groups of {least_size:,} or more, so they are one cluster."
        warnings.append(Notice("no_clusters", message))
    with stage("summarising", 0.8, 1):
        used = {"min_cluster_size": least_size if least_size <= count else None, "min_samples": min_samples}
        if are_whole and not are_repeats and sample.weights.max() > 1:
            # Sent back, these sizes would turn the weights into repeats.
            used = {"min_cluster_size": None, "min_samples": options.min_samples}
        return finish(task, "hdbscan", nodes, found, used, tuple(warnings))


def _relative(weights: Floats) -> Floats:
    """A row counts once for each median weight that it has, and at least once. Rounded, so that no unit tips a tie."""
    usual = np.median(weights)
    return np.asarray((weights.clip(usual, float(usual) * len(weights)) / usual).round(6))


def _clusters(
    nodes: Neighborhood, options: HdbscanOptions, k: int | None, count: int, are_repeats: bool
) -> tuple[DensityClusters, int, int]:
    """With the two sizes that were used. Those left to their defaults shrink until there are k clusters."""
    least_size = options.min_cluster_size or max(isqrt(count), 2)
    cores: Floats = np.empty(0)
    while True:
        min_samples = options.min_samples or min(options.most_samples, least_size, count)
        # However heavy its rows, a cluster then needs as many as the root of its least size, and so never just one.
        masses = nodes.masses if are_repeats else np.minimum(nodes.masses, sqrt(least_size))
        earlier, cores = cores, _core_costs(nodes, masses, min_samples)
        if not np.array_equal(cores, earlier):
            tree = nodes.reachability_tree(cores)
        found = select_clusters(tree, from_costs(cores, nodes.metric), masses, least_size, k)
        if k is None or (groups := len(found.births)) == k:
            return found, least_size, min_samples
        if options.min_cluster_size or least_size == 2:
            there = f"{groups} dense group{'' if groups == 1 else 's'} of {least_size:,} rows or more"
            raise InvalidInput(f"k is {k}, but the rows form only {there}. Choose a lower k.", "k")
        least_size = max(least_size // 2, 2)


def _core_costs(nodes: Neighborhood, masses: Floats, min_samples: int) -> Floats:
    """The cost of the neighbour with which a node's neighbourhood first weighs `min_samples`."""
    if min_samples > 1 and masses.max() == 1:
        return nodes.neighbors.costs[:, min_samples - 2].copy()
    lacking, cores = min_samples - masses, np.zeros(len(masses))
    for slots, costs in zip(nodes.neighbors.slots.T, nodes.neighbors.costs.T, strict=True):
        np.copyto(cores, costs, where=lacking > 0)
        lacking -= masses[slots]
    return cores
