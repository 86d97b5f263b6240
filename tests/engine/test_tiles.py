import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from softedge_engine.arrays import frozen
from softedge_engine.compiled import kernel
from softedge_engine.elementary import exp2, exp2m1, log2
from softedge_engine.simd import lanes, load, store
from softedge_engine.space import Space
from softedge_engine.tiles import View, load_strip, measure, new_tile

PRECISIONS = pytest.mark.parametrize("dtype", [np.float64, np.float32])


@kernel
def elementary_functions(values):
    result = np.empty((3, len(values)), values.dtype)
    for first in range(0, len(values), lanes(values)):
        pack = load(values, first)
        store(exp2(pack), result, 0, first)
        store(exp2m1(pack), result, 1, first)
        store(log2(abs(pack)), result, 2, first)
    return result


@kernel
def strip_distances(view, picks, points, manhattan):
    tile, out = new_tile(points, 1, points.shape[1]), new_tile(points, 1, len(points))
    load_strip(view, picks, 0, len(picks), tile, 0)
    measure(tile, 0, points, 0, len(points), manhattan, out)
    return out


@PRECISIONS
def test_elementary_functions_equal_numpy(dtype):
    sizes = np.geomspace(1e-25, 100, 2048)
    values = np.concatenate([sizes, -sizes]).astype(dtype)
    exact = values.astype(np.longdouble)
    expected = [np.exp2(exact), np.expm1(exact * np.log(np.longdouble(2))), np.log2(np.abs(exact))]
    np.testing.assert_allclose(elementary_functions(values), expected, rtol=40 * np.finfo(dtype).eps)


@PRECISIONS
def test_powers_underflow_to_zero_and_the_log_of_zero_is_finite(dtype):
    assert (elementary_functions(np.full(64, -1e30, dtype))[:2, 0] == [0, -1]).all()
    assert -1100 < elementary_functions(np.zeros(64, dtype))[2, 0] < np.log2(np.finfo(dtype).tiny)


@PRECISIONS
@given(count=st.integers(1, 150), features=st.integers(1, 50), cosine=st.booleans(), manhattan=st.booleans())
def test_scaled_rows_and_distances_equal_the_obvious_ones(dtype, count, features, cosine, manhattan):
    random = np.random.default_rng(count)
    rows, points = (
        random.normal(size=(count, features)).astype(dtype),
        random.normal(size=(7, features)).astype(dtype),
    )
    space = Space(random.normal(size=features), random.uniform(1, 2, features), cosine)
    expected = (rows - space.offset) / space.spread
    expected /= np.linalg.norm(expected, axis=1, keepdims=True) if cosine else 1
    np.testing.assert_allclose(space.apply(rows), expected, atol=1e-5)

    picks = random.integers(count, size=5)
    view = View(frozen(rows), np.ones(count), *space.frame(rows.dtype))
    wanted = cdist(points, expected[picks], "cityblock" if manhattan else "sqeuclidean")
    np.testing.assert_allclose(strip_distances(view, picks, points, manhattan)[0, :, :5], wanted, rtol=1e-4, atol=1e-5)
