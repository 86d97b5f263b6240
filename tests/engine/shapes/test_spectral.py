import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.sparse.csgraph import laplacian
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from softedge_engine import InvalidInput, prepare, spectral
from softedge_engine.shapes.eigenvectors import lowest_eigenvectors
from softedge_engine.shapes.neighborhood import Neighborhood, scaled_sample


def graph_of(rows):
    return Neighborhood.of(scaled_sample(prepare(rows), len(rows)), "euclidean", 10).graph(10)


@pytest.mark.parametrize(("features", "spread"), [(2, 0.4), (2, 1.5), (10, 4)])
def test_eigenvectors_equal_those_of_a_dense_solver(features, spread):
    graph = graph_of(make_blobs(900, features, centers=5, cluster_std=spread, random_state=1)[0]).symmetric()
    values, vectors = lowest_eigenvectors(graph, 5, np.random.default_rng(0))
    expected, basis = np.linalg.eigh(laplacian(graph.toarray(), normed=True))
    np.testing.assert_allclose(values, expected[:5], atol=0.02 * expected[6])
    assert subspace_angles(vectors, basis[:, :5]).max() < 0.1


def test_shared_neighbors_equal_a_count_of_sets():
    graph = graph_of(np.random.default_rng(0).normal(size=(80, 3)))
    around = [{row, *ends} for row, ends in enumerate(graph.ends)]
    shares = [[len(around[row] & around[end]) / 11 for end in ends] for row, ends in enumerate(graph.ends)]
    np.testing.assert_allclose(graph.by_shared_neighbors().weights / graph.weights, shares, atol=1e-5)


@pytest.mark.parametrize(
    ("data", "least"),
    [
        (make_moons(1500, noise=0.09, random_state=0), 0.97),
        (make_circles(1500, noise=0.08, factor=0.45, random_state=0), 0.97),
        (load_digits(return_X_y=True), 0.78),
    ],
)
def test_it_finds_clusters_that_are_not_round(data, least):
    rows, truth = data
    assert adjusted_rand_score(spectral(rows, int(truth.max()) + 1).labels, truth) > least


@pytest.mark.parametrize(("k", "merged"), [(2, [0, 0, 0, 1]), (3, [0, 0, 1, 2]), (4, [0, 1, 2, 3])])
def test_a_graph_in_pieces_has_its_nearest_pieces_joined(k, merged):
    rows, truth = make_blobs(400, centers=[[0, 0], [20, 0], [60, 0], [200, 0]], random_state=0)
    fit = spectral(rows, k)
    assert adjusted_rand_score(fit.labels, np.take(merged, truth)) == 1
    assert ("graph_in_pieces" in dict(fit.warnings)) == (k < 4)


@pytest.mark.parametrize("k", [1, 2, 11, 29, 30])
def test_every_k_up_to_the_distinct_rows_is_met_and_repeats_stay_together(k):
    labels = spectral(np.tile(np.arange(30.0) ** 2, 20), k).labels.reshape(20, 30)
    assert (labels == labels[0]).all()
    assert set(labels[0]) == set(range(k))


def test_a_k_above_the_distinct_rows_is_named():
    with pytest.raises(InvalidInput, match="only 2 distinct rows"):
        spectral([0, 1] * 20, 3)


def test_a_grid_of_equal_edges_is_cut_across():
    labels = spectral(np.indices((90, 12)).reshape(2, -1).T, 2).labels.reshape(90, 12)
    assert (labels[:42] == 0).all()
    assert (labels[48:] == 1).all()
