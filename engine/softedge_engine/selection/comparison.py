"""Run several algorithms with several seeds, and score them all in one space."""

import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean, pstdev
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from softedge_engine.arrays import Integers
from softedge_engine.data import checks
from softedge_engine.data.points import Points, Rows, SpaceOptions, prepare, weights_of
from softedge_engine.errors import InvalidInput
from softedge_engine.init.coreset import require_distinct
from softedge_engine.metrics.agreement import accuracy
from softedge_engine.metrics.grouping import LEFT_OUT, checked_labels
from softedge_engine.metrics.sse import sse
from softedge_engine.progress import stage
from softedge_engine.registry import registered
from softedge_engine.selection.partitions import (
    TREES,
    Partition,
    algorithm_names,
    partitioner,
    quick_silhouette,
    sampling_notices,
)
from softedge_engine.selection.records import Comparison, Standing, Summary

_LOWER_IS_BETTER = ("sse", "flagged", "seconds")


def compare(
    rows: Rows,
    k: int,
    algorithms: Sequence[str] | None = None,
    seeds: Sequence[int] = (0, 1, 2, 3, 4),
    *,
    truth: ArrayLike | None = None,
    **options: Unpack[SpaceOptions],
) -> Comparison:
    """By default, every centre-based algorithm that takes the metric. Trees make no random choice, and run once.

    Only `silhouette_kept` leaves flagged rows out. `accuracy` counts them as wrong unless their truth is -1,
    `ari` and `nmi` count them as one more cluster, and the other scores put each in its nearest cluster.

    Args:
        rows: Shaped (n, features), or (n,) for one feature.
        k: The number of clusters, for all.
        algorithms: Their names.
        seeds: Each algorithm runs once with each.
        truth: Each row's class, shaped (n,).
        **options: Those of `prepare`.

    >>> len(compare([0, 1, 2, 10, 11, 12], 2, ["kmeans", "fcm"]).standings)
    2
    """
    points = prepare(rows, **options)
    if algorithms is None:
        algorithms = [
            name
            for name, record in registered().items()
            if record.compared and ("cosine" in record.metrics or not points.space.cosine)
        ]
    for name in algorithms:
        checks.one_of(name, "algorithms", algorithm_names())
    if not len(algorithms) or not len(seeds):
        raise InvalidInput("Give at least one algorithm and one seed.", "seeds" if len(algorithms) else "algorithms")
    for seed in seeds:
        checks.whole_number(seed, "seeds", 0)
    require_distinct(points, checks.whole_number(k, "k", 1))
    classes = None if truth is None else checked_labels(truth, "truth", points.count)
    plan = [(name, seed) for name in algorithms for seed in (seeds[:1] if name in TREES else seeds)]
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in algorithms}
    sample_size = None
    for done, (name, seed) in enumerate(plan):
        with stage(f"comparing {name}", done / len(plan), (done + 1) / len(plan)):
            with stage("fitting", 0, 0.8):
                began = time.perf_counter()
                partition = partitioner(points, name, seed)(k)
                seconds = time.perf_counter() - began
            scores, sample_size = _scores(replace(points, scaling=None), partition, classes)
            runs[name].append(scores | {"seconds": seconds})
    return Comparison(tuple(map(_standing, runs, runs.values())), sample_size, sampling_notices(sample_size))


def _scores(points: Points, partition: Partition, truth: Integers | None) -> tuple[dict[str, float], int | None]:
    labels = partition.labels.astype(np.int64)
    labels[partition.flagged] = LEFT_OUT
    scores = {
        "sse": sse(points, partition.labels, partition.centers).sse,
        "flagged": len(partition.flagged) / points.count,
    }
    # One seed for every sample, so that equal clusterings get equal scores.
    whole = quick_silhouette(points, partition.labels, 0)
    kept = quick_silhouette(points, labels, 0) if len(partition.flagged) else whole
    scores |= {name: found.score for name, found in (("silhouette", whole), ("silhouette_kept", kept)) if found}
    if truth is not None:
        counted = weights_of(points) > 0
        agreement = accuracy(labels[counted] - LEFT_OUT, truth[counted])
        scores["accuracy"] = accuracy(labels[counted], truth[counted]).accuracy
        scores |= {"ari": agreement.ari or 0.0, "nmi": agreement.nmi or 0.0}
    return scores, whole.sample_size if whole else None


def _standing(algorithm: str, runs: list[dict[str, float]]) -> Standing:
    def summary(name: str) -> Summary:
        values = [run[name] for run in runs]
        return Summary(mean(values), pstdev(values), max(values) if name in _LOWER_IS_BETTER else min(values))

    scores = {name: summary(name) for name in runs[0] if all(name in run for run in runs)}
    flagged, seconds = scores.pop("flagged"), scores.pop("seconds")
    return Standing(algorithm, len(runs), scores, flagged, seconds)
