import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from softedge_engine import InvalidInput, hdbscan, predict


def noisy_blobs(features, seed, count=600):
    rows = make_blobs(count, features, centers=5, cluster_std=[0.4, 0.6, 1, 1, 1.5], random_state=seed)[0]
    return np.vstack([rows, np.random.default_rng(seed).uniform(-12, 12, (count // 10, features))])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("min_samples", [1, 2])
@pytest.mark.parametrize("features", [2, 3, 20])
def test_without_ties_it_equals_scikit_learn(features, min_samples, metric):
    rows, options = noisy_blobs(features, features), {"min_cluster_size": 8, "min_samples": min_samples}
    ours, peer = hdbscan(rows, metric=metric, **options), HDBSCAN(metric=metric, copy=True, **options).fit(rows)
    assert adjusted_rand_score(ours.labels, peer.labels_) == 1
    np.testing.assert_array_equal(ours.outliers, peer.labels_ < 0)
    np.testing.assert_allclose(ours.strengths, peer.probabilities_, rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("features", "size"), [(1, 25), (2, 15), (5, 5), (40, 10)])
def test_with_tied_core_distances_only_a_few_border_rows_differ(features, size, seed):
    rows = noisy_blobs(features, seed)
    ours, peer = hdbscan(rows, min_cluster_size=size), HDBSCAN(size, copy=True).fit(rows)
    assert ours.k == peer.labels_.max() + 1
    assert adjusted_rand_score(ours.labels, peer.labels_) > 0.98
    np.testing.assert_array_equal(ours.outlier_scores > 1, ours.labels == -1)


def test_defaults_find_two_moons():
    rows, truth = make_moons(2000, noise=0.06, random_state=0)
    assert adjusted_rand_score(hdbscan(rows).labels, truth) > 0.99


def test_k_takes_the_strongest_splits():
    rows, truth = make_blobs(800, centers=[[0, 0], [0, 8], [50, 0], [50, 20]], random_state=0)
    for k, merged in ((1, [0, 0, 0, 0]), (2, [0, 0, 1, 1]), (3, [0, 0, 1, 2]), (4, [0, 1, 2, 3])):
        fit = hdbscan(rows, k, min_cluster_size=5)
        assert fit.k == k
        assert adjusted_rand_score(fit.labels, np.take(merged, truth)) > 0.98
    with pytest.raises(InvalidInput, match="only 4 dense groups"):
        hdbscan(rows, 5, min_cluster_size=120, min_samples=5)


def test_a_weight_is_a_number_of_repeats():
    rows = noisy_blobs(2, 0, 200)
    weights = np.random.default_rng(0).integers(4, size=len(rows))
    weighted = hdbscan(rows, weights=weights, min_cluster_size=20, min_samples=6)
    repeated = hdbscan(rows.repeat(weights, axis=0), min_cluster_size=20, min_samples=6)
    assert weighted.k == repeated.k > 2
    assert (weighted.labels.repeat(weights) == repeated.labels).mean() > 0.98


@pytest.mark.parametrize("rows", [[[1, 2]], [[1, 2]] * 50, [0, 1], np.arange(40)])
def test_rows_that_never_part_are_one_cluster(rows):
    fit = hdbscan(rows)
    assert (fit.k, set(fit.labels), fit.warnings[0].code) == (1, {0}, "no_clusters")


@pytest.mark.parametrize("name", ["min_cluster_size", "min_samples"])
def test_a_size_above_the_rows_is_named(name):
    with pytest.raises(InvalidInput, match=f"{name} is 9, but there are only 4 rows"):
        hdbscan([0, 1, 2, 3], **{name: 9})


@given(arrays(np.float64, st.tuples(st.integers(2, 50), st.integers(1, 2)), elements=st.integers(0, 6)), st.booleans())
def test_any_rounded_rows_get_consistent_results(rows, single):
    rows = rows.astype(np.float32) if single else rows
    fit = hdbscan(rows, min_cluster_size=2)
    kinds = np.unique(rows, axis=0, return_inverse=True)[1]
    assert len(set(zip(kinds, fit.labels, strict=True))) == kinds.max() + 1
    assert np.isfinite(fit.outlier_scores).all()
    assert ((fit.strengths >= 0) & (fit.strengths <= 1)).all()
    np.testing.assert_array_equal(predict(fit.model, rows).labels[~fit.outliers], fit.labels[~fit.outliers])


WEIGHTS = {
    "one light": np.r_[0.001, np.ones(999)],
    "one heavy": np.r_[1e6, np.ones(999)],
    "all heavy": np.full(1000, 1000),
    "shares": np.random.default_rng(0).random(1000),
    "revenue": np.random.default_rng(0).lognormal(5, 2, 1000).round() + 1,
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_default_sizes_ignore_the_unit_of_the_weights(name):
    rows, truth = make_blobs(1000, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)
    fit = hdbscan(rows, weights=WEIGHTS[name])
    assert fit.k == 4
    assert adjusted_rand_score(fit.labels, truth) > 0.98
    sizes = {size: fit.parameters[size] for size in ("min_cluster_size", "min_samples")}
    np.testing.assert_array_equal(hdbscan(rows, weights=WEIGHTS[name], **sizes).labels, fit.labels)
    for unit in (1e-3, 7):
        np.testing.assert_array_equal(hdbscan(rows, weights=WEIGHTS[name] * unit).labels, fit.labels)
    assert hdbscan(rows, 60, weights=WEIGHTS[name]).sizes.min() > 1
    assert hdbscan(rows, weights=WEIGHTS[name] / np.pi, min_cluster_size=50).k == 4
