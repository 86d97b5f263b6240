import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

import softedge_engine as engine
from softedge_engine.lloyd.anderson import AndersonAcceleration


def follow(step, start, count):
    extrapolation, place = AndersonAcceleration(start.size), start
    for _ in range(count):
        place = extrapolation.after(place, step(place))
    return place


@given(rates=st.lists(st.sampled_from([0.1, 0.5, 0.8, 0.9]), min_size=1, max_size=12))
def test_a_linear_contraction_ends_long_before_its_plain_steps_would(rates):
    assert_allclose(follow(lambda place: place * rates, np.ones((1, len(rates))), 20), 0, atol=1e-4)


def test_it_does_not_lead_back_to_a_saddle():
    assert follow(lambda place: place * [0.5, 1.1], np.array([[1, 0.01]]), 30)[0, 1] > 0.1


@pytest.mark.parametrize("algorithm", [engine.fcm, engine.ifcm, engine.dbkifcm])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_fit_ends_where_plain_iterations_do(algorithm, metric, dtype):
    rows = make_blobs(2000, 5, centers=6, cluster_std=5, random_state=3)[0].astype(dtype)
    quick, plain = (algorithm(rows, 6, metric=metric, tolerance=tolerance) for tolerance in (1e-5, 0))
    assert quick.converged
    assert quick.iterations < 25
    assert_allclose(quick.centers, plain.centers, atol=2e-3)
    # A row on a boundary may fall to either side.
    clear = np.diff(np.sort(plain.memberships)[:, -2:])[:, 0] > 1e-4
    assert clear.sum() >= len(rows) - 2
    assert_array_equal(quick.labels[clear], plain.labels[clear])
