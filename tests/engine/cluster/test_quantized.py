import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import softedge_engine as engine
from softedge_engine.lloyd import step as lloyd
from softedge_engine.lloyd.hamerly import new_bounds
from softedge_engine.lloyd.quantized import assign_quantized, quantize
from softedge_engine.simd.tiles import plain_view

PRECISIONS = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def margins_of(rows, centers, quantized=None):
    """Those that the quantized rows prove, and the true ones of the labels that it gives."""
    bounds = new_bounds(len(rows), centers)
    assign_quantized(quantized or quantize(plain_view(rows), centers), centers, bounds)
    labels, proven = bounds.labels, bounds.margins
    distances = cdist(rows, centers)
    own = distances[np.arange(len(rows)), labels]
    distances[np.arange(len(rows)), labels] = np.inf
    return proven, np.maximum(distances.min(axis=1) - own, 0)


@PRECISIONS
@given(
    count=st.integers(1, 200),
    features=st.integers(1, 70),
    k=st.integers(2, 11),
    unit=st.sampled_from([1e-9, 1, 1e9]),
    spread=st.sampled_from([0, 1, 6]),
    whole=st.booleans(),
)
def test_quantized_rows_never_prove_too_much(dtype, count, features, k, unit, spread, whole):
    random = np.random.default_rng([count, features])
    points = random.normal(size=(count + k, features)) * 10 ** random.uniform(-spread, spread / 2, (count + k, 1))
    points = ((points.round() if whole else points) * unit).astype(dtype)
    proven, true = margins_of(points[k:], points[:k])
    assert (proven <= true).all()


@PRECISIONS
def test_quantized_rows_prove_most_of_each_margin(dtype):
    rows = np.random.default_rng(0).normal(size=(1000, 100)).astype(dtype)
    proven, _ = margins_of(rows, rows[:7] / 5)
    true = np.ptp(np.sort(cdist(rows, rows[:7] / 5))[:, :2], axis=1)
    assert (true - proven).max() < 0.01 < np.median(true) / 5


@PRECISIONS
@given(seed=st.integers(0, 1000), k=st.integers(2, 20), moving=st.sampled_from([0.1, 0.5, 0.9]))
def test_centres_may_rest_and_move_again_in_any_order(dtype, seed, k, moving):
    random = np.random.default_rng(seed)
    rows, centers = random.normal(size=(150, 9)).astype(dtype), random.normal(size=(k, 9)).astype(dtype)
    quantized = quantize(plain_view(rows), centers)
    for _ in range(8):
        moved = random.random(k) < moving
        centers[moved] += random.normal(size=(moved.sum(), 9)) * random.choice([0.01, 1])
        proven, true = margins_of(rows, centers, quantized)
        assert (proven <= true).all()
        assert proven.any()


@PRECISIONS
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("k", [13, 70])
def test_a_fit_is_the_same_without_it(dtype, metric, k, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(5003, 41)).astype(dtype)
    rows[17] *= 1e12
    made = []
    monkeypatch.setattr(lloyd, "quantize", lambda view, centers: made.append(view) or quantize(view, centers))
    coarse = engine.kmeans(rows, k, init=rows[:k], metric=metric, tolerance=0)
    assert made
    monkeypatch.setattr(lloyd, "MOST_QUANTIZED_BYTES", 0)
    plain = engine.kmeans(rows, k, init=rows[:k], metric=metric, tolerance=0)
    assert_array_equal(coarse.centers, plain.centers)
    assert coarse.iterations == plain.iterations
