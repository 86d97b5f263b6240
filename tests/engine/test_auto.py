import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from softedge_engine import InvalidInput, auto, dbkifcm, hdbscan, kmeans, predict, prepare, spectral
from softedge_engine.automatic.cuts import Cuts
from softedge_engine.shapes.neighborhood import Neighborhood, scaled_sample

ON_THE_GRAPH = ("spectral", "agglomerative")


def stretched(count):
    rows, truth = make_blobs(count, centers=[[0, 0], [0, 5.5], [0, 11]], random_state=0)
    return rows @ [[6, 2], [0, 1]], truth


KINDS = {
    "round": (
        lambda count: make_blobs(count, centers=np.indices((3, 2)).reshape(2, -1).T * 6, random_state=0),
        ["kmeans"],
    ),
    "stretched": (stretched, ["gmm"]),
    "moons": (lambda count: make_moons(count, noise=0.07, random_state=0), ON_THE_GRAPH),
    "rings": (lambda count: make_circles(count, noise=0.05, factor=0.5, random_state=0), (*ON_THE_GRAPH, "gmm")),
}


@pytest.mark.parametrize("given_k", [True, False])
@pytest.mark.parametrize("count", [1200, 30_000])
@pytest.mark.parametrize("kind", KINDS)
def test_it_takes_the_simplest_method_that_suits(kind, count, given_k):
    make, winners = KINDS[kind]
    rows, truth = make(count)
    fit = auto(rows, int(truth.max()) + 1 if given_k else None)
    assert fit.algorithm in winners
    assert adjusted_rand_score(fit.labels, truth) > 0.95
    assert (predict(fit.model, rows).labels == fit.labels).mean() >= 0.99
    assert (fit.choice.candidates[0].algorithm, fit.choice.has_clusters) == (fit.algorithm, True)
    assert (fit.choice.sample_size is None) == (count == 1200)


@pytest.mark.parametrize("features", [6, 40, 200])
def test_shapes_are_found_among_many_features(features):
    random, (rows, truth) = np.random.default_rng(0), make_moons(1500, noise=0.05, random_state=0)
    turned = rows @ np.linalg.qr(random.normal(size=(features, 2)))[0].T
    assert adjusted_rand_score(auto(turned + random.normal(0, 0.01, turned.shape), 2).labels, truth) > 0.98


def test_on_digits_it_beats_k_means():
    rows, truth = load_digits(return_X_y=True)
    assert adjusted_rand_score(auto(rows, 10).labels, truth) > 0.8 > adjusted_rand_score(kmeans(rows, 10).labels, truth)


@pytest.mark.parametrize("kind", KINDS)
def test_it_flags_the_rows_that_dbkifcm_flags(kind):
    rows, truth = KINDS[kind][0](600)
    rows, k = np.vstack([rows, [[300, 300], [-400, 90]]]).astype(np.float32), int(truth.max()) + 1
    fit = auto(rows, k, scale="standard")
    np.testing.assert_array_equal(fit.outliers, dbkifcm(rows, k, scale="standard").outliers)
    np.testing.assert_array_equal(predict(fit.model, rows).outliers, fit.labels == -1)
    assert fit.outliers[-2:].all()
    assert fit.sizes.sum() == np.count_nonzero(~fit.outliers)


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize("draw", ["random", "standard_normal"])
@pytest.mark.parametrize("features", [2, 8])
def test_one_mass_of_rows_is_said_to_have_no_clusters(features, draw, k):
    fit = auto(getattr(np.random.default_rng(0), draw)((1000, features)), k)
    assert not fit.choice.has_clusters
    assert "no clear clusters" in dict(fit.warnings)["no_clusters"]
    assert "no clear clusters" in fit.choice.reason


def test_a_chosen_k_heads_the_shortlist():
    fit = auto(KINDS["rings"][0](900)[0])
    first, *others = fit.k_selection.candidates
    assert (fit.k, first.k, first.sizes, fit.k_selection.has_clusters) == (2, 2, (450, 450), True)
    assert others
    assert all(other.k != 2 for other in others)
    assert auto(KINDS["rings"][0](900)[0], 2).k_selection is None


