"""Any algorithm's clustering in one form, and the silhouette that sweeps and comparisons can afford."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points
from softedge_engine.data.precomputed import Source
from softedge_engine.errors import Notice
from softedge_engine.metrics.records import Silhouette
from softedge_engine.metrics.silhouette import grouped_source, silhouette_of
from softedge_engine.outliers.screening import Rule
from softedge_engine.registry import registered
from softedge_engine.selection.structure import ROWS_PER_CLUSTER
from softedge_engine.specs import validate
from softedge_engine.trees.dendrogram import labels_at
from softedge_engine.trees.fits import agglomerative, divisive

TREES: dict[str, Callable[..., Any]] = {"agglomerative": agglomerative, "divisive": divisive}
SILHOUETTE_ROWS = 10_000
"""Above this, silhouettes that need every pair of rows come from a sample."""


class Partition(NamedTuple):
    labels: Integers
    """A flagged row has the cluster nearest to it."""
    flagged: Integers = np.empty(0, np.int64)
    """The numbers of the rows that are outliers."""
    centers: Floats | None = None


def algorithm_names() -> list[str]:
    """Those that a sweep or a comparison takes: the registered ones, and the trees."""
    return [*registered(), *TREES]


def partitioner(points: Points, algorithm: str, seed: int, **options: Any) -> Callable[[int], Partition]:
    """The function from k to the algorithm's clustering. A full tree is built once, at the first call."""

    def fitted(k: int) -> Partition:
        fit = registered()[algorithm].fit(points, k, seed=seed, outputs=["nearest"], **options)
        return Partition(cast(Integers, fit.nearest), np.flatnonzero(fit.labels < 0), fit.centers)

    def bisected(k: int) -> Partition:
        return Partition(cast(Integers, divisive(points, k, seed=seed, **options).labels))

    @cache
    def tree() -> Floats:
        return cast(Floats, TREES[algorithm](points, **options).linkage_matrix)

    if algorithm in registered():
        return fitted
    return bisected if options.get("method") == "bisecting" else lambda k: Partition(labels_at(tree(), k))


def outlier_rule(algorithm: str, options: dict[str, Any]) -> Rule | None:
    """The rule by which this algorithm sets rows aside before it fits, if it has one. Its options are checked."""
    if algorithm not in registered():
        return None
    return getattr(validate(registered()[algorithm].options, options), "outlier_rule", None)


def counts_neighbors(rule: Rule | None) -> bool:
    """Whether the rule has a given radius, which means something else among fewer rows."""
    return rule is not None and rule.radius is not None


def rows_of(source: Source) -> int:
    """How many rows take part."""
    return source.weighted_count if isinstance(source, Points) else source.count


def quick_silhouette(source: Source, labels: Integers, seed: int) -> Silhouette | None:
    """In time linear in the rows. None for one cluster."""
    source, grouping = grouped_source(source, labels)
    if len(grouping.clusters) < 2:
        return None
    size = max(SILHOUETTE_ROWS, ROWS_PER_CLUSTER * len(grouping.clusters))
    return silhouette_of(source, grouping, None if source.metric == "cosine" else size, seed)


def sampling_notices(size: int | None) -> tuple[Notice, ...]:
    return (Notice("sampled", f"Each silhouette is from a sample of {size:,} rows."),) if size else ()
