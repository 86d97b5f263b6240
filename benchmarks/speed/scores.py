"""The scores and the sweep of k beside scikit-learn's, and the plots."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans

from benchmarks.speed.harness import Case
from softedge_engine import accuracy, choose_k, compare, elbow, prepare, silhouette, sse, validity
from softedge_engine.metrics.dbcv import most_rows
from softedge_engine.metrics.grouping import group
from softedge_engine.metrics.pairs import most_paired
from softedge_engine.metrics.validity import MOST_WORK
from softedge_engine.trees import agglomerative
from softedge_service.plots import plot_clusters, plot_dendrogram, plot_elbow, plot_silhouette

# Rows, features, clusters, metric, precision and the ratio wanted.
_SILHOUETTES = [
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


def peer_accuracy(labels: np.ndarray, truth: np.ndarray) -> list[float]:
    table = metrics.cluster.contingency_matrix(truth, labels)
    right = table[linear_sum_assignment(table, maximize=True)].sum() / len(truth)
    return [right, metrics.adjusted_rand_score(truth, labels), metrics.normalized_mutual_info_score(truth, labels)]


def peer_validity(rows: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The indices of `validity`, within its limits. scikit-learn has neither Dunn's nor DBCV, so those are NumPy."""
    found = {
        "davies_bouldin": metrics.davies_bouldin_score(rows, labels),
        "calinski_harabasz": metrics.calinski_harabasz_score(rows, labels),
    }
    if len(rows) <= most_paired(2 * MOST_WORK, rows.shape[1]):
        found["dunn"] = _peer_dunn([rows[labels == label] for label in np.unique(labels)])
    chosen = group(labels, np.ones(len(labels))).sample(most_rows(rows.shape[1]), seed=0)
    rows, kept = rows[chosen], labels[chosen]
    inner, cores, sparseness = zip(*(_inner_rows(rows[kept == label]) for label in np.unique(kept)), strict=True)
    reaches = np.full((len(inner), len(inner)), np.inf)
    for a, b in combinations(range(len(inner)), 2):
        reaches[a, b] = reaches[b, a] = cdist(inner[a], inner[b]).clip(cores[a][:, None]).clip(cores[b]).min()
    scores = (reaches.min(axis=1) - sparseness) / np.maximum(reaches.min(axis=1), sparseness)
    return found | {"dbcv": np.average(scores, weights=np.unique(labels, return_counts=True)[1])}


def _peer_dunn(clusters: list[np.ndarray]) -> float:
    gap = min(metrics.pairwise_distances_argmin_min(*pair)[1].min() for pair in combinations(clusters, 2))
    return gap / max(part.max() for rows in clusters for part in metrics.pairwise_distances_chunked(rows))


def _inner_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """With their core distances, and the longest inner edge of Prim's tree."""
    (count, features), reaches = rows.shape, cdist(rows, rows)
    np.fill_diagonal(reaches, np.inf)
    cores = ((reaches**-features).sum(axis=1) / (count - 1)) ** (-1 / features)
    order = cores.argsort()
    rows, cores = rows[order], cores[order]
    reaches = cdist(rows, rows).clip(cores).clip(cores[:, None])
    parents, costs, waiting = np.zeros(count, int), reaches[0].copy(), np.arange(count) > 0
    for _ in range(count - 1):
        waiting[row := np.where(waiting, costs, np.inf).argmin()] = False
        better = waiting & ((reaches[row] < costs) | ((reaches[row] == costs) & (row < parents)))
        parents[better], costs[better] = row, reaches[row, better]
    is_inner = np.bincount([*parents[1:], *range(1, count)]) > 1
    return rows[is_inner], cores[is_inner], costs[1:][(is_inner & is_inner[parents])[1:]].max()


def peer_sse(rows: np.ndarray, labels: np.ndarray) -> float:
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
    for count, features, k in [(2_003, 4, 3), (1_000_003, 8, 20)]:
        rows, labels = _groups(count, features, k)
        truth = np.where(np.arange(count) % 5, labels, labels[::-1])
        shape = f"{count:,} x {features}, k = {k}"
        yield Case(
            f"SSE, {shape}",
            partial(sse, rows, labels),
            {"NumPy": partial(peer_sse, rows, labels)},
            agree=lambda ours, theirs: np.isclose(ours.sse, theirs),
        )
        yield Case(
            f"Accuracy, ARI and NMI, {count:,} rows, k = {k}",
            partial(accuracy, labels, truth),
            {"scikit-learn": partial(peer_accuracy, labels, truth)},
            2,
            lambda ours, theirs: np.allclose([ours.accuracy, ours.ari, ours.nmi], theirs),
        )
        yield Case(
            f"Validity indices, {shape}",
            partial(validity, rows, labels),
            {"scikit-learn and NumPy": partial(peer_validity, rows, labels)},
            2,
            lambda ours, theirs: all(np.isclose(getattr(ours, name), value) for name, value in theirs.items()),
        )


def peer_sweep(rows: np.ndarray, most: int) -> int:
    """Ten restarts for each k, and silhouettes of as many rows as ours."""
    fits = {k: KMeans(k, n_init=10, random_state=0).fit_predict(rows) for k in range(2, most + 1)}
    return max(fits, key=lambda k: metrics.silhouette_score(rows, fits[k], sample_size=10_000, random_state=0))


def _selection() -> Iterator[Case]:
    for count, features in [(5_003, 8), (2_003, 384)]:
        rows, _ = _groups(count, features, 5)
        yield Case(
            f"Sweep, k = 2 to 10, {count:,} x {features}",
            partial(elbow, rows, [2, 10]),
            {"scikit-learn": partial(peer_sweep, rows, 10)},
            2,
            lambda ours, theirs: ours.recommended_k == theirs,
        )
    for count in (100_003, 1_000_003):
        rows, _ = _groups(count, 8, 5)
        yield Case(f"Sweep, k = 2 to 10, {count:,} x 8", partial(elbow, rows, [2, 10]))
    yield Case("Automatic k, default range, 1,000,003 x 8", partial(choose_k, rows))
    yield Case("Comparison, 7 algorithms x 5 seeds, 10,007 x 8", partial(compare, rows[:10_007], 5))


def _plots() -> Iterator[Case]:
    for count in (2_003, 1_000_003):
        rows, labels = _groups(count, 8, 5)
        yield Case(f"Plot of clusters, {count:,} x 8", partial(plot_clusters, prepare(rows), labels))
        scored = silhouette(rows, labels, metric="cosine")
        yield Case(f"Plot of silhouettes, {count:,} rows", partial(plot_silhouette, scored, labels))
        tree = agglomerative(rows[:, :2], linkage="single").linkage_matrix
        yield Case(f"Plot of a tree, {count:,} rows", partial(plot_dendrogram, tree, k=5))
    yield Case("Plot of a sweep", partial(plot_elbow, elbow(rows[:1000])))


def cases() -> Iterator[Case]:
    yield from _silhouettes()
    yield from _other_scores()
    yield from _selection()
    yield from _plots()
