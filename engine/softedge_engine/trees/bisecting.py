"""Bisecting k-means: split the cluster of largest SSE in two, until there are k."""

import numpy as np

from softedge_engine.arrays import Floats, Integers
from softedge_engine.cluster.kmeans import kmeans
from softedge_engine.data.points import Points, prepare, weights_of
from softedge_engine.errors import InvalidInput
from softedge_engine.metrics.sse import sse
from softedge_engine.progress import stage
from softedge_engine.trees.dendrogram import to_linkage_matrix
from softedge_engine.trees.records import Merges


def bisect(points: Points, k: int, seed: int) -> tuple[Integers, Floats]:
    """The labels, in the order of the clusters' first rows, and the tree whose leaves they are."""
    rows, weights = points.to_array(), weights_of(points)
    clusters, errors = [np.arange(points.count)], np.zeros(k)
    errors[0] = sse(points, np.zeros(points.count, np.int64)).sse
    merges = Merges.for_rows(k)
    while (count := len(clusters)) < k:
        worst = int(errors[:count].argmax())
        members = clusters[worst]
        # Weights are relative here, since a part may hold only the lightest rows.
        unit = weights[members].max()
        part = prepare(rows[members], metric=points.metric, weights=weights[members] / unit)
        try:
            with stage("splitting", np.log(count) / np.log(k), np.log(count + 1) / np.log(k)):
                halves = kmeans(part, 2, seed=seed).labels
        except InvalidInput:  # Its rows are all alike, and its SSE was rounding.
            errors[worst] = -1
            if errors[:count].max() < 0:
                raise InvalidInput(f"k is {k}, but only {count} clusters can be told apart.", "k") from None
            continue
        step = k - 1 - count
        merges.left[step], merges.right[step], merges.heights[step] = worst, count, errors[worst]
        errors[[worst, count]] = sse(part, halves).per_cluster * unit
        clusters[worst] = members[halves == 0]
        clusters.append(members[halves == 1])
    numbers = np.argsort(np.argsort([members[0] for members in clusters]))
    labels = np.empty(points.count, np.int64)
    for number, members in zip(numbers, clusters, strict=True):
        labels[members] = number
    return labels, to_linkage_matrix(numbers[merges.left], numbers[merges.right], np.maximum.accumulate(merges.heights))
