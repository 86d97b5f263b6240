import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from softedge_engine import CENTER_FITS, InvalidInput, sse

IRIS = load_iris().data


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@given(count=st.integers(2, 9000), features=st.integers(1, 40), k=st.integers(1, 200))
def test_equals_the_definition(dtype, count, features, k):
    random = np.random.default_rng(count)
    rows, weights = random.normal(size=(count, features)).astype(dtype), random.uniform(0.1, 2, count)
    labels = np.append(random.integers(-1, k, count - 1), 1000)
    result = sse(rows, labels, weights=weights)
    members = [labels == label for label in np.unique(labels[labels != -1])]
    expected = [weights[own] @ (rows[own] - np.average(rows[own], 0, weights[own])) ** 2 for own in members]
    np.testing.assert_allclose(result.per_cluster, np.sum(expected, axis=1), rtol=1e-4, atol=1e-6)
    assert (result.sse, result.excluded) == (pytest.approx(np.sum(expected), 1e-5, 1e-6), (labels == -1).sum())


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        (algorithm, options)
        for algorithm in CENTER_FITS
        for options in ({}, {"scale": "standard", "weights": np.arange(151) % 4 / 2}, {"metric": "cosine"})
        if algorithm != "kmedians" or "metric" not in options
    ],
)
def test_equals_the_fits_own(algorithm, options):
    rows = np.vstack([IRIS, [90, -50, 3, 40]])
    fit = CENTER_FITS[algorithm](rows, 3, **options)
    assert sse(rows, fit.labels, fit.centers, **options).sse == pytest.approx(fit.sse, rel=1e-12)


def test_cosine_centres_have_unit_length():
    assert sse([[1, 0], [0, 50]], [0, 0], metric="cosine").sse == pytest.approx(4 - 2 * np.sqrt(2))
    assert sse([[1, 0], [-3, 0]], [0, 0], metric="cosine").sse == 4


def test_data_far_from_the_origin_keeps_its_digits():
    assert sse(np.array([0, 1, 10, 11]) + 1e10, [0, 0, 1, 1]).sse == 1


def test_the_smallest_weights_give_a_finite_mean():
    assert sse([0, 2, 5, 7], [0, 0, 1, 1], weights=[5e-324, 5e-324, 1, 1]).sse == 2


def test_a_centre_may_have_no_rows():
    result = sse([0, 2, 3, 10], [0, 0, 2, 2], [0, 99, 5])
    assert (result.sse, result.clusters.tolist(), result.per_cluster.tolist()) == (33, [0, 2], [4, 29])


@pytest.mark.parametrize(
    ("centers", "cause"), [([1], "from 0 to 0"), ([[1, 2], [3, 4]], "one per feature"), ([1, np.nan], "Row 1")]
)
def test_unusable_centres_are_refused(centers, cause):
    with pytest.raises(InvalidInput, match=cause):
        sse([0, 1], [0, 1], centers)
