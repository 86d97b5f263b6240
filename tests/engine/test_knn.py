import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from softedge_engine.neighbors.knn import nearest_neighbors
from softedge_engine.trees.single_linkage import spanning_tree

SHAPES = [(2, 1), (7, 2), (33, 1), (700, 2), (500, 5), (300, 40), (21, 1000), (1100, 24)]


def costs_between(rows, manhattan):
    return cdist(rows, rows, "cityblock" if manhattan else "sqeuclidean")


def some_rows(count, features, rounded):
    random = np.random.default_rng(count)
    rows = random.normal(size=(count, features)) + 6 * random.integers(3, size=(count, 1))
    return rows.round() if rounded else rows


@pytest.mark.parametrize("manhattan", [False, True])
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("k", [1, 6, 50])
@pytest.mark.parametrize("shape", SHAPES)
def test_neighbors_equal_those_of_a_full_matrix(shape, k, rounded, manhattan):
    rows = some_rows(*shape, rounded)
    found = nearest_neighbors(rows, k, manhattan)
    costs = costs_between(rows[found.order], manhattan)
    np.fill_diagonal(costs, np.inf)
    np.testing.assert_allclose(found.costs, np.sort(costs)[:, : min(k, len(rows) - 1)])
    np.testing.assert_allclose(found.costs, np.take_along_axis(costs, found.slots, axis=1))
    assert np.diff(np.sort(found.slots)).all()


@pytest.mark.parametrize("manhattan", [False, True])
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("rank", [0, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_tree_of_mutual_reachability_is_minimal(shape, rank, rounded, manhattan):
    rows = some_rows(*shape, rounded)
    found = nearest_neighbors(rows, 5, manhattan)
    floors = found.costs[:, : rank + 1].max(axis=1)
    costs = np.maximum(costs_between(rows[found.order], manhattan), np.maximum.outer(floors, floors))
    edges = spanning_tree(found, manhattan, floors)
    np.testing.assert_allclose(edges.heights, costs[edges.left, edges.right])
    # SciPy takes 0 for no edge.
    np.testing.assert_allclose(edges.heights + 1, np.sort(minimum_spanning_tree(costs + 1).data))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows + 1e9,
        lambda rows: rows * 1e-120,
        lambda rows: rows * np.logspace(0, 12, rows.shape[1]),
        lambda rows: np.vstack([rows, np.full(rows.shape[1], 1e100)]),
        lambda rows: 1e-5 * rows + 1e3 * (np.arange(len(rows)) % 3)[:, None],
        lambda rows: rows[np.arange(len(rows)) % 40],
        lambda rows: rows[:, :29] * np.exp(4 * np.sin(np.arange(len(rows))))[:, None] ** 3,
        lambda rows: np.where(np.arange(len(rows))[:, None] % 7, rows, 1e7),
        lambda rows: np.vstack([1e-4 * rows + 1, np.zeros((len(rows) + 1, rows.shape[1])), -np.ones((1, 30))]),
        np.zeros_like,
    ],
)
def test_rounded_products_lose_no_neighbor_of_wide_rows(spoil):
    rows = spoil(some_rows(700, 30, False))
    found = nearest_neighbors(rows, 6)
    costs = costs_between(rows[found.order], False)
    np.fill_diagonal(costs, np.inf)
    np.testing.assert_allclose(found.costs, np.sort(costs)[:, :6], rtol=1e-12)
