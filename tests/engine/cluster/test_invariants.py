"""What holds for every centre-based algorithm."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import softedge_engine as engine
from benchmarks.quality.sets import blobs, built_in
from softedge_engine import InvalidInput

SMALL = blobs([[0, 0, 1], [6, 0, 2], [0, 7, 3]], 70).with_outliers(0).rows
LARGE = blobs(np.random.default_rng(0).normal(size=(5, 6)) * 3, 6000).with_outliers(0, 0.01).rows


@pytest.fixture(params=engine.CENTER_FITS)
def fit(request):
    return engine.CENTER_FITS[request.param]


def assert_same(one, other):
    for name in ("labels", "memberships", "outliers", "outlier_scores"):
        assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize(
    "rows", [SMALL, built_in("iris").rows, LARGE, LARGE.round()], ids=["small", "iris", "large", "whole"]
)
@pytest.mark.parametrize(("unit", "origin"), [(1e-7, 0), (3.7e9, 0), (0.3, 1e5)])
def test_unit_and_origin_change_no_label(fit, rows, unit, origin):
    k = 5 if len(rows) > 1000 else 3
    assert_array_equal(fit(rows * unit + origin, k).labels, fit(rows, k).labels)


def test_thread_count_and_other_callers_change_nothing(fit):
    engine.set_threads(1)
    try:
        alone = fit(LARGE, 5)
        engine.set_threads(4)
        with ThreadPoolExecutor(3) as callers:
            together = list(callers.map(lambda _: fit(LARGE, 5), range(3)))
    finally:
        engine.set_threads()
    for other in together:
        assert_same(other, alone)
        assert_array_equal(other.centers, alone.centers)
        assert other.objective == alone.objective


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scale", ["none", "standard", "robust", "minmax"])
def test_predict_gives_training_rows_their_fitted_results(fit, scale, dtype):
    rows = LARGE.astype(dtype)
    fitted = fit(rows, 5, scale=scale)
    assert_array_equal(rows, LARGE.astype(dtype))
    assert {array.dtype for array in (fitted.centers, fitted.memberships) if array is not None} == {np.dtype(dtype)}
    assert_same(engine.predict(fitted.model, rows.astype(np.float64)), fitted)
    for row in (0, 12345, len(rows) - 1):
        single = engine.predict(fitted.model, rows[row : row + 1])
        for name in ("labels", "memberships", "outlier_scores"):
            if getattr(single, name) is not None:
                assert_array_equal(getattr(single, name)[0], getattr(fitted, name)[row])


@pytest.mark.parametrize("algorithm", ["kmeans", "kmedians", "fcm", "ifcm", "kifcm"])
@pytest.mark.parametrize("scale", ["none", "standard", "minmax"])
def test_weights_equal_repeats(algorithm, scale):
    counts = np.random.default_rng(1).integers(0, 4, len(SMALL))
    options = {"init": SMALL[[0, 70, 140]], "scale": scale, "max_iterations": 8, "tolerance": 0}
    options |= {} if algorithm.startswith("kme") else {"fuzzifier": 2}
    weighted = engine.CENTER_FITS[algorithm](SMALL, 3, weights=counts, **options)
    repeated = engine.CENTER_FITS[algorithm](SMALL.repeat(counts, axis=0), 3, **options)
    assert_allclose(weighted.centers, repeated.centers, atol=1e-9)
    assert (weighted.sse, weighted.objective) == pytest.approx((repeated.sse, repeated.objective))


AWKWARD = st.sampled_from([0, 0, 1, 1, 2, -3, 0.1, 1e-9, 1e-60, 1e12, -1e30, 1e99])


@pytest.mark.parametrize("algorithm", engine.CENTER_FITS)
@given(
    rows=arrays(float, st.tuples(st.integers(1, 40), st.integers(1, 3)), elements=AWKWARD | st.floats(-9, 9)),
    k=st.integers(1, 5),
    scale=st.sampled_from(["none", "standard", "robust", "minmax"]),
    metric=st.sampled_from(["euclidean", "euclidean", "cosine"]),
    init=st.sampled_from(["auto", "auto", "random", "kmeans++"]),
)
def test_awkward_rows_give_a_finite_consistent_fit_or_a_clear_error(algorithm, rows, k, scale, metric, init):
    try:
        fit = engine.CENTER_FITS[algorithm](rows, k, scale=scale, metric=metric, init=init)
    except InvalidInput:
        return
    assert np.isfinite([fit.sse, fit.objective, *fit.centers.ravel()]).all()
    assert_array_equal(fit.sizes, np.bincount(fit.labels[fit.labels >= 0], minlength=k))
    if fit.memberships is not None:
        assert_allclose(fit.memberships.sum(axis=1), fit.labels >= 0)
    if fit.outliers is not None:
        assert np.isfinite(fit.outlier_scores).all()
        assert_array_equal(fit.outlier_scores > 1, fit.labels < 0)


def test_any_memory_layout_is_taken(fit):
    expected = fit(SMALL, 3)
    for rows in (np.asfortranarray(SMALL), SMALL.repeat(2, axis=0)[::2], SMALL.astype(">f8"), SMALL.tolist()):
        assert_same(fit(rows, 3), expected)


def test_a_watcher_sees_rising_progress_and_can_stop_the_fit(fit):
    seen = []
    with engine.watching(lambda _stage, fraction: seen.append(fraction)):
        fit(LARGE, 5)
    assert (np.diff(seen) > -1e-12).all()
    assert seen[-1] == pytest.approx(1)

    def stop(_stage, fraction):
        if fraction > 0.5:
            raise TimeoutError

    with pytest.raises(TimeoutError), engine.watching(stop):
        fit(LARGE, 5)
