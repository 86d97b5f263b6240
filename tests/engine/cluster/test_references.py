"""Published values, peers and the obvious versions, each from the same start."""

import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import softedge_engine as engine
from benchmarks.quality.sets import built_in
from softedge_engine import DistanceRule, Kernel
from tests.engine.cluster import naive

IRIS, X12 = built_in("iris"), built_in("diamond").rows
SHAPES = {"count": st.integers(60, 900), "features": st.integers(1, 40), "k": st.integers(1, 9)}


def cloud(count, features, k):
    random = np.random.default_rng([count, features])
    rows = random.normal(size=(count, features)) + 2 * random.normal(size=(k, features))[np.arange(count) % k]
    return rows, rows[:k] + 0.01


def right(labels):
    return sum(np.bincount(IRIS.truth[labels == label]).max() for label in range(3))


@pytest.mark.parametrize(("scale", "sse", "matches"), [("standard", 139.8205, 125), ("none", 78.85144, 134)])
def test_kmeans_on_iris_for_every_seed(scale, sse, matches):
    fits = [engine.kmeans(IRIS.rows, 3, scale=scale, seed=seed) for seed in range(100)]
    assert {(round(fit.sse, 4), right(fit.labels)) for fit in fits} == {(round(sse, 4), matches)}


def test_fcm_on_iris():
    fit = engine.fcm(IRIS.rows, 3, fuzzifier=2, tolerance=1e-9)
    published = [
        (5.003966, 3.414089, 1.482816, 0.253546),
        (5.888932, 2.761069, 4.363952, 1.397315),
        (6.775011, 3.052382, 5.646782, 2.053547),
    ]
    assert_allclose(fit.centers, published, atol=2e-6)
    assert fit.objective == pytest.approx(60.50571, abs=1e-5)
    assert (fit.memberships**2).sum() / 150 == pytest.approx(0.7833975, abs=1e-6)
    assert -(fit.memberships * np.log(fit.memberships)).sum() / 150 == pytest.approx(0.3954916, abs=1e-6)


@pytest.mark.parametrize(
    ("algorithm", "count", "options", "center"),
    [
        ("fcm", 12, {}, (2.98537, 0.54353)),
        ("ifcm", 12, {}, (2.78007, 0.70973)),
        ("kifcm", 10, {"kernel": Kernel(6)}, (3.19959, 0)),
        ("kifcm", 10, {"kernel": Kernel(6), "center_update": "kernel"}, (3.30768, 0)),
        ("dbkifcm", 12, {"kernel": Kernel(6), "outlier_rule": DistanceRule(2.4, 4)}, (3.19959, 0)),
    ],
)
def test_diamond(algorithm, count, options, center):
    fit = engine.CENTER_FITS[algorithm](X12[:count], 2, fuzzifier=2, tolerance=1e-9, **options)
    assert_allclose(fit.centers, [(-center[0], center[1]), center], atol=1e-5)
    assert_array_equal(np.flatnonzero(fit.labels < 0), [10, 11] if algorithm == "dbkifcm" else [])


@given(**SHAPES, iterations=st.integers(1, 25), weighted=st.booleans())
def test_kmeans_equals_scikit_learn(count, features, k, iterations, weighted):
    rows, start = cloud(count, features, k)
    weights = np.random.default_rng(0).uniform(0.1, 3, count) if weighted else None
    ours = engine.kmeans(rows, k, init=start, max_iterations=iterations, tolerance=0, weights=weights)
    theirs = KMeans(k, init=start, n_init=1, max_iter=iterations, tol=0).fit(rows, sample_weight=weights)
    assert_allclose(ours.centers, theirs.cluster_centers_, atol=1e-9)
    assert_array_equal(ours.labels, theirs.labels_)
    assert ours.sse == pytest.approx(theirs.inertia_)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kmeans_over_many_blocks_and_centres_equals_scikit_learn(dtype):
    rows, start = cloud(40_003, 5, 70)
    ours = engine.kmeans(rows.astype(dtype), 70, init=start, max_iterations=20, tolerance=0)
    theirs = KMeans(70, init=start, n_init=1, max_iter=20, tol=0).fit(rows)
    assert_allclose(ours.centers, theirs.cluster_centers_, atol=1e-9 if dtype is np.float64 else 0.05)


