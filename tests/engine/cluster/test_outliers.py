import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, f1_score

import softedge_engine as engine
from benchmarks.quality.sets import Labelled, blobs, built_in, digits, unit_groups
from softedge_engine import DensityRule, DistanceRule, InvalidInput
from tests.engine.cluster import naive

BOTH = pytest.mark.parametrize(("fit", "rule"), [(engine.dbkifcm, DistanceRule), (engine.dofcm, DensityRule)])
CORNERS = [[0, 0], [8, 0], [0, 8]]
NOISY = blobs(CORNERS, 200).with_outliers(0)


@given(count=st.integers(50, 1500), features=st.integers(1, 6), neighbors=st.integers(1, 12), whole=st.booleans())
def test_given_rules_equal_their_definitions(count, features, neighbors, whole):
    rows = np.random.default_rng(count).standard_t(3, (count, features))
    # Whole numbers put many neighbours at exactly the radius.
    rows = rows.round() if whole else rows
    distance = engine.dbkifcm(rows, 1, outlier_rule=DistanceRule(features, neighbors))
    assert_allclose(distance.outlier_scores, naive.distance_scores(rows, features, neighbors))
    density = engine.dofcm(rows, 1, outlier_rule=DensityRule(features, 0.237))
    assert_allclose(density.outlier_scores, naive.density_scores(rows, features, 0.237))


def test_a_neighbour_at_the_radius_counts_despite_rounding():
    assert not engine.dbkifcm(np.arange(30) * 0.1, 1, outlier_rule=DistanceRule(0.1, 2)).outliers.any()


def test_a_new_row_counts_itself_once():
    model = engine.dbkifcm([0, 1, 2, 3], 1, outlier_rule=DistanceRule(2, 3)).model
    assert_allclose(engine.predict(model, [0, -1, -4]).outlier_scores, [1, 1, 2.5])


@BOTH
def test_one_far_value(fit, rule):
    result = fit([0, 1, 2, 10, 11, 12, 1000], 2, outlier_rule=rule(), outputs=["nearest", "memberships"])
    assert (result.labels.tolist(), result.nearest[-1]) == ([0, 0, 0, 1, 1, 1, -1], 1)
    assert_allclose(result.centers, [[1], [11]], atol=0.05)
    assert result.memberships[-1].tolist() == [0, 0]


@BOTH
def test_a_sparse_minority_is_a_cluster(fit, rule):
    rows = np.concatenate([np.linspace(0, 0.1, 100), np.linspace(10, 14, 20), [500]])
    assert_array_equal(fit(rows, 2, outlier_rule=rule()).labels, np.repeat([0, 1, -1], [100, 20, 1]))


def test_a_far_clump_takes_no_centre_that_the_rest_needs():
    rows = np.concatenate([np.linspace(0, 0.1, 100), np.linspace(1, 1.1, 100), np.linspace(10, 14, 20)])
    assert_array_equal(engine.dbkifcm(rows, 2).labels, np.repeat([0, 1, -1], [100, 100, 20]))


