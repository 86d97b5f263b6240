import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from softedge_engine.arrays import frozen
from softedge_engine.data.scaling import Space
from softedge_engine.simd.jit import kernel
from softedge_engine.simd.math import exp2, exp2m1, log2
from softedge_engine.simd.matmul import PATCH, add_own_products, add_products
from softedge_engine.simd.tiles import View, load_strip, measure, new_tile
from softedge_engine.simd.vector import lanes, load, read, store, write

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


@kernel
def copy_through_packs(like, source, target):
    for first in range(0, len(source) + lanes(like), lanes(like)):
        write(read(like, source, first) + 1, target, first)


@kernel
def products(left, right, sums):
    add_products(left, right, len(left), sums)


@kernel
def own_products(columns, strips, sums):
    add_own_products(columns, strips, sums)


@PRECISIONS
@pytest.mark.parametrize("count", [0, 1, 31, 64, 131])
def test_read_and_write_stop_at_the_ends_of_their_arrays(dtype, count):
    source, target = np.arange(200, dtype=np.int32), np.zeros(200)
    copy_through_packs(np.empty(0, dtype), source[:count], target[: count + 3])
    assert target.tolist() == [*range(1, count + 1), 1, 1, 1] + [0] * (197 - count)


@PRECISIONS
@given(strips=st.integers(1, 5), height=st.integers(1, 9), width=st.integers(1, 9))
def test_products_equal_numpy(dtype, strips, height, width):
    left, right = (new_tile(np.empty(0, dtype), strips, size) for size in (height, width))
    left[:], right[:] = (
        np.random.default_rng(size).integers(-9, 9, tile.shape) for size, tile in enumerate((left, right))
    )
    sums = np.ones((height + PATCH, width + PATCH))
    products(left, right, sums)
    np.testing.assert_array_equal(sums[:height, :width], np.einsum("sil,sjl->ij", left, right) + 1)


@PRECISIONS
@pytest.mark.parametrize("columns", range(1, 14))
def test_own_products_equal_numpy_and_stay_within_their_padding(dtype, columns):
    tile, side = new_tile(np.empty(0, dtype), columns, 4), -(-columns // PATCH) * PATCH
    tile[:] = np.random.default_rng(columns).integers(-9, 9, tile.shape)
    sums = np.ones((side + 1, side))
    own_products(tile, 3, sums)
    expected = np.einsum("isl,jsl->ij", tile[:, :3], tile[:, :3]) + 1
    np.testing.assert_array_equal(np.tril(sums[:columns, :columns]), np.tril(expected))
    assert (sums[side] == 1).all()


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
