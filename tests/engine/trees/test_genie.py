import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from softedge_engine import InvalidInput, agglomerative, cut
from softedge_engine.trees import memory


def slow_genie(distances, threshold):
    """The labels after each merge, by the definition."""
    tree = minimum_spanning_tree(distances).tocoo()
    edges, labels = sorted(zip(tree.data, tree.row, tree.col, strict=True)), np.arange(len(distances))
    while edges:
        by_label = np.bincount(labels)
        sizes = by_label[by_label > 0]
        gini = np.abs(sizes[:, None] - sizes).sum() / 2 / ((len(sizes) - 1) * sizes.sum())
        edge = next(e for e in edges if gini <= threshold or sizes.min() in by_label[labels[list(e[1:])]])
        edges.remove(edge)
        labels = np.where(labels == labels[edge[1]], labels[edge[2]], labels)
        yield labels


@pytest.mark.parametrize("threshold", [0, 0.1, 0.3, 0.7, 1])
@pytest.mark.parametrize(
    ("metric", "way"),
    [("euclidean", "scan"), ("euclidean", "search"), ("manhattan", "search"), ("precomputed", "scan")],
)
def test_every_cut_equals_the_definition(monkeypatch, metric, way, threshold):
    monkeypatch.setattr(memory, "way_to_link", lambda *_: way)
    rows = np.random.default_rng(3).standard_t(2, size=(120, 3))
    distances = cdist(rows, rows, "cityblock" if metric == "manhattan" else "euclidean")
    given = distances if metric == "precomputed" else rows
    matrix = agglomerative(given, linkage="genie", gini_threshold=threshold, metric=metric).linkage_matrix
    assert hierarchy.is_valid_linkage(matrix)
    assert hierarchy.is_monotonic(matrix)
    for k, expected in zip(range(119, 0, -1), slow_genie(distances, threshold), strict=True):
        labels = cut(matrix, k)
        np.testing.assert_array_equal(labels[:, None] == labels, expected[:, None] == expected)


def test_a_stray_row_gets_no_cluster_of_its_own():
    rows = [*range(20), *range(30, 50), 500]
    assert agglomerative(rows, 2, linkage="single").sizes.tolist() == [40, 1]
    tree = agglomerative(rows, 2, linkage="genie")
    assert (tree.sizes.tolist(), tree.parameters["gini_threshold"]) == ([20, 21], 0.3)


@pytest.mark.parametrize("copies", [1, 30])
def test_no_cut_parts_repeated_rows(copies):
    values = np.repeat([0, 1, 3, 7, 20], [40 * copies, 1, 2, 1, 1])
    assert adjusted_rand_score(agglomerative(values, 5, linkage="genie", gini_threshold=0.1).labels, values) == 1


def test_one_row_has_no_merges():
    assert agglomerative([[1, 2]], 1, linkage="genie").labels.tolist() == [0]


@pytest.mark.parametrize(("linkage", "threshold"), [("genie", 1.5), ("genie", -0.1), ("genie", "a"), ("ward", 0.3)])
def test_a_bad_threshold_is_named(linkage, threshold):
    with pytest.raises(InvalidInput, match="gini_threshold"):
        agglomerative([0, 1, 5], linkage=linkage, gini_threshold=threshold)