@BOTH
@pytest.mark.parametrize("scale", ["none", "standard", "robust", "minmax"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_huge_value_spoils_neither_scaling_nor_parameters(fit, rule, scale, dtype):
    rows = blobs(CORNERS, 100).rows.astype(dtype)
    clean = fit(rows, 3, scale=scale, outlier_rule=rule())
    dirty = fit(np.vstack([rows, [[1e12, 0]]]).astype(dtype), 3, scale=scale, outlier_rule=rule())
    assert_array_equal(dirty.labels, np.append(clean.labels, -1))
    assert_allclose(dirty.centers, clean.centers, atol=0.01)
    assert dirty.sse == pytest.approx(clean.sse, rel=0.01)


def test_with_no_outliers_the_scaling_is_that_of_all_rows():
    rows = NOISY.rows
    result = engine.dofcm(rows, 3, scale="standard", outlier_rule=DensityRule(share=0))
    assert not result.outliers.any()
    assert_allclose(result.model.space.spread, rows.std(axis=0))


def test_a_given_radius_is_meant_in_the_final_space():
    result = engine.dbkifcm(NOISY.rows, 3, scale="standard", outlier_rule=DistanceRule(0.4, 5))
    kept = NOISY.rows[~result.outliers]
    assert_allclose(result.outlier_scores, naive.distance_scores(NOISY.rows / kept.std(axis=0), 0.4, 5))


@BOTH
@pytest.mark.parametrize("share", [0, 0.02, 0.3])
def test_share(fit, rule, share):
    assert fit(NOISY.rows, 3, outlier_rule=rule(share=share)).outliers.sum() == round(share * len(NOISY.rows))


def _rounded(data):
    return data._replace(rows=data.rows.round())


@pytest.mark.parametrize(
    "data",
    [
        blobs(CORNERS, 4000),
        built_in("iris"),
        unit_groups(8, 60),
        digits(),
        _rounded(blobs([[0, 0, 0, 0], [4, 4, 0, 0], [0, 4, 4, 4]], 1000, 0.6)),
        Labelled(*(part.repeat(60, axis=0) for part in blobs(CORNERS, 15))),
        blobs(CORNERS, 500, 0),
        blobs(CORNERS, [3000, 300, 300], [0, 1, 1]),
        blobs(np.random.default_rng(0).normal(size=(4, 30)) * 4, [2000, 1000, 100, 100], [0.3, 0.5, 2, 2]),
    ],
    ids=["sampled", "iris", "wide", "digits", "whole numbers", "repeats", "three points", "mostly zeros", "uneven"],
)
def test_defaults_spare_clean_rows_and_find_added_outliers(data):
    assert engine.dbkifcm(data.rows, data.k).outliers.mean() <= 0.01
    rows, truth = data.with_outliers(1).shuffled(1)
    result = engine.dbkifcm(rows, data.k)
    assert f1_score(truth < 0, result.outliers) >= 0.95
    kept = (truth >= 0) & ~result.outliers
    baseline = adjusted_rand_score(data.truth, engine.kmeans(data.rows, data.k).labels)
    assert adjusted_rand_score(truth[kept], result.labels[kept]) >= baseline - 0.01


@pytest.mark.parametrize(
    "data",
    [
        blobs([[0], [20], [40]], [4000, 500, 500], [0.1, 2, 2], seed=4),
        blobs([[0, 0], [20, 0], [0, 20]], [200, 200, 6]),
        blobs([[0], [6], [100]], [2000, 2000, 30]),
    ],
    ids=["diffuse on a line", "a handful", "small and far"],
)
def test_unlike_clusters_all_get_their_centre(data):
    result = engine.dbkifcm(data.rows, data.k)
    assert result.outliers.mean() <= 0.01
    assert cdist(result.centers, data.centers).min(axis=0).max() < 0.75


def test_a_diffuse_skewed_segment_is_not_flagged_whole():
    logs = blobs([[0, 0], [3, 3]], [800, 200], [0.3, 0.7])
    assert engine.dbkifcm(np.exp(logs.rows), 2, scale="standard").outliers.sum() < 40


def test_sentinel_rows_take_no_centre_from_a_true_cluster():
    rows, truth = blobs(CORNERS, 3000)
    rows[:45] = -999
    result = engine.dbkifcm(rows, 3)
    assert result.outliers[:45].all()
    assert adjusted_rand_score(truth, result.labels) > 0.98


@pytest.mark.parametrize("unit", [0.01, 1, 100])
def test_a_heap_of_zeros_does_not_make_the_rest_outliers(unit):
    rows = np.append(np.zeros(210), np.random.default_rng(0).lognormal(3, 1, 90))
    assert engine.dbkifcm(rows * unit, 3).outliers.sum() <= 3


def test_short_texts_whose_distances_tie():
    random = np.random.default_rng(0)
    rows = np.zeros((500, 2000))
    for row in rows:
        row[random.choice(2000, 20, replace=False)] = 1
    assert not engine.dbkifcm(rows, 3, metric="cosine").outliers.any()


def test_a_heavy_row_is_its_own_company():
    rows = np.concatenate([np.linspace(0, 2, 20), np.linspace(10, 12, 20), [50]])
    assert_array_equal(engine.dbkifcm(rows, 3, weights=[1] * 40 + [1000]).sizes, [20, 20, 1])


@pytest.mark.parametrize("light", [1e-40, 1e-300])
def test_weights_too_small_for_the_precision_of_the_rows(light):
    rows = blobs(CORNERS, 200).rows.astype(np.float32)
    fit = engine.dbkifcm(rows, 3, weights=np.where(np.arange(600) % 4, light, 1))
    assert np.isfinite(fit.outlier_scores).all()
    assert fit.sizes.min() >= 195


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("copies", [8, 12])
def test_equal_far_rows_take_a_centre_that_the_rest_can_spare(copies):
    rows = np.vstack([blobs(CORNERS, 200).rows, np.full((copies, 2), 60)])
    assert engine.dbkifcm(rows, 4).sizes[-1] == copies


def test_identical_rows_get_one_verdict_in_and_out_of_the_pilot():
    rows = blobs(CORNERS, 6000).with_outliers(0).rows
    result = engine.dbkifcm(np.vstack([rows, rows]), 3)
    assert_array_equal(*result.outlier_scores.reshape(2, -1))


def test_an_unusual_category_alone_makes_no_outlier():
    numbers, truth = blobs(CORNERS, 100, 0.5)
    categories = np.where(np.arange(300) % 40 == 0, (truth + 1) % 3, truth)
    rows = np.hstack([numbers, np.eye(3)[categories]])
    assert not engine.dbkifcm(rows, 3, scale="standard", scaled_columns=np.arange(5) < 2).outliers.any()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (DistanceRule(0.1, 2), "flags every row"),
        (DistanceRule(1, 3), "only 1 distinct row"),
        (DistanceRule(1, 5), "at most 4"),
        (DistanceRule(1, share=0.1), "not both"),
        (DistanceRule(-1), "above 0"),
    ],
)
def test_impossible_rules(rule, message):
    with pytest.raises(InvalidInput, match=message):
        engine.dbkifcm([0, 1, 2, 10], 2, outlier_rule=rule)


@BOTH
def test_a_radius_named_auto_is_the_default(fit, rule):
    assert fit([0] * 20 + [100], 2, outlier_rule=rule(radius="auto")).sizes.tolist() in ([20, 1], [1, 20])
