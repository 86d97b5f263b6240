import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import softedge_engine as engine
from softedge_engine.centers import lloyd
from softedge_engine.centers.sketch import renew_margins, sketch_of
from softedge_engine.tiles import plain_view

PRECISIONS = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def margins_of(rows, centers):
    """Those that the sketch proves, and the true ones."""
    distances = cdist(rows, centers)
    labels, proven = distances.argmin(axis=1).astype(np.int32), np.zeros(len(rows))
    renew_margins(sketch_of(plain_view(rows)), centers, lloyd._safety(centers), labels, proven)
    return proven, np.ptp(np.sort(distances)[:, :2], axis=1)


@PRECISIONS
@given(
    count=st.integers(1, 200),
    features=st.integers(1, 70),
    k=st.integers(2, 11),
    unit=st.sampled_from([1e-9, 1, 1e9]),
    spread=st.sampled_from([0, 1, 6]),
    whole=st.booleans(),
)
def test_a_sketch_never_proves_too_much(dtype, count, features, k, unit, spread, whole):
    random = np.random.default_rng([count, features])
    points = random.normal(size=(count + k, features)) * 10 ** random.uniform(-spread, spread / 2, (count + k, 1))
    points = ((points.round() if whole else points) * unit).astype(dtype)
    proven, true = margins_of(points[k:], points[:k])
    assert (proven <= true).all()


@PRECISIONS
def test_a_sketch_proves_most_of_each_margin(dtype):
    rows = np.random.default_rng(0).normal(size=(1000, 100)).astype(dtype)
    proven, true = margins_of(rows, rows[:7] / 5)
    assert (true - proven).max() < 0.01 < np.median(true) / 5


@PRECISIONS
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_fit_is_the_same_without_it(dtype, metric, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(5003, 41)).astype(dtype)
    rows[17] *= 1e12
    made = []
    monkeypatch.setattr(lloyd, "sketch_of", lambda view: made.append(view) or sketch_of(view))
    sketched = engine.kmeans(rows, 13, init=rows[:13], metric=metric, tolerance=0)
    assert made
    monkeypatch.setattr(lloyd, "MOST_SKETCHED", 0)
    plain = engine.kmeans(rows, 13, init=rows[:13], metric=metric, tolerance=0)
    assert_array_equal(sketched.centers, plain.centers)
    assert sketched.iterations == plain.iterations
