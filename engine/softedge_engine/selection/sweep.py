"""Try each k of a range, and recommend one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Flags
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, already_scaled, prepare
from softedge_engine.data.precomputed import DistanceOptions, Source, source_of
from softedge_engine.data.sampling import draw
from softedge_engine.errors import InvalidInput, Notice
from softedge_engine.init.coreset import require_distinct
from softedge_engine.metrics.grouping import checked_labels
from softedge_engine.metrics.sse import sse
from softedge_engine.models.fit import taken_space_options
from softedge_engine.progress import stage
from softedge_engine.registry import registered
from softedge_engine.selection.partitions import Partition, partitioner, quick_silhouette, sampling_notices
from softedge_engine.selection.recommend import VALUES_PER_CLUSTER, recommend
from softedge_engine.selection.records import CurvePoint, Sweep
from softedge_engine.selection.structure import Structure

FIT_ROWS = 30_000
"""Above this, `choose_k` fits a sample."""
_FIT_ROWS_PER_CLUSTER = 200
_LEAST_DEFAULT_TOP, HIGHEST_DEFAULT_K = 10, 40


def elbow(
    rows: Rows, k_range: Sequence[int] | None = None, *, algorithm: str = "kmeans", seed: int = 0, **options: Any
) -> Sweep:
    """Fit all rows with each k from `k_range[0]` to `k_range[1]`; by default from 2 to about the root of the rows.

    `options` are the algorithm's own, and those of `prepare`.
    """
    return _sweep_fits(prepare(rows, **taken_space_options(options)), k_range, algorithm, seed, options)


def choose_k(
    rows: Rows, k_range: Sequence[int] | None = None, *, algorithm: str = "kmeans", seed: int = 0, **options: Any
) -> Sweep:
    """`elbow` for a caller who wants only k. It fits a sample of a large input, and then says so."""
    points = prepare(rows, **taken_space_options(options))
    size = max(FIT_ROWS, _FIT_ROWS_PER_CLUSTER * _range(k_range, points.weighted_count)[-1])
    # A given radius means something else among fewer rows.
    rule = options.get("outlier_rule", {})
    counts_neighbors = (rule if isinstance(rule, dict) else vars(rule)).get("radius") not in (None, "auto")
    if points.weighted_count <= size or counts_neighbors or algorithm not in registered():
        return _sweep_fits(points, k_range, algorithm, seed, options)
    sample = draw(points.blocks, size, checks.whole_number(seed, "seed", 0))
    sampled = replace(points, blocks=already_scaled(sample.rows, sample.weights).blocks)
    sweep = _sweep_fits(sampled, k_range, algorithm, seed, options)
    message = f"k was chosen on a sample of {size:,} of the {points.weighted_count:,} rows, which the curve describes."
    return replace(sweep, sample_size=sweep.sample_size or size, warnings=(Notice("sampled", message), *sweep.warnings))


def choose_cut(
    rows: Rows,
    labels_for: Callable[[int], ArrayLike],
    k_range: Sequence[int] | None = None,
    *,
    seed: int = 0,
    **options: Unpack[DistanceOptions],
) -> Sweep:
    """`elbow` for clusterings that the caller makes, such as the cuts of one tree."""
    source = source_of(rows, options)
    return _sweep(source, lambda k: Partition(checked_labels(labels_for(k), "labels", source.count)), k_range, seed)


def _sweep_fits(
    points: Points, k_range: Sequence[int] | None, algorithm: str, seed: int, options: dict[str, Any]
) -> Sweep:
    if not isinstance(options.get("init", ""), str):
        raise InvalidInput("Given starting centres fix k, so it cannot be chosen. Leave init out, or give k.", "init")
    if algorithm in registered() and points.metric == "euclidean":
        points = replace(points, metric=registered()[algorithm].metrics[0])
    return _sweep(points, partitioner(points, algorithm, seed, **options), k_range, seed)


def _range(k_range: Sequence[int] | None, count: int) -> range:
    if k_range is None:
        return range(2, min(max(math.isqrt(count), _LEAST_DEFAULT_TOP), HIGHEST_DEFAULT_K) + 1)
    ends = [checks.whole_number(end, "k_range", 1) for end in k_range]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InvalidInput("k_range must be the lowest k to try and then the highest, such as [2, 10].", "k_range")
    return range(ends[0], ends[1] + 1)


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


def _sweep(source: Source, partition: Callable[[int], Partition], k_range: Sequence[int] | None, seed: int) -> Sweep:
    checks.whole_number(seed, "seed", 0)
    count = source.weighted_count if isinstance(source, Points) else source.count
    wanted = _range(k_range, count)
    distinct = _most_clusters(source, VALUES_PER_CLUSTER * wanted.stop)
    is_repeated = distinct < VALUES_PER_CLUSTER * wanted.stop and 2 * distinct <= count
    most = min(distinct, wanted.stop)
    if k_range is not None and wanted[0] > most:
        raise InvalidInput(f"k_range starts at {wanted[0]}, but there are only {most} distinct rows.", "k_range")
    ks = range(min(wanted[0], most), min(wanted[-1], most) + 1)
    # One more k on either side lets an elbow show at the ends of the range.
    partitions = _partitions(partition, range(max(ks[0] - 1, 1), most + 1), ks[0])
    ks = range(ks[0], min(ks[-1], max(partitions)) + 1)
    sweep = _scored(source, partitions, ks, seed, distinct if is_repeated else None)
    warnings = list(sweep.warnings)
    if k_range is not None and ks[-1] < wanted[-1]:
        warnings.append(Notice("range_cut_short", f"There are too few distinct rows for a k above {ks[-1]}."))
    if sweep.recommended_k == ks[-1] != sweep.elbow and len(ks) > 1 and ks[-1] < most:
        message = f"The best k is the highest one tried, {ks[-1]}. A wider k_range may hold a better one."
        warnings.append(Notice("k_at_range_end", message))
    return replace(sweep, warnings=tuple(warnings))


def _partitions(partition: Callable[[int], Partition], ks: range, needed: int) -> dict[int, Partition]:
    found = {}
    for done, k in enumerate(ks):
        with stage("trying each k", 0.7 * done / len(ks), 0.7 * (done + 1) / len(ks)):
            try:
                found[k] = partition(k)
            except InvalidInput:
                # The options have passed once, so the rows that an outlier rule leaves are too few for this k.
                if k <= needed:
                    raise
                break
    return found


def _mostly_flagged(partitions: list[Partition], count: int) -> Flags:
    """Every k is scored on the same rows, so that none wins by flagging the hard ones."""
    votes = np.bincount(np.concatenate([partition.flagged for partition in partitions]), minlength=count)
    return 2 * votes > len(partitions)


def _spends_a_cluster_on(outliers: Flags, partition: Partition) -> bool:
    """Such a k scores like the one below it, and would win or lose by chance."""
    if not outliers.any():
        return False
    labels, outliers = np.delete(partition.labels, partition.flagged), np.delete(outliers, partition.flagged)
    return bool((2 * np.bincount(labels, outliers) > np.bincount(labels)).any())


def _scored(source: Source, partitions: dict[int, Partition], ks: range, seed: int, distinct: int | None) -> Sweep:
    outliers = _mostly_flagged([partitions[k] for k in ks], source.count)
    errors, silhouettes, sample_size, count, structure = {}, {}, None, source.count, None
    if isinstance(source, Points):
        source = points = replace(source.without(outliers), scaling=None)
        errors = {k: sse(source, found.labels, found.centers).sse for k, found in partitions.items()}
        count, structure = source.weighted_count, cache(lambda k: Structure.of(points, partitions[k].labels, seed))
    for done, k in enumerate(ks):
        with stage("scoring each k", 0.7 + 0.3 * done / len(ks), 0.7 + 0.3 * (done + 1) / len(ks)):
            if found := quick_silhouette(source, partitions[k].labels, seed):
                silhouettes[k], sample_size = found.score, found.sample_size
    with stage("choosing k", 1, 1):
        candidates = {k: score for k, score in silhouettes.items() if not _spends_a_cluster_on(outliers, partitions[k])}
        advice = recommend(ks, candidates or silhouettes, errors, structure, seed, distinct)
    curve = (CurvePoint(k, errors.get(k), silhouettes.get(k), len(partitions[k].flagged) / source.count) for k in ks)
    warnings = [] if advice.has_clusters else [Notice("no_clusters", advice.reason)]
    return Sweep(
        tuple(curve),
        advice.elbow,
        advice.k,
        advice.reason,
        advice.has_clusters,
        source.count - count,
        sample_size,
        (*warnings, *sampling_notices(sample_size)),
    )
