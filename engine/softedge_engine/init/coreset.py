"""A weighted sample on which to choose the start (sensitivity sampling; Bachem, Lucic and Krause, 2017).

Rows far from a rough solution, or in its small clusters, are likelier to be drawn and weigh less for it. So a
cluster of a few rows among millions is in the sample, while sums over the sample estimate those over all rows.
"""

from collections.abc import Iterator

import numpy as np

from softedge_engine.arrays import Floats
from softedge_engine.data.points import Points, already_scaled
from softedge_engine.data.sampling import Sample, glance, joined
from softedge_engine.data.unique import distinct
from softedge_engine.errors import InvalidInput
from softedge_engine.init.breathing import StartSearch
from softedge_engine.neighbors.nearest import nearest, nearest_in_block
from softedge_engine.parallel.blocks import Each
from softedge_engine.simd.tiles import View, scaled_rows

_LEAST_ROWS = 4096
"""A search on this many takes milliseconds, so a smaller sample would save nothing."""
ROWS_PER_CLUSTER = 100
"""Places each mean to about a tenth of its cluster's spread."""


def coreset(points: Points, k: int, seed: int, size: int = _LEAST_ROWS) -> Sample:
    """About `size` rows, more for a large k; or all rows of positive weight, if they are at most twice that."""
    size = max(size, ROWS_PER_CLUSTER * k)
    if points.weighted_count <= 2 * size:
        return points.sample(2 * size)
    rows, weights, _ = points.sample(size // 2, seed)
    search = StartSearch(rows, weights, np.random.default_rng(seed))
    rough = search.rough(min(k, search.distinct_count))
    found = nearest(already_scaled(rows), rough)
    weights = weights * (points.blocks.total_weight() / weights.sum())
    # A row's chance is its weight times (its share of the cost + its share of its cluster).
    per_cost = size / 2 / max(float(found.best @ weights), 1e-200)
    per_cluster = size / 2 / len(rough) / np.maximum(np.bincount(found.labels, weights, len(rough)), weights.min())
    starts = Each(points.blocks.edges)
    sample = joined(points.map(_draw_from_block, starts, rough, per_cost, per_cluster, seed))
    if len(distinct(sample.rows).first) >= k:
        return sample
    return joined([sample, _distinct_rows(points, k)])


def _draw_from_block(view: View, start: int, rough: Floats, per_cost: float, per_cluster: Floats, seed: int) -> Sample:
    labels, best, _ = nearest_in_block(view, rough, False)
    with np.errstate(over="ignore"):
        chances = np.minimum(view.weights * best * per_cost + view.weights * per_cluster[labels], 1)
    places = np.flatnonzero(np.random.default_rng([seed, start]).random(len(chances)) < chances)
    return Sample(scaled_rows(view.subset(places)), view.weights[places] / chances[places], start + places)


def _distinct_rows(points: Points, k: int) -> Sample:
    """Up to k, of positive weight."""
    found = joined(points.map(_distinct_in_block, k))
    return found.only(distinct(_comparable(found.rows, points.space.cosine)).first[:k])


def require_distinct(points: Points, k: int) -> None:
    for rows in _likely_rows(points, k):
        if len(distinct(_comparable(rows, points.space.cosine)).first) >= k:
            return
    if (found := len(_distinct_rows(points, k).rows)) < k:
        kind = "direction" if points.space.cosine else "row"
        there = f"is only 1 distinct {kind}" if found == 1 else f"are only {found} distinct {kind}s"
        raise InvalidInput(f"k is {k}, but there {there} to cluster. Choose a k of at most {found}.", "k")


def _likely_rows(points: Points, k: int) -> Iterator[Floats]:
    """Samples in which to look first, the cheapest first."""
    yield points.space.apply(glance(points.blocks)[: k + 8])
    yield points.sample(2 * k + 256).rows


def _distinct_in_block(view: View, k: int) -> Sample:
    weighted = view.subset(np.flatnonzero(view.weights > 0))
    rows = scaled_rows(weighted)
    first = distinct(_comparable(rows, view.cosine)).first[:k]
    return Sample(rows[first], weighted.weights[first], first)


def _comparable(rows: Floats, cosine: bool) -> Floats:
    """Multiples of one row differ by rounding once at unit length."""
    return rows.round(np.finfo(rows.dtype).precision - 2) if cosine else rows
