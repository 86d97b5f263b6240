from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_samples

from softedge_engine import InvalidInput, validity
from softedge_engine.metrics import validity as indices

IRIS = load_iris().data
# Fuzzy c-means with m = 2, from the vignette of R's ppclust.
CENTERS = np.array(
    [
        [5.003966, 3.414089, 1.482816, 0.253546],
        [5.888932, 2.761069, 4.363952, 1.397315],
        [6.775011, 3.052382, 5.646782, 2.053547],
    ]
)
CLOSENESS = 1 / cdist(IRIS, CENTERS, "sqeuclidean")
MEMBERSHIPS = CLOSENESS / CLOSENESS.sum(axis=1, keepdims=True)


def values(result):
    return {name: value for name, value in asdict(result).items() if isinstance(value, float)}


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@given(count=st.integers(100, 1200), features=st.integers(2, 40), k=st.integers(2, 70))
def test_crisp_indices_equal_scikit_learn_and_the_definition(metric, count, features, k):
    random = np.random.default_rng(count)
    rows, labels = random.normal(size=(count, features)), random.integers(k, size=count)
    result = validity(rows, labels, metric=metric)
    distances, same = cdist(rows, rows, metric), labels == labels[:, None]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else 1
    assert result.davies_bouldin == pytest.approx(davies_bouldin_score(rows, labels))
    assert result.calinski_harabasz == pytest.approx(calinski_harabasz_score(rows, labels))
    assert result.dunn == pytest.approx(distances[~same].min() / distances[same].max())


@pytest.mark.parametrize("centers", [None, CENTERS])
def test_fuzzy_indices_equal_the_published_values(centers):
    result = validity(IRIS, memberships=MEMBERSHIPS, centers=centers)
    assert result.partition_coefficient == pytest.approx(0.7833975, abs=1e-6)
    assert result.partition_entropy == pytest.approx(0.3954916, abs=1e-6)
    assert result.xie_beni == pytest.approx(60.50571 / 150 / pdist(CENTERS, "sqeuclidean").min(), rel=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_fuzzy_silhouette_follows_its_definition(metric):
    lead = np.diff(np.sort(MEMBERSHIPS))[:, -1]
    expected = np.average(silhouette_samples(IRIS, MEMBERSHIPS.argmax(axis=1), metric=metric), weights=lead)
    assert validity(IRIS, memberships=MEMBERSHIPS, metric=metric).fuzzy_silhouette == pytest.approx(expected)


def test_outliers_are_left_out_of_every_index_and_of_the_scaling():
    result = validity([*IRIS, [1e6] * 4], memberships=[*MEMBERSHIPS, [0, 0, 0]], scale="standard")
    assert (result.excluded, len(values(result))) == (1, 8)
    expected = values(validity(IRIS, memberships=MEMBERSHIPS, scale="standard"))
    # DBCV alone counts a flagged row, with a score of 0.
    assert values(result) == pytest.approx(expected | {"dbcv": expected["dbcv"] * 150 / 151})


def test_weights_equal_repeats():
    weights = np.arange(150) % 3
    repeated = validity(IRIS.repeat(weights, axis=0), memberships=MEMBERSHIPS.repeat(weights, axis=0))
    assert values(validity(IRIS, memberships=MEMBERSHIPS, weights=weights)) == pytest.approx(values(repeated))


@pytest.mark.parametrize(
    ("rows", "arguments", "expected"),
    [
        ([0.1] * 7 + [0.7] * 9, {"labels": [0] * 7 + [1] * 9}, {"davies_bouldin": 0, "dbcv": 1}),
        ([1, 2, 3], {"labels": [0, 1, 2]}, {"davies_bouldin": 0, "dbcv": 0}),
        ([5, 5, 5, 5], {"labels": [0, 0, 1, 1]}, {"dbcv": 0}),
        ([-1, 1, -2, 2], {"labels": [0, 0, 1, 1]}, {"calinski_harabasz": 0, "dunn": 0.25, "dbcv": 0.25}),
        ([1, 2], {"memberships": [[0.5, 0.5]] * 2}, {"partition_coefficient": 0.5, "partition_entropy": np.log(2)}),
        ([1, 2], {"memberships": [[1, 0]] * 2}, {"partition_coefficient": 1, "partition_entropy": 0}),
    ],
)
def test_undefined_indices_are_none_with_a_warning(rows, arguments, expected):
    result = validity(rows, **arguments)
    assert values(result) == pytest.approx(expected)
    assert [warning.code for warning in result.warnings] == ["undefined_index"]


def test_past_the_limit_dunn_is_dropped_and_the_silhouette_sampled(monkeypatch):
    exact = validity(IRIS, memberships=MEMBERSHIPS)
    monkeypatch.setattr(indices, "MOST_WORK", 100_000)
    monkeypatch.setattr(indices, "_SAMPLE_ROWS", 100)
    result = validity(IRIS, memberships=MEMBERSHIPS)
    assert (result.dunn, result.davies_bouldin) == (None, exact.davies_bouldin)
    assert result.fuzzy_silhouette == pytest.approx(exact.fuzzy_silhouette, abs=0.05)
    assert [warning.code for warning in result.warnings] == ["index_too_costly", "sampled"]
    assert validity(IRIS, np.arange(150) // 2).davies_bouldin is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "labels or memberships"),
        ({"labels": [1, 1]}, "at least two"),
        ({"memberships": [[1, 0]]}, "needs 2 rows"),
        ({"memberships": [[1, 0], [0.7, 0.7]]}, "row 1 must"),
        ({"memberships": [[1, 0], [-1, 2]]}, "row 1 must"),
        ({"memberships": [[1, 0], [0, 1]], "centers": [1, 2, 3]}, "one row for each of the 2"),
    ],
)
def test_unusable_arguments_are_refused_with_the_reason(arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        validity([1, 2], **arguments)


@pytest.mark.parametrize("centers", [None, [0.5, 10.5, 1e12]])
def test_a_far_cluster_leaves_xie_beni_its_digits(centers):
    result = validity([0, 1, 10, 11, 1e12], memberships=np.eye(3)[[0, 0, 1, 1, 2]], centers=centers)
    assert result.xie_beni == pytest.approx(4 * 0.5**2 / 5 / 10**2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_clusters_of_one_direction_have_no_spread(dtype):
    rows = np.random.default_rng(0).normal(size=(4, 40)).astype(dtype).repeat(25, axis=0)
    result = validity(rows, np.arange(4).repeat(25), metric="cosine")
    assert (result.calinski_harabasz, result.davies_bouldin) == (None, 0)
