"""Small inputs of the kinds that break clustering tools."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import softedge_engine as engine
from benchmarks.quality.sets import blobs, centroid_index, grid, unit_groups
from softedge_engine import InvalidInput, Kernel

EVERY = pytest.mark.parametrize("fit", engine.CENTER_FITS.values())


def codes(fit):
    return {warning.code for warning in fit.warnings}


@EVERY
@pytest.mark.parametrize(
    ("rows", "k", "options", "message"),
    [
        ([4, 4, 4, 9, 9], 3, {}, "only 2 distinct rows"),
        ([0.0, -0.0], 2, {}, "only 1 distinct row"),
        *(([1, 2, 3], k, {}, "k must be a whole number") for k in (0, -1, 2.5, True)),
        ([1, 2, 3], 4, {}, "only 3 rows"),
        ([], 1, {}, "at least one row"),
        ([[1, 2], [3]], 1, {}, "same length"),
        ([[1, 2], [3, np.nan]], 1, {}, "Row 1, column 1"),
        ([[1, 2], [-np.inf, 1]], 1, {}, "Row 1, column 0"),
        ([1, 1e200], 1, {}, "beyond"),
        ([1e-200, 2e-200], 1, {}, "larger unit"),
        ([1, 2], 1, {"weights": [1, -1]}, "row 1 is negative"),
        ([1, 2], 1, {"weights": [0, 0]}, "weights"),
        ([1, 2], 2, {"init": [1]}, "k = 2 centres"),
        ([1, 2], 1, {"init": [[1, 2]]}, "2 features"),
    ],
)
def test_refusals(fit, rows, k, options, message):
    with pytest.raises(InvalidInput, match=message):
        fit(rows, k, **options)


@EVERY
def test_one_repeated_value(fit):
    result = fit([7, 7, 7], 1)
    assert (result.centers.tolist(), result.sse, result.labels.tolist()) == ([[7]], 0, [0, 0, 0])


@EVERY
def test_as_many_clusters_as_distinct_rows(fit):
    rows = np.append(np.repeat([0, 1], 20_000), 500)
    assert_array_equal(fit(rows, 3).sizes, [20_000, 20_000, 1])


@EVERY
def test_a_start_far_from_all_rows_leaves_no_cluster_empty(fit):
    result = fit([0, 1, 10, 11], 3, init=[0, 1, 1000])
    assert result.sizes.min() == 1
    assert fit is not engine.kmeans or result.sse == 0.5


@EVERY
def test_centres_that_start_together_part(fit):
    assert_array_equal(fit([0, 1, 10, 11], 2, init=[0, 0]).sizes, [2, 2])


@pytest.mark.parametrize("seed", range(5))
def test_rounding_breaks_no_manhattan_tie(seed):
    rows = np.random.default_rng(seed).integers(1, 6, (200, 4))
    assert_array_equal(engine.kmedians(rows * 2.54 + 273.15, 4).labels, engine.kmedians(rows, 4).labels)


@EVERY
def test_far_from_the_origin(fit):
    result = fit(np.array([0, 1, 10, 11]) + 1e10, 2)
    assert_array_equal(result.labels, [0, 0, 1, 1])
    assert result.sse == pytest.approx(1, abs=0.01)


def test_fine_structure_far_apart():
    rows = np.add.outer([0, 1e10], [0, 1, 10, 11]).ravel()
    assert_array_equal(engine.kmeans(rows, 4).labels, [0, 0, 1, 1, 2, 2, 3, 3])


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_float32_whose_squares_do_not_fit(size):
    assert_array_equal(engine.fcm(np.float32([0, 1, 10, 11]) * np.float32(size), 2).labels, [0, 0, 1, 1])


def test_kmedians_is_manhattan():
    result = engine.kmedians([[3, 3]] * 3 + [[5, 0]] * 3 + [[0, 0]], 2)
    assert (result.labels[6], result.objective) == (result.labels[3], 5)


def test_cosine():
    result = engine.kmeans([[1, 0], [50, 0], [0, 1], [0, 50]], 2, metric="cosine")
    assert (result.labels.tolist(), result.centers.tolist()) == ([1, 1, 0, 0], [[0, 1], [1, 0]])
    with pytest.raises(InvalidInput, match="Row 1 is all zeros"):
        engine.kmeans([[2, 1], [0, 0], [1, 3]], 2, metric="cosine")
    with pytest.raises(InvalidInput, match="only 1 distinct direction"):
        engine.kmeans([[1, 3], [0.1, 0.3], [7, 21]], 2, metric="cosine")


def test_labels_belong_to_the_returned_centres():
    result = engine.kmeans([0, 2, 3, 10], 2, init=[0, 2], max_iterations=1)
    assert (result.centers.tolist(), result.labels.tolist(), result.sse) == ([[0], [5]], [0, 0, 1, 1], 33)
    assert (result.converged, codes(result)) == (False, {"not_converged"})


@EVERY
def test_numbers_follow_the_matched_centres(fit):
    rows = [12, 11, 10, 2, 1, 0, 50, 51, 52]
    assert_array_equal(fit(rows, 3, match=[11, 50, 1]).labels, np.repeat([0, 2, 1], 3))
    assert_array_equal(fit(rows, 3, match=[50]).labels, np.repeat([2, 1, 0], 3))
    assert_array_equal(fit(rows[:6], 2, match=[50, 1, 11]).labels, np.repeat([0, 1], 3))


def test_fuzzifiers_near_1():
    with pytest.raises(InvalidInput, match="above 1"):
        engine.fcm([0, 1, 10], 2, fuzzifier=0.8)
    with pytest.raises(InvalidInput, match="k-means"):
        engine.fcm([0, 1, 10], 2, fuzzifier=1)
    assert_allclose(engine.fcm([0, 1, 10], 2, fuzzifier=1.001).memberships, [[1, 0], [1, 0], [0, 1]], atol=1e-12)


def test_a_row_on_a_centre_belongs_to_it_wholly():
    memberships = engine.predict(engine.fcm([0, 10], 2, fuzzifier=2).model, [0, 2]).memberships
    assert memberships[0].tolist() == [1, 0]
    assert_allclose(memberships[1], [16 / 17, 1 / 17])


def test_a_fractional_kernel_power_needs_values_from_0_up():
    assert_array_equal(engine.kifcm([0, 1, 10, 11], 2, kernel=Kernel(a=0.5)).labels, [0, 0, 1, 1])
    with pytest.raises(InvalidInput, match="negative"):
        engine.kifcm([-1, 1, 10, 11], 2, kernel=Kernel(a=0.5))


@pytest.mark.parametrize("algorithm", ["fcm", "ifcm", "kifcm", "dofcm", "dbkifcm"])
def test_wide_rows_keep_their_clusters_unless_the_fuzzifier_is_forced(algorithm):
    data, fit = unit_groups(5, 40), engine.CENTER_FITS[algorithm]
    result = fit(data.rows, 5)
    assert (centroid_index(result.centers, data.centers), result.sizes.tolist(), codes(result)) == (0, [40] * 5, set())
    assert "centers_collapsed" in codes(fit(data.rows, 5, fuzzifier=2))


def test_a_column_that_drowns_the_others_is_reported():
    rows = np.random.default_rng(0).normal(size=(100, 2)) * [1, 1000]
    assert (codes(engine.kmeans(rows, 2)), codes(engine.kmeans(rows, 2, scale="standard"))) == (
        {"uneven_scales"},
        set(),
    )


def test_many_memberships_come_only_when_named():
    rows = grid(10, 50_100).rows
    quiet = engine.fcm(rows, 100, init=rows[::501], fuzzifier=2, max_iterations=1)
    assert quiet.memberships is None
    assert "memberships_omitted" in codes(quiet)
    assert engine.predict(quiet.model, rows, ["memberships"]).memberships.shape == (50_100, 100)


@pytest.mark.parametrize("algorithm", ["kmeans", "kmedians", "fcm", "dbkifcm"])
@pytest.mark.parametrize(
    "data",
    [
        grid(7, 12_000),
        blobs(np.random.default_rng(3).normal(size=(40, 64)), 60),
        blobs([[0, 0], [9, 0], [0, 9], [60, 0], [60, 40], [90, 20]], [2000] * 3 + [100] * 3, [1] * 3 + [3] * 3),
        blobs([[0, 0, 0], [600, 0, 0], [0, 600, 0]], [40_000, 300, 60]),
    ],
    ids=["grid", "wide", "unbalanced", "tiny"],
)
def test_every_cluster_is_found_whatever_the_seed_and_row_order(algorithm, data):
    for seed in range(4):
        result = engine.CENTER_FITS[algorithm](data.shuffled(seed).rows, data.k, seed=seed)
        assert centroid_index(result.centers, data.centers) == 0


@pytest.mark.parametrize(("dtype", "unit", "far"), [(np.float32, 1e-3, 9e14), (np.float64, 1e-50, 1e99)])
def test_fcm_keeps_clusters_apart_that_a_huge_row_has_squeezed(dtype, unit, far):
    rows = np.array([[0], [unit], [10 * unit], [11 * unit], [far]], dtype)
    fit = engine.fcm(rows, 3, init=rows[::2], fuzzifier=2, scale="minmax")
    assert_allclose(fit.centers[:2, 0] / unit, [0.5, 10.5], rtol=0.01)


@pytest.mark.parametrize(("dtype", "weight"), [(np.float32, 1e-25), (np.float64, 1e-70)])
def test_light_rows_on_a_fuzzy_centre_hold_it(dtype, weight):
    rows = np.array([[0], [0], [13], [13]], dtype)
    fit = engine.fcm(rows, 2, init=rows[::2], weights=[1, 1, weight, weight], fuzzifier=2)
    assert (fit.converged, fit.iterations) == (True, 1)


def test_heavy_rows_far_from_every_fuzzy_centre_overflow_nothing():
    rows = (np.random.default_rng(0).uniform(-1, 1, (30, 200)) * 9e14).astype(np.float32)
    options = {"init": rows[:2] / 2, "fuzzifier": 2, "max_iterations": 1}
    heavy, plain = engine.fcm(rows, 2, weights=np.full(30, 1e15), **options), engine.fcm(rows, 2, **options)
    assert_allclose(heavy.centers, plain.centers, atol=1e10)


def test_fcm_takes_one_very_wide_row():
    row = np.ones((1, 1_000_000), np.float32)
    assert_array_equal(engine.fcm(row, 1, init=row, fuzzifier=2).centers, row)
