"""Indices of how compact and how far apart clusters are, for labels and for fuzzy memberships."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, SpaceOptions, prepare
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.metrics.dbcv import dbcv, most_rows
from softedge_engine.metrics.fuzzy import checked_memberships, fuzzy_silhouette, partition_indices, xie_beni
from softedge_engine.metrics.grouping import LEFT_OUT, Grouping, checked_centers, grouped
from softedge_engine.metrics.pairs import all_pairs, most_paired
from softedge_engine.metrics.records import Validity
from softedge_engine.metrics.roundness import shape_warnings
from softedge_engine.metrics.separation import worst_overlaps
from softedge_engine.metrics.silhouette import silhouette_of, widths
from softedge_engine.metrics.sse import cluster_means, squared_errors
from softedge_engine.progress import stage

MOST_WORK = 10**12
"""Pairs among 280,000 rows of 8 features, or 70,000 of 384. No index here is worth a longer wait."""
_SAMPLE_ROWS = 20_000
"""The indices that need all pairs take well under a second on this many."""


def validity(
    rows: Rows,
    labels: ArrayLike | None = None,
    *,
    memberships: ArrayLike | None = None,
    centers: ArrayLike | None = None,
    fuzzifier: float = 2.0,
    **options: Unpack[SpaceOptions],
) -> Validity:
    """Without `labels`, each row is in the cluster of its largest membership, and a row of zeros is left out.

    Only the Xie-Beni index uses `fuzzifier` and `centers`, which default to those the memberships imply.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        labels: Shaped (n,). Rows labelled -1 are left out.
        memberships: Shaped (n, k), each row summing to 1.
        centers: Shaped (k, features), in the data's own units.
        **options: Those of `prepare`.

    >>> round(validity([0, 2, 10, 12], [0, 0, 1, 1]).davies_bouldin, 2)
    0.2
    """
    points = prepare(rows, **options)
    shares = None if memberships is None else checked_memberships(memberships, points.count)
    if labels is None:
        if shares is None:
            raise InvalidInput("Give labels or memberships to score.", "labels")
        labels = np.where(shares.any(axis=1), shares.argmax(axis=1), LEFT_OUT)
    points, grouping = grouped(points, labels)
    if (len(grouping.clusters) if shares is None else shares.shape[1]) < 2:
        field = "labels" if shares is None else "memberships"
        raise InvalidInput(f"These indices compare clusters, so they need at least two. The {field} have one.", field)
    indices: dict[str, float] = dict.fromkeys(("davies_bouldin", "calinski_harabasz", "dunn", "dbcv"), math.nan)
    warnings: list[Notice] = []
    if shares is not None:
        middles = None if centers is None else points.space.locate(checked_centers(centers, points.features))
        indices["xie_beni"] = xie_beni(points, grouping, shares, middles, checks.number(fuzzifier, "fuzzifier", 1))
        indices |= partition_indices(grouping, shares) | {"fuzzy_silhouette": math.nan}
    if len(grouping.clusters) > 1:
        with stage("validity"), np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            _add_center_indices(points, grouping, indices, warnings)
            _add_pair_indices(points, grouping, shares, indices, warnings)
            _add_dbcv(points, grouping, indices, warnings)
        warnings += shape_warnings(points, grouping, "every other index")
    if undefined := [name for name, value in indices.items() if not math.isfinite(value)]:
        cause = "the clusters have no spread, share a centre, or are only one"
        warnings.append(Notice("undefined_index", f"No value for {', '.join(undefined)}: {cause}."))
    found = {name: float(value) for name, value in indices.items() if name not in undefined}
    return Validity(grouping.excluded, tuple(warnings), **found)


def _add_center_indices(points: Points, grouping: Grouping, indices: dict[str, float], warnings: list[Notice]) -> None:
    k, masses = len(grouping.clusters), grouping.masses
    means = cluster_means(points, grouping)
    errors = squared_errors(points, grouping, means)
    between = (masses * ((means - np.average(means, axis=0, weights=masses)) ** 2).sum(axis=1)).sum()
    within = grouping.totals(errors).sum()
    indices["calinski_harabasz"] = between / within * (masses.sum() / grouping.unit - k) / (k - 1)
    if k <= (most := most_paired(MOST_WORK, points.features)):
        indices["davies_bouldin"] = worst_overlaps(means, grouping.totals(np.sqrt(errors)) / masses).mean()
    else:
        del indices["davies_bouldin"]
        warnings.append(_too_many("davies_bouldin", "clusters", most))


def _add_pair_indices(
    points: Points, grouping: Grouping, shares: Floats | None, indices: dict[str, float], warnings: list[Notice]
) -> None:
    most = most_paired(2 * MOST_WORK, points.features)
    samples = None
    if grouping.sizes.sum() <= most:
        means, (gap, width) = all_pairs(points, grouping, with_extremes=True)
        # Between unit vectors, cosine distances go as the squares of Euclidean ones.
        indices["dunn"] = (gap / width) ** (2 if points.space.cosine else 1)
        samples = None if points.space.cosine else np.where(grouping.kept, widths(means, grouping), np.nan)
    else:
        del indices["dunn"]
        warnings.append(_too_many("dunn", "rows", most))
    if shares is not None:
        if samples is None:
            result = silhouette_of(points, grouping, None if points.space.cosine else _SAMPLE_ROWS, seed=0)
            samples = result.samples
            warnings += result.warnings
        indices["fuzzy_silhouette"] = fuzzy_silhouette(grouping, shares, samples)


def _add_dbcv(points: Points, grouping: Grouping, indices: dict[str, float], warnings: list[Notice]) -> None:
    most = most_rows(points.features)
    chosen = grouping.sample(most, seed=0)
    if len(chosen) > most:
        del indices["dbcv"]
        warnings.append(_too_many("dbcv", "clusters", most // 2))
        return
    indices["dbcv"] = dbcv(points, grouping, chosen)
    if len(chosen) < grouping.sizes.sum():
        warnings.append(Notice("sampled", f"dbcv is from a sample of {len(chosen):,} rows."))


def _too_many(index: str, things: str, most: int) -> Notice:
    message = (
        f"No value for {index}: it needs every pair of {things}, and the limit at this width is {most:,} {things}."
    )
    return Notice("index_too_costly", message)