@given(**SHAPES)
def test_cosine_kmeans_equals_the_obvious_one(count, features, k):
    rows, start = cloud(count, features + 2, k)
    fit = engine.kmeans(rows, k, init=start, max_iterations=3, tolerance=0, metric="cosine")
    assert_allclose(fit.centers, naive.spherical_kmeans(rows, start, 3), atol=1e-9)


@given(**SHAPES, rounded=st.booleans())
def test_kmedians_equals_the_obvious_one(count, features, k, rounded):
    rows, start = cloud(count, features + 2, k)
    rows = (rows * 4).round() / 4 if rounded else rows
    fit = engine.kmedians(rows, k, init=start, max_iterations=4, tolerance=0)
    assert_allclose(fit.centers, naive.kmedians(rows, start, 4), atol=1e-9)
    assert fit.objective == pytest.approx(cdist(rows, fit.centers, "cityblock").min(axis=1).sum())
    assert fit.sse == pytest.approx(((rows - fit.centers[fit.labels]) ** 2).sum())


@given(**SHAPES, fuzzifier=st.sampled_from([1.3, 2, 3.5]))
def test_fcm_equals_scikit_fuzzy(count, features, k, fuzzifier):
    rows, start = cloud(count, features, k)
    ours = engine.fcm(rows, k, init=start, fuzzifier=fuzzifier, max_iterations=6, tolerance=0)
    first = naive.fuzzy(rows, start, 0, fuzzifier)[1]
    centers, memberships, *_ = skfuzzy.cmeans(rows.T, k, fuzzifier, 0, 6, init=first.T)
    assert_allclose(ours.centers, centers, atol=1e-8)
    assert_allclose(ours.memberships, memberships.T, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@given(
    **SHAPES,
    m=st.sampled_from([1.2, 2, 2.5]),
    alpha=st.sampled_from([0.5, 0.85, 1]),
    shape=st.sampled_from([(1, 2, "mean"), (1, 2, "kernel"), (1, 1, "mean"), (2, 2, "mean"), (3, 1.5, "mean")]),
)
def test_kifcm_equals_the_papers_equations(dtype, count, features, k, m, alpha, shape):
    rows, start = cloud(count, features, k)
    a, b, update = shape
    h = 2 * np.sqrt((np.abs(rows**a) ** b).sum(axis=1).mean())
    options = {"fuzzifier": m, "alpha": alpha, "kernel": Kernel(h, a, b), "center_update": update}
    outputs = ["memberships", "hesitation"]
    fit = engine.kifcm(rows.astype(dtype), k, init=start, max_iterations=3, tolerance=0, outputs=outputs, **options)
    expected = naive.fuzzy(rows, start, 3, m, alpha, h, a, b, update == "kernel")
    precision = 1e-6 if dtype is np.float64 else 2e-3
    for ours, theirs in zip((fit.centers, fit.memberships, fit.hesitation, fit.objective), expected, strict=True):
        assert_allclose(ours, theirs, atol=precision, rtol=precision)
    assert_array_equal(fit.memberships[np.arange(count), fit.labels], fit.memberships.max(axis=1))


def test_ifcm_equals_the_equations_and_with_alpha_1_is_fcm():
    rows, start = cloud(300, 3, 4)
    options = {"init": start, "fuzzifier": 2, "max_iterations": 5, "tolerance": 0}
    assert_allclose(engine.ifcm(rows, 4, **options).centers, naive.fuzzy(rows, start, 5, 2, 0.85)[0])
    assert_array_equal(engine.ifcm(rows, 4, alpha=1, **options).centers, engine.fcm(rows, 4, **options).centers)
