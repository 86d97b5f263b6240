"""Silhouettes (Rousseeuw 1987): s = (b - a) / max(a, b), and 0 for a row alone in its cluster.

a is a row's mean distance to the rest of its cluster, and b its least mean distance to another cluster.
"""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows
from softedge_engine.data.precomputed import DistanceOptions, Source, source_of
from softedge_engine.data.sampling import take
from softedge_engine.errors import InvalidInput, Notice, TooLarge
from softedge_engine.metrics.cosine import cosine_means
from softedge_engine.metrics.grouping import Grouping, group, grouped, with_rows
from softedge_engine.metrics.pairs import MeanDistances, all_pairs, most_paired, pair_work
from softedge_engine.metrics.precomputed import precomputed_means
from softedge_engine.metrics.records import Silhouette
from softedge_engine.metrics.roundness import shape_warnings
from softedge_engine.progress import stage

MOST_WORK = 5 * 10**13
"""Two million rows of 8 features, or half a million of 384."""


def silhouette(
    rows: Rows, labels: ArrayLike, *, sample_size: int | None = None, seed: int = 0, **options: Unpack[DistanceOptions]
) -> Silhouette:
    """Exact, unless `sample_size` asks for a sample, which then holds rows of every cluster.

    Args:
        rows: Shaped (n, features), or (n,) for one feature. Under the metric "precomputed", distances shaped (n, n).
        labels: Shaped (n,). Rows labelled -1 are left out.
        sample_size: The most rows to use.
        seed: Of the sample.
        **options: Those of `prepare`.

    >>> round(silhouette([0, 1, 10, 11], [0, 0, 1, 1]).score, 2)
    0.9
    """
    source, grouping = grouped_source(source_of(rows, options), labels)
    if len(grouping.clusters) < 2:
        raise InvalidInput("A silhouette compares clusters, so it needs at least two. The labels have one.", "labels")
    size = None if sample_size is None else checks.whole_number(sample_size, "sample_size", 2)
    with stage("silhouette"):
        found = silhouette_of(source, grouping, size, checks.whole_number(seed, "seed", 0))
    unfair = shape_warnings(source, grouping, "the silhouette") if isinstance(source, Points) else ()
    return replace(found, warnings=(*found.warnings, *unfair))


def grouped_source(source: Source, labels: ArrayLike) -> tuple[Source, Grouping]:
    return grouped(source, labels) if isinstance(source, Points) else (source, group(labels, np.ones(source.count)))


def silhouette_of(source: Source, grouping: Grouping, sample_size: int | None, seed: int) -> Silhouette:
    """`silhouette` of checked points or distances, in two or more clusters."""
    count, used = len(grouping.codes) - grouping.excluded, grouping
    chosen: Integers | slice = slice(None)
    if sample_size is not None and sample_size < count:
        chosen = grouping.sample(sample_size, seed)
        used = grouping.only(chosen)
    if not isinstance(source, Points):
        means = precomputed_means(source.rows, np.arange(source.count)[chosen], used)
    else:
        _require_reachable(source, used)
        if not isinstance(chosen, slice):
            source = with_rows(source, take(source.blocks, chosen), used.weights)
        means = cosine_means(source, used) if source.space.cosine else all_pairs(source, used)[0]
    values = widths(means, used)
    per_cluster = used.totals(values) / used.masses
    samples = np.full(len(grouping.codes), np.nan)
    samples[chosen] = np.where(used.kept, values, np.nan)
    score = float((per_cluster * grouping.masses).sum() / grouping.masses.sum())
    size = len(used.codes) if len(used.codes) < count else None
    warnings = (
        (Notice("sampled", f"The silhouette is from a sample of {size:,} of the {count:,} rows."),) if size else ()
    )
    return Silhouette(score, grouping.clusters, grouping.sizes, per_cluster, samples, grouping.excluded, size, warnings)


def widths(means: MeanDistances, grouping: Grouping) -> Floats:
    """Each row's silhouette; 0 where it is left out."""
    others = grouping.masses - grouping.unit
    has_others = others > 0
    own = means.own * (grouping.masses / np.where(has_others, others, 1))[grouping.codes]
    larger = np.maximum(own, means.nearest)
    defined = grouping.kept & has_others[grouping.codes] & (larger > 0)
    return np.divide(means.nearest - own, larger, out=np.zeros(len(own)), where=defined)


def _require_reachable(points: Points, grouping: Grouping) -> None:
    count = len(grouping.codes) - grouping.excluded
    if pair_work(count, len(grouping.clusters) if points.space.cosine else count // 2, points.features) > MOST_WORK:
        most = most_paired(2 * MOST_WORK, points.features)
        raise TooLarge(
            f"An exact silhouette of {points.features} features is limited to {most:,} rows. "
            "Give a sample_size such as 20000, with far fewer clusters than that."
        )
