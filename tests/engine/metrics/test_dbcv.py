import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.datasets import load_wine, make_blobs, make_circles, make_moons

import softedge_engine as engine


def obvious(rows, labels, metric="euclidean"):
    features, inner, sparseness = rows.shape[1], {}, {}
    for label in set(labels) - {-1}:
        own = rows[labels == label]
        distances, others = cdist(own, own, metric), ~np.eye(len(own), dtype=bool)
        logs = np.log(distances[others].reshape(len(own), -1))
        cores = np.exp(-(logsumexp(-features * logs, axis=1) - np.log(len(own) - 1)) / features)
        order = cores.round(11).argsort(kind="stable")
        own, cores = own[order], cores[order]
        reaches = np.maximum(cdist(own, own, metric), np.maximum.outer(cores, cores))
        left, right, joined = [], [], np.arange(len(own)) == 0
        while not joined.all():
            across = np.where(~joined[:, None] & joined, reaches, np.inf)
            row, parent = np.unravel_index(across.argmin(), across.shape)
            left, right, joined[row] = [*left, row], [*right, parent], True
        is_inner = np.bincount([*left, *right]) > 1
        edges = reaches[left, right]
        sparseness[label] = max(edges[is_inner[left] & is_inner[right]], default=edges.max())
        inner[label] = (own[is_inner], cores[is_inner]) if is_inner.any() else (own, cores)
    score = 0
    for label, (own, cores) in inner.items():
        separation = min(
            np.maximum(cdist(own, theirs, metric), np.maximum.outer(cores, their_cores)).min()
            for other, (theirs, their_cores) in inner.items()
            if other != label
        )
        score += (labels == label).mean() * (separation - sparseness[label]) / max(separation, sparseness[label])
    return score


def blobs(seed, features):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat([-1, 0, 1, 2, 3, 4], [9, 2, 3, 32, 70, 131]))
    return random.normal(size=(6, features))[labels] * 3 + random.normal(size=(len(labels), features)), labels


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("features", [2, 3, 7, 300])
def test_equals_the_obvious_version(metric, features):
    for seed in range(3):
        rows, labels = blobs(seed, features)
        expected = obvious(rows, labels, metric.replace("manhattan", "cityblock"))
        assert engine.validity(rows, labels, metric=metric).dbcv == pytest.approx(expected, abs=1e-7)


def test_equals_the_hdbscan_package_on_rows_that_come_densest_first():
    """The value is from `validity_index` of hdbscan 0.8.44. In other orders of the rows it gives other values."""
    rows, truth = load_wine(return_X_y=True)
    assert engine.validity(rows, truth, scale="standard").dbcv == pytest.approx(-0.2284628688, abs=1e-8)


def test_prefers_the_moons_to_the_halves_that_round_scores_like():
    rows, truth = make_moons(600, noise=0.05, random_state=0)
    moons, halves = engine.validity(rows, truth), engine.validity(rows, engine.kmeans(rows, 2).labels)
    assert moons.dbcv == pytest.approx(obvious(rows, truth))
    assert moons.dbcv > 0 > -0.3 > halves.dbcv
    assert moons.calinski_harabasz < halves.calinski_harabasz


def test_weights_are_repeats_and_order_is_nothing():
    rows, labels = blobs(0, 2)
    random = np.random.default_rng(0)
    weights = random.integers(4, size=len(rows))
    repeats = random.permutation(np.arange(len(rows)).repeat(weights))
    weighted = engine.validity(rows.round(), labels, weights=weights)
    assert weighted.dbcv == pytest.approx(engine.validity(rows.round()[repeats], labels[repeats]).dbcv)


def test_clusters_of_one_point():
    assert engine.validity([0, 0, 5, 5], [0, 0, 1, 1]).dbcv == 1
    assert engine.validity([0, 0, 5, 9], [0, 0, 1, 2]).dbcv == 0.5
    assert engine.validity([3, 3, 3, 3], [0, 0, 1, 1]).dbcv == 0


def test_many_rows_are_sampled_and_it_says_so():
    rows, truth = make_moons(12_000, noise=0.03, random_state=0)
    found = engine.validity(rows, truth)
    assert found.dbcv > 0
    assert found.warnings[0].message == "dbcv is from a sample of 10,000 rows."
    assert engine.validity(rows, np.arange(12_000) // 2).dbcv is None


@pytest.mark.parametrize("score", [engine.silhouette, engine.validity])
def test_a_score_says_when_it_is_unfair_to_the_shapes(score):
    def says_so(rows, labels):
        return "favours_round_clusters" in [notice.code for notice in score(rows, labels).warnings]

    for rows, truth in (make_moons(900, noise=0.05, random_state=0), make_circles(300, factor=0.5, random_state=0)):
        assert says_so(rows, truth)
        assert not says_so(rows, engine.kmeans(rows, 4).labels)
        assert not says_so(rows, np.random.default_rng(0).permutation(truth))
    assert not says_so(*make_blobs(900, centers=5, cluster_std=3, random_state=0))
