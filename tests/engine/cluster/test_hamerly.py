import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import softedge_engine as engine
from softedge_engine.lloyd.hamerly import new_bounds, reassign
from softedge_engine.neighbors.nearest import nearest_in_block
from softedge_engine.simd.tiles import plain_view

PRECISIONS = pytest.mark.parametrize("dtype", [np.float64, np.float32])


@PRECISIONS
@given(
    count=st.sampled_from([1, 63, 700, 4200]),
    features=st.sampled_from([1, 2, 3, 8, 19]),
    k=st.sampled_from([2, 7, 24, 80]),
    manhattan=st.booleans(),
    seed=st.integers(0, 100),
)
def test_labels_margins_and_sums_follow_any_moves(dtype, count, features, k, manhattan, seed):
    random = np.random.default_rng(seed)
    rows, centers = (random.normal(size=(size, features)).astype(dtype) for size in (count, k))
    view = plain_view(rows, random.integers(3, size=count).astype(float))
    bounds = new_bounds(count, centers)
    for _ in range(6):
        reassign(view, centers, manhattan, bounds)
        assert_array_equal(bounds.labels, nearest_in_block(view, centers, manhattan)[0])
        ranked = np.sort(cdist(rows, centers, "cityblock" if manhattan else "euclidean"))
        assert (bounds.margins <= ranked[:, 1] - ranked[:, 0]).all()
        if not manhattan:
            shares = (bounds.labels == np.arange(k)[:, None]) * view.weights
            assert_allclose(bounds.totals.sums[:, :features], shares @ rows, atol=1e-9)
            assert_array_equal(bounds.totals.sums[:, features], shares.sum(axis=1))
        # Mostly small moves, and a few across the whole of the data.
        centers += random.normal(size=centers.shape) * random.choice(
            [0, 0.003, 0.05, 2], (k, 1), p=[0.3, 0.4, 0.28, 0.02]
        )


def test_a_far_centre_takes_nothing_from_a_margin():
    rows = np.repeat(np.arange(40.0), 10)[:, None]
    centers = np.arange(40.0)[:, None]
    bounds = new_bounds(len(rows), centers)
    reassign(plain_view(rows, np.ones(400)), centers, False, bounds)
    centers[-1] += 0.5
    reassign(plain_view(rows, np.ones(400)), centers, False, bounds)
    assert_allclose(bounds.margins[:350], 1)


@PRECISIONS
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("init", ["auto", "random"])
def test_labels_recalled_from_the_bounds_are_those_of_a_prediction(dtype, metric, init):
    """Rows of weight 0, halfway between two centres, tie."""
    random = np.random.default_rng(1)
    corners = np.eye(64)[random.permutation(20)] * 4
    pairs = random.integers(20, size=(2, 300))
    rows = np.concatenate([np.repeat(corners, 16, axis=0), corners[pairs].mean(axis=0)]).astype(dtype)
    weights, outputs = np.arange(len(rows)) < 320, ["center_distance"]
    fit = engine.kmeans(rows, 20, init=init, metric=metric, weights=weights, outputs=outputs)
    again = engine.predict(fit.model, rows, outputs)
    assert_array_equal(fit.labels, again.labels)
    assert_array_equal(fit.center_distance, again.center_distance)
    assert fit.sse == pytest.approx(
        engine.sse(rows, fit.labels, fit.centers, metric=metric, weights=weights).sse, abs=1e-6
    )
