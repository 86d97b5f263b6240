"""How well each cluster survives a change of rows (after Hennig, 2007).

The algorithm is refitted on resampled rows. A cluster's stability is the mean, over the refits, of its Jaccard index
with the most similar cluster of the refit. That costs ten fits of half of the rows, or of a sample.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.data.sampling import take
from softedge_engine.errors import InvalidInput
from softedge_engine.metrics.grouping import LEFT_OUT, group, weights_of
from softedge_engine.models.fit import Fit
from softedge_engine.progress import stage
from softedge_engine.registry import Algorithm
from softedge_engine.selection.partitions import counts_neighbors, outlier_rule
from softedge_engine.selection.trials import sample_size

_REFITS = 10
"""The mean of so many varies by a few hundredths."""
_KEPT_SHARE = 0.5
"""Halves vary as much as bootstraps do, whose repeats would mislead the methods that count neighbours."""


class Stability(NamedTuple):
    """From 0 to 1. Above 0.85 a cluster is stable, and below 0.6 it is not to be trusted."""

    overall: float
    """The mean of `per_cluster`, weighted by the clusters' rows."""
    per_cluster: tuple[float, ...]


def stability_of(fit: Fit, points: Points, algorithm: Algorithm, k: int | None, options: dict[str, Any]) -> Stability:
    """Refit `algorithm` with its own `options` and `k`, in the space of `fit`. Rows that `fit` flags do not count."""
    labels, weights, seed = fit.labels.astype(np.int64), weights_of(points), options.get("seed", 0)
    # Every cluster is in every sample, and so are the outliers, which are numbered as one more.
    strata, size = group(labels - LEFT_OUT, weights), round(_KEPT_SHARE * points.weighted_count)
    if not counts_neighbors(outlier_rule(algorithm.name, options)):
        size = min(size, sample_size(fit.k))
    space = replace(points, space=fit.model.space, scaling=None)
    found = []
    for number, draw in enumerate(np.random.default_rng(seed).integers(2**31, size=_REFITS).tolist()):
        chosen = strata.sample(size, draw)
        sample = replace(space, blocks=already_scaled(take(points.blocks, chosen), weights[chosen]).blocks)
        # A sample may have too few distinct rows for k.
        with stage("refitting", number / _REFITS, (number + 1) / _REFITS), suppress(InvalidInput):
            refit = algorithm.fit(sample, k, **options | {"seed": draw, "outputs": ["nearest"]})
            found.append(_best_jaccard(labels[chosen], np.asarray(refit.nearest), weights[chosen], fit.k))
    if not found:
        raise InvalidInput("The fit fails on half of these rows, so its stability is unknown.", "stability")
    per_cluster = np.mean(found, axis=0)
    masses = np.bincount(labels - LEFT_OUT, weights, fit.k + 1)[1:]
    return Stability(min(float(np.average(per_cluster, weights=masses)), 1.0), tuple(per_cluster.tolist()))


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