def test_far_groups_are_clusters_only_if_k_counts_them():
    rows, truth = make_circles(800, noise=0.02, factor=0.4, random_state=0)
    far = np.repeat([[9, 0], [0, 9], [-9, 0]], 3, axis=0) + np.random.default_rng(0).normal(0, 0.01, (9, 2))
    rows, truth = np.vstack([rows, far]), np.append(truth, np.repeat([2, 3, 4], 3))
    counted = auto(rows, 5)
    assert adjusted_rand_score(counted.labels, truth) == 1
    np.testing.assert_array_equal(predict(counted.model, rows).labels, counted.labels)
    for k in (None, 2, 4):
        assert auto(rows, k).outliers[-9:].all()


def test_the_steps_of_a_counted_column_are_no_clusters():
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(size=(3000, 2)), random.binomial(8, 0.5, 3000)]
    assert not auto(rows).choice.has_clusters


@pytest.mark.parametrize("features", [2, 10])
def test_rare_clusters_beside_a_long_one_are_found(features):
    rows, truth = make_blobs(
        [1900, 70, 30], features, centers=np.outer([0, 9, -9], np.eye(features)[1]), random_state=0
    )
    rows[truth == 0, 0] *= 6
    assert adjusted_rand_score(auto(rows, 3, outlier_rule={"share": 0}).labels, truth) > 0.99


@pytest.mark.parametrize("k", [1, 30, 60])
def test_a_k_that_leaves_no_choice_gets_k_means_and_an_honest_verdict(k):
    fit = auto(np.random.default_rng(0).normal(size=(60, 3)), k)
    assert (fit.algorithm, fit.choice.has_clusters) == ("kmeans", False)
    assert "no other had room" in fit.choice.reason


def test_memberships_come_only_from_a_mixture():
    assert auto(stretched(900)[0], 3, outputs=["memberships"]).memberships.shape == (900, 3)
    crisp = auto(KINDS["moons"][0](900)[0], 2, outputs=["memberships", "nearest"])
    assert (crisp.memberships, crisp.outliers, len(crisp.nearest)) == (None, None, 900)
    assert "no_memberships" in dict(crisp.warnings)


def test_conductances_equal_sums_over_a_dense_matrix():
    random = np.random.default_rng(0)
    graph = Neighborhood.of(scaled_sample(prepare(random.normal(size=(90, 2))), 90), "euclidean", 10).graph(10)
    matrix, labels = graph.symmetric().toarray(), random.integers(3, size=90)
    expected = [matrix[labels == c][:, labels != c].sum() / matrix[labels == c].sum() for c in range(3)]
    np.testing.assert_allclose(Cuts.on(graph).conductances(labels, 3, 0), expected)


@settings(max_examples=60)
@given(
    arrays(np.float64, st.tuples(st.integers(1, 60), st.integers(1, 3)), elements=st.integers(0, 20)),
    st.none() | st.integers(1, 30),
)
def test_any_rows_get_k_clusters_or_the_cause(rows, k):
    if k and k > len(np.unique(rows, axis=0)):
        with pytest.raises(InvalidInput, match=f"k is {k}, but there"):
            auto(rows, k)
    else:
        fit = auto(rows, k)
        assert len(fit.sizes) == (k or fit.k)
        assert fit.sizes.all()


@pytest.mark.parametrize("method", [auto, hdbscan, spectral])
def test_every_method_on_shapes_lists_the_sizes_of_its_chosen_k(method):
    fit = method(KINDS["rings"][0](900)[0], "auto", k_range=(2, 8))
    assert fit.k_selection.candidates[0].sizes == tuple(sorted(fit.sizes, reverse=True))


@pytest.mark.parametrize("kind", ["round", "rings"])
def test_the_warnings_of_the_sweep_are_passed_on(kind):
    fit = auto(KINDS[kind][0](30_000)[0])
    assert "sampled" in dict(fit.warnings)
    assert set(fit.k_selection.warnings) <= set(fit.warnings)
