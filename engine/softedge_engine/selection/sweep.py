"""Choosing k: from quick k-means fits, from an algorithm's own fits, or from the cuts of a tree.

All three judge by one rule, which `recommend` holds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Floats, Integers
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, prepare, weights_of
from softedge_engine.data.precomputed import DistanceOptions, Source, source_of
from softedge_engine.data.sampling import draw
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.init.coreset import require_distinct
from softedge_engine.metrics.grouping import LEFT_OUT, checked_labels, group, with_rows
from softedge_engine.metrics.sse import sse
from softedge_engine.models.fit import taken_space_options
from softedge_engine.outliers.screening import Rule, screen
from softedge_engine.progress import stage
from softedge_engine.registry import registered
from softedge_engine.selection.nested import NestedKMeans
from softedge_engine.selection.partitions import (
    TREES,
    Partition,
    algorithm_names,
    counts_neighbors,
    outlier_rule,
    partitioner,
    quick_silhouette,
    rows_of,
    sampling_notices,
)
from softedge_engine.selection.recommend import recommend
from softedge_engine.selection.records import Candidate, Sweep
from softedge_engine.selection.separation import as_counts
from softedge_engine.selection.trials import Clustering, Evidence, Trial, grid, sample_size, search

_LEAST_DEFAULT_TOP, _MOST_DEFAULT_TOP = 10, 300
"""The range that analysts try by hand; and above the topics of most collections of texts."""
_TOP_PER_ROOT, _LEAST_MEAN_SIZE = 3, 8
"""The default range ends at three times the root of the rows, if that leaves eight rows to a cluster."""
_SHORT_RANGE = 40
"""Of a given range up to this long, every k is tried."""
_BEYOND = 2
"""With only one k past the range, a poor fit there would make an elbow."""
_ABOUT_THE_ROUND_K = ("no_clusters", "k_at_range_end")
"""Warnings that no longer hold once another count stands."""


class _Range(NamedTuple):
    ks: range
    """Cut short where the distinct rows end."""
    beyond: range
    """The next few k, if there are rows enough. They let an elbow show at the end of the range."""
    given: range | None


def choose_k(
    rows: Rows, k_range: Sequence[int] | None = None, *, algorithm: str = "kmeans", seed: int = 0, **options: Any
) -> Sweep:
    """Recommend a number of clusters, in about the time of a few k-means fits.

    The search runs quick k-means fits on up to 10,000 rows, whichever `algorithm` the k is meant for. An algorithm
    that flags outliers has them left out first, and a tree algorithm has its own cuts judged.

    `rows` has the shape (rows, features). `k_range` holds the lowest and the highest k: by default 2, and three times
    the root of the rows, up to 300. `options` are the algorithm's own, and those of `prepare`.

    >>> found = choose_k([0, 1, 10, 11, 20, 21])
    >>> found.recommended_k, found.has_clusters, found.candidates[0].sizes
    (3, True, (2, 2, 2))
    """
    points = _points(rows, algorithm, seed, options)
    if algorithm in TREES:
        return _sweep_partitions(points, partitioner(points, algorithm, seed, **options), _range(k_range, points), seed)
    size = sample_size(_wanted(k_range, points.weighted_count)[-1])
    rule = outlier_rule(algorithm, options)
    screened = points if counts_neighbors(rule) else sampled(points, size, seed)
    inliers = _inliers(screened, k_range, rule, seed)
    flagged = 1 - inliers.weighted_count / screened.weighted_count
    kept = round(points.weighted_count * (1 - flagged))
    sample = sampled(inliers, size, seed)
    sweep = replace(_sweep_nested(sample, _range(k_range, sample), kept, flagged, seed), excluded=points.count - kept)
    if points.weighted_count <= size:
        return sweep
    message = f"k was chosen on a sample of {size:,} of the {points.weighted_count:,} rows, which the curve describes."
    return replace(sweep, warnings=(Notice("sampled", message), *sweep.warnings))


def elbow(
    rows: Rows, k_range: Sequence[int] | None = None, *, algorithm: str = "kmeans", seed: int = 0, **options: Any
) -> Sweep:
    """`choose_k` with the algorithm's own fits of all rows, for each k of `k_range`.

    The default range runs from 2 to twice the k of `choose_k`, and at least to 10. If it is long, some k are skipped.

    >>> [(point.k, point.sse) for point in elbow([0, 1, 10, 11, 20, 21], [1, 3]).curve]
    [(1, 401.5), (2, 101.5), (3, 1.5)]
    """
    points = _points(rows, algorithm, seed, options)
    inliers = _inliers(points, k_range, outlier_rule(algorithm, options), seed)
    span = _range(k_range, inliers)
    if k_range is None and span.ks[-1] > _LEAST_DEFAULT_TOP:
        with stage("finding a range", 0, 0.1):
            top = max(2 * choose_k(inliers, seed=seed).recommended_k, _LEAST_DEFAULT_TOP)
        span = _range([2, min(top, span.ks[-1])], inliers)._replace(given=None)
    with stage("choosing k", 0.1, 1):
        return _sweep_partitions(inliers, partitioner(points, algorithm, seed, **options), span, seed, exact=True)


def choose_cut(
    rows: Rows,
    labels_for: Callable[[int], ArrayLike],
    k_range: Sequence[int] | None = None,
    *,
    seed: int = 0,
    **options: Unpack[DistanceOptions],
) -> Sweep:
    """`choose_k` among clusterings that the caller makes, such as the cuts of one tree.

    `labels_for(k)` gives each row's cluster. With the metric `precomputed`, `rows` is a square matrix of distances.

    >>> from softedge_engine import agglomerative, cut
    >>> rows = [0, 1, 10, 11, 20, 21]
    >>> choose_cut(rows, lambda k: cut(agglomerative(rows).linkage_matrix, k)).recommended_k
    3
    """
    source = source_of(rows, options)

    def partition(k: int) -> Partition:
        return Partition(checked_labels(labels_for(k), "labels", source.count))

    return _sweep_partitions(source, partition, _range(k_range, source), checks.whole_number(seed, "seed", 0))


def highest_default_k(rows: int) -> int:
    """Where the default range of k ends for so many rows.

    >>> [highest_default_k(rows) for rows in (50, 400, 3000, 10**6)]
    [10, 50, 162, 300]
    """
    return max(min(_TOP_PER_ROOT * math.isqrt(rows), rows // _LEAST_MEAN_SIZE, _MOST_DEFAULT_TOP), _LEAST_DEFAULT_TOP)


def overruled(sweep: Sweep, k: int, reason: str, others: Sequence[Candidate]) -> Sweep:
    """The sweep with a k in front that another method counted. `with_sizes` completes it after the fit."""
    shortlist = (Candidate(k, (), reason), *others)
    kept = tuple(notice for notice in sweep.warnings if notice.code not in _ABOUT_THE_ROUND_K)
    return replace(sweep, recommended_k=k, reason=reason, candidates=shortlist, has_clusters=True, warnings=kept)


def with_sizes(sweep: Sweep, sizes: Integers) -> Sweep:
    """The chosen k is listed with the sizes of the final fit, and the others without advice on outliers."""
    chosen = sweep.candidates[0]._replace(sizes=tuple(sorted(sizes.tolist(), reverse=True)))
    views = (
        other._replace(reason=f"A {'coarser' if other.k < chosen.k else 'finer'} view, with {other.k} clusters.")
        for other in sweep.candidates[1:]
    )
    return replace(sweep, candidates=(chosen, *views))


def _points(rows: Rows, algorithm: str, seed: int, options: dict[str, Any]) -> Points:
    """Check the arguments, and take those of `prepare` out of `options`."""
    points = prepare(rows, **taken_space_options(options))
    checks.one_of(algorithm, "algorithm", algorithm_names())
    checks.whole_number(seed, "seed", 0)
    if not isinstance(options.get("init", ""), str):
        raise InvalidInput("Given starting centres fix k, so it cannot be chosen. Leave init out, or give k.", "init")
    if algorithm in registered() and points.metric == "euclidean":
        return replace(points, metric=registered()[algorithm].metrics[0])
    return points


def sampled(points: Points, size: int, seed: int) -> Points:
    if points.weighted_count <= size:
        return points
    sample = draw(points.blocks, size, seed)
    return with_rows(points, sample.rows, sample.weights)


def _inliers(points: Points, k_range: Sequence[int] | None, rule: Rule | None, seed: int) -> Points:
    """Every k is judged on the same rows, so that none wins by flagging the hard ones."""
    if rule is None:
        return points
    ks = _range(k_range, points).ks
    with stage("finding outliers", 0, 0):
        return screen(points, math.isqrt(ks[0] * ks[-1]), rule, seed).inliers


def _wanted(k_range: Sequence[int] | None, count: int) -> range:
    if k_range is None:
        return range(2, highest_default_k(count) + 1)
    ends = [checks.whole_number(end, "k_range", 1) for end in k_range]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InvalidInput("k_range must be the lowest k to try and then the highest, such as [2, 10].", "k_range")
    return range(ends[0], ends[1] + 1)


def _range(k_range: Sequence[int] | None, source: Source) -> _Range:
    worth = as_counts(weights_of(source)).sum() if isinstance(source, Points) else math.inf
    wanted = _wanted(k_range, round(min(rows_of(source), worth)))
    most = _most_clusters(source, wanted[-1] + _BEYOND)
    if k_range is not None and wanted[0] > most:
        raise InvalidInput(f"k_range starts at {wanted[0]}, but there are only {most} distinct rows.", "k_range")
    ks = range(min(wanted[0], most), min(wanted[-1], most) + 1)
    return _Range(ks, range(ks.stop, most + 1), None if k_range is None else wanted)


def _most_clusters(source: Source, wanted: int) -> int:
    """`wanted`, or the number of distinct rows if that is less."""
    if not isinstance(source, Points):
        return min(wanted, source.count)
    low, high = 1, min(wanted, source.weighted_count)
    middle = high
    while low < high:
        try:
            require_distinct(source, middle)
            low = middle
        except InvalidInput:
            high = middle - 1
        middle = (low + high + 1) // 2
    return low


def _sweep_nested(points: Points, span: _Range, count: int, flagged: float, seed: int) -> Sweep:
    """The points are a sample of `count` rows, or all of them."""
    evidence = Evidence.of(points, span.ks[-1], seed)
    assert evidence.rows is not None
    with stage("trying each k", 0, 0):
        nested = NestedKMeans(evidence.rows, evidence.weights, span.beyond.stop - 1, seed)

    def clustering(k: int) -> Clustering:
        labels, centers, error = nested.fit(k)
        if points.space.cosine:
            error += _cost_of_unit_length(centers, labels, evidence.weights)
        return Clustering(labels, _scaled_to(count, np.bincount(labels)), error, flagged)

    return _sweep(evidence, clustering, span)


def _cost_of_unit_length(means: Floats, labels: Integers, weights: Floats) -> float:
    """Under the cosine metric, the SSE is to centres of unit length."""
    return float(weights @ (1 - np.linalg.norm(means, axis=1))[labels] ** 2)


def _scaled_to(total: int, sizes: Integers) -> Integers:
    ends = sizes.cumsum()
    return np.asarray(ends * total // ends[-1] - (ends - sizes) * total // ends[-1])


def _sweep_partitions(
    source: Source, partition: Callable[[int], Partition], span: _Range, seed: int, exact: bool = False
) -> Sweep:
    """If `exact`, the curve's silhouettes use as many rows as can be afforded, and a given range has every k."""
    source = replace(source, scaling=None) if isinstance(source, Points) else source
    evidence = Evidence.of(source, span.ks[-1], seed)
    weights = weights_of(source) if isinstance(source, Points) else evidence.weights
    sample_sizes: list[int | None] = []

    def clustering(k: int) -> Clustering:
        labels, flagged, centers = partition(k)
        error = sse(source, labels, centers).sse if isinstance(source, Points) else None
        found = quick_silhouette(source, labels, seed) if exact else None
        sample_sizes.append(found.sample_size if found else None)
        sampled = labels[evidence.positions].astype(np.int64)
        # Rows that the caller leaves out count as one more cluster.
        sampled[sampled == LEFT_OUT] = labels.max() + 1
        sizes = group(labels, weights).sizes
        return Clustering(sampled, sizes, error, len(flagged) / source.count, found.score if found else None)

    sweep = replace(_sweep(evidence, clustering, span, exact), excluded=source.count - rows_of(source))
    if not exact:
        return sweep
    size = max(filter(None, sample_sizes), default=None)
    return replace(sweep, sample_size=size, warnings=(*sweep.warnings, *sampling_notices(size)))


