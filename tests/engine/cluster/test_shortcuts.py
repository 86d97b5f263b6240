"""Merged repeats, grids and float32 iterations change no fuzzy fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import softedge_engine as engine
from benchmarks.quality.sets import blobs
from softedge_engine.arrays import frozen
from softedge_engine.cluster import cmeans_step, hastening, memberships, neighborhoods, repeats
from softedge_engine.data.points import already_scaled
from softedge_engine.neighbors import pairs
from softedge_engine.simd.tiles import View

ROWS = blobs([[0, 0, 9], [5, 0, 9], [0, 5, 9], [3, 3, 12]], 3000).shuffled(0).rows


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"kernel": {"b": 1}}, {"scale": "standard"}])
def test_merged_repeats_give_the_fit_of_all_rows(options, monkeypatch):
    rows, weights = ROWS.round(), np.arange(len(ROWS)) % 3
    options |= {"init": ROWS[:4], "max_iterations": 4, "weights": weights, "outputs": ["memberships", "hesitation"]}
    merged = engine.kifcm(rows, 4, **options)
    assert_array_equal(engine.predict(merged.model, rows).memberships, merged.memberships)
    monkeypatch.setattr(repeats, "_LEAST_REPEATED", 1)
    plain = engine.kifcm(rows, 4, **options)
    assert_array_equal(merged.labels, plain.labels)
    for name in ("centers", "memberships", "hesitation", "sizes", "sse", "objective"):
        assert_allclose(getattr(merged, name), getattr(plain, name), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_rough_step_is_close_to_the_exact_one(unit, metric):
    points = engine.prepare(ROWS * unit, metric=metric)
    centers = points.take(np.arange(4))
    size = np.abs(centers).max()
    parts = engine.Fuzziness(1.5, 0.85, 3 * size)
    rough = cmeans_step.rough_step(points.with_own_memos(), parts, centers, 1e-4 * size)(centers)[:, :4]
    exact = cmeans_step.fuzzy_step(points.with_own_memos(), parts)(centers)[:, :4]
    assert_allclose(rough[:, :3] / rough[:, 3:], exact[:, :3] / exact[:, 3:], atol=4e-6 * size)


@pytest.mark.parametrize(("k", "far", "dtype"), [(5, 1e9, float), (5, 20, float), (8, 20, float), (8, 20, np.float32)])
def test_a_default_fit_ends_where_exact_steps_rest(k, far, dtype, monkeypatch):
    rows = np.vstack([ROWS, ROWS[: 500 * k] + far]).astype(dtype)
    fit = engine.kifcm(rows, k)
    given = {name: fit.parameters[name] for name in ("fuzzifier", "kernel")}
    assert fit.converged
    assert_allclose(engine.kifcm(rows, k, init=fit.centers, max_iterations=1, **given).centers, fit.centers, 0, 5e-4)
    monkeypatch.setattr(hastening, "NARROW", 0)
    assert_allclose(engine.kifcm(rows, k).centers, fit.centers, 0, 0.01)


@pytest.mark.parametrize("parts", [(1.2, 0.85, 9), (1.5, 1, 0), (1.3, 0.85, 0.01), (2, 0.85, 9, 1, 2, True)])
@pytest.mark.parametrize("far", [0, 1e9])
def test_a_step_among_nearby_centres_is_close_to_the_exact_one(parts, far):
    rows, parts = ROWS[:3000, :2] + 1e5, engine.Fuzziness(*parts)
    rows[0] -= far
    weights, centers = np.arange(len(rows)) % 3 + 1.0, rows[:600] + 0.01
    centers[0] = rows[0]
    local = neighborhoods.local_step(rows, weights, parts, 1e-5)(centers)
    exact = cmeans_step.fuzzy_step(already_scaled(rows, weights), parts)(centers)
    local, exact = local[:, :2] / local[:, 2:], exact[:, :2] / exact[:, 2:3]
    assert_allclose(local[1:], exact[1:], rtol=0, atol=1e-3)
    # The pulls that are left out act on the far centre over a long way.
    assert_allclose(local[0], exact[0], rtol=0, atol=1e-3 + 1e-6 * far)


def test_a_fit_with_very_many_centres_ends_where_exact_steps_rest():
    fit = engine.kifcm(ROWS[:2000], 500)
    given = {name: fit.parameters[name] for name in ("fuzzifier", "kernel")}
    assert fit.converged
    assert_allclose(
        engine.kifcm(ROWS[:2000], 500, init=fit.centers, max_iterations=1, **given).centers, fit.centers, 0, 5e-4
    )


@pytest.mark.parametrize(("count", "features", "k"), [(1, 128, 24), (333, 131, 27), (700, 200, 41)])
@pytest.mark.parametrize("cosine", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_rows_are_summed_by_their_pulls(count, features, k, cosine, dtype):
    random = np.random.default_rng(0)
    rows, centers = random.normal(size=(count, features)).astype(dtype), random.normal(size=(k, features)).astype(dtype)
    offset, factor, weights = random.random(features, dtype), random.random(features, dtype), random.random(count)
    view, shares = View(frozen(rows), weights, offset, factor, cosine), np.empty((count, k), dtype)
    sums = memberships.fuzzy_pass(view, centers, engine.Fuzziness(1.5), True, shares)
    scaled, pulls = (rows - offset) * factor, weights * shares.T**1.5
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) if cosine else 1
    expected = np.column_stack([pulls @ scaled, pulls.sum(axis=1)])
    assert_allclose(sums[:, : features + 1], expected, rtol=0, atol=100 * np.finfo(dtype).eps * np.abs(expected).max())


@pytest.mark.parametrize("most", [1, 2, 3])
def test_rough_iterations_count(most):
    fit = engine.fcm(ROWS, 9, max_iterations=most)
    assert (fit.iterations, fit.converged) == (most, False)


def test_nearest_two_in_slices(monkeypatch):
    monkeypatch.setattr(pairs, "_MOST_DISTANCES", 500)
    labels, distances = pairs.nearest_two(ROWS[:100], ROWS[50:90])
    expected = cdist(ROWS[:100], ROWS[50:90])
    assert_array_equal(labels.T, expected.argsort(axis=1)[:, :2])
    assert_allclose(distances.T, np.sort(expected, axis=1)[:, :2])
