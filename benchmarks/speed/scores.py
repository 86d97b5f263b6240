"""The scores beside scikit-learn's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import metrics

from benchmarks.speed.harness import Case
from softedge_engine.scores import accuracy, silhouette, sse, validity

# Rows, features, clusters, metric, precision and the ratio wanted.
_SILHOUETTES = [
    (150, 4, 3, "euclidean", np.float64, 2),
    (2_003, 8, 5, "euclidean", np.float64, 2),
    (20_011, 2, 3, "euclidean", np.float64, 30),
    (20_000, 8, 8, "euclidean", np.float64, 30),
    (20_011, 16, 20, "euclidean", np.float64, 30),
    (20_011, 16, 20, "euclidean", np.float32, 30),
    (20_011, 16, 1_000, "euclidean", np.float64, 30),
    (15_013, 16, 20, "manhattan", np.float64, 30),
    (20_011, 128, 20, "euclidean", np.float64, 5),
    (10_007, 768, 100, "euclidean", np.float64, 2),
    (10_007, 768, 100, "euclidean", np.float32, 2),
    (50_000, 384, 100, "cosine", np.float32, 100),
    (5_003, 8, 8, "precomputed", np.float64, 2),
]


def _groups(count: int, features: int, k: int, dtype: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    labels = random.integers(k, size=count)
    return (3 * random.normal(size=(k, features))[labels] + random.normal(size=(count, features))).astype(dtype), labels


def _peer_accuracy(labels: np.ndarray, truth: np.ndarray) -> list[float]:
    table = metrics.cluster.contingency_matrix(truth, labels)
    right = table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)
    return [right, metrics.adjusted_rand_score(truth, labels), metrics.normalized_mutual_info_score(truth, labels)]


def _peer_validity(rows: np.ndarray, labels: np.ndarray) -> list[float]:
    return [metrics.davies_bouldin_score(rows, labels), metrics.calinski_harabasz_score(rows, labels)]


def _peer_sse(rows: np.ndarray, labels: np.ndarray) -> float:
    means = np.stack([np.bincount(labels, column) for column in rows.T], axis=1) / np.bincount(labels)[:, None]
    return ((rows - means[labels]) ** 2).sum()


def _silhouettes() -> Iterator[Case]:
    for count, features, k, metric, dtype, target in _SILHOUETTES:
        rows, labels = _groups(count, features, k, dtype)
        rows = cdist(rows, rows) if metric == "precomputed" else rows
        yield Case(
            f"Silhouette, {metric}, {count:,} x {features}, k = {k:,}, {dtype.__name__}",
            partial(silhouette, rows, labels, metric=metric),
            {"scikit-learn": partial(metrics.silhouette_samples, rows, labels, metric=metric)},
            target,
            lambda ours, theirs: np.allclose(ours.samples, theirs, atol=1e-4),
        )
    yield Case("Silhouette, euclidean, 200,000 x 8, k = 8, float64", partial(silhouette, *_groups(200_000, 8, 8)))


def _other_scores() -> Iterator[Case]:
    for count, features, k in [(150, 4, 3), (1_000_003, 8, 20)]:
        rows, labels = _groups(count, features, k)
        truth = np.where(np.arange(count) % 5, labels, labels[::-1])
        shape = f"{count:,} x {features}, k = {k}"
        yield Case(
            f"SSE, {shape}",
            partial(sse, rows, labels),
            {"NumPy": partial(_peer_sse, rows, labels)},
            agree=lambda ours, theirs: np.isclose(ours.sse, theirs),
        )
        yield Case(
            f"Accuracy, ARI and NMI, {count:,} rows, k = {k}",
            partial(accuracy, labels, truth),
            {"scikit-learn": partial(_peer_accuracy, labels, truth)},
            2,
            lambda ours, theirs: np.allclose([ours.accuracy, ours.ari, ours.nmi], theirs),
        )
        yield Case(
            f"Validity indices, {shape}",
            partial(validity, rows, labels),
            {"scikit-learn": partial(_peer_validity, rows, labels)},
            2,
            lambda ours, theirs: np.allclose([ours.davies_bouldin, ours.calinski_harabasz], theirs),
        )


def cases() -> Iterator[Case]:
    yield from _silhouettes()
    yield from _other_scores()