def _sweep(evidence: Evidence, clustering: Callable[[int], Clustering], span: _Range, exact: bool = False) -> Sweep:
    def attempt(k: int) -> Trial | None:
        try:
            return evidence.trial(k, clustering(k))
        except InvalidInput:
            # The options have passed once, so the rows that an outlier rule leaves are too few for this k.
            if k <= span.ks[0]:
                raise
            return None

    is_short, is_given = len(span.ks) <= _SHORT_RANGE, span.given is not None
    every = (is_short or is_given) if exact else (is_short and is_given)
    first = {max(span.ks[0] - 1, 1), *(span.ks if every else grid(span.ks))}
    trials = search(attempt, sorted(first), span.ks, span.beyond)
    with stage("choosing k", 0.8, 1):
        advice = recommend(trials, span.ks, evidence)
    curve, best = tuple(trial.point for k, trial in trials.items() if k in span.ks), advice.candidates[0]
    warnings = [] if advice.has_clusters else [Notice("no_clusters", best.reason)]
    if span.given and curve[-1].k < span.given[-1]:
        warnings.append(Notice("range_cut_short", f"There are too few distinct rows for a k above {curve[-1].k}."))
    if best.k == span.ks[-1] != advice.elbow and len(curve) > 1 and span.beyond:
        message = f"The best k is the highest one tried, {best.k}. A wider k_range may hold a better one."
        warnings.append(Notice("k_at_range_end", message))
    size = evidence.paired_rows if evidence.paired_rows < len(evidence.positions) else None
    return Sweep(
        curve, advice.elbow, best.k, best.reason, advice.candidates, advice.has_clusters, 0, size, tuple(warnings)
    )
