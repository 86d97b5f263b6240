"""How well each cluster survives a change of rows (after Hennig, 2007).

The algorithm is refitted on resampled rows. A cluster's stability is the mean, over the refits, of its Jaccard index
with the most similar cluster of the refit. That costs ten fits of half of the rows, or of a sample.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, weights_of
from softedge_engine.data.precomputed import DistanceOptions, Source, source_of
from softedge_engine.data.sampling import take
from softedge_engine.errors import InvalidInput
from softedge_engine.metrics.grouping import LEFT_OUT, checked_labels, group, numbered, with_rows
from softedge_engine.models.fit import Fit
from softedge_engine.progress import stage
from softedge_engine.registry import Algorithm
from softedge_engine.selection.partitions import counts_neighbors, outlier_rule, rows_of
from softedge_engine.selection.trials import sample_size

_REFITS = 10
"""The mean of so many varies by a few hundredths."""
_KEPT_SHARE = 0.5
"""Halves vary as much as bootstraps do, whose repeats would mislead the methods that count neighbours."""
_COUNTS_OF_ROWS = ("min_cluster_size", "min_samples")
"""Options that shrink with the sample, or it would lose its small clusters."""


class Stability(NamedTuple):
    """From 0 to 1. Above 0.85 a cluster is stable, and below 0.6 it is not to be trusted."""

    overall: float
    """The mean of `per_cluster`, weighted by the clusters' rows."""
    per_cluster: tuple[float, ...]


def stability(
    rows: Rows,
    labels: ArrayLike,
    refit: Callable[[Rows], ArrayLike],
    *,
    seed: int = 0,
    **options: Unpack[DistanceOptions],
) -> Stability:
    """The stability of clusters that the caller makes, such as the cut of a tree. A `fit` takes `stability=True`.

    `rows` has the shape (n, features), and `labels` (n,) numbers the clusters from 0, with -1 for rows that do not
    count. `refit` labels some of the rows, which it gets prepared, or as a square matrix if the metric is
    `precomputed`. `options` are those of `prepare`.

    >>> from softedge_engine import agglomerative
    >>> stability([0, 1, 2, 10, 11, 12], [0, 0, 0, 1, 1, 1], lambda some: agglomerative(some, 2).labels)
    Stability(overall=1.0, per_cluster=(1.0, 1.0))
    """
    source = source_of(rows, options)
    labels = checked_labels(labels, "labels", source.count)
    if not (labels.min() >= LEFT_OUT and LEFT_OUT < labels.max() < source.count):
        raise InvalidInput("labels must number the clusters from 0, with -1 for rows in none.", "labels")
    k = int(labels.max()) + 1
    size = min(round(_KEPT_SHARE * rows_of(source)), sample_size(k))
    return _over_refits(source, labels, k, lambda some, _: refit(some), size, checks.whole_number(seed, "seed", 0))


def stability_of(fit: Fit, points: Points, algorithm: Algorithm, k: int | None, options: dict[str, Any]) -> Stability:
    """Refit `algorithm` with its own `options` and `k`, in the space of `fit`. Rows that `fit` flags do not count."""
    size = round(_KEPT_SHARE * points.weighted_count)
    if not counts_neighbors(outlier_rule(algorithm.name, options)):
        size = min(size, sample_size(fit.k))
    share = size / points.weighted_count
    fewer = {name: max(round(share * options[name]), 2) for name in _COUNTS_OF_ROWS if options.get(name)}

    def refit(some: Rows, seed: int) -> ArrayLike:
        found = algorithm.fit(some, k, **options | fewer | {"seed": seed, "outputs": ["nearest"]})
        return np.asarray(found.nearest)

    source = replace(points, space=fit.model.space)
    return _over_refits(source, fit.labels.astype(np.int64), fit.k, refit, size, options.get("seed", 0))


def _over_refits(
    source: Source, labels: Integers, k: int, refit: Callable[[Rows, int], ArrayLike], size: int, seed: int
) -> Stability:
    weights = weights_of(source) if isinstance(source, Points) else np.ones(source.count)
    # Every cluster is in every sample, and so are the outliers, which are numbered as one more.
    strata, found = group(labels - LEFT_OUT, weights), []
    for number, draw in enumerate(np.random.default_rng(seed).integers(2**31, size=_REFITS).tolist()):
        chosen = strata.sample(size, draw)
        # A sample may have too few distinct rows for k.
        with stage("refitting", number / _REFITS, (number + 1) / _REFITS), suppress(InvalidInput):
            others = numbered(checked_labels(refit(_only(source, chosen, weights), draw), "labels", len(chosen)))[1]
            found.append(_best_jaccard(labels[chosen], others, weights[chosen], k))
    if not found:
        raise InvalidInput("The fit fails on half of these rows, so its stability is unknown.", "stability")
    per_cluster = np.mean(found, axis=0)
    masses = np.bincount(labels - LEFT_OUT, weights, k + 1)[1:]
    return Stability(min(float(np.average(per_cluster, weights=masses)), 1.0), tuple(per_cluster.tolist()))


def _only(source: Source, chosen: Integers, weights: Floats) -> Rows:
    """The chosen rows, in the space of all."""
    if not isinstance(source, Points):
        return np.asarray(source.rows[np.ix_(chosen, chosen)])
    return with_rows(replace(source, scaling=None), take(source.blocks, chosen), weights[chosen])


def _best_jaccard(labels: Integers, others: Integers, weights: Floats, k: int) -> Floats:
    """For each of the k clusters of `labels`, its largest intersection over union with a cluster of `others`."""
    kept = labels != LEFT_OUT
    labels, others, weights = labels[kept], others[kept], weights[kept]
    # Only pairs that share a row are listed, so that memory does not grow as k squared.
    pairs, places = np.unique(np.c_[labels, others], axis=0, return_inverse=True)
    shared = np.bincount(places, weights)
    unions = np.bincount(labels, weights)[pairs[:, 0]] + np.bincount(others, weights)[pairs[:, 1]] - shared
    best = np.zeros(k)
    np.maximum.at(best, pairs[:, 0], np.minimum(shared / unions, 1))
    return best
